"""Motion, turnover and looks together: the weight of every candidate link."""

from dataclasses import dataclass, replace

import numpy as np

from deeptrack_e2e.linking.beliefs import Beliefs, Weights
from deeptrack_e2e.linking.graph import Edges, Points, likest_pairs, nearest_pairs
from deeptrack_e2e.linking.looks import Looks
from deeptrack_e2e.linking.motion import Motion, Steps
from deeptrack_e2e.linking.turnover import Turnover

# A point gets candidates across gaps if it starts or ends a track with this probability.
LOOSE = 0.01
# A link is no candidate if its odds against a death and a birth are below this.
NEGLIGIBLE = 0.03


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
        if self.search_range is not None or self.motion is None:
            return self.search_range or np.inf
        t = self.turnover
        floor = NEGLIGIBLE * t.birth * t.death * points.density.mean() / t.gaps[gap]
        return (
            self.motion.reach(gap, 2 * points.noise.mean(), floor, points.position.shape[1])
            * np.sqrt(points.spread.max())
            + 1e-9
        )

    def candidates(self, points: Points, sources: np.ndarray, targets: np.ndarray, gap: int) -> Edges:
        if self.motion:
            return nearest_pairs(points, sources, targets, gap, self.reach(points, gap))
        assert self.looks.similarity is not None
        return likest_pairs(points, sources, targets, gap, self.looks.similarity)


class Problem:
    """Candidate links among some points, and the beliefs about them under a model."""

    def __init__(self, points: Points, edges: Edges, model: Model, longest: int) -> None:
        self.points, self.edges, self.model, self.longest = points, edges, model, longest
        self.steps = Steps(points, edges, model.motion is not None and model.motion.persistence is not None)
        self.compared = model.looks.compare(points.row[edges.source], points.row[edges.target])
        self.likeness = model.looks.ratio(self.compared)
        self.beliefs = Beliefs(points, edges, self._weights())

    @classmethod
    def of_neighbouring_frames(cls, points: Points, model: Model) -> "Problem":
        everyone = np.arange(len(points))
        return cls(points, model.candidates(points, everyone, everyone, 1), model, 1)

    def with_gaps(self) -> "Problem":
        """Add candidates across gaps between the loose ends."""
        points, model = self.points, self.model
        ends, starts = np.flatnonzero(self.beliefs.dies > LOOSE), np.flatnonzero(self.beliefs.born > LOOSE)
        longest = model.turnover.memory + 1
        gaps = range(2, min(longest, np.ptp(points.frame)) + 1)
        bridges = [model.candidates(points, ends, starts, gap) for gap in gaps]
        plausible = self.edges[self.beliefs.link > 1e-7]
        return Problem(points, Edges.concatenate([plausible, *bridges]), model, longest)

    def learn(self, rounds: int) -> None:
        """Fit the model to the links and the links to the model, in turns."""
        beliefs = self.beliefs
        for _ in range(rounds):
            beliefs.sweep(2)
            model = self.model
            self.model = replace(
                model,
                motion=model.motion and model.motion.refitted(self.steps, beliefs),
                turnover=model.turnover.refitted(beliefs, model.step, self.longest),
            )
            beliefs.weights = self._weights()
        beliefs.sweep(2)

    def learn_looks(self) -> None:
        """Calibrate the looks on the links as they are believed now."""
        beliefs, edges = self.beliefs, self.edges
        different = np.maximum(beliefs.real[edges.source] * beliefs.real[edges.target] - beliefs.link, 0)
        self.model = replace(
            self.model, looks=self.model.looks.refitted(self.compared, beliefs.link, different)
        )
        self.likeness = self.model.looks.ratio(self.compared)
        beliefs.weights = self._weights()

    def _weights(self) -> Weights:
        motion, turnover, edges = self.model.motion, self.model.turnover, self.edges
        link = turnover.gaps[edges.gap] * self.likeness / self.points.density[edges.target]
        birth, death = turnover.ends(self.points, self.model.step, self.longest)
        if motion is None:
            return Weights(link[None], birth, death, np.ones(1), 0.0, None)
        link = link * motion.density(self.steps)
        return Weights(link, birth, death, motion.shares, motion.stay, motion.turns(self.steps))
