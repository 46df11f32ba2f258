"""Frame numbers for points that have only times, or numbers that skip."""

import numpy as np

_NEAR = 0.25
_LONGEST = 10**6


def frames_at(times: np.ndarray) -> np.ndarray:
    """A frame number for each time. A lone wait of several usual intervals is so many frames.

    A wait that repeats is a change of pace, and one frame.
    """
    distinct, index = np.unique(times, return_inverse=True)
    if len(distinct) < 2:
        return np.zeros(len(times), np.int64)
    waits = np.r_[distinct[0], np.diff(distinct)]
    ratio = waits / np.quantile(waits[1:], 0.5, method="lower")
    counts = np.round(ratio)
    repeats = np.r_[False, counts[2:] == counts[1:-1]]
    whole = (np.abs(ratio - counts) < _NEAR) & (counts > 0) & (counts < _LONGEST)
    counted = whole & ~np.r_[repeats, False] & ~np.r_[False, repeats]
    return np.cumsum(np.where(counted, counts, np.arange(len(waits)) > 0)).astype(np.int64)[index]


def common_step(frame: np.ndarray) -> int:
    """The step of frame numbers such as 0, 10, 20, 40. Two frames may just be far apart."""
    steps = np.diff(np.unique(frame))
    return int(np.gcd.reduce(steps)) if len(steps) > 1 else 1


def skips_unevenly(frame: np.ndarray) -> bool:
    """Whether frames were sampled, as in 1, 10, 20, 30, and not merely empty now and then."""
    steps = np.diff(np.unique(frame)) // common_step(frame)
    if len(steps) < 3 or (usual := np.quantile(steps, 0.5, method="lower")) == 1:
        return False
    return bool(np.mean(np.abs(steps - usual) <= _NEAR * usual) >= 0.75)
