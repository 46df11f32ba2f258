"""`link`, on the tables and masks that other programs save."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from click.testing import CliRunner

from deeptrack_e2e import InputError, link
from deeptrack_e2e.cli.main import main

POINTS = pd.DataFrame(
    [(t, y + 0.1 * t, x + 0.5 * (t % 2)) for t in range(4) for y, x in ((10.25, 50), (40, 12))],
    columns=["frame", "y", "x"],
)
TRACKMATE = """\
LABEL,ID,TRACK_ID,QUALITY,POSITION_X,POSITION_Y,POSITION_Z,POSITION_T,FRAME
Label,Spot ID,Track ID,Quality,X,Y,Z,T,Frame
Label,Spot ID,Track ID,Quality,X,Y,Z,T,Frame
,,,(quality),(micron),(micron),(micron),(sec),
ID7,7,0,3.5,1.1,5.0,0.0,0.5,1
ID5,5,0,3.25,1.0,5.1,0.0,0.0,0
ID9,9,,1.0,8.0,2.0,0.0,0.0,0
"""


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(main, ["link", *arguments])


def test_a_trackpy_table_keeps_its_columns_and_its_earlier_ids():
    POINTS.assign(mass=np.arange(8) / 3 + 1, particle=range(8)).to_csv("beads.csv")
    result = run("beads.csv")
    assert "--search-range" in result.stderr
    assert "2 tracks" in result.stderr
    tracks = pd.read_csv("beads.tracks.csv", float_precision="round_trip")
    assert list(tracks) == ["frame", "particle", "y", "x", "score", "link_score", "mass", "source_particle"]
    assert tracks.particle.tolist() == [1, 2] * 4
    assert tracks.source_particle.tolist() == list(range(8))
    assert tracks.mass.tolist() == list(np.arange(8) / 3 + 1)
    assert tracks[["frame", "y", "x"]].equals(POINTS)


def test_a_trackmate_table_is_read_as_it_is_saved():
    Path("spots.csv").write_text(TRACKMATE)
    assert run("spots.csv", "-o", "out.csv").exit_code == 0
    written = pd.read_csv("out.csv", dtype={"TRACK_ID": str}).drop(columns="link_score")
    assert written.to_csv(index=False).splitlines() == [
        "frame,particle,y,x,score,LABEL,ID,TRACK_ID,QUALITY,z,POSITION_T,z_um,y_um,x_um,time_s",
        "0,1,5.1,1.0,1.0,ID5,5,0,3.25,0.0,0.0,0.0,5.1,1.0,0.0",
        "0,2,2.0,8.0,1.0,ID9,9,,1.0,0.0,0.0,0.0,2.0,8.0,0.0",
        "1,1,5.0,1.1,1.0,ID7,7,0,3.5,0.0,0.5,0.0,5.0,1.1,0.5",
    ]


@pytest.mark.parametrize(
    "text",
    [
        POINTS.to_csv(index=False, sep=";", decimal=","),
        POINTS.to_csv(index=False, sep="\t", header=["Frame", " Y", "X "]),
        POINTS.to_csv(index=False).replace(",", ", ") + "  \n",
        "\ufeffBeads in water\n\n"
        + POINTS.to_csv(index=False, lineterminator="\n").replace("\n", ",\r\n")
        + ",,,\n\n",
    ],
)
def test_spreadsheet_forms_give_the_same_tracks(text):
    Path("points.csv").write_bytes(text.encode())
    pd.testing.assert_frame_equal(link("points.csv").to_dataframe(), link(POINTS).to_dataframe())


def test_text_stays_text():
    notes = ["=1+1", "@a", "NA", "", "-x", "a,b", "é", "+1"]
    POINTS.assign(well="007", note=notes, shift=-1.5).to_csv("points.csv", index=False)
    tracks = link("points.csv")
    assert tracks.columns["note"].tolist() == notes
    tracks.save("out.csv")
    saved = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert saved.note.tolist() == ["'=1+1", "'@a", "NA", "", "'-x", "a,b", "é", "'+1"]
    assert (set(saved.well), set(saved["shift"])) == ({"007"}, {"-1.5"})


def test_depth_tells_apart_what_overlaps_from_above():
    rows = [(t, z + 0.1 * t, 5, 5 + 0.2 * ((t + z) % 2)) for t in range(6) for z in (0, 21)]
    tracks = link(pd.DataFrame(rows, columns=["frame", "z", "y", "x"])).to_dataframe()
    assert (tracks.particle == 1 + (tracks.z > 10)).all()


def test_a_table_without_rows_gives_one_without_rows():
    Path("none.csv").write_text("frame,y,x\n")
    assert run("none.csv", "--lineage", "division").exit_code == 0
    assert (
        Path("none.tracks.csv").read_text().strip()
        == "frame,particle,y,x,score,link_score,parent,parent_score"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n", "needs columns named frame, y and x"),
        (b"frame,y,x\n0,1,2\n\n1,oops,2\n", "line 4: y is 'oops'"),
        (b"frame,y,x\n0,1,2\n1,1\n", "line 3: x is ''"),
        (b"frame,y,x\n0.5,1,2\n", "not a frame number"),
        (b"frame,y,x\n0,1,5,2,5\n", "more cells than the header"),
        (b"frame,y,x,x\n0,1,2,3\n", "more than one column named 'x'"),
        (b"frame,y,x,\xb5m\n", "not UTF-8"),
    ],
)
def test_a_bad_table_gets_one_line_and_no_output(text, message):
    Path("bad.csv").write_bytes(text)
    result = run("bad.csv")
    assert result.exit_code == 1
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not Path("bad.tracks.csv").exists()


def test_the_input_is_never_overwritten():
    POINTS.to_csv("points.csv")
    assert "is an input" in run("points.csv", "-o", "points.csv").stderr


def dividing_masks():
    """A cell that stays whole, one that divides after frame 3, and labels that change every frame."""
    masks = np.zeros((8, 60, 90), np.uint16)
    for t, mask in enumerate(masks):
        mask[10:20, 10 + t : 20 + t] = 300 + t
        if t < 4:
            mask[35:45, 50 + t % 2 : 60 + t % 2] = 10 + t
        else:
            mask[31:36, 50 + t % 2 : 60 + t % 2], mask[44:49, 50:60] = 20 + t, 40 - t
    return masks


def test_masks_keep_their_labels_and_divide():
    tifffile.imwrite("masks.tif", dividing_masks(), imagej=True, metadata={"axes": "TYX"})
    assert run("masks.tif", "--lineage", "division").exit_code == 0
    tracks = pd.read_csv("masks.tracks.csv")
    whole = tracks[tracks.label >= 300]
    assert whole[["particle", "y", "area", "parent"]].drop_duplicates().to_numpy().tolist() == [
        [2, 14.5, 100, -1]
    ]
    assert whole.x.tolist() == [14.5 + t for t in range(8)]
    spans = tracks.groupby(["particle", "parent"]).frame.agg(["min", "max"]).reset_index()
    assert spans.to_numpy().tolist() == [[1, -1, 0, 3], [2, -1, 0, 7], [3, 1, 4, 7], [4, 1, 4, 7]]


def test_a_grown_cell_that_washes_in_has_no_parent():
    masks = dividing_masks()
    masks[5:, 48:58, 2:12] = 99
    tracks = link(masks, lineage="division").to_dataframe()
    assert set(tracks.parent[tracks.label == 99]) == {-1}


def test_a_binary_mask_is_split_into_its_pieces():
    masks = dividing_masks()[:4]
    tracks = link((masks > 0).astype(np.uint8) * 255)
    assert (tracks.count, len(tracks), set(tracks.columns["label"])) == (2, 8, {255})


def test_a_video_is_not_taken_for_masks():
    with pytest.raises(InputError, match="not a label mask"):
        link(np.random.default_rng(0).poisson(100, (5, 32, 32)).astype(np.uint16))
