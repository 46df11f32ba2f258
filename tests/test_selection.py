"""Choosing channels, depths, positions, frames and regions, and calibration."""

import json
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

from deeptrack_e2e import InputError, Tracks
from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.io.placing import in_source
from deeptrack_e2e.io.suffixes import stem_of
from deeptrack_e2e.io.video import open_video

# Position, time, depth, channel, row, column.
WHOLE = np.random.default_rng(0).integers(0, 4000, (2, 5, 3, 2, 12, 20), np.uint16)
NAMES = ["GFP", "488"]


def as_ome(folder, **options):
    with tifffile.TiffWriter(folder / "a.ome.tif") as file:
        for stack in WHOLE:
            metadata = {"axes": "CTZYX", "Channel": {"Name": NAMES}}
            file.write(np.moveaxis(stack, 2, 0), metadata=metadata, photometric="minisblack", **options)
    return folder / "a.ome.tif"


def as_files(folder):
    for p, t, z, c in np.ndindex(WHOLE.shape[:4]):
        name = f"img_channel{c:03}_position{p:03}_time{t:09}_z{z:03}.tif"
        tifffile.imwrite(folder / name, WHOLE[p, t, z, c])
    return folder


def as_stacks(folder):
    for p, t in np.ndindex(WHOLE.shape[:2]):
        tifffile.imwrite(folder / f"day3_s{p + 1}_t{t + 8}.tif", WHOLE[p, t], imagej=True)
    return folder / "day3*.tif"


def as_zarr(folder, version=3):
    zarr = pytest.importorskip("zarr")
    root = zarr.open_group(folder / "a.ome.zarr", mode="w", zarr_format=version)
    axes = [{"name": "t", "type": "time", "unit": "minute"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
    level = {"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": [2, 1, 900, 110, 110]}]}
    ome = {
        "multiscales": [{"axes": axes, "datasets": [level]}],
        "omero": {"channels": [{"label": n} for n in NAMES]},
    }
    for position, stack in enumerate(WHOLE):
        image = root.create_group(str(position), attributes={"ome": ome} if version == 3 else ome)
        image.create_array("s0", data=stack.swapaxes(1, 2), chunks=(2, 1, 3, 12, 20))
    return folder / "a.ome.zarr"


def as_xarray(_):
    array = pytest.importorskip("xarray").DataArray(
        WHOLE, dims=["position", "time", "z", "channel", "y", "x"]
    )
    return array.assign_coords(channel=NAMES).transpose("x", "channel", "y", "time", ...).chunk(time=2)


def as_pims(_):
    pims = pytest.importorskip("pims")

    class Reader(pims.FramesSequenceND):
        pixel_type = WHOLE.dtype

        def __init__(self):
            super().__init__()
            for axis, size in zip("mtzcyx", WHOLE.shape, strict=True):
                self._init_axis(axis, size)
            self._register_get_frame(lambda m, t, z, c, **_: WHOLE[m, t, z, c], "yx")

    return Reader()


def as_npy(folder):
    np.save(folder / "a.npy", np.asfortranarray(WHOLE))
    return folder / "a.npy"


