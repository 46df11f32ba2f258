"""Tissue that deforms: each point's step, as its neighbours' steps predict it."""

from dataclasses import replace
from typing import Literal

import numpy as np

from deeptrack_e2e.data.neighbours import by_frame
from deeptrack_e2e.linking.motion.deformation import Deformation, explained, squares
from deeptrack_e2e.linking.motion.points import Points

# Each round carries the flow further into a region that has moved more than half its spacing.
_ROUNDS = 12
# Neighbours move together if they explain some of the steps, and most of what is not noise. Cells that push
# each other share less than that, and are followed better by registration.
_SOME, _MOST = 0.02, 0.5
# Steps within this share of the distance to the second neighbour are no chance matches, which reach 0.6.
_SHORT = 0.4
# The log likelihood that a flow may gain in a frame by chance.
_CHANCE = 5.0
# In spacings. A flow that changes less than this in a round has settled.
_SETTLED = 0.04
# In spacings. Trusting the flow further would break tracks where it bends, and tell no objects apart.
_LEAST_ERROR = 0.012


def coherence(points: Points) -> Literal["none", "smooth", "unclear"]:
    """What neighbours share of their steps, besides their `flow`.

    It is "smooth" if they explain most of them but for noise, and by more than a drift.
    """
    # Matches that were chosen by the flow would confirm any, so these are not made again.
    matches = _Matches(points, np.flatnonzero(points.presence() > 0.5))
    if not matches.known.any():
        return "unclear"
    matches.refit(np.arange(len(matches.flow)))
    if _is_still(matches):
        return "none"
    tissue, known, given = matches.tissue, np.flatnonzero(matches.known), points.flow[matches.rows]
    step, flow = tissue.step - given, matches.flow - given
    for _, rows in by_frame(tissue.frame, known):
        drift = np.median(step[rows], axis=0)
        step[rows], flow[rows] = step[rows] - drift, flow[rows] - drift
    share = explained(flow[known], step[known])
    return "smooth" if share > _SOME and (1 - share) * (1 - _noise_share(matches)) < 1 - _MOST else "unclear"


def with_local_flow(points: Points) -> Points:
    """With the flow of a local affine fit to the neighbours' steps, and the spread that it leaves.

    Only the likely points get theirs. Most others are never weighed, so they wait for `Points.weighable`.
    """
    likely = np.flatnonzero(points.presence() > 0.5)
    matches = _Matches(points, likely)
    if not matches.known.any():
        return points
    matches.settle(np.arange(len(likely)))
    flow, spread = points.flow.copy(), np.full(len(points), np.nan)
    flow[likely], spread[likely] = matches.flow, matches.tissue.spread(matches.near) / points.elapsed(likely)
    noise = (_LEAST_ERROR * points.spacing) ** 2
    return replace(points, flow=flow, spread=spread, flow_noise=noise, deformation=matches.tissue)


class _Matches:
    """Some points, each matched with the nearest to where its flow takes it, and those matches' flow."""

    def __init__(self, points: Points, rows: np.ndarray) -> None:
        self.rows, self.flow, everyone = rows, points.flow[rows], np.arange(len(rows))
        self.tissue = Deformation(points.frame[rows], points.position[rows])
        self.near, self.partner = self.tissue.neighbours_of(everyone), np.zeros(len(rows), int)
        self._settled = (_SETTLED * points.spacing) ** 2
        self.rematch(everyone)
        self.tissue.trust = self.known * 1.0
        self.flow = self.tissue.flow(self.tissue.position, self.near)

    def settle(self, active: np.ndarray) -> None:
        """Match and fit in turns, wherever the flow still changes."""
        for _ in range(_ROUNDS):
            self.rematch(active)
            changed = np.zeros(len(self.rows) + 1, bool)
            changed[active] = self.refit(active) > self._settled
            if not len(active := np.flatnonzero(changed[:-1] | changed[self.near].any(axis=1))):
                return

    def rematch(self, active: np.ndarray) -> None:
        """A match is `known` if it fits better than all others that have the same partner."""
        tissue, partner = self.tissue, self.partner
        expected = tissue.position[active] + self.flow[active]
        partner[active] = tissue.tree.nearest(tissue.frame[active] + 1, expected, 1)[:, 0]
        tissue.step = tissue.position.take(partner, axis=0, mode="clip") - tissue.position
        misfit, least = squares(tissue.step - self.flow), np.full(len(partner) + 1, np.inf)
        np.minimum.at(least, partner, misfit)
        self.known = (partner < len(partner)) & (misfit == least[partner])

    def refit(self, active: np.ndarray) -> np.ndarray:
        """Fit some points' flow again, and return the square of its change."""
        self.tissue.judge(self.flow, self.known, self.near)
        fitted = self.tissue.flow(self.tissue.position[active], self.near[active])
        change, self.flow[active] = squares(fitted - self.flow[active]), fitted
        return change


def _is_still(matches: _Matches) -> bool:
    """Whether matches are short in every part of every frame, and have no direction in common."""
    tissue, known = matches.tissue, np.flatnonzero(matches.known)
    spacing = np.median(squares(tissue.position.take(matches.near[:, 1], 0, mode="clip") - tissue.position))
    length, around = squares(tissue.step), tissue.misfit_around(matches.near)
    for _, rows in by_frame(tissue.frame, known):
        before, left = length[rows].sum() + 1e-12, tissue.misfit[rows].sum() + 1e-12
        gain = len(rows) * tissue.step.shape[1] / 2 * np.log(before / left)
        if (
            gain > _CHANCE
            or np.median(length[rows]) > _SHORT**2 * spacing
            or around[rows].max() > spacing / 4
        ):
            return False
    return True


def _noise_share(matches: _Matches) -> float:
    """Of what the flow leaves. An error in a position lengthens one step as much as it shortens the next."""
    left, rows = matches.tissue.step - matches.flow, np.flatnonzero(matches.known)
    tame = matches.known & (squares(left) <= np.quantile(squares(left[rows]), 0.8))
    rows = rows[tame[rows] & tame[matches.partner[rows]]]
    reversed_ = -2 * np.sum(left[rows] * left[matches.partner[rows]])
    return float(np.clip(reversed_ / (squares(left[rows]).sum() + 1e-12), 0, 1))
