"""Higher order tracking accuracy (Luiten et al., 2021), on sparse pairs so that long videos fit in memory."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from deeptrack_e2e.data.edges import components
from deeptrack_e2e.metrics.pairs import Pairs

_THRESHOLDS = np.arange(1, 20) / 20 - 1e-12


def hota(
    pairs: Pairs, true_track: np.ndarray, track: np.ndarray, thresholds: np.ndarray = _THRESHOLDS
) -> dict[str, float]:
    """`det_a`, `ass_a` and `hota`, out of 100, each the mean over some thresholds of similarity.

    Args:
        pairs: Every pair with a similarity above 0, which is at most 1.
        true_track, track: The track of each true and of each found row.
        thresholds: By default 0.05 to 0.95.
    """
    if not len(true_track) + len(track):
        return dict.fromkeys(("det_a", "ass_a", "hota"), float("nan"))
    (true_id, true_length), (found_id, length) = _numbered(true_track), _numbered(track)
    codes, both = np.unique(true_id[pairs.true] * len(length) + found_id[pairs.found], return_inverse=True)
    lengths = true_length[codes // max(len(length), 1)] + length[codes % max(len(length), 1)]
    # A pair counts towards its two tracks' alignment by its share of what its two objects overlap.
    rivals = (
        np.bincount(pairs.true, pairs.value)[pairs.true] + np.bincount(pairs.found, pairs.value)[pairs.found]
    )
    possible = np.bincount(both, pairs.value / (rivals - pairs.value))
    chosen = _assigned(pairs, (possible / (lengths - possible))[both] * pairs.value)
    detection, association = np.zeros((2, len(thresholds)))
    for number, threshold in enumerate(thresholds):
        shared = np.bincount(both[chosen & (pairs.value >= threshold)], minlength=len(codes))
        detection[number] = shared.sum() / (len(true_track) + len(track) - shared.sum())
        association[number] = (shared**2 / (lengths - shared)).sum() / max(shared.sum(), 1)
    scores = {"det_a": detection, "ass_a": association, "hota": np.sqrt(detection * association)}
    return {name: 100 * float(values.mean()) for name, values in scores.items()}


def _numbered(track: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.unique(track, return_inverse=True, return_counts=True)[1:]


def _assigned(pairs: Pairs, gain: np.ndarray) -> np.ndarray:
    """Which pairs are in the best one-to-one set. The linker's solver rounds gains, and these can be tiny."""
    chosen = np.ones(len(gain), bool)
    if not len(gain):
        return chosen
    offset = pairs.true.max() + 1
    group = components(pairs.true, pairs.found + offset, offset + pairs.found.max() + 1)[pairs.true]
    contested = np.flatnonzero(np.bincount(group)[group] > 1)
    contested = contested[np.argsort(group[contested], kind="stable")]
    for part in np.split(contested, np.unique(group[contested], return_index=True)[1])[1:]:
        rows, columns = (np.unique(side[part], return_inverse=True)[1] for side in (pairs.true, pairs.found))
        gains, partner = np.zeros((rows.max() + 1, columns.max() + 1)), np.full(rows.max() + 1, -1)
        gains[rows, columns] = gain[part]
        best_rows, best_columns = linear_sum_assignment(gains, maximize=True)
        partner[best_rows] = best_columns
        chosen[part] = partner[rows] == columns
    return chosen
