"""How often objects appear, vanish and go unseen for some frames."""

from dataclasses import dataclass

import numpy as np

from deeptrack_e2e.linking.beliefs import Beliefs
from deeptrack_e2e.linking.graph import Points

PRIOR_TURNOVER = 0.02
PRIOR_CROSSING = 0.5
PRIOR_MISSED = 0.03
# The number of observed points that the prior is worth.
PRIOR_POINTS = 10.0


@dataclass(frozen=True)
class Turnover:
    """The chances of what follows and precedes a sighting.

    Attributes:
        birth: The probability that a point away from the edges starts a track; `death`, ends one.
        crossing: The same for a point on the edge of the field of view, on top of those.
        gaps: At index g, the probability that the next sighting is g frames later.
    """

    birth: float
    death: float
    crossing: float
    gaps: np.ndarray

    @classmethod
    def prior(cls, memory: int) -> "Turnover":
        gaps = np.concatenate([[0, 1 - PRIOR_MISSED], PRIOR_MISSED * 0.5 ** np.arange(1, memory + 1)])
        return cls(PRIOR_TURNOVER, PRIOR_TURNOVER, PRIOR_CROSSING, gaps)

    @property
    def memory(self) -> int:
        """The most frames that an object may go unseen."""
        return len(self.gaps) - 2

    def ends(self, points: Points, step: float, longest: int) -> tuple[np.ndarray, np.ndarray]:
        """Each point's weights of birth and death, when no link is longer than `longest` frames."""
        beyond = np.append(self.gaps[::-1].cumsum()[::-1][1:], 0)
        crossing = self.crossing * _exposure(points, step)
        return (
            self.birth + crossing + beyond[np.minimum(points.before, longest)],
            self.death + crossing + beyond[np.minimum(points.after, longest)],
        )

    def refitted(self, beliefs: Beliefs, step: float, longest: int) -> "Turnover":
        """One step of expectation maximisation."""
        points, w, prior = beliefs.points, beliefs.weights, self.prior(self.memory)
        exposure = _exposure(points, step)
        births, deaths = beliefs.born / w.birth, beliefs.dies / w.death
        count = beliefs.real.sum() + PRIOR_POINTS
        crossings = self.crossing * (births + deaths) @ exposure
        # An end near the first or last frame may be a gap whose other side was not observed.
        unseen = np.bincount(np.minimum(points.after, longest), deaths, len(self.gaps)).cumsum()
        gaps = np.bincount(beliefs.edges.gap, beliefs.link, len(self.gaps)) + self.gaps * np.append(
            0, unseen[:-1]
        )
        return Turnover(
            (self.birth * births.sum() + PRIOR_POINTS * prior.birth) / count,
            (self.death * deaths.sum() + PRIOR_POINTS * prior.death) / count,
            (crossings + 2 * prior.crossing) / (2 * beliefs.real @ exposure + 2),
            (gaps + PRIOR_POINTS * prior.gaps) / count,
        )


def _exposure(points: Points, step: float) -> np.ndarray:
    """1 on the edge of the field of view, and next to nothing a few steps away from it."""
    return np.exp(-np.minimum(points.margin / step, 50))
