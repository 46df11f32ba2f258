"""A model learns from its own tracks."""

import numpy as np
import pandas as pd
import pytest

from deeptrack_e2e import Tracks
from deeptrack_e2e.training.dataset import BatchStream, Dataset
from deeptrack_e2e.training.pseudo_labels import pseudo_labels
from deeptrack_e2e.training.samples import overlaid_batch


def labelled(*paths):
    """The pseudo-labels of tracks that each stay at (y, x) in some frames, with a score."""
    rows = [(t, n, y, x, score) for n, (y, x, frames, score) in enumerate(paths, 1) for t in frames]
    table = pd.DataFrame(sorted(rows), columns=["frame", "particle", "y", "x", "score"]).assign(contrast=9.0)
    tracks = Tracks({name: table[name].to_numpy() for name in table}, {"diameter": 6.0})
    return pseudo_labels(tracks, (1, 1)).to_dataframe()


def test_a_rod_that_is_found_twice_becomes_one_object_between_its_ends():
    labels = labelled((10.0, 10.0, range(20), 1), (10, 14, range(5, 15), 1), (60, 60, range(20), 1))
    assert labels.groupby("frame").size().tolist() == [2] * 20
    assert labels[labels.y < 20].x.tolist() == pytest.approx([10] * 5 + [12] * 10 + [10] * 5)


def test_a_pair_in_a_crowd_stays_two():
    crowd = [(7.0 * row, 7.0 * column, range(20), 1) for row in range(6) for column in range(6)]
    assert len(labelled(*crowd, (14, 17, range(5, 15), 1))) == 36 * 20 + 10


def test_only_tracks_that_are_brief_and_doubtful_are_dropped():
    labels = labelled(
        (9.0, 9.0, range(20), 0.7), (40, 9, [7, 8], 0.7), (70, 9, [7, 8], 1), (99, 9, [0, 1], 0.7)
    )
    assert sorted(set(labels.y)) == [9, 70, 99]


def test_overlaid_clips_have_a_label_on_each_spot(draw):
    rng = np.random.default_rng(0)
    places = rng.uniform(4, 20, (12, 1, 1, 2))
    clips = [(draw(each, (32, 32), 1, 50) - 100)[..., None].astype("float32") for each in places]
    objects = [np.append(each, [1, 50]).reshape(1, 1, 4) for each in places]
    for _ in range(4):
        frames, labels = overlaid_batch(list(zip(clips, objects, strict=True)), rng)
        clip, _, row = np.nonzero(np.isfinite(labels[..., 0]))
        y, x, _, peak = labels[clip, 0, row].T
        assert len(peak) > 12
        nearest = frames[
            clip, 0, *(np.rint([y, x]).astype(int).T.clip(0, np.subtract(frames.shape[2:4], 1)).T), 0
        ]
        assert np.median(nearest / peak) == pytest.approx(0.92, abs=0.08)
        assert np.mean(nearest > 0.5 * peak) > 0.9


def test_labels_are_renewed_as_training_goes_on():
    dataset = Dataset(["old"], None, lambda samples, _: samples[0], 1, renewed=lambda: ["new"])
    with BatchStream(dataset, 1, [0], {}) as stream:
        batches = stream.batches()
        seen = [next(batches) for _ in range(300)]
    assert (set(seen[:200]), set(seen[201:])) == ({"old"}, {"new"})
