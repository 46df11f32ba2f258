"""Measures that pair points one to one, within a distance."""

import numpy as np
import pandas as pd

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.linking.assignment import match
from deeptrack_e2e.metrics.pairs import Pairs
from deeptrack_e2e.metrics.table import Table, ratio, tables_of


def gated_metrics(
    found: TrackGraph | pd.DataFrame, truth: TrackGraph | pd.DataFrame, gate: float = 3.0
) -> dict[str, float]:
    """Pair the points of each frame by least squares, no further apart than `gate` pixels.

    Returns:
        `detection_f1` of the paired points, and `error`, their mean distance in pixels. `link_f1`
        of the links between a track's successive points, gaps included; both ends must be right.
        `complete_tracks`: the share of true tracks that were found with every point and no other.
        A measure with nothing to count is NaN.
    """
    ours, theirs = tables_of(found, truth)
    partner, pairs = np.full(len(theirs), -1), paired_within(ours, theirs, gate)
    partner[pairs.true] = pairs.found
    paired = np.flatnonzero(partner >= 0)
    distance = np.linalg.norm(theirs.position[paired] - ours.position[partner[paired]], axis=1)
    start, end = partner[theirs.links], partner[theirs.links + 1]
    right = int(np.sum(np.isin(start, ours.links) & (end == start + 1)))
    tracks = np.column_stack([theirs.track[paired], ours.track[partner[paired]]])
    both, shared = np.unique(tracks, axis=0, return_counts=True)
    true_length, length = np.bincount(theirs.track), np.bincount(ours.track)
    complete = (shared == true_length[both[:, 0]]) & (shared == length[both[:, 1]])
    return {
        "detection_f1": ratio(2 * len(paired), len(ours) + len(theirs)),
        "error": ratio(distance.sum(), len(paired)),
        "link_f1": ratio(2 * right, len(ours.links) + len(theirs.links)),
        "complete_tracks": ratio(complete.sum(), len(true_length)),
    }


def paired_within(found: Table, truth: Table, gate: float) -> Pairs:
    """The one-to-one pairs of least squared distance, none as far apart as `gate`."""
    if not 0 < gate < np.inf:
        raise InputError(f"the gate must be a positive number of pixels, not {gate}")
    near = truth.near(found, gate)
    return near[match(near.true, near.found, gate**2 - near.value**2)]
