"""Each frame is the right one and has its own time, however the microscope or the camera saved it."""

import json
import sys
import types
from fractions import Fraction

import av
import numpy as np
import pytest
import tifffile
from microscopes import (
    write_czi,
    write_lif,
    write_micro_manager,
    write_micro_manager_stacks,
    write_ome_set,
    write_spe,
)
from PIL import ExifTags, Image

from deeptrack_e2e import InputError
from deeptrack_e2e.io.video import open_labels, open_video

# Position, time, channel, row, column.
WHOLE = np.random.default_rng(0).integers(1, 4000, (2, 6, 2, 12, 20), np.uint16)
FRAMES = WHOLE[1, :, 1]
TIMES = np.array([0, 0.5, 1, 1.5, 4.25, 4.75])


def check(source, expected=FRAMES, times=None, **selection):
    with open_video(source, **selection) as video:
        np.testing.assert_array_equal(list(video), expected)
        if times is not None:
            assert video.calibration.seconds(video.numbers) == pytest.approx(times)
        return video


def as_ome(folder):
    # The first channel's stamps are another's, and the unit is not the default.
    planes = {"DeltaT": (np.c_[np.arange(6), TIMES + 7] * 1000).ravel().tolist(), "DeltaTUnit": ["ms"] * 12}
    metadata = {"axes": "TCYX", "TimeIncrement": 9, "Plane": planes}
    tifffile.imwrite(folder / "a.ome.tif", WHOLE[1], metadata=metadata)
    return folder / "a.ome.tif", {"channel": 1}


def as_ome_images(folder):
    for t, frame in enumerate(FRAMES):
        tifffile.imwrite(folder / f"{t}.ome.tif", frame, metadata={"Plane": {"DeltaT": [TIMES[t] + 3]}})
    return folder, {}


def as_micro_manager(folder):
    write_micro_manager(folder / "a.tif", FRAMES, TIMES + 0.25)
    return folder / "a.tif", {}


def as_micro_manager_stacks(folder):
    write_micro_manager_stacks(folder, WHOLE, TIMES)
    return folder / "run_MMStack_Pos0.ome.tif", {"position": 1, "channel": "GFP"}


def as_micro_manager_folder(folder):
    return folder, as_micro_manager_stacks(folder)[1]


def as_micro_manager_images(folder):
    for t, frame in enumerate(FRAMES):
        info = json.dumps({"ElapsedTime-ms": 1000 * TIMES[t]})
        tifffile.imwrite(folder / f"img_{t:09}_Default_000.tif", frame, imagej=True, metadata={"Info": info})
    return folder, {}


def as_named_times(folder):
    for time, frame in zip(TIMES, FRAMES, strict=True):
        tifffile.imwrite(folder / f"cell2_{time:g}s.tif", frame)
    return folder, {}


def as_xarray(_):
    array = pytest.importorskip("xarray").DataArray(FRAMES, dims=["t", "y", "x"])
    return array.assign_coords(t=("t", TIMES / 60 + 1, {"units": "min"})), {}


def as_czi(folder, **options):
    pytest.importorskip("czifile")
    write_czi(folder / "a.czi", WHOLE, TIMES + 80, **options)
    return folder / "a.czi", {"position": 1, "channel": "egfp"}


def as_lif(folder):
    pytest.importorskip("liffile")
    write_lif(folder / "a.lif", WHOLE, TIMES)
    return folder / "a.lif", {"position": 1, "channel": 1}


def as_spe(folder):
    write_spe(folder / "a.spe", WHOLE[:, :, 1], TIMES + 2)
    return folder / "a.spe", {"position": 1}


def as_tiled_czi(folder):
    return as_czi(folder, tiles=2)


@pytest.mark.parametrize(
    "form",
    [
        *(as_ome, as_ome_images, as_micro_manager, as_micro_manager_images, as_named_times, as_xarray),
        *(as_czi, as_tiled_czi, as_lif, as_spe, as_micro_manager_stacks, as_micro_manager_folder),
    ],
)
def test_each_frame_has_its_own_time(form, tmp_path):
    source, selection = form(tmp_path)
    video = check(source, times=TIMES, **selection)
    assert video.calibration.frame_interval == pytest.approx(0.5)
    assert video.clock == pytest.approx(TIMES * 2)
    if form in (as_czi, as_lif, as_micro_manager, as_micro_manager_stacks):
        assert video.calibration.spacing == pytest.approx({"y": 0.2, "x": 0.2})