FORMS = {
    "ome": as_ome,
    "compressed ome": lambda folder: as_ome(folder, compression="zlib"),
    "a file for each plane": as_files,
    "a file for each time": as_stacks,
    "zarr 3": as_zarr,
    "zarr 2": lambda folder: as_zarr(folder, 2),
    "xarray": as_xarray,
    "pims": as_pims,
    "npy": as_npy,
    "dask": lambda _: pytest.importorskip("dask.array").from_array(WHOLE, chunks=2),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_axis_is_chosen_and_none_is_guessed(form, tmp_path):
    source = FORMS[form](tmp_path)
    with open_video(source, position=1, z=2, channel="1") as video:
        np.testing.assert_array_equal(list(video), WHOLE[1, :, 2, 1])
        np.testing.assert_array_equal(video.channels(3), WHOLE[1, 3, 2])
        assert not video.coloured
    with open_video(source, position=0, z="max", channel=0, frames="1::2") as video:
        np.testing.assert_array_equal(list(video), WHOLE[0, 1::2, :, 0].max(axis=1))
    with pytest.raises(InputError) as refusal:
        open_video(source, z="mean")
    named = ["unnamed axis (5)"] if form in ("npy", "dask") else ["time (5)", "channels (2)", "positions (2)"]
    assert all(words in str(refusal.value) for words in (*named, "--channel", "--position"))


@pytest.mark.parametrize("form", ["ome", "zarr 3", "xarray"])
@pytest.mark.parametrize(("name", "number"), [("gfp", 0), ("488", 1)])
def test_channels_have_their_names(form, name, number, tmp_path):
    with open_video(FORMS[form](tmp_path), position=0, z="mean", channel=name) as video:
        np.testing.assert_allclose(video[4], WHOLE[0, 4, :, number].mean(axis=0), rtol=1e-6)


def test_series_of_other_names_are_channels_and_a_stray_image_is_left_out(tmp_path, notices):
    for t, c in np.ndindex(5, 2):
        Image.fromarray(WHOLE[0, t, 0, c]).save(tmp_path / f"run_{('bf', 'gfp')[c]}_{t}.png")
    Image.fromarray(WHOLE[0, 0, 0, 0]).save(tmp_path / "overview.png")
    with pytest.raises(InputError, match=r"--channel.*bf, gfp"):
        open_video(tmp_path)
    np.testing.assert_array_equal(list(open_video(tmp_path, channel="gfp")), WHOLE[0, :, 0, 1])
    assert "left out 1 images with other names, such as overview" in notices.text
    (tmp_path / "run_bf_4.png").unlink()
    with pytest.raises(InputError, match="more than one series"):
        open_video(tmp_path, channel="gfp")
    np.testing.assert_array_equal(list(open_video(tmp_path / "*bf*.png")), WHOLE[0, :4, 0, 0])


@pytest.mark.parametrize(
    "names",
    [
        ["12-58-30", "12-59-00", "12-59-30", "13-00-00"],
        ["f9_0.45s", "f10_0.5s", "f11_0.55s", "f12_0.6s"],
        ["1_a8f", "2_c3d", "3_77e", "10_bb0"],
        ["a", "B", "c", "d"],
    ],
)
def test_times_and_codes_in_names_are_no_axes(names, tmp_path):
    for name, frame in zip(names, WHOLE[0, :, 0, 0], strict=False):
        Image.fromarray(frame).save(tmp_path / f"{name}.png")
    np.testing.assert_array_equal(list(open_video(tmp_path)), WHOLE[0, :4, 0, 0])


@pytest.mark.parametrize(
    ("axes", "told"), [("ZYX", "depth (5)"), ("CYX", "channels (10)"), ("ZCYX", "depth (5)")]
)
def test_time_saved_as_another_axis_is_read_as_time_with_a_notice(axes, told, tmp_path, notices):
    frames = np.concatenate(WHOLE[:, :, 0]) if axes == "CYX" else WHOLE[0, :, 0]
    stack = frames if axes == "ZCYX" else frames[:, 1]
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": axes})
    with open_video(tmp_path / "a.tif", channel=1 if axes == "ZCYX" else None) as video:
        np.testing.assert_array_equal(list(video), frames[:, 1])
    assert f"{told} and no time axis, so that is read as time" in notices.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"channel": 1}, "no --channel 1; it has only 0"),
        ({"z": "top"}, "no --z top"),
        ({"position": -1}, "no --position -1"),
        ({"frames": "2-4"}, "START:STOP"),
        ({"frames": "::0"}, "START:STOP"),
        ({"frames": "::-1"}, "forwards"),
        ({"frames": "5:"}, "has frames 0 to 4"),
        ({"roi": "0,0,10,10"}, "Y0:Y1,X0:X1"),
        ({"roi": "8:30,:"}, "covers 4 x 20"),
        ({"roi": "nowhere.png"}, "does not exist"),
        ({"roi": np.zeros((12, 20))}, "empty"),
        ({"roi": np.ones((20, 12))}, "has shape"),
        ({"fps": 0}, "positive"),
        ({"pixel_size": float("nan")}, "positive"),
    ],
)
def test_senseless_choices_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        open_video(WHOLE[0, :, 0, 0], **options)


