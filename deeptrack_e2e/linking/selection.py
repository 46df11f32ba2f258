"""Which points are real, and which links to make."""

import numpy as np

from deeptrack_e2e.linking.assignment import components, match_by_gap
from deeptrack_e2e.linking.beliefs import Beliefs

# A link this probable is made unless a better one is in its way.
WORTH_LINKING = 0.3
# However rare one-frame objects are in a video, being alone cuts a spot's odds by no more than this.
LONE_ODDS = 0.15


def real_points(beliefs: Beliefs, threshold: float) -> np.ndarray:
    """A mask of the points to keep, with one reading of each spot that may be two."""
    points = beliefs.points
    whole, first, second = points.readings.T
    real, two = beliefs.real.copy(), (beliefs.real[first] + beliefs.real[second]) / 2
    real[whole] += two
    alone = LONE_ODDS * points.score / (LONE_ODDS * points.score + 1 - points.score)
    kept = np.maximum(real, alone) >= threshold
    split = two > beliefs.real[whole]
    kept[first] = kept[second] = kept[whole] & split
    kept[whole] &= ~split
    return kept


def select(beliefs: Beliefs, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """A mask of the points to keep, and the indices of the edges that join them."""
    points, edges = beliefs.points, beliefs.edges
    kept = real_points(beliefs, threshold)
    gain = (beliefs.link - WORTH_LINKING) * (kept[edges.source] & kept[edges.target])
    chosen = match_by_gap(edges, gain, len(points))
    track = components(edges.source[chosen], edges.target[chosen], len(points))
    kept &= np.bincount(track, points.score)[track] >= threshold
    return kept, chosen[kept[edges.source[chosen]]]