@pytest.mark.parametrize("share", [0, 0.3, 0.9])
@pytest.mark.parametrize("form", [as_czi, as_lif, as_spe])
def test_a_truncated_file_is_refused(form, share, tmp_path):
    path, selection = form(tmp_path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"truncated|damaged"):
        check(path, **selection)


def test_an_spe_file_of_version_2(tmp_path):
    write_spe(tmp_path / "a.SPE", FRAMES[None])
    assert check(tmp_path / "a.SPE").calibration.frame_interval is None


def test_a_missing_czi_frame_is_no_blank_frame(tmp_path):
    path, selection = as_czi(tmp_path, left_out=[4])
    with pytest.raises(InputError, match="frame 4: the frame is missing"):
        check(path, **selection)


def test_a_missing_nd2_frame_is_no_blank_frame(tmp_path, monkeypatch):
    """No library writes ND2, so this stands in for the reader's, which gives zeros for such a frame."""
    plain = types.SimpleNamespace
    file = plain(
        sizes=dict(zip("TYX", FRAMES.shape, strict=True)),
        is_legacy=False,
        metadata=plain(channels=[]),
        voxel_size=lambda: (1, 1, 1),
        read_frame=lambda number: FRAMES[number] * (number < 5),
        frame_metadata=lambda n: plain(channels=[plain(time=plain(relativeTimeMs=TIMES[:5][n] * 1000 + 7))]),
        close=lambda: None,
    )
    monkeypatch.setitem(sys.modules, "nd2", plain(ND2File=lambda handle: file))
    (tmp_path / "a.nd2").touch()
    check(tmp_path / "a.nd2", FRAMES[:5], TIMES[:5], frames=":5")
    with pytest.raises(InputError, match="frame 5: the frame is missing"):
        check(tmp_path / "a.nd2")


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("chunks", [(1, 12, 20), (2, 6, 10)])
def test_a_missing_zarr_chunk_is_no_blank_frame(chunks, version, tmp_path):
    zarr = pytest.importorskip("zarr")
    frames = FRAMES.copy()
    frames[:, :6, :10] = 0  # as around a mosaic, which Zarr doesn't store either
    array = zarr.create_array(tmp_path / "a.zarr", data=frames, chunks=chunks, zarr_format=version)
    check(tmp_path / "a.zarr", frames)
    last = [len(range(0, side, chunk)) - 1 for side, chunk in zip(frames.shape, chunks, strict=True)]
    (tmp_path / "a.zarr" / array.metadata.encode_chunk_key(tuple(last))).unlink()
    for source in (tmp_path / "a.zarr", array):
        with pytest.raises(InputError, match="a chunk is missing"):
            check(source, frames)
    assert open_labels(array)[5][-1, -1] == 0


def test_rounded_ome_stamps_give_the_true_interval(tmp_path):
    metadata = {"axes": "TYX", "Plane": {"DeltaT": np.round(np.arange(60) * 0.0024, 3).tolist()}}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.zeros((60, 8, 8), np.uint8), metadata=metadata)
    with open_video(tmp_path / "a.ome.tif") as video:
        assert (video.calibration.frame_interval, video.clock) == (pytest.approx(0.0024), None)


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "resolution": (10, 5), "metadata": {"unit": "um", "spacing": 2}},
        {"ome": True, "metadata": {"PhysicalSizeX": 0.1, "PhysicalSizeY": 0.2, "PhysicalSizeZ": 2}},
    ],
)
def test_each_axis_has_its_spacing(options, tmp_path):
    metadata = options["metadata"] | {"axes": "TZYX"}
    tifffile.imwrite(tmp_path / "a.tif", WHOLE[1], **options | {"metadata": metadata})
    assert check(tmp_path / "a.tif", z=1).calibration.spacing == pytest.approx({"z": 2, "y": 0.2, "x": 0.1})


def write_movie(path, frames, ticks, base, codec="png", **turn):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 1 / base if path.suffix == ".avi" else 30)
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:], "gray"
        stream.time_base = stream.codec_context.time_base = base
        if turn:
            stream.set_display_rotation(turn.pop("degrees"), **turn)
        for tick, pixels in zip(ticks, frames, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "gray")
            frame.pts, frame.time_base = int(tick), base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


