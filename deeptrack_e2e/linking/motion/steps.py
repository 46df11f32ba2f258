"""How objects move, apart from the flow that they share."""

from dataclasses import dataclass, replace
from math import gamma

import numpy as np

from deeptrack_e2e.linking.edges import Edges
from deeptrack_e2e.linking.motion.belief_propagation import Beliefs, Turns
from deeptrack_e2e.linking.motion.points import Points

# The prior share of slow, ordinary, fast, far-going and directed objects.
PRIOR_SHARES = np.array([0.15, 0.6, 0.14, 0.01, 0.1])
PRIOR_JUMPING = 0.003
PRIOR_STAY = 0.9
PRIOR_PERSISTENCE = 0.85
# The number of observed links that the prior is worth.
PRIOR_LINKS = 4.0
# Jumps need this many examples to be believed, and go no further than this many times their scale.
FEWEST_JUMPS, LONGEST_JUMP = 3, 4
# From this many points on, modes whose variances are within this factor become one.
SIMPLIFY_FROM, ALIKE = 1000, 1.5


class Steps:
    """The displacements along a set of edges, less the flow."""

    def __init__(self, points: Points, edges: Edges, directed: bool) -> None:
        source, target, moved = edges.source, edges.target, edges.step
        self.gap, self.elapsed = edges.gap, points.elapsed(source, edges.gap)
        self.axes = points.position.shape[1]
        self.squared = np.einsum("ed,ed->e", moved, moved)
        self.spread = points.spread[source]
        self.noise = points.step_noise(source, target, edges.gap)
        if directed:
            self.earlier, self.later = edges.successions(len(points))
            self.product = np.einsum(
                "ed,ed->e", moved.take(self.earlier, axis=0), moved.take(self.later, axis=0)
            )