@pytest.mark.parametrize("frames", ["1:99:2", slice(1, None, 2), range(1, 5, 2), (-4, 4, 2)])
@pytest.mark.parametrize("roi", ["2:11, 5:", np.s_[2:11, 5:], ((2, 11), (5, 20)), "mask"])
def test_results_go_back_to_the_files_frames_and_pixels(frames, roi, tmp_path):
    region = np.zeros((12, 20), bool)
    region[2:11, 5], region[4, 5:] = True, True
    if roi == "mask":
        Image.fromarray(region).save(roi := tmp_path / "roi.png")
    video = open_video(WHOLE[0, :, 0, 0], frames=frames, roi=roi, pixel_size=0.5, fps=4)
    np.testing.assert_array_equal(list(video), WHOLE[0, 1::2, 0, 0, 2:11, 5:])
    np.testing.assert_array_equal(video.region, region[2:11, 5:] if roi == tmp_path / "roi.png" else None)
    found = {"frame": [1], "particle": [1], "y": [0.1], "x": [3.0], "area": [1]}
    masks = Masks(video.shape, [Mask(0, 3, np.ones((1, 1), bool))])
    tracks = in_source(Tracks({name: np.array(values) for name, values in found.items()}, {}, masks), video)
    assert tracks.to_dataframe().iloc[0].to_dict() == {
        **{"frame": 3, "particle": 1, "y": 2.1, "x": 8, "area": 1},
        **{"y_um": 1.05, "x_um": 4, "area_um2": 0.25, "time_s": 0.75},
    }
    assert np.argwhere(list(tracks.label_frames())).tolist() == [[1, 2, 8]]
    again = open_video(WHOLE[0, :, 0, 0], **json.loads(json.dumps(tracks.settings))["selection"])
    np.testing.assert_array_equal(list(again), list(video))


@pytest.mark.parametrize(
    ("options", "size", "interval"),
    [
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "micron", "finterval": 0.5}}, 0.25, 0.5),
        (
            {
                "imagej": True,
                "resolution": (0.01, 0.01),
                "metadata": {"unit": "nm", "finterval": 2, "tunit": "min"},
            },
            0.1,
            120,
        ),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "\\u00B5m", "fps": 7}}, 0.25, None),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "pixel"}}, None, None),
        ({"imagej": True, "resolution": (4, 2), "metadata": {"unit": "um"}}, 0.25, None),
        ({"resolution": (4, 4), "resolutionunit": "none"}, None, None),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None, None),
        ({"resolution": (5e4, 5e4), "resolutionunit": "centimeter"}, 0.2, None),
        (
            {
                "ome": True,
                "metadata": {
                    "axes": "TYX",
                    "PhysicalSizeX": 0.3,
                    "TimeIncrement": 20,
                    "TimeIncrementUnit": "ms",
                },
            },
            0.3,
            0.02,
        ),
        (
            {
                "ome": True,
                "metadata": {"axes": "TYX", "TimeIncrement": 1, "Plane": {"DeltaT": [0, 3, 6, 10, 13]}},
            },
            None,
            3,
        ),
    ],
)
def test_calibration_is_read_only_where_it_has_a_unit(options, size, interval, tmp_path):
    metadata = options.get("metadata", {}) | {"axes": "TYX"}
    tifffile.imwrite(tmp_path / "a.tif", WHOLE[0, :, 0, 0], **options | {"metadata": metadata})
    with open_video(tmp_path / "a.tif") as video:
        assert (video.calibration.pixel_size, video.calibration.frame_interval) == pytest.approx(
            (size, interval)
        )
        assert ("Pixel size unknown" in video.calibration.describe()) == (size is None)


def test_each_calibration_names_its_source(tmp_path):
    assert open_video(as_zarr(tmp_path), channel=0, z=0, position=0, fps=25).calibration.describe() == (
        "Pixel size 0.11 µm (from OME-Zarr metadata), frame interval 0.04 s (from --fps)"
    )
    times, columns = np.arange(5).astype("m8[m]"), ("x", np.arange(20) * 0.2, {"units": "um"})
    found = open_video(
        as_xarray(None).assign_coords(time=times, x=columns), channel=0, z=0, position=0
    ).calibration
    assert (found.pixel_size, found.frame_interval) == pytest.approx((0.2, 60))


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("nd2", "a.nd2"),
        ("zarr", "a.zarr/zarr.json"),
        ("czifile", "a.czi"),
        ("liffile", "a.lif"),
        ("imageio.v3", "a.spe"),
    ],
)
def test_a_missing_extra_is_named(module, name, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).touch()
    with pytest.raises(InputError, match=rf"pip install -e '\.\[{name.split('/')[0][2:]}\]'"):
        open_video(tmp_path / name.split("/")[0])


@pytest.mark.parametrize(
    ("source", "stem"), [("day/a.b.ome.tif", "a.b"), ("day/img_*.png", "img"), ("day/*.png", "day")]
)
def test_results_are_named_after_the_source(source, stem):
    assert stem_of(source) == stem
