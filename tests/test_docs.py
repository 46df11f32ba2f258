"""The manual's examples run, on small stand-ins for the files that they name."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from glob import glob
from pathlib import Path
from unittest.mock import Mock

import click
import numpy as np
import pandas as pd
import pytest
import tifffile
from motions import fluorophores, molecules, motors, tracks_at, walks
from test_video import write_movie

import deeptrack_e2e
from deeptrack_e2e.cli.main import main
from deeptrack_e2e.simulate import SpotVideo
from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.simulate.named import with_truth

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
TEXTS = {name: path.read_text("utf-8") for name, path in PAGES.items()}
BLOCKS = {name: re.findall(r"```(sh|python)\n(.*?)```", text, re.S) for name, text in TEXTS.items()}
(WHOLE_TRAINING,) = (code for _, code in BLOCKS["README.md"] if ".fit(" in code)
(OPTICS,) = (code for _, code in BLOCKS["training.md"] if "clips = " in code)
# Stand-ins that other pages read, and that these pages write.
WRITTEN = {
    "README.md": ("masks.tif", "colony.tracks.csv"),
    "cells.md": ("masks.tif", "colony.tracks.csv"),
    "formats.md": ("01_RES",),
    "tracking.md": ("tracks.csv",),
}


@pytest.fixture(scope="session")
def files(tmp_path_factory, clip, draw, paths):
    with chdir(folder := tmp_path_factory.mktemp("examples")):
        Path("day1").mkdir()
        for name in ("video", "demo", "beads", "control", "treated1", "treated2", "long", "day1/a", "day1/b"):
            tifffile.imwrite(f"{name}.tif", clip)
        write_movie("video.mp4", clip)
        tifffile.imwrite("wide.tif", SpotVideo(2, (128, 128), 20, seed=0).resolve()[0])
        with tifffile.TiffWriter("plate.ome.tif") as plate:
            for _ in range(2):
                axes = {"axes": "TZCYX", "Channel": {"Name": ["BF", "GFP"]}}
                plate.write(np.tile(clip[:, None, None], (1, 2, 2, 1, 1)), metadata=axes)
        spots = deeptrack_e2e.track("video.tif")
        for name in ("tracks.csv", "video.tracks.csv", "truth.csv", "truth.xml"):
            spots.save(name)
        for name in ("points.csv", "spots.csv"):
            spots.to_dataframe()[["frame", "y", "x"]].to_csv(name)
        video, cells = with_truth("yeast-phase", frames=5, side=96, count=4, seed=0)
        for name in ("colony", "yeast", "nuclei"):
            tifffile.imwrite(f"{name}.tif", video)
            Path(f"{name}.corrections.txt").write_text("cut 1 at 3\n")
        for name in ("masks", "true-masks", "curated", "cellpose"):
            cells.save_masks(f"{name}.tif")
        cells.save("colony.tracks.csv")
        cells.save("01_RES")
        Path("01_GT/TRA").mkdir(parents=True)
        shutil.copy("01_RES/res_track.txt", "01_GT/TRA/man_track.txt")
        for mask in Path("01_RES").glob("mask*.tif"):
            shutil.copy(mask, f"01_GT/TRA/{mask.name.replace('mask', 'man_track')}")
        Path("optics.py").write_text(OPTICS)
        write_experiments(np.random.default_rng(0))
    return folder


def write_experiments(rng):
    """The tracks that the pages on `analyze` read."""
    for name in ("control/a", "control/b", "treated/a", "treated/b"):
        Path(name).parent.mkdir(exist_ok=True)
        tracks_at(walks(rng, 20, 6)).save(f"{name}.tracks.csv")
    Path("conditions.csv").write_text(re.search(r"```\n(file,.*?)```", TEXTS["experiments.md"], re.S)[1])
    molecules(rng, [0.01, 50], [0.4, 0.6], 300).save("molecules.csv")
    tifffile.imwrite("fluorophores.tif", fluorophores(rng, [1, 2, 2, 3], 40, lifetime=5, side=48)[1])
    beads, green = rng.uniform(0, 200, (1, 12, 2)), walks(rng, 20, 8) + rng.uniform(0, 200, (8, 2))
    positions = {"motors": motors(rng, 100, 4), "colloids": walks(rng, 100, 7, [0] * 3 + [1] * 4, 0.05)}
    positions |= {"green": green, "red": green + 4, "beads-green": beads, "beads-red": beads + 4}
    for name, each in positions.items():
        tracks_at(each).save(f"{name}.csv")


@pytest.fixture
def names(files, run, monkeypatch):
    """What the examples take as given. Every training stops after one step."""
    from deeptrack_e2e._tensorflow import keras
    from deeptrack_e2e.models.base import Tracker

    def one_step(*arguments, fit=Tracker.fit, **keywords):
        return fit(*arguments, **keywords | {"epochs": 1, "steps_per_epoch": 1, "batch_size": 2})

    monkeypatch.setattr(Tracker, "fit", one_step)
    shutil.copytree(files, ".", dirs_exist_ok=True)
    spot, optics = map(runpy.run_path("optics.py").get, ("spot", "optics"))
    return {
        "deeptrack_e2e": deeptrack_e2e,
        "dt": dt,
        "tracks": deeptrack_e2e.Tracks.load("01_RES"),
        "viewer": Mock(),
        "my_keras_cnn": keras.Sequential([keras.Input((8, 8, 1)), keras.layers.Conv2D(1, 3, padding="same")]),
        "image": optics(spot),
        "label": optics(spot),
    }


@pytest.mark.parametrize("page", [name for name, blocks in BLOCKS.items() if blocks])
def test_a_pages_examples_run_in_order(page, names, run, request):
    address = ""
    for name in WRITTEN.get(page, ()):
        shutil.rmtree(name) if Path(name).is_dir() else Path(name).unlink()
    if page == "scale.md":
        local = {"processes": False, "n_workers": 1, "protocol": "tcp", "host": "127.0.0.1"}
        names["client"] = pytest.importorskip("distributed").Client(dashboard_address=None, **local)
        request.addfinalizer(names["client"].close)
        address = names["client"].scheduler.address
    for language, code in BLOCKS[page]:
        if language == "python" and code != WHOLE_TRAINING:
            exec(code, names)
        for line in re.findall(r"^e2e-track (.*)", code.replace("tcp://scheduler:8786", address), re.M):
            words = [
                name for word in shlex.split(line, comments=True) for name in sorted(glob(word)) or [word]
            ]
            result = run(*words)
            assert result.exit_code == 0, f"{line}\n{result.stderr}"


def test_the_readmes_training_learns_to_track(tmp_path):
    (tmp_path / "example.py").write_text(WHOLE_TRAINING)
    subprocess.run([sys.executable, "example.py"], cwd=tmp_path, check=True)
    lengths = pd.read_csv(tmp_path / "tracks.csv").groupby("particle").size()
    assert lengths.tolist() == [3, 3, 3]


def options_of(command):
    own = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
    return own.union(*map(options_of, command.commands.values() if isinstance(command, click.Group) else ()))


def test_the_manual_names_the_commands_options_and_no_others():
    of_other_programs = r"`python [^`]*`|^(python[\d.]*|pip) .*"
    text = re.sub(of_other_programs, "", "\n".join(TEXTS.values()), flags=re.M)
    named = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))
    needless = {"--output", "--version", "--border", "--ctc"}
    assert named == {name for name in options_of(main) if name.startswith("--")} - needless


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", TEXTS[page]):
        target = PAGES[page].parent / (file or page)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
