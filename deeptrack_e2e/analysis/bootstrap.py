"""The confidence interval of a pooled slope, from resampling tracks or stretches of them."""

import numpy as np
from scipy import stats

from deeptrack_e2e.analysis.msd import Line
from deeptrack_e2e.analysis.paths import Paths

CONFIDENCE = 0.95
_FEWEST_TRACKS, _STRETCHES, _RESAMPLES = 5, 20, 2000


def too_few(tracks: Line) -> bool:
    """Whether so few tracks carry the fit that they must be cut into `stretches`."""
    return _effective_count(tracks) < _FEWEST_TRACKS


def _effective_count(line: Line) -> float:
    return float(line.run.sum() ** 2 / np.square(line.run).sum())


def stretches(paths: Paths, last: int) -> np.ndarray:
    """Cut tracks into stretches that are long enough to be nearly independent."""
    length = max(len(paths.track) // _STRETCHES, 3 * last)
    place = np.arange(len(paths.track)) - paths.starts[paths.track]
    count = np.maximum(paths.points // length, 1)
    return (np.cumsum(count) - count)[paths.track] + place * count[paths.track] // paths.points[paths.track]


def estimate(line: Line) -> np.ndarray:
    """The pooled slope, and the ends of its interval from resampling the groups.

    Percentiles of few groups lie too close together, so they are moved out to where Student's t is.
    """
    rise, run = line.rise[line.run > 0], line.run[line.run > 0]
    slope, count = rise.sum() / run.sum(), _effective_count(line)
    if count < 2.5:
        return np.array([slope, np.nan, np.nan])
    resampled = stats.bootstrap(
        (rise, run),
        lambda rise, run, axis: rise.sum(axis) / run.sum(axis),
        paired=True,
        vectorized=True,
        n_resamples=_RESAMPLES,
        batch=max(10**6 // len(run), 1),
        confidence_level=CONFIDENCE,
        method="percentile",
        rng=np.random.default_rng(0),
    )
    tail = (1 + CONFIDENCE) / 2
    widening = np.sqrt(count / (count - 1)) * stats.t.ppf(tail, count - 1) / stats.norm.ppf(tail)
    return slope + widening * (np.array([slope, *resampled.confidence_interval]) - slope)
