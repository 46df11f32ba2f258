"""How often objects appear, vanish and go unseen for some frames."""

from dataclasses import dataclass, replace

import numpy as np

from deeptrack_e2e.linking.motion.belief_propagation import Beliefs
from deeptrack_e2e.linking.motion.points import Points

PRIOR_TURNOVER = 0.02
PRIOR_CROSSING = 0.5
PRIOR_MISSED = 0.03
# The number of observed points that the prior is worth.
PRIOR_POINTS = 10.0
SHORTEST_MEMORY = 3


@dataclass(frozen=True)
class BirthDeath:
    """The chances of what follows and precedes a detection.

    Attributes:
        rates: The probabilities that a point away from the edges starts a track and ends one.
        crossing: The same for a point on the edge of the field of view, on top of those.
        gaps: At index g, the probability that the next detection is g frames later.
    """

    rates: np.ndarray
    crossing: float
    gaps: np.ndarray

    @classmethod
    def prior(cls, memory: int) -> BirthDeath:
        gaps = np.concatenate([[0, 1 - PRIOR_MISSED], PRIOR_MISSED * 0.6 / np.arange(1, memory + 1) ** 2])
        return cls(np.full(2, PRIOR_TURNOVER), PRIOR_CROSSING, gaps)

    @property
    def memory(self) -> int:
        """The most frames that an object may go unseen."""
        return len(self.gaps) - 2

    def ends(self, points: Points, step: float, longest: int, rate_factors: np.ndarray) -> np.ndarray:
        """Each point's weights of birth and death, (2, N), with no link longer than `longest` frames."""
        beyond = np.append(self.gaps[::-1].cumsum()[::-1][1:], 0)
        unseen = beyond[np.minimum([points.before, points.after], longest)]
        return self.rates[:, None] * rate_factors + self.crossing * _exposure(points, step) + unseen

    def trimmed(self, count: int) -> BirthDeath:
        """Cut the memory to one frame more than `count` points showed a use for."""
        longest = int(np.flatnonzero(self.gaps * count >= 1).max(initial=0))
        return replace(self, gaps=self.gaps[: max(longest, SHORTEST_MEMORY) + 2])

    def refitted(self, beliefs: Beliefs, step: float, longest: int, rate_factors: np.ndarray) -> BirthDeath:
        """One step of expectation maximisation."""
        points, prior, exposure = beliefs.points, self.prior(self.memory), _exposure(beliefs.points, step)
        ends, count = beliefs.ends_per_weight(), beliefs.real.sum() + PRIOR_POINTS
        # An end near the last frame may be a gap whose other side was not observed.
        unseen = np.bincount(np.minimum(points.after, longest), ends[1], len(self.gaps)).cumsum()
        gaps = np.bincount(beliefs.edges.gap, beliefs.link, len(self.gaps)) + self.gaps * np.append(
            0, unseen[:-1]
        )
        return BirthDeath(
            (self.rates * (ends * rate_factors).sum(axis=1) + PRIOR_POINTS * prior.rates) / count,
            (self.crossing * np.sum(ends * exposure) + 2 * prior.crossing)
            / (np.sum(beliefs.real * exposure) + 2),
            (gaps + PRIOR_POINTS * prior.gaps) / count,
        )


def _exposure(points: Points, step: float) -> np.ndarray:
    """1 on the edge of the field of view, and next to nothing a few steps away from it."""
    return np.exp(-np.minimum(points.margins / step, 50))
