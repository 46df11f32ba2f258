"""From a file's time stamps to the times of its frames, without the rounding that the stamps went through."""

from itertools import pairwise

import numpy as np

_MILLISECOND = 1e-3
# Stamps that stray from an even pace by less than this share of the interval are even.
_JITTER = 0.01
# Steps within this share of the median are ordinary ones, and not late or dropped frames.
_ORDINARY = 0.25


def straightened(frames: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, float | None]:
    """The fewest (frame, time) pairs that give every frame's time, and the typical interval.

    Args:
        frames: Increasing frame numbers, which may skip.
        times: Their stamps in seconds.
    """
    if len(frames) < 2 or times[-1] <= times[0]:
        return frames[:0], times[:0], None
    unit = _rounding(np.diff(times))
    if line := _line(frames, times, unit):
        return frames[:1], np.array([line[0]]), line[1]
    rising = np.r_[True, times[1:] > np.maximum.accumulate(times)[:-1]]
    frames, times = frames[rising], times[rising]
    spans, steps = np.diff(frames), np.diff(times)
    median = np.quantile(steps / spans, 0.5, method="lower")
    ordinary = np.abs(steps - median * spans) <= np.maximum(_ORDINARY * median * spans, 1.01 * unit)
    interval = float(f"{steps[ordinary].sum() / spans[ordinary].sum():.12g}")
    kept, times = np.ones(len(frames), bool), times.copy()
    for start, stop in pairwise([0, *np.flatnonzero(~ordinary) + 1, len(frames)]):
        if stop - start > 2 and _line(frames[start:stop], times[start:stop], unit):
            kept[start + 1 : stop - 1] = False
    return frames[kept], times[kept], interval


def _rounding(steps: np.ndarray) -> float:
    """The unit that stamps with these steps may have been rounded to, or 0."""
    for unit in (1, 0.1, 0.01, _MILLISECOND, 1e-4):
        counts = np.round(steps / unit)
        if np.abs(steps / unit - counts).max() > 0.01 or not np.ptp(counts):
            continue
        usual = np.quantile(counts, 0.5, method="lower")
        beside = np.count_nonzero(np.abs(counts - usual) == 1)
        # Rounding recurs, unlike a late frame. And a step of 2 among steps of 1 may be a dropped frame.
        if unit > _MILLISECOND:
            if beside > 1 and counts.min() != 1:
                return unit
        elif beside > 2 or usual != 1:
            return unit
        else:
            return 0
    return 0


def _line(frames: np.ndarray, times: np.ndarray, unit: float) -> tuple[float, float] | None:
    """The first time and the interval of the even pace that these stamps have, if they have one."""
    counts, elapsed = frames - frames[0], times - times[0]
    fitted = np.polyfit(counts, elapsed, 1)[0]
    if fitted <= 0 or (spread := np.ptp(elapsed - fitted * counts)) > max(1.25 * unit, _JITTER * fitted):
        return None
    # Of the intervals that fit as well, the one with the fewest digits is what was set at the camera.
    rounded = (float(f"{fitted:.{digits}g}") for digits in range(1, 13))
    allowed = max(spread, unit if spread > unit / 4 else 0) + 1e-9 * fitted
    return times[0], next((r for r in rounded if np.ptp(elapsed - r * counts) <= allowed), float(fitted))
