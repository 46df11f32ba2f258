"""The confidence interval of a pooled slope, from resampling tracks or stretches of them."""

from itertools import batched

import numpy as np
from scipy import special

from deeptrack_e2e.analysis.msd import Line
from deeptrack_e2e.analysis.paths import Paths

CONFIDENCE = 0.95
_FEWEST_TRACKS, _STRETCHES, _RESAMPLES = 5, 20, 2000
_DRAWS_AT_ONCE = 2**14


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


def estimates(*lines: Line) -> np.ndarray:
    """For fits to the same pairs, each one's pooled slope and its interval from resampling the groups.

    Percentiles of few groups lie too close together, so they are moved out to where Student's t is.
    """
    run, count = lines[0].run, _effective_count(lines[0])
    groups = np.column_stack([*(line.rise for line in lines), run])[run > 0]
    slopes = groups[:, :-1].sum(axis=0) / run.sum()
    if count < 2.5:
        return np.c_[slopes, np.full((len(lines), 2), np.nan)]
    tail, sums = (1 + CONFIDENCE) / 2, _resampled_sums(groups)
    ends = np.quantile(sums[:, :-1] / sums[:, -1:], [1 - tail, tail], axis=0)
    widening = np.sqrt(count / (count - 1)) * special.stdtrit(count - 1, tail) / special.ndtri(tail)
    return np.vstack([slopes, slopes + widening * (ends - slopes)]).T


def _resampled_sums(rows: np.ndarray) -> np.ndarray:
    """Counting how often each row is drawn is several times faster than SciPy's gathering of them."""
    rng, count, sums = np.random.default_rng(0), len(rows), []
    for batch in batched(range(_RESAMPLES), _DRAWS_AT_ONCE // count + 1, strict=False):
        drawn = rng.integers(count, size=(len(batch), count)) + count * np.arange(len(batch))[:, None]
        sums.append(np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape) @ rows)
    return np.concatenate(sums)
