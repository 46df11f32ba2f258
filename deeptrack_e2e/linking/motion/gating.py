"""Most doubtful candidates are far from any track that needs them, and need not be weighed."""

import numpy as np

from deeptrack_e2e.data.neighbours import within
from deeptrack_e2e.linking.motion.model import FactorGraph
from deeptrack_e2e.linking.motion.points import Points

PLAUSIBLE = 0.3
# A track that ends or starts with this probability calls on the candidates of the next few frames,
# within a share of its reach.
LOOSE, FRAMES, SHARE_OF_REACH = 0.2, 3, 0.7
CALLED = 6


def plausible(points: Points) -> np.ndarray:
    """A mask of the points that may stand on their own."""
    return _whole_hypotheses(points, points.score >= min(PLAUSIBLE, points.score.max()))


def needed(points: Points, first: FactorGraph) -> np.ndarray:
    """A mask of the plausible points and those near a loose end of `first`, a graph made of them."""
    chosen, sure, beliefs = plausible(points), first.points, first.beliefs
    doubtful = np.flatnonzero(~chosen)
    ends = np.flatnonzero((beliefs.dies > LOOSE) & (sure.after > 0))
    starts = np.flatnonzero((beliefs.born > LOOSE) & (sure.before > 0))
    gaps = np.arange(1, FRAMES + 1)
    caller = np.tile(np.concatenate([ends, starts]), FRAMES)
    ahead = np.outer(gaps, np.repeat([1, -1], [len(ends), len(starts)])).ravel()
    expected = sure.position[caller] + ahead[:, None] * sure.flow[caller]
    reach = (
        SHARE_OF_REACH
        * first.model.reach(sure)
        * np.sqrt(np.abs(ahead) * sure.spread[caller] * sure.elapsed(caller))
    )
    frame, position = points.frame[doubtful], points.position.take(doubtful, axis=0)
    furthest = np.sqrt(reach.max(initial=0) ** 2 + 9 * points.noise.max())
    call, found = within(frame, position, sure.frame[caller] + ahead, expected, CALLED, furthest)
    called = doubtful[found]
    squared = ((points.position[called] - expected[call]) ** 2).sum(axis=1)
    chosen[called[squared < reach[call] ** 2 + 9 * points.noise[called]]] = True
    return _whole_hypotheses(points, chosen)


def _whole_hypotheses(points: Points, chosen: np.ndarray) -> np.ndarray:
    """A part comes with the other part and with their whole."""
    chosen[points.hypotheses[chosen[points.hypotheses[:, 1]] | chosen[points.hypotheses[:, 2]]]] = True
    return chosen
