"""A hidden Markov model of diffusive steps, fitted by Baum and Welch's method.

A state's steps are Gaussian, with a variance of their own and a correlation from one to the next, which
position noise makes negative and motion blur positive. Each state also has its own chance to end a track.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

_TINY = 1e-12
_MOST_ROUNDS = 80
_SETTLED = 1e-5  # of the log likelihood, for each step


@dataclass(frozen=True)
class Model:
    """For each state: along one axis, the `variance` of a step and its `covariance` with the next."""

    variance: np.ndarray
    covariance: np.ndarray
    start: np.ndarray
    transition: np.ndarray
    end: np.ndarray

    @classmethod
    def with_variances(cls, variance: np.ndarray) -> Model:
        even = np.full(len(variance), 1 / len(variance))
        return cls(variance + _TINY, 0 * even, even, 0.95 * np.eye(len(even)) + 0.05 * even, 0 * even + 0.1)

    def ordered(self) -> Model:
        """With the slowest state first."""
        order = np.argsort(self.variance + 2 * self.covariance)
        plain = {name: getattr(self, name)[order] for name in ("variance", "covariance", "start", "end")}
        return replace(self, transition=self.transition[np.ix_(order, order)], **plain)


@dataclass(frozen=True)
class Posterior:
    """The probability (states, steps) of each `state`, and of having `stayed` in it since the last step."""

    state: np.ndarray
    stayed: np.ndarray
    switches: np.ndarray
    log_likelihood: float


class Chains:
    """Unbroken runs of steps, laid out so that every run advances at once.

    Args:
        steps: (n, 2 or 3), with each run's steps together and in order.
        first: Which steps begin a run.
        longest: Longer runs are cut, which loses little and keeps the loops short.
    """

    def __init__(self, steps: np.ndarray, first: np.ndarray, longest: int):
        place = place_in_run(first) % longest
        piece = np.cumsum(place == 0) - 1
        self.order = np.lexsort((piece, -np.bincount(piece)[piece], place))
        self.edges = np.r_[0, np.cumsum(np.bincount(place))].tolist()
        self.previous = np.argsort(self.order)[self.order - 1]
        self.last, self.dimensions = np.r_[first[1:], True][self.order], steps.shape[1]
        now, before = steps[self.order], steps[self.order - 1]
        self.moments = np.stack(
            [(a * b).sum(axis=1) for a, b in ((now, now), (now, before), (before, before))]
        )

    def __len__(self) -> int:
        return len(self.order)

    def fit(self, model: Model, rounds: int = _MOST_ROUNDS) -> tuple[Model, Posterior]:
        posterior = self.posterior(model)
        for _ in range(rounds):
            model, before = self._updated(posterior).ordered(), posterior.log_likelihood
            posterior = self.posterior(model)
            if abs(posterior.log_likelihood - before) < _SETTLED * len(self):
                break
        return model, posterior

    def posterior(self, model: Model) -> Posterior:
        fresh, kept, level = self._emissions(model)
        kept *= np.diag(model.transition)[:, None]
        switch, starts = model.transition - np.diag(np.diag(model.transition)), self.edges[1]
        blocks = [
            (slice(before, before + stop - start), slice(start, stop))
            for (before, start), (_, stop) in pairwise(pairwise(self.edges))
        ]
        forward, backward, scale = model.start[:, None] * fresh, np.ones_like(fresh), np.ones(len(self))
        scale[:starts] = forward[:, :starts].sum(axis=0) + 1e-300
        forward[:, :starts] /= scale[:starts]
        for before, now in blocks:
            ahead = switch.T @ forward[:, before] * fresh[:, now] + forward[:, before] * kept[:, now]
            scale[now] = ahead.sum(axis=0) + 1e-300
            forward[:, now] = ahead / scale[now]
        fresh, kept = fresh / scale, kept / scale
        for before, now in reversed(blocks):
            backward[:, before] = (
                switch @ (fresh[:, now] * backward[:, now]) + kept[:, now] * backward[:, now]
            )
        earlier = forward.take(self.previous, axis=1)
        earlier[:, :starts] = 0
        switches = switch * (earlier @ (fresh * backward).T)
        return Posterior(forward * backward, earlier * kept * backward, switches, level + np.log(scale).sum())

    def _emissions(self, model: Model) -> tuple[np.ndarray, np.ndarray, float]:
        """Each step's density as a state's first and as a later one, and the log of their common divisor."""
        variance = model.variance[:, None]
        slope = (model.covariance[:, None] / variance).clip(-0.5, 0.3)
        rest, half = variance * (1 - slope**2), self.dimensions / 2
        fresh = -0.5 / variance * self.moments[0] - half * np.log(variance)
        kept = np.hstack([-0.5 / rest, slope / rest, -0.5 * slope**2 / rest]) @ self.moments - half * np.log(
            rest
        )
        top = fresh.max(axis=0)
        goes_on = np.where(self.last, model.end[:, None], 1 - model.end[:, None])
        fresh, kept = (np.exp((each - top).clip(-200, 200)) * goes_on for each in (fresh, kept))
        return fresh, kept, float(top.sum())

    def _updated(self, posterior: Posterior) -> Model:
        state, stayed = posterior.state, posterior.stayed
        steps, stays = state.sum(axis=1) + _TINY, stayed.sum(axis=1) + _TINY
        moves, start = (
            posterior.switches + np.diag(stays) + 1e-6,
            state[:, : self.edges[1]].sum(axis=1) + 1e-6,
        )
        return Model(
            variance=state @ self.moments[0] / steps / self.dimensions + _TINY,
            covariance=stayed @ self.moments[1] / stays / self.dimensions,
            start=start / start.sum(),
            transition=moves / moves.sum(axis=1, keepdims=True),
            end=(state @ self.last / steps).clip(1e-6, 1 - 1e-6),
        )


def place_in_run(first: np.ndarray) -> np.ndarray:
    """Each element's count from the latest one that is marked as `first`."""
    index = np.arange(len(first))
    return index - np.maximum.accumulate(index * first)
