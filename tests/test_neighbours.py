"""Neighbouring frames as evidence."""

import numpy as np
import pytest

from deeptrack_e2e import load, track
from deeptrack_e2e.data import video as timeline
from deeptrack_e2e.detection.particles import estimation
from deeptrack_e2e.metrics import gated_metrics
from deeptrack_e2e.preprocessing.neighbours import contexts
from deeptrack_e2e.simulate.spots import tracks_of


@pytest.fixture(scope="module")
def tissue():
    """Spots that sway together, by up to four pixels a frame."""
    rest = np.indices((8, 8)).reshape(2, -1).T * 14.0 + 22 + np.random.default_rng(0).uniform(-3, 3, (64, 2))
    return rest + 8 * np.sin(np.arange(24)[:, None, None] / 2 + rest[:, ::-1] / 90)


def test_the_context_follows_the_flow_and_leaves_out_its_own_frame(draw, tissue):
    shown = (draw(tissue[:9] / 2, (72, 72), 1, 4) - 100).astype("float32")
    clean = draw(tissue[:9] / 2, (72, 72), 1, 4)[4] - draw(tissue[:9] / 2, (72, 72), 1, 0)[4]
    context, noise = contexts(list(shown))[4].ravel(), (shown[4] - clean).ravel()
    assert np.corrcoef(context, clean.ravel())[0, 1] > 0.8
    assert abs(np.corrcoef(context, noise)[0, 1]) < 0.1


def test_they_find_dim_spots_and_leave_their_positions_to_their_own_frames(draw, tissue, monkeypatch):
    video = draw(tissue, (144, 144), contrast=1.3)
    helped = track(video)
    monkeypatch.setattr(estimation, "_DIM", 0)
    alone = track(video)
    assert (helped.settings["neighbours"], alone.settings["neighbours"]) == (4, 0)
    errors = [1 - gated_metrics(tracks, tracks_of(tissue))["detection_f1"] for tracks in (helped, alone)]
    assert errors[0] < 0.7 * errors[1]


def test_a_context_changes_no_position(draw):
    frames = (draw([[[20.3, 30.6]]], contrast=30) - 100).astype("float32")[..., None]
    detect, population = load("particles").network().graphs["detect"], np.zeros((1, 25), "float32")
    contexts = 0 * frames[:, ::2, ::2], np.roll(frames, 1, axis=1)[:, ::2, ::2]
    found = [detect(frames, population, context) for context in contexts]
    best = [each["position"][each["count"][:, 1].argmax(), 0] for each in found]
    np.testing.assert_allclose(*best, atol=1e-5)


def test_each_batch_gets_the_frames_around_it(draw, tissue, monkeypatch):
    video = draw(tissue, (144, 144), contrast=1.5)
    whole = track(video)
    monkeypatch.setattr(timeline, "PIXELS_A_BATCH", 1)
    assert gated_metrics(track(video), whole)["detection_f1"] > 0.99
