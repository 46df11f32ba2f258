"""How probable each point and each link is, given all the others: loopy belief propagation.

A point is either false or has exactly one way in (a link or a birth) and one way out (a link or
a death). A link is in one of the motion's modes, and tends to be in that of the link before it.
Each sweep carries the evidence one frame further in both directions.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from deeptrack_e2e.linking.edges import Edges
from deeptrack_e2e.linking.motion.points import Points

# With fewer pairs of links, a sparse matrix saves less time than it takes to load.
_MANY_PAIRS = 20_000


@dataclass(frozen=True)
class Turns:
    """How well the steps of successive links agree, among `count` links. `earlier` is in order."""

    earlier: np.ndarray
    later: np.ndarray
    agreement: np.ndarray
    count: int

    def onward(self, values: np.ndarray) -> np.ndarray:
        """For each link, the sum of the values of those before it, by their agreement."""
        if len(self.later) > _MANY_PAIRS:
            return values @ self._matrix
        return np.bincount(self.later, self.agreement * values[self.earlier], self.count)

    def back(self, values: np.ndarray) -> np.ndarray:
        """The same of those after it."""
        if len(self.later) > _MANY_PAIRS:
            return self._matrix @ values
        return np.bincount(self.earlier, self.agreement * values[self.later], self.count)

    @cached_property
    def _matrix(self) -> Any:
        from scipy.sparse import csr_array

        starts = np.append(0, np.cumsum(np.bincount(self.earlier, minlength=self.count)))
        return csr_array((self.agreement, self.later, starts), shape=(self.count, self.count))


@dataclass(frozen=True)
class Weights:
    """The factors whose product is the probability of a set of tracks.

    Attributes:
        link: For each mode and edge, how much better it explains its target than chance, (K, E).
        birth: For each point, the weight of starting a track; `death`, of ending one.
        clutter: For each point, a factor on the weight of its being false.
        shares: How common each mode is, (K,).
        stay: The probability that a link takes over the mode of the one before it.
        turns: Those of the last mode. None where no mode has a direction.
    """

    link: np.ndarray
    birth: np.ndarray
    death: np.ndarray
    clutter: np.ndarray
    shares: np.ndarray
    stay: float
    turns: Turns | None


class Beliefs:
    """The messages on a set of edges, and the probabilities that follow from them.

    Attributes:
        modes: The probability of each link in each mode, (K, E); `link` is its sum.
        real: The probability that a point is real.
        born: The probability that it is real and starts a track; `dies`, that it ends one.
    """

    def __init__(self, points: Points, edges: Edges, weights: Weights) -> None:
        self.points, self.edges, self.weights = points, edges, weights
        self._presence = np.maximum(points.presence(), 1e-9)
        self._support = np.ones(len(points))
        self.forward = weights.shares[:, None].repeat(len(edges), axis=1)
        self.backward = np.ones_like(weights.link)

    def resume(self, earlier: Beliefs, kept: np.ndarray) -> None:
        """Take over the messages on the earlier edges `kept`, which are the first of these."""
        self.forward[:, : len(kept)] = earlier.forward.take(kept, axis=1)
        self.backward[:, : len(kept)] = earlier.backward.take(kept, axis=1)
        self._support = earlier._support

    def sweep(self, times: int) -> None:
        """Pass the messages on, then bring the probabilities up to date."""
        w, source, target = self.weights, self.edges.source, self.edges.target
        shares = w.shares[:, None]
        onward, reverse = self._turns()
        self._absence = w.clutter * np.maximum(1 - self._presence, 0) / self._presence
        for _ in range(times):
            self._weigh_hypotheses()
            arriving, leaving = self.forward * w.link, self.backward * w.link
            self.forward, entering = self._send(arriving, target, leaving, source, w.birth, w.death, onward)
            # Time runs backwards by the same rule once the modes' shares have changed sides.
            arriving, leaving = leaving * shares, self.forward * w.link / shares
            backward, exiting = self._send(arriving, source, leaving, target, w.death, w.birth, reverse)
            self.backward = backward / shares
        odds = self.forward * w.link * self.backward
        self.modes = odds / (1 + odds.sum(axis=0))
        self.link = self.modes.sum(axis=0)
        self.total = self._support + self._absence
        self.real = self._support / self.total
        self.born = np.minimum(w.birth * exiting / self.total, self.real)
        self.dies = np.minimum(w.death * entering / self.total, self.real)

    @property
    def sureness(self) -> float:
        """The probability of a typical link."""
        return float(np.square(self.link).sum() / (self.link.sum() + 1e-9))

    def ends_per_weight(self) -> np.ndarray:
        """Times any term of the weights of birth and death, the probability of ending for that reason."""
        return np.array([self.born / self.weights.birth, self.dies / self.weights.death])

    def in_context(self) -> np.ndarray:
        """The weight of each link in each mode, given the links before and after it, and not its rivals."""
        w, source, target = self.weights, self.edges.source, self.edges.target
        shares, (onward, reverse) = w.shares[:, None], self._turns()
        before, entering = self._offer(self.forward * w.link, target, source, w.birth, onward)
        after, exiting = self._offer(self.backward * w.link * shares, source, target, w.death, reverse)
        return before / entering[source] * w.link * (after / exiting[target]) / shares

    def _turns(self) -> tuple[Callable[[np.ndarray], np.ndarray] | None, ...]:
        turns = self.weights.turns
        return (turns.onward, turns.back) if turns else (None, None)

    def _send(
        self,
        arriving: np.ndarray,
        arrives_at: np.ndarray,
        leaving: np.ndarray,
        leaves_from: np.ndarray,
        start: np.ndarray,
        end: np.ndarray,
        turns: Callable[[np.ndarray], np.ndarray] | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The message from each point to each edge that leaves it, and each point's weight of ways in."""
        offer, entering = self._offer(arriving, arrives_at, leaves_from, start, turns)
        taken = np.einsum("ke,ke->e", offer, leaving)
        ending, continuing = entering * end, np.bincount(leaves_from, taken, len(start))
        self._support = ending + continuing
        offer /= (continuing[leaves_from] - taken) + (ending + self._absence)[leaves_from]
        return offer, entering

    def _offer(
        self,
        arriving: np.ndarray,
        arrives_at: np.ndarray,
        leaves_from: np.ndarray,
        start: np.ndarray,
        turns: Callable[[np.ndarray], np.ndarray] | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same, before the edges that leave a point compete."""
        w = self.weights
        arrived = np.stack([np.bincount(arrives_at, mode, len(start)) for mode in arriving])
        linked = arrived.sum(axis=0)
        fresh = (1 - w.stay) * linked + start
        offer = (w.stay * arrived + w.shares[:, None] * fresh).take(leaves_from, axis=1)
        if turns is not None:
            offer[-1] = w.stay * turns(arriving[-1]) + w.shares[-1] * fresh[leaves_from]
        return offer, linked + start

    def _weigh_hypotheses(self) -> None:
        """The alternative to a whole is nothing or both parts; that to a part is nothing or the whole."""
        whole, first, second = self.points.hypotheses.T
        if len(whole):
            support, clutter = self._support, self.weights.clutter
            one, none = self._presence[whole], (1 - self.points.score[whole]) * clutter[whole]
            two = self._presence[first] / np.sqrt(clutter[first] * clutter[second])
            self._absence[whole] = (none + two * support[first] * support[second]) / one
            self._absence[first] = (none + one * support[whole]) / (two * support[second])
            self._absence[second] = (none + one * support[whole]) / (two * support[first])
