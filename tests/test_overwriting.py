"""A result is replaced only by one that makes it needless, and leaves nothing stale behind."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from test_faults import everything, only_error
from test_link_tables import POINTS, dividing_masks

from deeptrack_e2e import Tracks
from deeptrack_e2e.io.atomic import atomic
from deeptrack_e2e.io.suffixes import FORMATS
from deeptrack_e2e.simulate import scene


@pytest.fixture
def days(run, clip):
    for day, shift in (("day1", 0), ("day2", 3)):
        Path(day).mkdir()
        for name in "ab":
            tifffile.imwrite(f"{day}/{name}.tif", np.roll(clip[:5], shift, 2))
        tifffile.imwrite(f"{day}/m.tif", dividing_masks()[shift:], imagej=True, metadata={"axes": "TYX"})


def refused(run, *words):
    before = everything()
    line = only_error(run(*words))
    assert everything() == before
    assert "--overwrite" in line
    return line


def test_another_days_videos_of_the_same_names_replace_nothing(run, days):
    assert run("predict", "day1/a.tif", "day1/b.tif", "-o", "out").exit_code == 0
    second = "predict", "day2/a.tif", "day2/b.tif", "-o", "out"
    assert f"is the result of {Path('day1/a.tif').absolute()}" in refused(run, *second, "--redo")
    assert run(*second, "--overwrite").exit_code == 0
    assert "day2" in Tracks.load("out/a.tracks.csv").settings["source"]


@pytest.mark.parametrize("format", FORMATS)
def test_in_every_format_only_the_same_input_replaces_a_result(format, run, days):
    assert run("link", "day1/m.tif", "--format", format).exit_code == 0
    refused(run, "link", "day2/m.tif", "--format", format)
    shutil.move("day1", "moved")
    assert run("link", "moved/m.tif", "--format", format, "--memory", 1).exit_code == 0


@pytest.mark.parametrize(
    ("first", "second", "allowed"),
    [
        ("--channel 0", "--channel 1", False),
        ("--channel 0 --frames :3", "--channel 0 --frames 3:", False),
        ("--channel 0", "--channel 0 --frames ::2", False),
        ("--channel 0 --roi :30,:30", "--channel 0 --roi :30,30:", False),
        ("--channel 0 --frames 1:3", "--channel 0 --frames :4", True),
        ("--channel 0 --frames :3 --roi :30,:30", "--channel 0 --threshold 0.6", True),
    ],
)
def test_another_selection_replaces_a_result_only_if_it_covers_it(first, second, allowed, run, clip):
    tifffile.imwrite("v.tif", np.stack([clip[:6]] * 2, 1), imagej=True, metadata={"axes": "TCYX"})
    assert run("predict", "v.tif", *first.split()).exit_code == 0
    if allowed:
        assert run("predict", "v.tif", *second.split()).exit_code == 0
    else:
        refused(run, "predict", "v.tif", *second.split())


def test_a_second_sitting_keeps_the_first_ones_corrections(run, days):
    run("link", "day1/m.tif")
    for name, steps in {"one": "cut 2 at 3", "other": "cut 2 at 5", "more": "cut 2 at 3\ndelete 1"}.items():
        Path(name).write_text(steps)
    assert [run("edit", "m.tracks.csv", "one").exit_code for _ in range(2)] == [0, 0]
    assert "corrections" in refused(run, "edit", "m.tracks.csv", "other")
    assert "corrections" in refused(run, "link", "day1/m.tif", "-o", "m.edited.tracks.csv")
    assert run("edit", "m.tracks.csv", "more").exit_code == 0
    assert run("edit", "m.tracks.csv", "other", "--overwrite").exit_code == 0
    assert Tracks.load("m.edited.tracks.csv").settings["corrections"] == ["cut 2 at 5"]


@pytest.mark.parametrize(
    ("output", "file", "old", "new"),
    [
        ("a.csv", "a.csv", "\n0,1,", "\n0,9,"),
        ("a.xml", "a.xml", "<Log>", "<Log>Warning: resaving\n"),
        ("a.isbi.xml", "a.isbi.xml", '<particle id="1">', '<particle id="9">'),
        ("a_RES", "a_RES/res_track.txt", " 0\n", " 2\n"),
    ],
)
def test_a_result_that_was_corrected_elsewhere_stays(output, file, old, new, run, days):
    run("link", "day1/m.tif", "-o", output)
    Path(file).write_bytes(Path(file).read_bytes().replace(old.encode(), new.encode(), 1))
    assert "was changed" in refused(run, "link", "day1/m.tif", "-o", output)


def test_a_geff_that_was_corrected_elsewhere_stays(run, days):
    zarr = pytest.importorskip("zarr")
    assert [run("link", "day1/m.tif", "-o", "a.geff").exit_code for _ in range(2)] == [0, 0]
    zarr.open_array("a.geff/nodes/props/x/values")[0] += 1
    assert "was changed" in refused(run, "link", "day1/m.tif", "-o", "a.geff")


def test_a_file_that_is_no_result_stays(run, days):
    Path("notes.csv").write_text("a,b\n")
    assert "no record" in refused(run, "link", "day1/m.tif", "-o", "notes.csv")
    assert "no record" in refused(run, "link", "day1/m.tif", "--masks", "day2/m.tif")


def test_what_lies_beside_a_result_is_replaced_with_it(run, days):
    run("link", "day1/m.tif", "--summary", "--masks", "m.masks.tif")
    assert "m.summary.csv" in refused(run, "link", "day2/m.tif", "--format", "parquet", "--summary")
    assert run("link", "day2/m.tif", "--overwrite").exit_code == 0
    assert pd.read_csv("m.summary.csv").points.sum() == len(pd.read_csv("m.tracks.csv"))
    assert len(tifffile.imread("m.masks.tif")) == 5
    POINTS.to_csv("m.csv")
    assert run("link", "m.csv", "--overwrite").exit_code == 0
    assert not Path("m.masks.tif").exists()


def test_a_cell_models_masks_are_kept(run):
    np.save("c.npy", scene("yeast-phase", frames=2, side=96, count=3, seed=0).resolve()[0])
    assert run("predict", "c.npy", "--model", "yeast").exit_code == 0
    assert set(np.unique(tifffile.imread("c.masks.tif"))) == {0, *pd.read_csv("c.tracks.csv").particle}
    assert run("predict", "c.npy", "--model", "yeast", "--no-masks", "-o", "d.csv").exit_code == 0
    assert not Path("d.masks.tif").exists()


def test_a_second_run_does_not_take_the_first_ones_masks_for_input(run):
    video = scene("yeast-phase", frames=2, side=96, count=3, seed=0).resolve()[0]
    Path("frames").mkdir()
    for number, frame in enumerate(video):
        tifffile.imwrite(f"frames/f{number}.tif", frame)
    tifffile.imwrite("c.tif", video)
    for _ in range(2):
        assert run("predict", *Path().glob("*.tif"), "--model", "yeast").exit_code == 0
        assert run("predict", "frames", "--model", "yeast", "-o", "frames/f.csv").exit_code == 0
        assert Tracks.load("frames/f.csv").frames == range(2)
    assert [path.name for path in Path().glob("*.csv")] == ["c.tracks.csv"]


def test_results_are_staged_with_the_permissions_of_their_folder(tmp_path):
    (tmp_path / "ordinary").mkdir()
    with atomic(tmp_path / "a") as scratch:
        assert scratch.parent.stat().st_mode == (tmp_path / "ordinary").stat().st_mode
        scratch.touch()


def test_without_a_shell_patterns_name_a_batch_or_the_frames_of_one_video(run, days, clip, monkeypatch):
    monkeypatch.setattr("deeptrack_e2e.cli.main._SHELL_EXPANDS", False)
    for number in range(3):
        tifffile.imwrite(f"f{number}.tif", clip[number])
    assert [run("predict", pattern).exit_code for pattern in ("f*.tif", "day1/[ab].tif")] == [0, 0]
    assert [pd.read_csv(f"{name}.tracks.csv").frame.nunique() for name in "fab"] == [3, 5, 5]


def test_a_console_without_the_micro_sign_gets_the_summary(run):
    POINTS.to_csv("p.csv")
    script = "from deeptrack_e2e.cli.main import main; main()"
    words = [sys.executable, "-c", script, "link", "p.csv", "--pixel-size", "1", "--summary"]
    done = subprocess.run(words, env=os.environ | {"PYTHONIOENCODING": "cp932"}, capture_output=True)
    assert (done.returncode, b"um" in done.stdout) == (0, True)
