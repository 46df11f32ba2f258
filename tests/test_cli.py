import subprocess
import sys
from pathlib import Path

import imageio.v3 as iio
import pandas as pd
import pytest
import tifffile


@pytest.fixture
def video(clip, tmp_path):
    tifffile.imwrite(tmp_path / "beads.tif", clip)
    return "beads.tif"


def modules_loaded_by(*arguments):
    script = "import sys, deeptrack_e2e.cli.main as m; m.main(standalone_mode=False); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    )
    return set(done.stdout.split()), done.stderr


def test_help_loads_no_heavy_library(run):
    modules, _ = modules_loaded_by("predict", "--help")
    assert "click" in modules
    assert not modules & {"numpy", "tensorflow"}


def test_predict_needs_no_tensorflow_and_says_only_what_it_did(run, video):
    modules, said = modules_loaded_by("predict", video)
    assert "onnxruntime" in modules
    assert not modules & {"tensorflow", "keras", "deeptrack"}
    assert [line.split()[0] for line in said.splitlines() if line and "frame/s" not in line] == [
        "Pixel",
        "Used",
        "Wrote",
    ]
    assert "--polarity bright" in said
    assert pd.read_csv("beads.tracks.csv").groupby("particle").size().tolist() == [12, 12, 12]


def test_several_videos_go_to_a_folder_and_a_bad_one_stops_no_other(run, video):
    result = run("predict", "missing.tif", video, "-o", "results")
    assert result.exit_code == 1
    assert [path.name for path in Path("results").glob("*.csv")] == ["beads.tracks.csv"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["predict", "missing.tif"], "missing.tif does not exist"),
        (["predict", "notes.txt"], "notes.txt is not a video"),
        (["predict", "notes.mp4"], "not a video"),
        (["predict", "cut.tif"], "cut.tif is truncated"),
        (["predict", "beads.tif", "-o", "beads.tif"], "is an input"),
        (["predict", "beads.tif", "-o", "nowhere/a.csv"], "can't write"),
        (["predict", "beads.tif", "-o", "a.xlsx"], "must end in .csv"),
        (["predict", "beads.tif", "beads.mp4"], "one name"),
        (["predict", "beads.tif", "--model", "partcles"], "neither a file nor a zoo model"),
        (["predict", "beads.tif", "--model", "notes.keras"], "not a saved tracker"),
        (["train", "mvae", "-o", "a.h5"], "must end in .keras"),
        (["train", "mvae", "--data", "missing.tif"], "does not exist"),
        (["train", "mvae", "--pipeline", "notes.txt:clips"], "notes.txt failed"),
        (["train", "mvae", "--resume"], "to resume from"),
    ],
)
def test_bad_input_gets_one_line_and_harms_nothing(arguments, cause, run, video):
    for name in ("notes.txt", "notes.mp4", "notes.keras"):
        Path(name).write_text("earlier work")
    Path("cut.tif").write_bytes(Path(video).read_bytes()[:20_000])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(*arguments)
    assert result.exit_code == 1
    (line,) = result.stderr.splitlines()
    assert cause in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_demo_tracks_its_video_and_draws_it(run):
    result = run("demo")
    assert float(result.stderr.split()[-1]) > 0.97
    assert pd.read_csv("demo.tracks.csv").frame.nunique() == len(tifffile.imread("demo.tif"))
    assert iio.imread("demo.png")[..., :3].std(axis=-1).max() > 50


def test_the_demo_spares_a_users_video_of_the_same_name(run, video):
    own = Path(video).rename("demo.tif").read_bytes()
    assert run("demo").exit_code == 1
    assert Path("demo.tif").read_bytes() == own


def test_zoo_lists_ranges_and_scores(run):
    listing = run("zoo").stdout
    assert all(words in listing for words in ("particles (the default)", "mvae-mie", "Diameters:", "link_f1"))
