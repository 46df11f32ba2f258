"""Which points are real, and which links to make."""

from dataclasses import replace

import numpy as np

from deeptrack_e2e.linking.assignment import match_by_gap
from deeptrack_e2e.linking.edges import Edges
from deeptrack_e2e.linking.motion.candidates import nearest_pairs
from deeptrack_e2e.linking.motion.points import Points

# A link this probable is made unless a better one is in its way.
WORTH_LINKING = 0.3
# However rare one-frame objects are in a video, being alone cuts a spot's odds by no more than this.
LONE_ODDS = 0.15


def select(
    points: Points, real: np.ndarray, edges: Edges, probability: np.ndarray, threshold: float, guess: bool
) -> tuple[np.ndarray, np.ndarray, Edges, np.ndarray]:
    """Which points to keep and their links, each with probabilities. To `guess` is to link in doubt."""
    kept, score = _real_points(points, real, threshold)
    edges, probability = _pooled(points, kept, edges, probability)
    # Where every point is kept, a link is judged as if its ends were known to be real.
    both = 1 if threshold else np.minimum(real[edges.source], real[edges.target])
    gain = (probability - WORTH_LINKING * both * (not guess)) * (kept[edges.source] & kept[edges.target])
    chosen = match_by_gap(edges, gain, len(points))
    return kept, score, edges[chosen], probability[chosen]


def joined_within(points: Points, kept: np.ndarray, links: Edges, search_range: float) -> Edges:
    """Also link loose ends in neighbouring frames: a given search range overrules the fitted motion."""
    rows = np.flatnonzero(kept)
    edges = nearest_pairs(
        points, np.setdiff1d(rows, links.source), np.setdiff1d(rows, links.target), {1: np.inf}
    )
    gain = search_range**2 - edges.squared_lengths(points.position)
    return Edges.concatenate([links, edges[match_by_gap(edges, gain, len(points))]])


def _pooled(
    points: Points, kept: np.ndarray, edges: Edges, probability: np.ndarray
) -> tuple[Edges, np.ndarray]:
    """A spot that is taken for one object gets the links of its two parts, or doubt would break its track."""
    whole, *parts = points.hypotheses[kept[points.hypotheses[:, 0]]].T
    if not len(whole):
        return edges, probability
    chosen = np.arange(len(points))
    chosen[parts[0]] = chosen[parts[1]] = whole
    source, target = chosen[edges.source], chosen[edges.target]
    # A part is half of its spot.
    probability = probability * np.where((source == edges.source) & (target == edges.target), 1, 0.5)
    _, first, pair = np.unique(source * len(points) + target, return_index=True, return_inverse=True)
    return replace(edges, source=source, target=target)[first], np.minimum(np.bincount(pair, probability), 1)


def _real_points(points: Points, real: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """The probable points, with one hypothesis of each spot that may be two, and each point's probability."""
    whole, first, second = points.hypotheses.T
    two = (real[first] + real[second]) / 2
    score = np.maximum(real, LONE_ODDS * points.score / (LONE_ODDS * points.score + 1 - points.score))
    score[whole] = np.maximum(score[whole], real[whole] + two)
    kept, split = score >= threshold, two > real[whole]
    kept[first] = kept[second] = kept[whole] & split
    kept[whole] &= ~split
    # If the spot is one object after all, one of its two parts is still right.
    score[first] = score[second] = two + real[whole] / 2
    return kept, np.minimum(score, 1)
