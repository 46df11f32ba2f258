"""The model of volumes on the whole path, against spots drawn by the tests themselves."""

import numpy as np
import pandas as pd
import pytest
from volumes import draw_spots, save_volumes

from deeptrack_e2e import load, track
from deeptrack_e2e.runtime import tiles
from deeptrack_e2e.simulate import SpotVideo


def assert_finds(tracks, paths, error):
    table = tracks.to_dataframe()
    assert table.particle.value_counts().tolist() == [len(paths)] * paths.shape[1]
    for _, points in table.groupby("particle"):
        assert np.abs(points[["z", "y", "x"]].to_numpy()[:, None] - paths).max(axis=(0, 2)).min() < error


@pytest.fixture(scope="module")
def paths():
    """At the bottom, at the top, and two that lie over each other."""
    starts = np.array([[0.6, 10.2, 12.7], [10.5, 36.1, 14.4], [2.3, 22.6, 48.2], [8.4, 22.9, 47.5]])
    return starts + np.random.default_rng(0).normal(0, (0.1, 0.5, 0.5), (6, 4, 3)).cumsum(axis=0)


def test_spots_are_found_through_the_depth_with_no_settings(paths, tmp_path):
    tracks = track(save_volumes(tmp_path / "a.tif", draw_spots(paths)))
    assert_finds(tracks, paths, 0.35)
    found = tracks.to_dataframe()
    assert tracks.settings["model"] == "particles-3d"
    np.testing.assert_allclose(found.z_um, 0.6 * found.z)
    assert (found.diameter.median(), found.contrast.median()) == pytest.approx((4.5, 400), rel=0.2)


def test_five_slices_are_enough(paths):
    thin = paths[:, :3] * (0.25, 1, 1) + (0.7, 0, 0)
    assert_finds(track(draw_spots(thin, (5, 48, 64)), z="all"), thin, 0.35)


def test_nuclei_are_found_at_their_own_scale(paths):
    large = np.add(paths[:3], (3, 0, 0)) * (2, 4, 4)
    tracks = track(draw_spots(large, (36, 192, 256), (2, 7, 7)), z="all", pixel_size=1, voxel_depth=3)
    assert_finds(tracks, large, 1.2)
    assert tracks.settings["diameter"] == pytest.approx(21, rel=0.2)


def test_tiled_volumes_equal_whole_ones(monkeypatch):
    video, _ = SpotVideo(2, (70, 200, 72), 150, seed=1).resolve()
    whole = track(video, z="all").to_dataframe()
    monkeypatch.setattr(tiles, "VOLUME_TILE", (32, 48, 64))
    assert len(whole) > 250
    pd.testing.assert_frame_equal(track(video, z="all").to_dataframe(), whole, rtol=0, atol=0.011)


def test_training_on_volumes_gives_a_model_that_tracks_them(run, paths):
    video = save_volumes("a.tif", draw_spots(paths))
    assert run("train", "mvae", "--data", video, "--epochs", 1, "-o", "mine.keras").exit_code == 0
    pairs = zip(
        *(load(name).object_decoder.get_weights() for name in ("mine.keras", "particles-3d")), strict=True
    )
    assert not all(np.array_equal(*pair) for pair in pairs)
    assert_finds(track(video, "mine.keras"), paths, 0.35)
