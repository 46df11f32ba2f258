"""Motion, births, deaths and appearance together: the weight of every candidate link."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from deeptrack_e2e.linking.edges import Edges
from deeptrack_e2e.linking.motion.appearance import Appearance
from deeptrack_e2e.linking.motion.belief_propagation import Beliefs, Weights
from deeptrack_e2e.linking.motion.birth_death import BirthDeath
from deeptrack_e2e.linking.motion.candidates import likest_pairs, nearest_pairs
from deeptrack_e2e.linking.motion.clutter import clutter_odds
from deeptrack_e2e.linking.motion.points import Points
from deeptrack_e2e.linking.motion.steps import LONGEST_JUMP, Motion, Steps

# A point gets candidates across gaps if it starts or ends a track with this probability.
LOOSE = 0.03
# A link is no candidate if its odds against a death and a birth are below this.
NEGLIGIBLE = 0.05
# A link this improbable after the first sweeps is dropped.
HOPELESS = 1e-4


@dataclass(frozen=True)
class MotionModel:
    """What is known about a video's tracks. Without `motion`, position says nothing.

    Attributes:
        link_variance: See `ambiguity`.
        guesses: Whether the fit found hardly a link that is likelier than its rivals.
    """

    motion: Motion | None
    birth_death: BirthDeath
    appearance: Appearance
    search_range: float | None
    link_variance: float = 0.0
    guesses: bool = False

    @property
    def step(self) -> float:
        return self.motion.step if self.motion else np.inf

    def reach(self, points: Points, gap: int = 1) -> float:
        """How far from where the flow takes it an object is looked for, at the usual spread."""
        if self.motion is None:
            return np.inf
        floor = NEGLIGIBLE * self.birth_death.rates.prod() * points.density / self.birth_death.gaps[gap]
        return self.motion.reach(gap, 2 * points.noise.min(), floor, points.position.shape[1])

    def candidates(self, points: Points, sources: np.ndarray, targets: np.ndarray, gaps: range) -> Edges:
        """The links worth weighing."""
        if self.motion is None:
            similarity = self.appearance.similarity
            assert similarity is not None
            return Edges.concatenate(
                [likest_pairs(points, sources, targets, gap, similarity) for gap in gaps]
            )
        usual = np.array([self.reach(points, gap) if gap in gaps else 0 for gap in range(gaps.stop)])
        slowest = max((self._stretch(points, sources, gap).max(initial=1) for gap in gaps), default=1)
        noisiest = (
            2 * points.noise.max() + points.flow_noise * points.spread.max() * np.arange(gaps.stop) ** 2
        )
        widest = self._widened(usual, np.arange(gaps.stop), points.spread.max() * slowest, noisiest)
        edges = nearest_pairs(points, sources, targets, {gap: widest[gap] for gap in gaps})
        noise = points.step_noise(edges.source, edges.target, edges.gap)
        spread = points.spread[edges.source] * self._stretch(points, edges.source, edges.gap)
        reach = self._widened(usual[edges.gap], edges.gap, spread, noise)
        within = np.einsum("ed,ed->e", edges.step, edges.step) <= reach**2
        if self.search_range is not None:
            within &= edges.squared_lengths(points.position) <= self.search_range**2
        return edges[within]

    def _stretch(self, points: Points, sources: np.ndarray, gap: np.ndarray | int) -> np.ndarray:
        """The most that a step's variance grows because its frames are further apart than usual."""
        assert self.motion is not None
        return (points.elapsed(sources, gap) / gap) ** (1 if self.motion.persistence is None else 2)

    def _widened(self, reach: np.ndarray, gap: np.ndarray, spread: ArrayLike, noise: ArrayLike) -> np.ndarray:
        """The reach in a restless neighbourhood, between uncertain positions, or for a jump."""
        assert self.motion is not None
        jump = LONGEST_JUMP * self.motion.jump * (gap == 1) * (self.motion.jumping > 0)
        return np.maximum(np.sqrt(reach**2 * np.maximum(spread, 1) + np.multiply(16, noise)), jump + 1e-9)


class FactorGraph:
    """Candidate links of up to `longest` frames, and the beliefs about them under a model."""

    def __init__(self, points: Points, edges: Edges, model: MotionModel, longest: int) -> None:
        self.points, self.edges, self.model, self.longest = points, edges, model, longest
        self.steps = Steps(points, edges, model.motion is not None and model.motion.persistence is not None)
        self.compared = model.appearance.compare(points.row[edges.source], points.row[edges.target])
        # Noise looks like noise, so appearance counts only as far as both ends are sure to be real.
        sure, (whole, first, second) = points.score.copy(), points.hypotheses.T
        sure[first] = sure[second] = sure[whole]
        self._trust = np.minimum(sure[edges.source], sure[edges.target])
        self._chance = points.density * (points.crowding[edges.target] if model.motion else 1)
        self._weigh_appearance(model.appearance)
        self.beliefs = Beliefs(points, edges, self._weights())

    @classmethod
    def of_neighbouring_frames(cls, points: Points, model: MotionModel) -> FactorGraph:
        everyone = np.arange(len(points))
        return cls(points, model.candidates(points, everyone, everyone, range(1, 2)), model, 1)

    def with_gaps(self) -> FactorGraph:
        """Add candidates across gaps between the loose ends."""
        points, model, beliefs = self.points, self.model, self.beliefs
        ends, starts = np.flatnonzero(beliefs.dies > LOOSE), np.flatnonzero(beliefs.born > LOOSE)
        longest = model.birth_death.memory + 1
        bridges = model.candidates(points, ends, starts, range(2, min(longest, np.ptp(points.frame)) + 1))
        hopeful = np.flatnonzero(beliefs.link > HOPELESS)
        graph = FactorGraph(points, Edges.concatenate([self.edges[hopeful], bridges]), model, longest)
        graph.beliefs.resume(beliefs, hopeful)
        return graph

    def use(self, model: MotionModel) -> None:
        """Weigh the same candidates by another model."""
        if model.appearance is not self.model.appearance:
            self._weigh_appearance(model.appearance)
        self.model = model
        self.beliefs.weights = self._weights()

    def _weigh_appearance(self, appearance: Appearance) -> None:
        self._likeness = appearance.ratio(self.compared) ** self._trust
        self.rate_factors = appearance.rate_factors(self.points.row)

    def _weights(self) -> Weights:
        motion, birth_death = self.model.motion, self.model.birth_death
        link = birth_death.gaps[self.edges.gap] * self._likeness / self._chance
        birth, death = birth_death.ends(self.points, self.model.step, self.longest, self.rate_factors)
        if motion is None:
            clutter = clutter_odds(self.points, self.edges, link)
            return Weights(link[None], birth, death, clutter, np.ones(1), 0.0, None)
        link = link * motion.density(self.steps)
        clutter = clutter_odds(self.points, self.edges, link.max(axis=0))
        return Weights(link, birth, death, clutter, motion.shares, motion.stay, motion.turns(self.steps))
