"""Tiles, windows and batches of frames must not show in the result."""

import numpy as np
import pandas as pd
import pytest

from deeptrack_e2e import InputError, link, track
from deeptrack_e2e.data import detections
from deeptrack_e2e.data import video as timeline
from deeptrack_e2e.runtime import network, tiles, windows
from deeptrack_e2e.simulate import SpotVideo, scene


def assert_same(ours, whole):
    assert len(whole) > 200
    ours, whole = ours.to_dataframe(), whole.to_dataframe()
    # Probabilities allow for how crowded their own window is, so they are close and not equal.
    odds = ["score", "link_score"]
    pd.testing.assert_frame_equal(ours.drop(columns=odds), whole.drop(columns=odds), rtol=0, atol=0.011)
    assert ((ours[odds] - whole[odds]).abs().mean() < 0.002).all()


def test_tiles_cover_a_frame_once():
    answers = np.zeros((2500, 3333), int)
    for box, own in tiles.tiles(answers.shape):
        answers[own] += 1
        assert max(answers[box].shape) <= 1.5 * tiles.TILE + 2 * tiles.HALO
    assert (answers == 1).all()


def test_tiled_particles_equal_whole_ones(monkeypatch):
    video, _ = SpotVideo(4, (301, 395), 300, seed=1).resolve()
    whole = track(video)
    monkeypatch.setattr(tiles, "TILE", 100)
    assert_same(track(video), whole)


def test_tiled_cells_equal_whole_ones(monkeypatch):
    video, *_ = scene("yeast-phase", frames=3, side=331, count=70, seed=1).resolve()
    whole = track(video, "yeast")
    monkeypatch.setattr(tiles, "TILE", 100)
    tiled = track(video, "yeast")
    assert_same(tiled, whole)
    np.testing.assert_array_equal(list(tiled.label_frames()), list(whole.label_frames()))


@pytest.mark.parametrize(
    ("name", "model", "changes"),
    [("spots", "particles", {"blinking": 0.1}), ("amoeboids-pc", "cells", {"step": 9})],
)
def test_windowed_tracks_equal_whole_ones(name, model, changes, monkeypatch):
    video = scene(name, frames=200, side=160, count=6, seed=2, **changes).resolve()[0]
    monkeypatch.setattr(timeline, "PIXELS_A_BATCH", 3 * 160**2)
    whole = track(video, model, tracking_range=None if name == "spots" else 2)
    cuts, cut = [], windows.DetectionStore.windows
    monkeypatch.setattr(windows.DetectionStore, "sample", lambda store: store.read(range(len(store._spans))))
    monkeypatch.setattr(
        windows.DetectionStore, "windows", lambda *arguments: cuts.extend(cut(*arguments)) or cuts
    )
    monkeypatch.setattr(windows, "WINDOW_POINTS", 20)
    monkeypatch.setattr(windows, "WINDOW_MARGINS", 0.5)
    assert_same(track(video, model, tracking_range=None if name == "spots" else 2), whole)
    assert len(cuts) > 5


def test_a_long_video_is_fitted_on_a_sample_from_all_over_it(monkeypatch):
    monkeypatch.setattr(windows, "WINDOW_POINTS", 600)
    monkeypatch.setattr(timeline, "POINTS_A_BATCH", 20)
    _, truth = SpotVideo(400, (64, 64), 5, step=0.3, seed=3).resolve()
    points = truth.to_dataframe()
    points[["y", "x"]] += 100 * points[["particle"]].to_numpy()
    linked = link(points).to_dataframe()
    assert (
        linked.groupby("particle").source_particle.agg(["nunique", "size"]).to_numpy().tolist()
        == [[1, 400]] * 5
    )


def test_a_second_call_sets_nothing_up_again(clip, monkeypatch):
    track(clip)
    monkeypatch.setattr(network.onnxruntime, "InferenceSession", None)
    assert track(clip).count == 3


def test_too_many_objects_in_a_frame_are_refused():
    points = pd.DataFrame({"frame": 0, "y": np.arange(detections.MOST_A_FRAME + 1), "x": 0})
    with pytest.raises(InputError, match="the limit is 200000"):
        link(points)


def test_a_stage_jump_is_found_in_a_window_that_the_fit_did_not_see(monkeypatch):
    monkeypatch.setattr(windows, "WINDOW_POINTS", 1200)
    monkeypatch.setattr(timeline, "POINTS_A_BATCH", 50)
    points = SpotVideo(200, (200, 200), 25, step=0.4, seed=3).resolve()[1].to_dataframe()
    points.loc[points.frame > 65, "x"] += 30
    assert link(points).count == 25
