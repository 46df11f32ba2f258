"""Cameras and samples whose background is more than flat Gaussian noise."""

import av
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial import cKDTree
from scipy.special import expit

from deeptrack_e2e import track
from deeptrack_e2e.metrics import gated_metrics
from deeptrack_e2e.preprocessing.holes import is_masked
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


def test_an_object_that_fills_a_small_frame_is_found(draw):
    place = np.tile([[15.3, 16.6]], (4, 1, 1))
    assert link_f1(track(draw(place, (32, 32), 6, 900)), place) == 1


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


def test_nuclei_that_fill_the_frame_are_not_tracked_beside_their_spots(draw):
    rng, centres = np.random.default_rng(7), 85 * (np.indices((3, 3)).reshape(2, -1).T + 0.5)
    inside = cKDTree(centres).query(np.moveaxis(np.indices((256, 256)), 0, -1))[0] < 36
    paths = np.tile((centres[:, None] + [[0, 0], [-17, 4], [15, -9], [6, 18]]).reshape(-1, 2), (4, 1, 1))
    spots = draw(paths[:1], (256, 256), 1.5, 100) - 100
    tracks = track(rng.poisson(20 + 300 * gaussian_filter(1.0 * inside, 1.5) + spots, (4, 256, 256)))
    assert link_f1(tracks, paths) > 0.97


def test_nuclei_are_tracked_if_they_are_empty_or_their_size_is_given(light):
    rng, still = np.random.default_rng(4), np.tile(CENTRES, (FRAMES, 1, 1))
    assert link_f1(track(rng.poisson(5 + 300 * NUCLEI + 0 * light)), still) == 1
    assert link_f1(track(rng.poisson(5 + 300 * NUCLEI + 110 * light), diameter=56), still) == 1


@pytest.mark.parametrize("blank", [0, np.nan])
def test_spots_are_found_where_the_rest_is_blanked(blank, light, wandering):
    video = np.where(NUCLEI > 0.5, np.random.default_rng(3).poisson(100 + 90 * light) + 2000.0, blank)
    assert link_f1(track(video), wandering) > 0.98


def test_zeros_that_were_measured_are_no_mask(light):
    rng = np.random.default_rng(0)
    clipped = np.maximum(rng.normal(-3 + 6 * NUCLEI + 40 * light[0]), 0)
    black = rng.poisson(np.maximum(100 - 250 * light[0], 0))
    for frame in (
        rng.poisson(0.05 + 30 * light[0]),
        clipped,
        black,
        255 * (NUCLEI > 0.5),
        9 * (light[0] > 0.2),
    ):
        assert not is_masked(frame)


def test_dark_frames_do_not_set_the_noise(light, wandering):
    lit = (np.arange(FRAMES) >= 7)[:, None, None]
    rng = np.random.default_rng(1)
    video = rng.poisson(lit * (400 + 200 * light)) + rng.normal(100, 1.5, light.shape)
    assert link_f1(track(video), np.where(lit, wandering, np.nan)) > 0.98


@pytest.mark.parametrize("cell", [1, NUCLEI], ids=["inside", "with its rim"])
def test_the_texture_of_a_cell_is_not_tracked(cell, light, wandering):
    rng = np.random.default_rng(6)
    grain = gaussian_filter(rng.exponential(1, SHAPE), 1.5)
    video = rng.poisson(50 + cell * (2000 + 90 * (grain - 1) / grain.std()) + 1000 * light)
    assert link_f1(track(video), wandering) > 0.95


@pytest.mark.parametrize("codec", ["mpeg4", "libx264"])
def test_a_compressed_movie_keeps_its_links(codec, light, wandering, tmp_path):
    video = np.random.default_rng(7).normal(60 + 45 * light, 4).round().astype("uint8")
    with av.open(tmp_path / "a.mp4", "w") as movie:
        stream = movie.add_stream(codec, 25, width=SHAPE[1], height=SHAPE[0], bit_rate=150_000)
        for frame in [*(av.VideoFrame.from_ndarray(frame, "gray") for frame in video), None]:
            movie.mux(stream.encode(frame))
    assert link_f1(track(tmp_path / "a.mp4"), wandering) > 0.95


def test_the_vacancies_of_a_crystal_are_no_objects():
    rng, (row, column) = np.random.default_rng(7), np.indices((15, 14)).reshape(2, -1)
    sites = 11 * np.c_[row * 0.866, column + row % 2 / 2][rng.random(len(row)) > 0.06]
    distance = cKDTree(sites).query(np.stack([ROWS, COLUMNS], axis=-1))[0]
    found = track(rng.poisson(30 + 100 * expit(2 * (4.7 - distance)), (4, *SHAPE))).to_dataframe()
    assert len(found) > 4 * 140
    assert cKDTree(sites).query(found[["y", "x"]])[0].max() < 4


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
