"""Cameras and samples whose background is more than flat Gaussian noise."""

import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_filter
from scipy.spatial import cKDTree
from scipy.special import expit

from deeptrack_e2e import Tracks, track
from deeptrack_e2e.metrics import gated_metrics
from deeptrack_e2e.preprocessing.camera import is_banded
from deeptrack_e2e.simulate.spots import tracks_of

SHAPE, FRAMES = (128, 144), 12
ROWS, COLUMNS = np.indices(SHAPE)
CENTRES = np.array([[35, 38], [90, 105]])
NUCLEI = gaussian_filter(
    1.0 * np.any([np.hypot(ROWS - y, COLUMNS - x) < 28 for y, x in CENTRES], axis=0), 1.5
)


@pytest.fixture(scope="module")
def wandering():
    """Five spots in each nucleus."""
    starts = (CENTRES[:, None] + [[0, 0], [-14, 2], [13, -3], [3, 15], [-2, -14]]).reshape(-1, 2)
    return starts + np.random.default_rng(0).normal(0, 0.6, (FRAMES, 10, 2)).cumsum(axis=0)


@pytest.fixture(scope="module")
def light(draw, wandering):
    return draw(wandering, SHAPE, 1.5, 1) - draw(wandering, SHAPE, 1.5, 0)


def link_f1(tracks, paths):
    return gated_metrics(tracks, tracks_of(paths))["link_f1"]


@pytest.mark.parametrize("bands", ["rows", "columns", "mosaic"])
def test_bands_hide_no_spots(bands, light, wandering):
    rng = np.random.default_rng(1)
    video = (
        rng.poisson(100 + 90 * light)
        + {
            "rows": rng.normal(0, 20, (FRAMES, SHAPE[0], 1)),
            "columns": rng.normal(0, 20, SHAPE[1]),
            "mosaic": 50 * (ROWS % 2 + COLUMNS % 2),
        }[bands]
    )
    assert link_f1(track(video), wandering) > 0.98


def test_an_object_that_fills_a_small_frame_is_not_taken_for_bands(draw):
    videos = (draw([[[15.3, 16.6]]], (32, 32), 6, 900, seed) for seed in range(20))
    assert not any(is_banded(video[0]) for video in videos)


def test_an_emccds_spikes_are_not_tracked(light, wandering):
    rng = np.random.default_rng(2)
    video = rng.gamma(rng.poisson(0.1 + 14 * light), 30) + rng.normal(500, 8, light.shape)
    tracks = track(video)
    assert link_f1(tracks, wandering) > 0.95
    assert 0.8 < np.median(tracks.columns["contrast"]) / (14 * 30) < 1.6
    bright = track(rng.gamma(rng.poisson(0.3 + 200 * light), 30) + rng.normal(500, 8, light.shape))
    assert gated_metrics(bright, tracks_of(wandering))["error"] < 0.08


@pytest.mark.parametrize("diameter", [None, 4.5])
def test_spots_are_found_inside_brighter_nuclei_with_their_own_contrast(diameter, light, wandering):
    tracks = track(np.random.default_rng(3).poisson(5 + 300 * NUCLEI + 110 * light), diameter=diameter)
    assert link_f1(tracks, wandering) > 0.98
    assert np.median(tracks.columns["contrast"]) == pytest.approx(110, rel=0.2)
    assert np.median(tracks.columns["background"]) == pytest.approx(305, rel=0.02)


def test_nuclei_are_tracked_if_they_are_empty_or_their_size_is_given(light):
    rng, still = np.random.default_rng(4), np.tile(CENTRES, (FRAMES, 1, 1))
    assert link_f1(track(rng.poisson(5 + 300 * NUCLEI + 0 * light)), still) == 1
    assert link_f1(track(rng.poisson(5 + 300 * NUCLEI + 110 * light), diameter=56), still) == 1


def test_the_removal_of_glow_is_told_and_frozen(run, light):
    tifffile.imwrite(
        "a.tif", np.random.default_rng(3).poisson(5 + 300 * NUCLEI + 110 * light).astype("uint16")
    )
    assert "inside glowing bodies" in run("predict", "a.tif").stderr
    first, again = Tracks.load("a.tracks.csv"), track("a.tif", settings_from="a.tracks.csv")
    assert again.settings["glow"] == first.settings["glow"]
    np.testing.assert_allclose(again.columns["x"], first.columns["x"])


@pytest.mark.parametrize(("spacing", "contrast"), [(9, 120), (22, 120), (14, -120)])
def test_discs_that_nearly_touch_are_found_and_not_the_gaps_between_them(spacing, contrast):
    rng, (row, column) = np.random.default_rng(5), np.indices((20, 20)).reshape(2, -1) - 1
    sites = spacing * np.c_[(row + 0.4) * 0.866, column + row % 2 / 2 + 0.25]
    distance = cKDTree(sites).query(np.stack([ROWS, COLUMNS], axis=-1))[0]
    tracks = track(rng.poisson(150 + contrast * expit(2 * (0.43 * spacing - distance)), (4, *SHAPE)))
    found, whole = (
        tracks.to_dataframe()[["y", "x"]],
        (sites > spacing) & (sites < np.subtract(SHAPE, spacing)),
    )
    assert np.mean(cKDTree(found).query(sites[whole.all(axis=1)])[0] < 0.5) > 0.98
    assert np.mean(cKDTree(sites).query(found)[0] < spacing / 4) > 0.98