@pytest.mark.parametrize("name", ["a.mov", "a.avi"])
def test_a_movie_has_no_time_until_it_is_given_and_keeps_its_dropped_frames(name, tmp_path):
    ticks, frames = np.array([0, 1, 2, 5, 6, 8]), FRAMES.astype(np.uint8)
    write_movie(tmp_path / name, frames, ticks, Fraction(1, 30), "ffv1" if "avi" in name else "png")
    video = check(tmp_path / name, frames)
    assert video.calibration.seconds([0]) is None
    assert video.clock == pytest.approx(ticks)
    check(tmp_path / name, frames, ticks * 600, interval="10min")
    check(tmp_path / name, frames, ticks / 4, fps=4)


def test_a_movies_rounded_ticks_are_even(tmp_path):
    frames = np.zeros((40, 8, 8), np.uint8)
    write_movie(tmp_path / "a.mov", frames, np.round(np.arange(40) * 1000 / 29.97), Fraction(1, 1000))
    assert check(tmp_path / "a.mov", frames).clock is None


@pytest.mark.parametrize("hflip", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_a_movie_is_turned_as_a_player_shows_it(degrees, hflip, tmp_path):
    frames = FRAMES.astype(np.uint8)
    write_movie(tmp_path / "a.mov", frames, range(6), Fraction(1, 30), degrees=degrees, hflip=hflip)
    shown = np.rot90(frames, degrees // 90, (1, 2))
    assert check(tmp_path / "a.mov", shown[..., ::-1] if hflip else shown).shape == shown.shape[1:]


def test_a_photograph_is_turned_too(tmp_path):
    image, exif = np.zeros((16, 32), np.uint8), Image.Exif()
    image[:8, :8], exif[ExifTags.Base.Orientation] = 200, 6
    Image.fromarray(image).save(tmp_path / "a.jpg", exif=exif, quality=100)
    check(tmp_path / "a.jpg", [np.rot90(image, -1)])


@pytest.mark.parametrize(
    ("names", "ticks"),
    [
        ("t0.tif t1.tiff t2.TIF t3.tiff t4.tif t5.tif", None),
        ("f1.png f2.tif f3.png f4.png f5.tif f6.png", None),
        ("t0 t0.05 t0.1 t0.15 t0.4 t1", [0, 1, 2, 3, 8, 20]),
        ("t0.8 t0.9 t1.0 t1.1 t1.2 t1.3", None),
        ("day1.8 day1.9 day1.10 day1.11 day1.12 day1.13", None),
        ("f08 f09 f10 f13 f14 f16", [0, 1, 2, 5, 6, 8]),
        ("t0 t10 t20 t40 t50 t60", [0, 1, 2, 4, 5, 6]),
        ("at1230 at1240 at1250 at1300 at1310 at1320", None),
        ("20240129 20240130 20240131 20240201 20240202 20240204", [0, 1, 2, 3, 4, 6]),
        ("12.59.00 12.59.30 13.00.00 13.00.30 13.01.00 13.01.30", None),
    ],
)
def test_a_series_is_whole_in_order_and_keeps_its_gaps(names, ticks, tmp_path):
    for name, frame in zip(names.split(), FRAMES, strict=True):
        Image.fromarray(frame).save(tmp_path / (name if name[-1].isalpha() else f"{name}.tif"))
    video = check(tmp_path, times=np.multiply(ticks or range(6), 60), interval="1min")
    assert (video.clock is None) == (ticks is None)


def test_previews_are_no_frames_and_twins_are_refused(tmp_path):
    for t, frame in enumerate(FRAMES):
        tifffile.imwrite(tmp_path / f"t{t:02}.tif", frame)
        Image.fromarray(frame // 2).save(tmp_path / f"t{t}.png")
    check(tmp_path)
    tifffile.imwrite(tmp_path / "t03.tiff", FRAMES[0])
    with pytest.raises(InputError, match=r"both t03\.tif and t03\.tiff"):
        open_video(tmp_path)


@pytest.mark.parametrize("form", ["imagej", "ome", "files"])
def test_six_channels_at_one_time_are_not_six_frames(form, tmp_path):
    if form == "files":
        for c, plane in enumerate(FRAMES):
            tifffile.imwrite(tmp_path / f"a_t001_c{c}.tif", plane)
    else:
        tifffile.imwrite(tmp_path / "a.tif", FRAMES, metadata={"axes": "CYX"}, **{form: True})
    source = tmp_path if form == "files" else tmp_path / "a.tif"
    with pytest.raises(InputError, match=r"channels \(6\) but one time; choose with --channel"):
        open_video(source)
    check(source, FRAMES[4:5], channel=4)


@pytest.mark.parametrize("companion", [False, True])
def test_any_file_of_an_ome_set_opens_the_position_that_is_asked_for(companion, tmp_path):
    write_ome_set(tmp_path, WHOLE, companion)
    for source in (tmp_path, *tmp_path.iterdir()):
        for position in (0, 1):
            assert (
                check(source, WHOLE[position, :, 0], position=position).calibration.pixel_size == position + 1
            )
    (tmp_path / "s1_1.ome.tif").unlink()
    check(tmp_path / "s1_0.ome.tif", WHOLE[0, :, 0], position=0)
    with pytest.raises(InputError, match=r"s1_1\.ome\.tif, which is missing"):
        open_video(tmp_path / "s1_0.ome.tif", position=1)


def test_a_part_of_a_set_is_refused_without_its_companion(tmp_path):
    write_ome_set(tmp_path, WHOLE, companion=True)
    (tmp_path / "set.companion.ome").unlink()
    with pytest.raises(InputError, match=r"set\.companion\.ome describes, which is missing"):
        open_video(tmp_path / "s0_0.ome.tif")


def write_parts(folder, names, parts, **options):
    paths = [folder / f"{name}.tif" for name in names.split()]
    for path, part in zip(paths, parts, strict=True):
        tifffile.imwrite(path, part, photometric="minisblack", **options)
    return paths


@pytest.mark.parametrize(
    ("names", "options"),
    [
        ("a_9 a_10 a_11", {}),
        ("a a_X2 a_X3", {"metadata": None}),
        ("a_0 a_6 a_11", {"imagej": True, "metadata": {"axes": "TYX"}}),
        ("a_part1 a_part2 a_part3", {"imagej": True, "metadata": {"axes": "ZYX"}}),
    ],
)
def test_a_movie_in_several_files_is_one(names, options, clip, tmp_path):
    clip = clip.astype(np.float32)
    paths = write_parts(tmp_path, names, np.split(clip, [6, 11]), **options)
    for source in (tmp_path, tmp_path / "a*.tif", paths):
        check(source, clip)


def test_parts_have_channels_and_stamps_that_may_start_anew(tmp_path):
    metadata = {"axes": "TCYX", "Plane": {"DeltaT": [0, 0, 2, 2, 4, 4]}}
    write_parts(tmp_path, "1.ome 2.ome", np.split(WHOLE[1], 2), metadata=metadata)
    check(tmp_path, times=np.arange(6) * 2, channel=1)


@pytest.mark.parametrize("names", ["a_1 a_2 a_4", "a_0 a_4 a_12"])
def test_a_movie_that_lacks_a_part_is_refused(names, clip, tmp_path):
    write_parts(tmp_path, names, np.split(clip, 3))
    with pytest.raises(InputError, match=rf"lacks the part of its movie that follows {names.split()[1]}"):
        open_video(tmp_path)


@pytest.mark.parametrize(
    ("names", "cause"),
    [("cell1 cell2", "separate videos"), ("control treated", "separate videos"), ("pos1 pos2", "--position")],
)
def test_separate_videos_are_not_joined(names, cause, clip, tmp_path):
    write_parts(tmp_path, names, [clip, clip[:, ::-1, ::-1]])
    with pytest.raises(InputError, match=cause):
        open_video(tmp_path)


@pytest.mark.parametrize("names", ["t0 t1 t2", "a0 a1 a2"])
def test_volumes_are_not_joined(names, clip, tmp_path):
    write_parts(tmp_path, names, [clip, clip + 1, clip + 2])
    with open_video(tmp_path) as video:
        assert (len(video), video.shape) == (3, clip.shape)
    check(tmp_path, [clip[5], clip[5] + 1, clip[5] + 2], z=5)