@dataclass(frozen=True)
class Motion:
    """A hidden Markov mixture of Gaussian steps.

    A step of g intervals in mode k has the variance `g * variances[k]` plus the noise of its ends. If
    `persistence` is set, the last mode is directed: its steps grow with g, not with its root, and
    successive ones have that correlation. A share `jumping` of the other steps is heavy-tailed
    instead, with the scale `jump`, as when a crowd squeezes a cell out.
    """

    prior: np.ndarray
    variances: np.ndarray
    shares: np.ndarray
    jump: float
    jumping: float
    stay: float = PRIOR_STAY
    persistence: float | None = PRIOR_PERSISTENCE

    @classmethod
    def around(cls, usual: float, longest: float, jump: float) -> Motion:
        """The prior, from guesses at the usual step along one axis and the longest. A `jump` of 0 is none."""
        steps = [0.4 * usual, usual, 2.2 * usual, max(2.5 * usual, longest), max(1.8 * usual, 0.7 * longest)]
        return cls(np.square(steps), np.square(steps), PRIOR_SHARES, jump, PRIOR_JUMPING if jump else 0.0)

    @property
    def step(self) -> float:
        """The root mean square step in one frame along one axis."""
        return float(np.sqrt(self.shares @ self.variances))

    def density(self, steps: Steps) -> np.ndarray:
        """The probability density of each step in each mode, (K, E)."""
        variance = self.variance(steps)
        density = np.exp(-0.5 * steps.squared / variance) / (2 * np.pi * variance) ** (steps.axes / 2)
        return density + self._jumps(steps) if self.jumping else density

    def turns(self, steps: Steps) -> Turns | None:
        """For successive directed steps, their joint density over the product of their own."""
        if self.persistence is None:
            return None
        variance, a, b = self.variance(steps)[-1], steps.earlier, steps.later
        kept = self.persistence ** (steps.elapsed / 2) * np.sqrt(1 - steps.noise / variance)
        squared, deviation, rho = steps.squared / variance, np.sqrt(variance), kept[a] * kept[b]
        together = steps.product / (deviation[a] * deviation[b]) - rho * (squared[a] + squared[b]) / 2
        exponent = rho * together / (1 - rho**2)
        agreement = np.exp(np.minimum(exponent, 30)) / (1 - rho**2) ** (steps.axes / 2)
        return Turns(a, b, agreement, len(variance))

    def refitted(self, steps: Steps, beliefs: Beliefs) -> Motion:
        """One step of expectation maximisation, from the links between neighbouring frames."""
        modes, jumping = beliefs.modes * (steps.gap == 1), 0.0
        if self.jumping:
            jumps = modes * self._jumps(steps) / (self.density(steps) + 1e-300)
            jumping = (jumps.sum() + PRIOR_LINKS * PRIOR_JUMPING) / (modes[:-1].sum() + PRIOR_LINKS)
            modes = np.maximum(modes - jumps, 0)
        shares = (modes.sum(axis=1) + PRIOR_LINKS * PRIOR_SHARES) / (modes.sum() + PRIOR_LINKS)
        # A step whose ends are uncertain says little about the variance.
        scale = self._growth(steps.elapsed) * steps.spread
        weight = modes * (self.variances[:, None] * scale / self.variance(steps)) ** 2
        excess = (weight / scale) @ (steps.squared / steps.axes - steps.noise)
        variances = (excess + PRIOR_LINKS * self.prior) / (weight.sum(axis=1) + PRIOR_LINKS)
        variances = np.maximum(variances, self.prior.min() / 100)
        return replace(self, variances=variances, shares=shares, jumping=jumping)._with_memory(steps, beliefs)

    def _with_memory(self, steps: Steps, beliefs: Beliefs) -> Motion:
        """Refit how long modes and directions last, from pairs of successive links."""
        w, a, b = beliefs.weights, steps.earlier, steps.later
        assert w.turns is not None
        arriving, leaving = (beliefs.forward * w.link).take(a, 1), (beliefs.backward * w.link).take(b, 1)
        same = w.stay * arriving * leaving
        same[-1] *= w.turns.agreement
        redrawn = (1 - w.stay) * arriving.sum(axis=0) * (w.shares @ leaving)
        scale = 1 / beliefs.total[beliefs.edges.target[a]]
        stayed = same.sum(axis=0) @ scale
        stay = (stayed + PRIOR_LINKS * PRIOR_STAY) / (stayed + redrawn @ scale + PRIOR_LINKS)
        weight = same[-1] * scale * (np.abs(steps.elapsed[a] - 1) + np.abs(steps.elapsed[b] - 1) < 0.5)
        weight /= np.maximum(steps.spread[a], steps.spread[b])
        power = (steps.squared[a] + steps.squared[b] - steps.axes * (steps.noise[a] + steps.noise[b])) / 2
        prior = PRIOR_LINKS * steps.axes * self.variances[-1]
        persistence = (weight @ steps.product + prior * PRIOR_PERSISTENCE) / (max(weight @ power, 0) + prior)
        return replace(self, stay=min(stay, 0.995), persistence=float(np.clip(persistence, 0.5, 0.995)))

    def simplified(self, count: int) -> Motion:
        """For speed, merge the modes that `count` points could not tell apart and drop unused ones."""
        jumping = self.jumping if self.jumping * count * (1 - self.shares[-1]) >= FEWEST_JUMPS else 0.0
        if count < SIMPLIFY_FROM:
            return replace(self, jumping=jumping)
        assert self.persistence is not None
        used = np.flatnonzero(self.shares[:-1] * count > 2)
        used = used[np.argsort(self.variances[used])] if len(used) else np.array([1])
        variances, shares = self.variances[used], self.shares[used]
        group = np.append(0, np.cumsum(variances[1:] > ALIKE * variances[:-1]))
        variances, shares = np.bincount(group, shares * variances), np.bincount(group, shares)
        variances, persistence = variances / shares, None
        if self.shares[-1] > (5 / count if self.persistence > 0.6 else 0.05):
            variances, shares = np.append(variances, self.variances[-1]), np.append(shares, self.shares[-1])
            persistence = self.persistence
        return replace(
            self, variances=variances, shares=shares / shares.sum(), jumping=jumping, persistence=persistence
        )

    def reach(self, gap: int, noise: float, floor: float, axes: int) -> float:
        """The length beyond which the density of a step over `gap` frames is below `floor`."""
        variance = self._growth(np.array([float(gap)]))[:, 0] * self.variances + noise
        peak = self.shares / (2 * np.pi * variance) ** (axes / 2)
        return float(np.sqrt(2 * variance * np.log(np.maximum(peak / floor, 1))).max())

    def _jumps(self, steps: Steps) -> np.ndarray:
        """Student's density with two degrees of freedom, for undirected steps of one frame."""
        peak = gamma(1 + steps.axes / 2) / (2 * np.pi * self.jump**2) ** (steps.axes / 2)
        tail = peak * (1 + steps.squared / (2 * self.jump**2)) ** (-1 - steps.axes / 2) * (steps.gap == 1)
        jumping = np.full((len(self.shares), 1), self.jumping)
        jumping[-1] *= self.persistence is None
        return jumping * tail

    def _growth(self, gap: np.ndarray) -> np.ndarray:
        growth = np.tile(gap, (len(self.shares), 1))
        if self.persistence is not None:
            growth[-1] *= gap
        return growth

    def variance(self, steps: Steps) -> np.ndarray:
        """That of each step in each mode, along one axis."""
        return self.variances[:, None] * self._growth(steps.elapsed) * steps.spread + steps.noise
