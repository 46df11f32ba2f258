"""The smooth displacement that carries the points of one frame onto those of the next."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial import cKDTree

from deeptrack_e2e.linking.assignment import match

# Lengths here are in units of the spacing between neighbours.
NEIGHBOURS = 20
SMOOTHING = 1.5
SMALLEST_SPREAD = 0.02
# Degrees of freedom of the residuals: single objects do break ranks.
TAILS = 4
# The log odds of a perfect match at a spread of one spacing.
MATCH_ODDS = 6.0
ROUNDS = 6
# Fields whose local log likelihoods differ by less than this are about as believable.
DOUBT = 10.0

# The flow is zero, the same in the whole frame, or local. "still" and "rigid" have one spread for
# the whole frame, "milling" and "local" one for each point.
Kind = Literal["still", "milling", "rigid", "local"]


@dataclass(frozen=True)
class Field:
    """For each point, its neighbours' displacement and its variance, and how well they fit."""

    flow: np.ndarray
    spread: np.ndarray
    gain: np.ndarray

    @property
    def evidence(self) -> float:
        return float(self.gain.sum())


class FramePair:
    """Two frames of points. No point's own match counts towards its flow, or it would confirm itself."""

    def __init__(self, here: np.ndarray, there: np.ndarray) -> None:
        self.here, self.there, self.tree = here, there, cKDTree(there)
        distance, neighbours = cKDTree(here).query(here, min(NEIGHBOURS + 1, len(here)))
        self.spacing = max(float(np.median(distance[:, 2])), 1e-9)
        self.neighbours = neighbours[:, 1:]
        self.kernel = np.exp(-0.5 * (distance[:, 1:] / (SMOOTHING * self.spacing)) ** 2)
        self.kernel += 1e-3 / (1 + (distance[:, 1:] / self.spacing) ** 4)

    def settle(self, start: np.ndarray, reach: float, kind: Kind) -> Field:
        """Match by least squares within `reach` of `start`, then smooth and match in turns.

        With a long reach every point must find a partner, which moves whole crowds along.
        """
        source, target, squared = self._candidates(start, int(min(6 * reach**2, 48)))
        pairs = self._match(source, target, reach**2 - squared / self.spacing**2)[0]
        trust, axes = np.ones(len(self.here)), self.here.shape[1]
        for _ in range(ROUNDS):
            flow, spread, trust = self._smooth(pairs[0], pairs[1], trust, kind)
            source, target, squared = self._candidates(flow, 6)
            misfit = (TAILS + axes) / 2 * np.log1p(squared / (TAILS * spread[source]))
            gain = MATCH_ODDS - axes / 2 * np.log(spread[source] / self.spacing**2) - misfit
            previous, (pairs, gained) = pairs, self._match(source, target, gain)
            if np.array_equal(pairs, previous):
                break
        return Field(flow, spread, np.bincount(pairs[0], gained, len(flow)))

    def blend(self, fields: list[Field]) -> Field:
        """Average fields by how well each fits around each point. Disagreement adds to the spread."""
        fit = np.array(
            [field.gain + (self.kernel * field.gain[self.neighbours]).sum(axis=1) for field in fields]
        )
        weight = np.exp((fit - fit.max(axis=0)) / DOUBT)
        weight /= weight.sum(axis=0)
        flows = np.array([field.flow for field in fields])
        flow = (weight[..., None] * flows).sum(axis=0)
        spreads = [field.spread for field in fields] + ((flows - flow) ** 2).mean(axis=2)
        gains = [field.gain for field in fields]
        return Field(flow, (weight * spreads).sum(axis=0), (weight * gains).sum(axis=0))

    def commonest_shift(self) -> np.ndarray:
        """The displacement that most pairs of points near the middle vote for, however long."""
        middle = np.median(self.here, axis=0)
        voters = self.here[np.argsort(np.linalg.norm(self.here - middle, axis=1), kind="stable")[:100]]
        others = self.there[self.tree.query(middle, min(600, len(self.there)))[1]]
        shifts = (others[None] - voters[:, None]).reshape(-1, len(middle))
        bins = np.clip(np.ptp(shifts, axis=0) * 8 / self.spacing, 1, 100_000 ** (1 / len(middle))).astype(int)
        votes, edges = np.histogramdd(shifts, bins)
        for axis in range(votes.ndim):
            votes = votes + np.roll(votes, 1, axis) + np.roll(votes, -1, axis)
        peak = np.unravel_index(votes.argmax(), votes.shape)
        return np.array([edge[index : index + 2].mean() for edge, index in zip(edges, peak, strict=True)])

    def _candidates(self, flow: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        count = min(count, len(self.there))
        distance, target = self.tree.query(self.here + flow, count)
        return np.arange(len(self.here)).repeat(count), target.ravel(), distance.ravel() ** 2

    @staticmethod
    def _match(source: np.ndarray, target: np.ndarray, gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        worthwhile = np.flatnonzero(gain > 0)
        chosen = worthwhile[match(source[worthwhile], target[worthwhile], gain[worthwhile])]
        return np.array([source[chosen], target[chosen]]), gain[chosen]

    def _smooth(
        self, source: np.ndarray, target: np.ndarray, trust: np.ndarray, kind: Kind
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The flow and spread that the matches imply, and how far to trust each match next time."""
        moved, matched, axes = np.zeros_like(self.here), np.zeros(len(self.here)), self.here.shape[1]
        moved[source], matched[source] = self.there[target] - self.here[source], 1
        flow = np.zeros_like(moved)
        if kind == "local":
            weight = self.kernel * (matched * trust)[self.neighbours]
            flow = np.einsum("nk,nkd->nd", weight, moved[self.neighbours]) / (weight.sum(1)[:, None] + 1e-12)
        elif kind == "rigid" and len(source):
            flow += np.median(moved[source], axis=0)
        squared = ((moved - flow) ** 2).sum(axis=1) * matched
        if not len(source):
            spread = np.full(len(flow), self.spacing**2)
        elif kind in ("still", "rigid"):
            spread = np.full(len(flow), np.median(squared[source]) / axes)
        else:
            weight = np.sqrt(self.kernel) * matched[self.neighbours]
            total = (weight * squared[self.neighbours]).sum(axis=1) + 0.2 * squared[source].mean()
            spread = total / (weight.sum(axis=1) + 0.2) / axes
        spread += (SMALLEST_SPREAD * self.spacing) ** 2
        return flow, spread, (TAILS + axes) / (TAILS + squared / spread)
