import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import tifffile
from volumes import Centroids, draw_spots, save_volumes

from deeptrack_e2e import Detections, InputError, link, track
from deeptrack_e2e.io.video import open_video

WHOLE = np.random.default_rng(0).integers(1, 4000, (3, 6, 20, 24)).astype("uint16")
# The first two lie over each other.
PATHS = np.array([[2.5, 12, 14], [8, 12, 14], [4, 34, 44]]) + np.arange(8)[:, None, None] * np.array(
    [[0, 1, 0.5], [0.1, 0.5, 1], [0.4, -1, 0]]
)


def as_folder(folder, name="t{:03d}.tif"):
    for t, volume in enumerate(WHOLE):
        tifffile.imwrite(folder / name.format(t), volume)
    return folder


def as_planes(folder):
    for t, z in np.ndindex(WHOLE.shape[:2]):
        tifffile.imwrite(folder / f"img_t{t}_z{z}.tif", WHOLE[t, z])
    return folder


def as_zarr(folder):
    zarr = pytest.importorskip("zarr")
    return zarr.create_array(folder / "a.zarr", data=WHOLE, chunks=(1, 4, 8, 8), dimension_names=list("tzyx"))


def written(write, path, *arguments, **options):
    write(path, *arguments, **options)
    return path


FORMS = {
    "imagej": lambda folder: save_volumes(folder / "a.tif", WHOLE, byteorder=">"),
    "compressed": lambda folder: save_volumes(folder / "a.tif", WHOLE, compression="zlib"),
    "ome, depth first": lambda folder: written(
        tifffile.imwrite, folder / "a.ome.tif", WHOLE.swapaxes(0, 1), metadata={"axes": "ZTYX"}
    ),
    "plain": lambda folder: written(tifffile.imwrite, folder / "a.tif", WHOLE),
    "npy": lambda folder: written(np.save, folder / "a.npy", WHOLE),
    "folder": as_folder,
    "planes": as_planes,
    "zarr": as_zarr,
    "array": lambda _: WHOLE,
    "list": lambda _: list(WHOLE),
    "rgb": lambda _: WHOLE[..., None].repeat(3, -1),
    "dask": lambda _: pytest.importorskip("dask.array").from_array(WHOLE, chunks=(1, 4, 8, 8)),
    "xarray": lambda _: pytest.importorskip("xarray").DataArray(
        WHOLE.transpose(3, 0, 2, 1), dims=list("xtyz")
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_volume_is_indexed_as_an_array_is(form, tmp_path):
    with open_video(FORMS[form](tmp_path), roi="2:18,4:", frames="1:") as video:
        volume, true = video[1], WHOLE[2, :, 2:18, 4:]
        assert (video.shape, volume.shape, volume.ndim) == (true.shape, true.shape, 3)
        assert volume.dtype == ("float32" if form == "rgb" else "uint16")
        keys = np.s_[1:4, 3:9, 5:99], 2, np.s_[..., -1], np.s_[::2, ::-3], np.s_[3:3], np.s_[-1, 2, 3]
        with ThreadPoolExecutor(3) as pool:
            for key, block in zip(keys, pool.map(volume.__getitem__, keys), strict=True):
                np.testing.assert_array_equal(block, true[key], strict=form != "rgb")
        np.testing.assert_array_equal(video.projected()[1], true.max(axis=0))
        sent = pickle.dumps(volume)
    np.testing.assert_array_equal(np.asarray(pickle.loads(sent)), true)
    if form in ("imagej", "folder", "npy"):
        assert len(sent) < true.nbytes / 4


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_memory_follows_the_block(compression, tmp_path):
    big = np.zeros((2, 100, 256, 256), "uint16")
    with open_video(save_volumes(tmp_path / "a.tif", big, compression=compression)) as video:
        video[0][:1]
        tracemalloc.start()
        video[1][:, :32, :32]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < big[0].nbytes / 8


def test_channels_are_volumes_and_a_short_unnamed_axis_is_no_depth():
    both = np.stack([WHOLE, WHOLE + 1], axis=2)
    np.testing.assert_array_equal(open_video(both, channel=1).channels(2), both[2].swapaxes(0, 1))
    with pytest.raises(InputError, match=r"--channel.*--z all"):
        open_video(WHOLE[:, :3])
    assert open_video(WHOLE[:, :3], z="all").shape == (3, 20, 24)


def test_a_lone_stack_is_one_volume_on_request(tmp_path, notices):
    path = save_volumes(tmp_path / "a.tif", draw_spots(PATHS[:1])[0])
    with open_video(path) as video:
        assert len(video) == 12
    assert "--z all" in notices.text
    found = track(path, detector=Centroids(), z="all").to_dataframe().sort_values("z")
    np.testing.assert_allclose(found[["z", "y", "x"]], PATHS[0, [0, 2, 1]], atol=0.05)


def test_tracks_have_z_in_slices_and_in_microns(tmp_path):
    path = save_volumes(tmp_path / "a.tif", draw_spots(PATHS))
    with open_video(path) as video:
        assert video.voxel == pytest.approx((3, 1, 1))
    for options, depth in (({}, 0.6), ({"voxel_depth": 1, "roi": "4:44,6:60"}, 1)):
        tracks = track(path, detector=Centroids(), **options)
        found = tracks.to_dataframe().sort_values(["frame", "particle"])
        np.testing.assert_allclose(found[["z", "y", "x"]], PATHS[:, [0, 2, 1]].reshape(-1, 3), atol=0.05)
        np.testing.assert_allclose(found.z_um, found.z * depth)
        steps = np.diff(PATHS, axis=0) * [depth / 0.2, 1, 1]
        assert tracks.settings["step"] == pytest.approx(np.sqrt((steps**2).sum(axis=-1).mean()), rel=0.02)


@pytest.mark.parametrize(("depth", "count"), [(1, 3), (8, 10)])
def test_the_search_range_is_in_pixel_widths(depth, count):
    options = {"pixel_size": 1, "voxel_depth": depth, "search_range": 2.5, "memory": 0}
    assert track(draw_spots(PATHS), detector=Centroids(), **options).count == count
    table = pd.DataFrame(PATHS.reshape(-1, 3), columns=list("zyx")).assign(frame=np.arange(8).repeat(3))
    assert link(table, **options).count == count


def test_blank_volumes_and_gaps():
    video = draw_spots(PATHS)
    video[[0, 4]] = 100
    found = track(video, detector=Centroids(), pixel_size=1, voxel_depth=3, fill_gaps=True).to_dataframe()
    np.testing.assert_allclose(np.sort(found[found.interpolated].z), np.sort(PATHS[4, :, 0]), atol=0.05)
    with pytest.warns(UserWarning, match="no objects"):
        assert "z" in track(video[[0, 4]], detector=Centroids()).columns


def test_dask_gives_the_same_tracks(tmp_path):
    distributed, dask_array = pytest.importorskip("distributed"), pytest.importorskip("dask.array")
    video = draw_spots(PATHS)
    alone = track(video, detector=Centroids()).to_dataframe()
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        for source in (video, dask_array.from_array(video), written(np.save, tmp_path / "a.npy", video)):
            pd.testing.assert_frame_equal(
                track(source, detector=Centroids(), client=client).to_dataframe(), alone
            )


class Flat(Centroids):
    def detect(self, frames, settings):
        return Detections.in_frame(frames.indices[0], [[1, 2]])


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (WHOLE, {"model": "mvae-mie"}, "model of images.*--z"),
        (WHOLE, {"detector": Flat()}, r"\(z, y, x\)"),
        (WHOLE, {"voxel_depth": 2}, "--pixel-size"),
        (WHOLE, {"voxel_depth": -2, "pixel_size": 1}, "positive"),
        (WHOLE[0], {"voxel_depth": 2, "pixel_size": 1}, "--z all"),
        (WHOLE[0, 0], {"z": "all"}, "no depth"),
    ],
)
def test_what_does_not_fit_is_refused(source, options, cause):
    with pytest.raises(InputError, match=cause):
        track(source, **options)
