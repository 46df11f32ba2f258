"""The motion that all objects share, such as a creeping stage or a slow current."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from deeptrack_e2e.analysis.directed import persistent
from deeptrack_e2e.analysis.paths import Paths, squared_norms
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.errors import InputError

ENOUGH = 8  # objects that must pass into a frame to define its drift
_PRIOR_STEPS = 10  # of the typical size, which keep a short track's weight from following its luck
_LONGEST_GAP, _ROUNDS = 10, 12
_RARE = 0.01
_JUMPY = 3  # times the variance that chance allows, since neighbours that push each other exceed it too
_SMOOTH = 0.5  # the correlation between successive frames above which a change of pace is the objects' own


@dataclass(frozen=True)
class Drift:
    """The drift, and the paths without it.

    Attributes:
        paths: The corrected paths, or the same ones if nothing was removed.
        velocity: The mean drift that was removed along each axis, in pixels a stride, or None.
        shift: What was subtracted from each point, or None.
        steady: Whether all the shared motion was removed, and not only the stage's jumps.
    """

    paths: Paths
    velocity: np.ndarray | None = None
    shift: np.ndarray | None = None
    steady: bool = False

    def stated(self, units: Units) -> str:
        """A sentence about what was removed."""
        if self.velocity is None or self.shift is None:
            return "No drift was removed."
        if not self.steady:
            earlier, later = self.paths.pairs(1)
            largest = np.linalg.norm(self.shift[later] - self.shift[earlier], axis=1).max(initial=0)
            return f"Jumps of the stage, of up to {largest * units.pixel:.3g} {units.length}, were removed."
        speed = np.linalg.norm(self.velocity) * units.pixel / (self.paths.stride * units.frame)
        return f"A drift of {speed:.2g} {units.length}/{units.time} was removed."


class _Links:
    """The steps from each point to its track's next, each in one piece for every stride that it spans."""

    def __init__(self, paths: Paths, enough: int = ENOUGH):
        span = np.diff(paths.time)
        earlier = np.flatnonzero((np.diff(paths.track) == 0) & (span <= _LONGEST_GAP))
        self.span, self.step = span[earlier], np.diff(paths.position, axis=0)[earlier]
        self.link = np.repeat(np.arange(len(earlier)), self.span)
        self.track = paths.track[earlier][self.link]
        place = np.arange(len(self.link)) - (np.cumsum(self.span) - self.span)[self.link]
        arrival = paths.time[earlier][self.link] + place + 1
        self.times, self.into, crowd = np.unique(arrival, return_inverse=True, return_counts=True)
        self.defined = crowd >= enough
        self.enough = crowd[self.defined].sum() > crowd.sum() / 2

    def shared(self, weight: np.ndarray) -> np.ndarray:
        """The drift into each of `times`, by weighted least squares. Without gaps, one round finds it."""
        drift = np.zeros((len(self.times), self.step.shape[1]))
        total = np.bincount(self.into, weight)
        for along, step in zip(drift.T, self.step.T, strict=True):
            for _ in range(_ROUNDS):
                own = (step - np.bincount(self.link, along[self.into])) / self.span
                along += np.bincount(self.into, weight * own[self.link]) / total
        return drift


