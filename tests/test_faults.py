"""Faults that users report in other trackers, on the whole path from the command line."""

import base64
import json
import marshal
import os
import signal
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from test_video import write_folder, write_movie

import deeptrack_e2e
from deeptrack_e2e import InputError, link, track
from deeptrack_e2e.io.formats import load_settings, load_tracks, record, suffix_of
from deeptrack_e2e.io.frames import StackVideo
from deeptrack_e2e.io.suffixes import FORMATS
from deeptrack_e2e.runtime import registry


@pytest.fixture
def video(run, clip):
    tifffile.imwrite(
        "beads.tif", clip, imagej=True, resolution=(4, 4), metadata={"axes": "TYX", "unit": "um"}
    )
    return "beads.tif"


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def assert_follows(found, paths, frames=None, within=0.3):
    """One track along each path, with a point in each of the frames."""
    frames = list(range(len(paths)) if frames is None else frames)
    tracks = [rows.sort_values("frame") for _, rows in found.groupby("particle")]
    assert [rows.frame.tolist() for rows in tracks] == [frames] * paths.shape[1]
    positions = sorted((rows[["y", "x"]].to_numpy() for rows in tracks), key=lambda path: path[0, 1])
    np.testing.assert_allclose(np.stack(positions, axis=1), paths[frames], atol=within)


def only_error(result):
    """The one line of a failed run, after any that told of its progress."""
    assert result.exit_code == 1
    *told, error = filter(None, result.stderr.splitlines())
    assert all(line.startswith(("Pixel size", "Used", "Wrote")) for line in told)
    return error


SAVED = {
    "one-directory.tif": lambda p, v: tifffile.imwrite(p, v, imagej=True, truncate=True),
    "rgba.tif": lambda p, v: tifffile.imwrite(p, np.stack([v, v, v, 0 * v + 255], -1), photometric="rgb"),
    "pngs": write_folder,
    "29.97.mp4": write_movie,
}


@pytest.mark.parametrize("name", SAVED)
def test_the_tracks_do_not_depend_on_how_the_clip_was_saved(name, clip, paths, tmp_path):
    SAVED[name](tmp_path / name, clip)
    assert_follows(track(tmp_path / name).to_dataframe(), paths, within=0.6 if "mp4" in name else 0.3)


