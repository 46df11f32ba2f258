"""Every format of tracks: written, read back, and refused where it would do harm."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from family import SETTINGS, saved, table
from hypothesis import given, settings
from hypothesis import strategies as st

from deeptrack_e2e import InputError, Tracks
from deeptrack_e2e.io.formats import (
    check_tracks_output,
    is_tracks_folder,
    load_settings,
    load_tracks,
    save_masks,
    save_tracks,
)
from deeptrack_e2e.io.placing import calibrated
from deeptrack_e2e.io.suffixes import FORMATS


@pytest.mark.parametrize("format", FORMATS)
def test_sparse_ids_lineage_positions_and_settings_come_back(format, cells, tmp_path):
    cells = calibrated(cells, 0.11, 90)
    path = saved(cells, tmp_path, format)
    back = load_tracks(path)
    columns = ["frame", "particle", "parent", "y", "x"] if format in ("isbi", "mot", "mots") else None
    pd.testing.assert_frame_equal(table(back, columns), table(cells, columns), rtol=1e-12)
    assert back.settings == load_settings(path) == cells.settings
    if format in ("ctc", "mots"):
        np.testing.assert_array_equal(list(back.label_frames()), list(cells.label_frames()))


@pytest.mark.parametrize("format", FORMATS)
def test_points_come_back_with_x_and_y_in_their_places(format, spots, tmp_path):
    columns = ["frame", "particle", "y", "x"]
    back = load_tracks(saved(spots, tmp_path, format))
    pd.testing.assert_frame_equal(
        table(back, columns), table(spots, columns), atol=0.5 if format == "mots" else 1e-9
    )


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("rows", [0, 1])
def test_no_objects_or_one_make_a_valid_file(format, rows, cells, tmp_path):
    back = load_tracks(saved(cells.take(np.arange(rows)), tmp_path, format))
    assert (len(back), back.frames) == (rows, range(9))


@pytest.mark.parametrize("format", FORMATS)
def test_a_second_run_replaces_the_first_with_the_same_bytes(format, cells, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    saved(cells, tmp_path, format)
    first = contents()
    saved(replace(cells, settings=SETTINGS | {"frames": [0, 12, 1]}), tmp_path, format)
    saved(cells, tmp_path, format)
    assert contents() == first


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.text(st.sampled_from("=+-@' \t\r\n,\"é1a"), max_size=5), min_size=1, max_size=6))
def test_any_text_comes_back_and_no_cell_is_a_formula(tmp_path_factory, notes):
    path, count = tmp_path_factory.mktemp("text") / "a.csv", len(notes)
    numbers = {name: np.arange(count) for name in ("frame", "particle", "y", "x")}
    save_tracks(Tracks(numbers | {"=note": np.array(notes, object)}), path)
    assert load_tracks(path).columns["=note"].tolist() == notes
    cells = pd.read_csv(path, dtype=str, keep_default_na=False)["'=note"]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


@pytest.mark.parametrize("format", ["csv", "parquet", "geff", "ctc"])
def test_a_users_columns_come_back_whatever_their_names(format, spots, tmp_path):
    own = {
        "../well": np.array(["007", "=1", "<b>"] * len(spots), object)[: len(spots)],
        "Count": pd.array([None, *range(1, len(spots))], "Int64").to_numpy(object),
        "count": np.arange(len(spots), dtype="float32") / 7,
    }
    back = load_tracks(saved(replace(spots, columns=spots.columns | own), tmp_path, format)).columns
    assert back["../well"].tolist() == own["../well"].tolist()
    assert back["Count"].tolist() == [None, *range(1, len(spots))]
    np.testing.assert_array_equal(back["count"], own["count"], strict=True)


def test_writing_csv_needs_no_pandas_and_no_other_formats_library(tmp_path):
    script = (
        "import sys, numpy as np; from deeptrack_e2e import Tracks; from deeptrack_e2e.io import formats;"
        "columns = {'frame': np.arange(2), 'x': np.ones(2), 'b': np.ones(2, bool)};"
        "formats.save_tracks(Tracks(columns), 'a.csv');"
        "print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert not {"pandas", "scipy", "tifffile", "zarr", "pyarrow.compute"} & set(done.stdout.split())
    assert (tmp_path / "a.csv").read_text() == "frame,x,b\n0,1.0,true\n1,1.0,true\n"


def test_a_table_that_a_spreadsheet_saved_again_keeps_its_record(cells, tmp_path):
    path = saved(cells, tmp_path, "csv")
    text = pd.read_csv(path).to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("False", "FALSE").encode())
    pd.testing.assert_frame_equal(table(load_tracks(path)), table(cells))
    assert load_tracks(path).settings == SETTINGS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("frame,y,x\n0,1,2\n", "use link"),
        ("frame,particle,y,x\n0,1,1,2\n0,1,5,5\n", "track 1 has two points in frame 0"),
        ("frame;particle;y;x\n0;1;1;2,5\n1;1;5;1.012\n", "line 3: x is '1.012'"),
        ("<?xml version='1.0'?><svg/>", "neither TrackMate's nor"),
    ],
)
def test_a_file_that_holds_no_clear_tracks_is_refused(text, cause, tmp_path):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_tracks(tmp_path / "a.txt")


def test_our_columns_are_known_in_any_letter_case(tmp_path):
    (tmp_path / "a.csv").write_text("FRAME,PARTICLE,Y,X,SCORE,Interpolated\n0,1,1,2,0.5,TRUE\n1,1,1,2,1,no\n")
    columns = load_tracks(tmp_path / "a.csv").columns
    assert (columns["score"].tolist(), columns["interpolated"].tolist()) == ([0.5, 1], [True, False])


@pytest.mark.parametrize(("largest", "dtype"), [(301, np.uint16), (70_000, np.uint32)])
def test_masks_are_a_tiff_of_ids_that_goes_with_the_table(largest, dtype, cells, tmp_path):
    cells = calibrated(cells.take(np.flatnonzero(cells.columns["particle"] <= largest)[::-1]), 0.25, 2)
    save_masks(cells, tmp_path / "m.tif")
    with tifffile.TiffFile(tmp_path / "m.tif") as file:
        assert (file.series[0].axes, file.series[0].dtype, file.is_imagej) == (
            "TYX",
            dtype,
            dtype == np.uint16,
        )
        np.testing.assert_array_equal(file.asarray(), list(cells.label_frames()))
    back = load_tracks(saved(cells, tmp_path, "csv"), masks=tmp_path / "m.tif")
    assert [mask.pack() for mask in back.masks] == [mask.pack() for mask in cells.masks]
    alone, columns = load_tracks(tmp_path / "m.tif"), ["frame", "particle", "y", "x", "area", "parent"]
    pd.testing.assert_frame_equal(table(alone, columns), table(cells, columns))


@pytest.mark.parametrize(
    ("change", "cause"), [(lambda m: m[:5], "has 5 frames"), (lambda m: m[:, ::-1], "not these tracks' ids")]
)
def test_masks_of_other_tracks_are_refused(change, cause, cells, tmp_path):
    with pytest.raises(InputError, match=cause):
        load_tracks(saved(cells, tmp_path, "csv"), masks=change(np.array(list(cells.label_frames()))))


@pytest.mark.parametrize(
    ("name", "format", "cause"),
    [
        ("a.xlsx", None, "must end in .csv"),
        ("a.csv", "parquet", "named as another format"),
        ("a.txt", "excel", "must be one of"),
        ("mine", "ctc", "something other than an earlier result"),
        ("mine", "csv", "is a folder"),
        (".", "geff", "holds an input"),
        ("b.csv", None, "another program's file"),
    ],
)
def test_a_place_that_would_harm_or_mislead_is_refused(name, format, cause, tmp_path):
    (tmp_path / "mine").mkdir()
    for other in ("mine/mask000.tif", "b.csv.json", "video.tif"):
        (tmp_path / other).write_text("{}")
    with pytest.raises(InputError, match=cause):
        check_tracks_output(tmp_path / name, [tmp_path / "video.tif"], format)


def test_an_earlier_result_is_told_from_a_folder_for_results(cells, tmp_path):
    save_tracks(cells, tmp_path / "out", "ctc")
    assert is_tracks_folder(tmp_path / "out", "ctc")
    assert not is_tracks_folder(tmp_path, "ctc")


@pytest.mark.parametrize("format", ["parquet", "trackmate", "isbi", "mot", "mots"])
def test_a_truncated_file_gets_one_line(format, cells, tmp_path):
    path = saved(cells, tmp_path, format)
    path.write_bytes(path.read_bytes()[: -20 if format == "mot" else -4])
    with pytest.raises(InputError, match=r"^[^\n]*truncated[^\n]*$"):
        load_tracks(path)


def test_a_record_of_the_first_layout_is_read_and_one_of_a_later_layout_is_refused(tmp_path):
    (tmp_path / "a.mot.txt").write_text("1,4,10,20,3,3,1,-1,-1,-1\n")
    record = {"deeptrack-e2e": 1, "written_by": "0.1.0", "settings": {"memory": 2}, "parents": [[4, 2]]}
    (tmp_path / "a.mot.txt.json").write_text(json.dumps(record))
    tracks = load_tracks(tmp_path / "a.mot.txt")
    assert (tracks.settings, tracks.columns["parent"].tolist()) == ({"memory": 2}, [2])
    (tmp_path / "a.mot.txt.json").write_text(json.dumps(record | {"deeptrack-e2e": 2}))
    with pytest.raises(InputError, match="upgrade"):
        load_tracks(tmp_path / "a.mot.txt")


@pytest.mark.parametrize(("module", "name"), [("geff", "a.geff"), ("pycocotools", "a.mots.txt")])
def test_a_missing_extra_is_named_before_the_work(module, name, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=r"pip install -e '\.\[(geff|mots)\]'"):
        check_tracks_output(tmp_path / name)
