"""The default model on the whole path, against spots drawn by the tests themselves."""

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import deeptrack_e2e
from deeptrack_e2e import InputError, track
from deeptrack_e2e.detection.particles import size
from deeptrack_e2e.errors import RangeWarning
from deeptrack_e2e.metrics import gated_metrics


def table(positions):
    frame, particle = np.nonzero(np.isfinite(positions[..., 0]))
    y, x = positions[frame, particle].T
    return pd.DataFrame({"frame": frame, "particle": particle, "y": y, "x": x})


def assert_finds(tracks, positions, error=0.15):
    scores = gated_metrics(tracks, table(positions))
    assert scores["detection_f1"] == scores["link_f1"] == 1
    assert scores["error"] < error


def test_the_table_is_trackpys_with_ids_from_one(clip, paths):
    before = clip.copy()
    tracks = track(clip)
    found = tracks.to_dataframe()
    assert_finds(tracks, paths)
    assert list(found)[:5] == ["frame", "particle", "y", "x", "score"]
    assert tracks.summary()[["particle", "points"]].to_numpy().tolist() == [[1, 12], [2, 12], [3, 12]]
    np.testing.assert_array_equal(clip, before)
    pd.testing.assert_frame_equal(track(clip).to_dataframe(), found)


def test_measurements_are_in_the_videos_units(clip):
    found = track(clip).to_dataframe().median()
    assert found.diameter == pytest.approx(3 * 1.6, rel=0.1)
    assert found.contrast == pytest.approx(105, rel=0.15)
    assert found.background == pytest.approx(40, abs=2)
    assert found.intensity == pytest.approx(40 + 0.55 * 105, rel=0.1)


def with_hot_pixels(video):
    video = video.astype("uint16")
    video[:, [3, 44], [40, 58]] = 60_000
    return video


def with_nan_margin(video):
    video = video.astype("float32")
    video[:, :3] = np.nan
    return video


@pytest.mark.parametrize(
    "change",
    [
        lambda v: v.astype("uint16") * 16,
        lambda v: v.astype("int16") - 100,
        lambda v: v / 255,
        lambda v: v * 1e-9,
        lambda v: 255 - v,
        lambda v: v * np.linspace(1, 0.4, len(v))[:, None, None],
        lambda v: v + np.linspace(0, 80, v.shape[2]),
        with_hot_pixels,
        with_nan_margin,
    ],
)
def test_the_same_clip_stored_or_lit_otherwise_gives_the_same_tracks(change, clip, paths):
    assert_finds(track(change(clip)), paths)


@pytest.mark.parametrize("zoom", [3, 7])
def test_the_size_is_found_from_the_video(zoom, draw, paths):
    tracks = track(draw(paths * zoom, (48 * zoom, 64 * zoom), width=1.6 * zoom, contrast=-8))
    assert_finds(tracks, paths * zoom, error=0.1 * zoom)
    assert tracks.settings["diameter"] == pytest.approx(4.8 * zoom, rel=0.2)
    assert tracks.settings["polarity"] == "dark"


def test_spots_at_the_edges_of_an_odd_frame_are_found_without_bias(draw):
    positions = np.tile([[0.4, 30.2], [35.8, 12.5], [18.3, 0.1], [9.6, 59.7]], (10, 1, 1))
    assert_finds(track(draw(positions, (37, 61), contrast=30)), positions, error=0.25)


def test_positions_are_not_pulled_towards_pixel_centres(draw):
    x = 28 + 0.05 * np.arange(160)
    found = track(draw(np.c_[np.full(160, 20.0), x][:, None], contrast=60)).to_dataframe()
    pull = 2 * np.mean((found.x - x) * np.sin(2 * np.pi * x))
    assert abs(pull) < 0.02


def test_one_spot_in_a_large_frame_is_one_object(draw):
    positions = np.tile([[300.2, 77.7]], (5, 1, 1))
    assert_finds(track(draw(positions, (400, 500), contrast=12)), positions, error=0.3)


@pytest.mark.parametrize("noise", [0, 5])
def test_an_empty_video_gives_an_empty_table_and_says_so(noise):
    with pytest.warns(RangeWarning, match="no objects"):
        tracks = track(np.random.default_rng(0).normal(100, noise, (20, 128, 128)))
    assert tracks.to_dataframe().shape == (0, 11)
    assert tracks.summary().empty


def test_blank_frames_leave_gaps_and_no_filled_in_rows(draw, paths):
    positions = paths.copy()
    positions[[0, 5, 11]] = np.nan
    video = draw(positions)
    video[[0, 5, 11]] = 0
    assert_finds(track(video), positions)


def test_one_bright_flash_is_kept(draw):
    positions = np.full((30, 1, 2), np.nan)
    positions[17] = 90.4, 60.2
    assert track(draw(positions, (128, 128))).to_dataframe().frame.tolist() == [17]


