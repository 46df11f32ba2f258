"""The motion that all objects share, such as a creeping stage or a slow current."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from deeptrack_e2e.analysis.paths import Paths

ENOUGH = 8  # objects that must pass into a frame to define its drift
_PRIOR_STEPS = 10  # of the typical size, which keep a short track's weight from following its luck
_LONGEST_GAP, _ROUNDS = 10, 12


@dataclass(frozen=True)
class Drift:
    """The drift, and the paths without it.

    Attributes:
        paths: The corrected paths, or the same ones if too few objects define a drift.
        velocity: The mean drift along each axis, in pixels a stride, or None if none was removed.
    """

    paths: Paths
    velocity: np.ndarray | None


class _Links:
    """The steps from each point to its track's next, each in one piece for every stride that it spans."""

    def __init__(self, paths: Paths):
        span = np.diff(paths.time)
        earlier = np.flatnonzero((np.diff(paths.track) == 0) & (span <= _LONGEST_GAP))
        self.span, self.step = span[earlier], np.diff(paths.position, axis=0)[earlier]
        self.link = np.repeat(np.arange(len(earlier)), self.span)
        self.track = paths.track[earlier][self.link]
        place = np.arange(len(self.link)) - (np.cumsum(self.span) - self.span)[self.link]
        arrival = paths.time[earlier][self.link] + place + 1
        self.times, self.into, self.crowd = np.unique(arrival, return_inverse=True, return_counts=True)

    def shared(self, weight: np.ndarray) -> np.ndarray:
        """The drift into each of `times`, by weighted least squares. Without gaps, one round finds it."""
        drift = np.zeros((len(self.times), self.step.shape[1]))
        total = np.bincount(self.into, weight)
        for along, step in zip(drift.T, self.step.T, strict=True):
            for _ in range(_ROUNDS):
                own = (step - np.bincount(self.link, along[self.into])) / self.span
                along += np.bincount(self.into, weight * own[self.link]) / total
        return drift


def remove_drift(paths: Paths, enabled: bool = True) -> Drift:
    """Subtract from each step the weighted mean of the steps into its frame.

    Tracks that move least count most, so that fast or noisy objects don't lend their motion to still
    ones. An object's own share h of the mean takes that share of its variance with it, so what remains
    is divided by sqrt(1 - h). Frames with too few objects get the mean velocity of the others.
    """
    links = _Links(paths)
    defined = links.crowd >= ENOUGH
    if not enabled or links.crowd[defined].sum() <= links.crowd.sum() / 2:
        return Drift(paths, None)
    weight = _weights(paths)[links.track]
    drift = links.shared(weight)
    velocity = drift[defined].mean(axis=0)
    surplus = np.vstack([0 * velocity, np.cumsum((drift - velocity) * defined[:, None], axis=0)])
    travelled = surplus[np.searchsorted(links.times, paths.time, "right")] + paths.time[:, None] * velocity
    share = paths.mean(links.track, weight * (defined / np.bincount(links.into, weight))[links.into])
    position = (paths.position - travelled) / np.sqrt(1 - np.nan_to_num(share))[paths.track, None]
    return Drift(replace(paths, position=position), velocity)


def _weights(paths: Paths) -> np.ndarray:
    """For each track, the inverse variance of its steps about trackpy's drift, relative to the typical."""
    import trackpy

    earlier, later = paths.pairs(1)
    if not len(later):
        return np.ones(len(paths.ids))
    axes = list("zyx"[-paths.dimensions :])
    table = pd.DataFrame(paths.position, columns=axes).assign(frame=paths.time, particle=paths.track)
    plain = trackpy.compute_drift(table, pos_columns=axes)
    shared = np.diff(plain.to_numpy(), axis=0, prepend=0)[plain.index.get_indexer(paths.time[later])]
    squared = np.square(paths.position[later] - paths.position[earlier] - shared).sum(axis=1) + 1e-12
    track = paths.track[later]
    variance, count = paths.mean(track, squared), paths.total(track)
    return np.where(count > 0, np.median(variance[track]) / variance, 1) ** (count / (count + _PRIOR_STEPS))
