"""Motion, turnover and looks together: the weight of every candidate link."""

from dataclasses import dataclass

import numpy as np

from deeptrack_e2e.linking.beliefs import Beliefs, Weights
from deeptrack_e2e.linking.candidates import likest_pairs, nearest_pairs
from deeptrack_e2e.linking.graph import Edges, Points
from deeptrack_e2e.linking.looks import Looks
from deeptrack_e2e.linking.motion import LONGEST_JUMP, Motion, Steps
from deeptrack_e2e.linking.turnover import Turnover

# A point gets candidates across gaps if it starts or ends a track with this probability.
LOOSE = 0.01
# A link is no candidate if its odds against a death and a birth are below this.
NEGLIGIBLE = 0.05
# A link this improbable after the first sweeps is dropped.
HOPELESS = 1e-5


@dataclass(frozen=True)
class Model:
    """What is known about a video's tracks. Without `motion`, position says nothing."""

    motion: Motion | None
    turnover: Turnover
    looks: Looks
    search_range: float | None

    @property
    def step(self) -> float:
        return self.motion.step if self.motion else np.inf

    def reach(self, points: Points, gap: int = 1) -> float:
        """How far from where the flow takes it an object is looked for."""
        if self.motion is None:
            return np.inf
        t, spread = self.turnover, points.spread.max()
        floor = NEGLIGIBLE * t.rates.prod() * points.density / t.gaps[gap]
        noise = 2 * points.noise.mean() / spread
        reach = np.sqrt(spread) * self.motion.reach(gap, noise, floor, points.position.shape[1])
        jump = LONGEST_JUMP * self.motion.jump if gap == 1 and self.motion.jumping else 0
        return float(max(reach, jump, 1e-9))

    def candidates(self, points: Points, sources: np.ndarray, targets: np.ndarray, gaps: range) -> Edges:
        """The links worth weighing."""
        if self.motion is None:
            assert self.looks.similarity is not None
            return Edges.concatenate(
                [likest_pairs(points, sources, targets, g, self.looks.similarity) for g in gaps]
            )
        edges = nearest_pairs(points, sources, targets, {gap: self.reach(points, gap) for gap in gaps})
        if self.search_range is None:
            return edges
        return edges[edges.squared_lengths(points) <= self.search_range**2]


class Problem:
    """Candidate links of up to `longest` frames, and the beliefs about them under a model."""

    def __init__(self, points: Points, edges: Edges, model: Model, longest: int) -> None:
        self.points, self.edges, self.model, self.longest = points, edges, model, longest
        self.steps = Steps(points, edges, model.motion is not None and model.motion.persistence is not None)
        self.compared = model.looks.compare(points.row[edges.source], points.row[edges.target])
        # Noise looks like noise, so looks count only as far as both ends are sure to be real.
        sure, (whole, first, second) = points.score.copy(), points.readings.T
        sure[first] = sure[second] = sure[whole]
        self._trust = np.minimum(sure[edges.source], sure[edges.target])
        self._weigh_looks(model.looks)
        self.beliefs = Beliefs(points, edges, self._weights())

    @classmethod
    def of_neighbouring_frames(cls, points: Points, model: Model) -> "Problem":
        everyone = np.arange(len(points))
        return cls(points, model.candidates(points, everyone, everyone, range(1, 2)), model, 1)

    def with_gaps(self) -> "Problem":
        """Add candidates across gaps between the loose ends."""
        points, model, beliefs = self.points, self.model, self.beliefs
        ends, starts = np.flatnonzero(beliefs.dies > LOOSE), np.flatnonzero(beliefs.born > LOOSE)
        longest = model.turnover.memory + 1
        bridges = model.candidates(points, ends, starts, range(2, min(longest, np.ptp(points.frame)) + 1))
        hopeful = np.flatnonzero(beliefs.link > HOPELESS)
        problem = Problem(points, Edges.concatenate([self.edges[hopeful], bridges]), model, longest)
        problem.beliefs.resume(beliefs, hopeful)
        return problem

    def use(self, model: Model) -> None:
        """Weigh the same candidates by another model."""
        if model.looks is not self.model.looks:
            self._weigh_looks(model.looks)
        self.model = model
        self.beliefs.weights = self._weights()

    def _weigh_looks(self, looks: Looks) -> None:
        self._likeness = looks.ratio(self.compared) ** self._trust
        self.proneness = looks.proneness(self.points.row)

    def _weights(self) -> Weights:
        motion, turnover = self.model.motion, self.model.turnover
        link = turnover.gaps[self.edges.gap] * self._likeness / self.points.density
        birth, death = turnover.ends(self.points, self.model.step, self.longest, self.proneness)
        if motion is None:
            return Weights(link[None], birth, death, np.ones(1), 0.0, None)
        link = link * motion.density(self.steps)
        return Weights(link, birth, death, motion.shares, motion.stay, motion.turns(self.steps))
