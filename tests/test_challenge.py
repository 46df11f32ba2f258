"""The Cell Tracking Challenge's measures, against its own library on lineages with every kind of mistake."""

import warnings

import numpy as np
import pytest

from deeptrack_e2e.data.edges import EdgeTable
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.io.formats.ctc import labelled
from deeptrack_e2e.metrics.challenge import challenge_metrics
from deeptrack_e2e.metrics.pairs import Pairs

FRAMES = 12


def lineage(rng):
    """Each node's frame, and the node before it or -1. Cells skip frames, end, and divide in two or three."""
    frame, before = [0] * 4, [-1] * 4
    for node, time in enumerate(frame):
        for _ in range(rng.choice(4, p=[0.03, 0.77, 0.18, 0.02])):
            if (later := time + 1 + (rng.random() < 0.05)) < FRAMES:
                frame.append(later)
                before.append(node)
    return np.array(frame), np.array(before)


def mistaken(rng, frame, before, rate):
    """With edges that are cut, go to another cell, or leave a frame early, as a late division's do."""
    before = before.copy()
    for node in np.flatnonzero((rng.random(len(frame)) < rate) & (before >= 0)):
        others = np.flatnonzero(frame == frame[before[node]])
        before[node] = rng.choice([-1, rng.choice(others), before[before[node]]])
    return before


def graph(frame, before):
    later = np.flatnonzero(before >= 0)
    return TrackGraph({"frame": frame}).with_edges(EdgeTable(len(frame), before[later], later))


def by_the_library(found, truth, pairs):
    script = pytest.importorskip("ctc_metrics.scripts.evaluate")
    (labels, spans), (true_labels, true_spans) = labelled(found), labelled(truth)
    frame, true_frame = found.columns["frame"], truth.columns["frame"]
    lists = {
        "labels_ref": [np.sort(true_labels[true_frame == t]) for t in range(FRAMES)],
        "labels_comp": [np.sort(labels[frame == t]) for t in range(FRAMES)],
        "mapped_ref": [true_labels[pairs.true[true_frame[pairs.true] == t]] for t in range(FRAMES)],
        "mapped_comp": [labels[pairs.found[frame[pairs.found] == t]] for t in range(FRAMES)],
    }
    lists = {name: [each.tolist() for each in arrays] for name, arrays in lists.items()}
    with warnings.catch_warnings(action="ignore"):
        asked = ["DET", "TRA", "LNK", "CT", "TF", "BC", "CCA"]
        return script.calculate_metrics(spans, true_spans, lists, {}, asked, is_valid=True)


@pytest.mark.parametrize("rate", [0, 0.03, 0.1, 0.3])
def test_the_measures_are_the_librarys(rate):
    rng = np.random.default_rng(0)
    for _ in range(25):
        frame, before = lineage(rng)
        truth, found = (graph(frame, mistaken(rng, frame, before, rate)) for _ in range(2))
        # Some objects are missed, and some are covered by a neighbour's mask.
        true = np.flatnonzero(rng.random(len(frame)) >= rate / 2)
        cover = [
            rng.choice(np.flatnonzero(frame == frame[n])) if rng.random() < rate / 2 else n for n in true
        ]
        pairs = Pairs(true, np.array(cover), np.ones(len(true)))
        ours, theirs = challenge_metrics(found, truth, pairs, None), by_the_library(found, truth, pairs)
        expected = {name: np.nan if theirs.get(name) is None else theirs[name] for name in ours}
        assert ours == pytest.approx(expected, nan_ok=True)