class _Shared:
    """The weighted mean of the steps into each frame, and the evidence that it is more than chance."""

    def __init__(self, paths: Paths, links: _Links, weights: np.ndarray):
        self.paths, self.times, self.defined = paths, links.times, links.defined
        weight = weights[links.track]
        self.steps = links.shared(weight)
        part = weight / np.bincount(links.into, weight)[links.into]
        self.share = np.nan_to_num(paths.mean(links.track, part * self.defined[links.into]))
        own = (links.step / links.span[:, None])[links.link] - self.steps[links.into]
        self.chance = np.bincount(links.into, part**2 * np.square(own).mean(axis=1))[self.defined].mean()
        seen, first = np.unique(paths.time, return_index=True)
        before, after = (np.interp(self.times - back, seen, paths.clock[first]) for back in (1, 0))
        self.waits = (after - before)[:, None]
        self.velocity = self.steps[self.defined].sum(axis=0) / self.waits[self.defined].sum()

    def jumps(self) -> bool:
        """Whether it changes from one frame to the next as a stage does, and no crowd."""
        change = (self.steps - self._usual() * self.waits)[self.defined]
        power = np.square(change).sum()
        clear = power > _JUMPY * self.chance * special.chdtri(change.size, _RARE) + 1e-12
        return bool(clear and (change[1:] * change[:-1]).sum() < _SMOOTH * power)

    def removed(self) -> Drift:
        """An object's own share h of the mean takes that share of its variance with it, so what remains
        is divided by sqrt(1 - h). Frames with too few objects get the mean velocity of the others."""
        shift = self._beyond(self.velocity) + self.paths.clock[:, None] * self.velocity
        position = (self.paths.position - shift) / np.sqrt(1 - self.share)[self.paths.track, None]
        return Drift(replace(self.paths, position=position), self.velocity, shift, steady=True)

    def without_jumps(self) -> Drift:
        shift = self._beyond(self._usual())
        return Drift(
            replace(self.paths, position=self.paths.position - shift), self.velocity - self._usual(), shift
        )

    def _usual(self) -> np.ndarray:
        return np.median((self.steps / self.waits.clip(min=1e-9))[self.defined], axis=0)

    def _beyond(self, velocity: np.ndarray) -> np.ndarray:
        """At each point, how far the shared motion has run ahead of a steady one."""
        ahead = np.cumsum((self.steps - velocity * self.waits) * self.defined[:, None], axis=0)
        return np.vstack([0 * velocity, ahead])[np.searchsorted(self.times, self.paths.time, "right")]


def remove_drift(paths: Paths, drift: bool | None = None, *, for_diffusion: bool = False) -> Drift:
    """Subtract from each step the weighted mean of the steps into its frame.

    Tracks that move least count most, so that fast or noisy objects don't lend their motion to still ones.

    Args:
        drift: True removes all of it and False none. None removes the jumps of a stage, and leaves steady
            motion, which may be the objects' own.
        for_diffusion: With None, remove steady motion too if the objects otherwise diffuse.
    """
    if drift is False or not (links := _Links(paths)).enough:
        return Drift(paths)
    if drift is None and not for_diffusion and not _Shared(paths, links, np.ones(len(paths.ids))).jumps():
        return Drift(paths)
    shared = _Shared(paths, links, _weights(paths))
    if drift or (for_diffusion and not persistent(shared.removed().paths)):
        return shared.removed()
    return shared.without_jumps() if shared.jumps() else Drift(paths)


def follow_fiducials(paths: Paths, fiducial: np.ndarray) -> Drift:
    """Subtract the mean motion of the tracks that are marked as `fiducial`."""
    marks = paths.take(fiducial[paths.track])
    links = _Links(marks, enough=1)
    if not len(links.times):
        raise InputError("the fiducials have no steps to take the drift from")
    shared = _Shared(marks, links, np.ones(len(paths.ids)))
    shared.paths, shared.share = paths, 0 * shared.share
    return shared.removed()


def _weights(paths: Paths) -> np.ndarray:
    """For each track, the inverse variance of its steps about their frames' means, over the typical."""
    earlier, later = paths.pairs(1)
    if not len(later):
        return np.ones(len(paths.ids))
    steps = pd.DataFrame(paths.steps(earlier, later))
    own = steps - steps.groupby(paths.time[later]).transform("mean")
    squared = squared_norms(own.to_numpy()) + 1e-12
    track = paths.track[later]
    variance, count = paths.mean(track, squared), paths.total(track)
    return np.where(count > 0, np.median(variance[track]) / variance, 1) ** (count / (count + _PRIOR_STEPS))
