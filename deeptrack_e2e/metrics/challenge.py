"""The Cell Tracking Challenge's measures, computed by its own library from our pairs.

The library's own pairing reads 16-bit masks from disk, which points and long videos don't have.
"""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.io.formats.ctc import labelled
from deeptrack_e2e.io.formats.painting import painted
from deeptrack_e2e.io.formats.table import rows_by_frame
from deeptrack_e2e.io.optional import require
from deeptrack_e2e.metrics.overlaps import Overlaps
from deeptrack_e2e.metrics.pairs import Pairs

_ASKED = ("DET", "TRA", "LNK", "CT", "TF", "BC", "CCA")
_REPORTED = ("DET", "SEG", "TRA", "LNK", "CT", "TF", "BC(0)", "BC(1)", "CCA")


def library() -> Any:
    """The module that computes the measures."""
    return require("ctc_metrics.scripts.evaluate", "ctc", "the Cell Tracking Challenge's scoring")


def covering(overlaps: Overlaps) -> Pairs:
    """The challenge's pairs, with their IoU: a found object covers more than half of the true one."""
    return overlaps.iou()[2 * overlaps.shared.value > overlaps.truth.area[overlaps.shared.true]]


def covering_rows(found: TrackGraph, truth: TrackGraph, frames: range) -> Pairs:
    """`covering`, for the rows of tracks with masks."""
    stacks = (painted(tracks, np.arange(1, len(tracks) + 1), frames) for tracks in (found, truth))
    overlaps = Overlaps.between(*stacks)
    pairs = covering(overlaps)
    return Pairs(overlaps.truth.label[pairs.true] - 1, overlaps.found.label[pairs.found] - 1, pairs.value)


def segmentation(found: Iterable[np.ndarray], outlines: Iterable[np.ndarray]) -> float:
    """SEG, over the frames that have outlines."""
    overlaps = Overlaps.between(found, outlines)
    return library().seg([overlaps.truth.label], [covering(overlaps).value])


def challenge_metrics(
    found: TrackGraph, truth: TrackGraph, pairs: Pairs, frames: range, seg: float | None
) -> dict[str, float]:
    """The measures for tracks whose `frames` count from 0, given the pairs of their rows and any SEG."""
    scores: dict[str, Any] = dict.fromkeys(("DET", "TRA", "LNK", "CT", "TF"), 0 if len(truth) else None)
    if len(found) and len(truth) and len(frames) > 1:
        (true_labels, true_spans), (labels, spans) = labelled(truth), labelled(found)
        in_frames = list(rows_by_frame(truth.take(pairs.true), frames))
        matches = {
            "labels_ref": [np.sort(true_labels[rows]) for rows in rows_by_frame(truth, frames)],
            "labels_comp": [np.sort(labels[rows]) for rows in rows_by_frame(found, frames)],
            "mapped_ref": [true_labels[pairs.true[rows]] for rows in in_frames],
            "mapped_comp": [labels[pairs.found[rows]] for rows in in_frames],
        }
        lists = {key: [values.tolist() for values in arrays] for key, arrays in matches.items()}
        has_links = len(true_spans) < len(truth) or true_spans[:, 3].any()
        asked = [name for name in _ASKED if has_links or name != "LNK"]  # It would divide by zero.
        with warnings.catch_warnings(action="ignore"):  # It warns of each measure that has nothing to count.
            scores = library().calculate_metrics(spans, true_spans, lists, {}, asked, is_valid=True)
    elif len(found):
        scores = {}
    scores["SEG"] = seg
    return {name: float("nan" if scores.get(name) is None else scores[name]) for name in _REPORTED}