def test_one_frame_is_a_video(clip):
    assert track(clip[0]).count == 3


def test_a_given_polarity_selects(draw, paths):
    video = draw(paths[:, :2]) + draw(paths[:, 2:], contrast=-20, seed=1)
    assert track(video).settings["polarity"] == "both"
    assert_finds(track(video, polarity="dark"), paths[:, 2:], error=0.25)


def test_dim_spots_survive_beside_a_bright_clump(draw):
    positions = np.tile(np.indices((4, 4)).reshape(2, -1).T * 22.3 + 12, (8, 1, 1))
    clump = draw(np.tile([[60, 125]], (8, 1, 1)), (100, 160), width=5, contrast=150, seed=1)
    found = track(draw(positions, (100, 160), contrast=10) + clump).to_dataframe()
    assert_finds(found[found.x < 100], positions, error=0.35)


def test_a_video_outside_the_models_range_gets_the_remedy(draw, paths):
    video = draw(paths * 5, (240, 320), width=8)
    with pytest.warns(RangeWarning) as heard:
        track(video, "mvae-mie")
    assert "give --diameter 2" in str(heard[0].message)


@pytest.mark.parametrize(
    "options",
    [
        {"diameter": 0},
        {"polarity": "grey"},
        {"threshold": 1},
        {"memory": -1},
        {"link_by": "luck"},
        {"model": "nothing"},
    ],
)
def test_senseless_options_are_refused(options, clip):
    with pytest.raises(InputError, match=next(iter(options))):
        track(clip, **options)


def test_the_package_refuses_unknown_names():
    with pytest.raises(AttributeError):
        _ = deeptrack_e2e.trak


def test_rods_are_found_once():
    rng, centres = np.random.default_rng(0), np.indices((3, 3)).reshape(2, -1).T * 36.3 + 24
    offsets = np.moveaxis(np.indices((120, 120)), 0, -1)[:, :, None] - centres
    frames = []
    for angles in rng.uniform(0, np.pi, (6, 9)):
        axis = np.c_[np.sin(angles), np.cos(angles)]
        along = np.clip((offsets * axis).sum(axis=-1), -4.5, 4.5)[..., None] * axis
        frames.append(
            rng.normal(100 + 30 * np.exp(-np.square(offsets - along).sum(axis=-1) / 4).sum(axis=-1))
        )
    assert_finds(track(np.array(frames)), np.tile(centres, (6, 1, 1)), error=0.3)


def test_a_spot_on_the_shoulder_of_a_pair_is_found(draw):
    lone = np.indices((3, 4)).reshape(2, -1).T * 24.3 + 14
    positions = np.tile([*lone, (90.2, 40.4), (90.6, 43.6), (91.0, 47.4)], (8, 1, 1))
    assert_finds(track(draw(positions, (110, 110))), positions, error=0.25)


def test_dim_spots_are_found_among_bright_ones(draw):
    positions = np.tile(np.indices((5, 5)).reshape(2, -1).T * 22.3 + 12, (8, 1, 1))
    video = draw(positions[:, ::2], (116, 116), contrast=400) + draw(
        positions[:, 1::2], (116, 116), contrast=9, seed=1
    )
    assert_finds(track(video), positions, error=0.35)


def test_a_few_large_objects_are_found_among_small_ones(draw):
    small = np.tile(np.indices((4, 10)).reshape(2, -1).T * 19.3 + 12, (6, 1, 1))
    large = np.tile([[140.2, 50.7], [150.6, 150.1]], (6, 1, 1))
    tracks = track(draw(small, (200, 200)) + draw(large, (200, 200), width=11, seed=1))
    assert_finds(tracks, np.concatenate([small, large], axis=1), error=0.3)
    assert np.sort(tracks.to_dataframe().groupby("particle").diameter.median())[-2:] == pytest.approx(
        33, rel=0.2
    )


def test_another_scale_is_tried_if_most_points_stand_alone(draw, paths, monkeypatch):
    flashes = np.random.default_rng(0).uniform(0, 380, (12, 12, 2))
    video = draw(paths * 7, (384, 448), width=12, contrast=6) + draw(flashes, (384, 448), 0.8, 30, seed=1)
    monkeypatch.setattr(size.Sizes, "has_larger", lambda *_: False)
    with pytest.warns(RangeWarning, match="in one frame only, and it was tracked again"):
        tracks = track(video)
    assert gated_metrics(tracks, table(paths * 7))["link_f1"] > 0.9


def test_blotches_that_compression_leaves_are_not_tracked(draw, paths):
    noise = np.random.default_rng(0).normal(0, 2, (48, 64))
    blotches = ndimage.gaussian_filter(noise, 0.8)
    assert_finds(track(ndimage.gaussian_filter(draw(paths, contrast=200), (0, 0.7, 0.7)) + blotches), paths)