@pytest.mark.parametrize("length", [3, 4])
def test_a_grey_clip_of_three_or_four_frames_is_no_colour_image(length, clip, paths, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", clip[:length], photometric="rgb", planarconfig="separate")
    for source in (tmp_path / "a.tif", clip[:length]):
        assert_follows(track(source).to_dataframe(), paths[:length])


@pytest.mark.parametrize("blank", [0, np.nan])
def test_margins_that_registration_left_give_no_objects(blank, clip, paths):
    video = clip.astype("float32")
    for t, frame in enumerate(video):
        frame[: 1 + t // 3], frame[:, -1 - t // 3 :] = blank, blank
    assert_follows(track(video).to_dataframe(), paths)


def test_a_spot_that_is_seen_in_every_other_frame_is_one_track(draw, paths):
    blinking = paths[:, :1].copy()
    blinking[1::2] = np.nan
    assert_follows(track(draw(blinking, contrast=35)).to_dataframe(), paths[:, :1], range(0, 12, 2))


def test_channels_beside_time_get_the_option_that_picks_one(run, clip, paths):
    tifffile.imwrite("two.tif", np.stack([0 * clip, clip], 1), imagej=True, metadata={"axes": "TCYX"})
    assert "time (12) and channels (2); choose with --channel" in only_error(run("predict", "two.tif"))
    assert run("predict", "two.tif", "--channel", 1).exit_code == 0
    assert_follows(pd.read_csv("two.tracks.csv"), paths)


def test_a_range_and_a_box_keep_the_files_numbers_and_say_the_calibration(run, video, paths):
    said = run("predict", video, "--frames", "3:10:2", "--roi", "4:46,3:38", "--fps", 20).stderr
    assert "Pixel size 0.25 µm (from ImageJ metadata), frame interval 0.05 s (from --fps)" in said
    found = pd.read_csv("beads.tracks.csv")
    np.testing.assert_allclose(found[["x_um", "time_s"]], found[["x", "frame"]] * [0.25, 0.05])
    assert_follows(found, paths[:, :2], range(3, 10, 2))


def test_a_mask_keeps_only_what_is_inside_it(run, video, paths):
    region = np.zeros((48, 64), bool)
    region[:, 40:], region[0] = True, True
    Image.fromarray(region).save("roi.png")
    run("predict", video, "--roi", "roi.png")
    assert_follows(pd.read_csv("beads.tracks.csv"), paths[:, 2:])


@pytest.mark.parametrize("format", FORMATS)
def test_spots_at_the_edge_of_an_odd_frame_are_right_in_every_export(format, run, draw):
    spots = np.tile([[18.3, 0.1], [35.8, 12.5], [0.4, 30.2], [9.6, 59.7]], (4, 1, 1))
    np.save("odd.npy", draw(spots, (37, 61), contrast=60))
    assert run("predict", "odd.npy", "--format", format).exit_code == 0
    path = f"odd.tracks{suffix_of(format)}"
    # MOTS keeps only a disc, of which the edge cuts half.
    assert_follows(load_tracks(path).to_dataframe(), spots, within=1.2 if format == "mots" else 0.5)
    assert {"model": "particles", "shape": [37, 61]}.items() <= load_settings(path).items()
    assert {"version", "diameter", "search_range"} <= set(load_settings(path))


def test_ties_give_the_same_file_in_a_second_run(run):
    corners = [(t, 10 * y + 5 * (t % 2), 10 * x + 5 * (t % 2)) for t, y, x in np.ndindex(4, 3, 3)]
    pd.DataFrame(corners, columns=["frame", "y", "x"]).to_csv("grid.csv", index=False)
    assert [run("link", "grid.csv", "-o", name).exit_code for name in ("a.csv", "b.csv")] == [0, 0]
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()


def test_more_than_255_cells_in_8_bit_masks_keep_their_ids_apart(tmp_path):
    masks = np.zeros((2, 128, 256), np.uint8)
    masks[0, 2::8, 2:128:10] = masks[1, 2::8, 130::10][:, :13] = np.arange(1, 209).reshape(16, 13)
    tracks = link(masks, search_range=1)
    tracks.save_masks(tmp_path / "ids.tif")
    assert tracks.count == len(np.unique(tifffile.imread(tmp_path / "ids.tif"))) - 1 == 416


@pytest.mark.parametrize("name", ["cut.tif", "cut.mp4"])
def test_a_truncated_video_harms_no_earlier_result(name, run, clip):
    (write_movie if "mp4" in name else tifffile.imwrite)(name, clip)
    run("predict", name)
    os.truncate(name, os.path.getsize(name) * 3 // 4)
    before = everything()
    assert f"{name} is truncated" in only_error(run("predict", name))
    assert everything() == before


@contextmanager
def room_for(size):
    """No file can grow past `size` bytes, so writing fails as it does on a full disk."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("format", FORMATS)
def test_a_disk_that_fills_up_harms_no_earlier_result(format, run, video):
    run("predict", video, "--format", format, "--frames", ":3")
    before = everything()
    with room_for(200):
        result = run("predict", video, "--format", format)
    assert only_error(result) == f"Error: can't write beads.tracks{suffix_of(format)}: File too large"
    assert everything() == before


@pytest.mark.parametrize("fault", ["full disk", "no folder", "read-only folder", "read-only file"])
def test_an_unwritable_output_is_found_before_any_frame_is_read(fault, run, video, monkeypatch):
    if fault.startswith("read-only") and (sys.platform == "win32" or os.geteuid() == 0):
        pytest.skip("permissions don't bind this user")
    if fault != "no folder":
        Path("out").mkdir()
        Path("out/a.csv").touch(0o444 if fault == "read-only file" else 0o644)
        Path("out").chmod(0o555 if fault == "read-only folder" else 0o755)
    monkeypatch.setattr(StackVideo, "__getitem__", lambda *_: pytest.fail("a frame was read"))
    with room_for(0 if fault == "full disk" else 2**30):
        result = run("predict", video, "-o", "out/a.csv")
    assert "can't write out/a.csv" in only_error(result)


@pytest.mark.parametrize("format", ["csv", "ctc"])
@pytest.mark.parametrize(
    "during", [(StackVideo, "__getitem__"), (record, "write_sidecar")], ids=["reading", "writing"]
)
def test_ctrl_c_harms_no_earlier_result(during, format, run, video, monkeypatch):
    run("predict", video, "--format", format, "--frames", ":3")
    before = everything()
    monkeypatch.setattr(*during, lambda *_: signal.raise_signal(signal.SIGINT))
    assert only_error(run("predict", video, "--format", format)) == "Aborted!"
    assert everything() == before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such names")
@pytest.mark.parametrize("name", ['<script>alert("&")\x01]]>', "=cmd|' calc'!A0"])
def test_a_files_name_stays_text_in_every_output(name, run, video):
    source = Path(video).rename(f"{name}.tif").absolute()
    for format in FORMATS:
        output = Path(f"a{suffix_of(format)}")
        assert run("predict", source, "-o", output, "--frames", ":3").exit_code == 0
        assert load_settings(output)["source"] == str(source)
    for markup in ("a.xml", "a.isbi.xml"):
        assert "script" not in {element.tag for element in ElementTree.parse(markup).iter()}
    assert ElementTree.parse("a.xml").find("Settings/ImageData").get("filename") == source.name.replace(
        "\x01", "?"
    )
    assert run("predict", source, "--summary", "--report").exit_code == 0
    assert "<script>alert" not in Path(f"{name}.report.html").read_text(encoding="utf-8")
    assert not any("cmd" in table.read_text() for table in Path().glob("*.csv"))


def test_a_truncated_model_gets_one_line(run, video):
    Path("cut.keras").write_bytes(registry.locate("particles").read_bytes()[:50_000])
    assert "cut.keras is damaged" in only_error(run("predict", video, "--model", "cut.keras"))


@pytest.mark.parametrize("where", ["model", "layer", "lambda"])
def test_loading_a_model_runs_no_code_from_the_file(where, tmp_path):
    """Each file asks for a folder to be made."""
    marker = tmp_path / "ran"
    call = {"module": "os", "class_name": "mkdir", "config": {"path": str(marker)}}
    code = marshal.dumps(compile(f"__import__('os').mkdir({str(marker)!r})", "", "eval"))
    function = {
        "class_name": "__lambda__",
        "config": {"code": base64.b64encode(code).decode(), "defaults": None, "closure": None},
    }
    layer = {"module": "keras.layers", "class_name": "Lambda", "config": {"function": function}}
    start = {"module": "keras.layers", "class_name": "InputLayer", "config": {"batch_shape": [None, 2]}}
    model = {
        "module": "keras",
        "class_name": "Sequential",
        "config": {"name": "a", "layers": [start, call if where == "layer" else layer]},
    }
    with (
        zipfile.ZipFile(registry.locate("particles")) as real,
        zipfile.ZipFile(tmp_path / "a.keras", "w") as made,
    ):
        for name in real.namelist():
            config = json.dumps(call if where == "model" else model)
            made.writestr(name, config if name == "config.json" else real.read(name))
    with pytest.raises(InputError, match="not a saved tracker"):
        deeptrack_e2e.load(tmp_path / "a.keras")
    assert not marker.exists()
