"""Results and corrections that version 0.1.0 wrote must go on opening whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from family import table

from deeptrack_e2e import Tracks
from deeptrack_e2e.io.formats.earlier import what_is_lost
from deeptrack_e2e.io.suffixes import FORMATS
from deeptrack_e2e.simulate import scene

STORED = Path(__file__).parent / "stored/results-0.1"


@pytest.fixture(autouse=True)
def _stored(run):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    shutil.unpack_archive("colony.tracks.geff.zip", "colony.tracks.geff")


def recorded(name):
    return json.loads(Path(f"{name}.csv.json").read_text())["settings"]


def assert_same(tracks, name, columns=None, within=1e-9):
    rows = pd.read_csv(f"{name}.csv").sort_values(["frame", "particle"], ignore_index=True)
    found = table(tracks, columns)
    pd.testing.assert_frame_equal(
        found, rows[columns or list(rows)], check_dtype=False, check_like=True, atol=within
    )


@pytest.mark.parametrize("ending", [*(f".tracks{ending}" for ending in FORMATS.values()), ".masks.tif"])
def test_every_format_gives_its_table_lineage_masks_and_settings(ending):
    tracks = Tracks.load(f"colony{ending}")
    brief = ending.endswith((".isbi.xml", ".txt", ".tif"))
    columns = ["frame", "particle", "parent", "y", "x"] if brief else None
    # A box's centre is not its mask's centroid.
    assert_same(tracks, "colony.tracks", columns, within=1.5 if ".mot." in ending else 1e-4)
    assert table(tracks).groupby("particle").parent.first().to_dict() == {1: -1, 2: -1, 3: -1, 4: 1}
    assert tracks.settings == recorded("colony.tracks")
    assert (tracks.settings["pixel_size"], tracks.settings["frame_interval"]) == (0.125, 300)
    if ending.endswith(("_RES", ".mots.txt", ".tif")):
        np.testing.assert_array_equal(list(tracks.label_frames()), tifffile.imread("colony.masks.tif"))
    assert what_is_lost(Path(f"colony{ending}"), {"source": "/data/colony.tif"}) is None
    assert "/data/colony.tif" in what_is_lost(Path(f"colony{ending}"), {"source": "/data/other.tif"})


def test_corrections_give_the_tracks_that_they_gave(run):
    assert run("edit", "colony.tracks.csv", "colony.corrections.txt", "-o", "now.csv").exit_code == 0
    now = Tracks.load("now.csv", masks="now.masks.tif")
    assert_same(now, "colony.edited.tracks")
    assert now.settings["corrections"] == Tracks.load("colony.edited.tracks.csv").settings["corrections"]
    assert now.settings["corrections"] == ["set-parent 4 to none", "cut 1 at 6"]


@pytest.mark.parametrize(
    ("name", "frozen"),
    [("beads.tracks", ("polarity", "search_range")), ("colony.tracks", ("lineage", "similarity"))],
)
def test_a_record_lends_its_settings(name, frozen, run, clip):
    colony = name.startswith("colony")
    np.save(
        "new.npy", scene("yeast-phase", frames=2, side=96, count=2, seed=0).resolve()[0] if colony else clip
    )
    assert run("predict", "new.npy", "--settings-from", f"{name}.csv").exit_code == 0
    tracks = Tracks.load("new.tracks.csv")
    assert len(tracks)
    for key in ("model", "diameter", "memory", "threshold", *frozen):
        assert tracks.settings[key] == recorded(name)[key]
