"""Mean squared displacements, and the lines and curves that are fitted to them."""

from dataclasses import dataclass

import numpy as np

from deeptrack_e2e.analysis.paths import Paths, ratio, squared_norms

_EVERY_LAG_TO, _LONGEST_LAG = 10, 1000


@dataclass(frozen=True)
class Line:
    """A straight line for each group. Slopes are pooled as `rise.sum() / run.sum()`."""

    rise: np.ndarray
    run: np.ndarray
    mean_lag: np.ndarray
    mean_msd: np.ndarray

    @property
    def slope(self) -> np.ndarray:
        return ratio(self.rise, self.run)

    @property
    def offset(self) -> np.ndarray:
        return self.mean_msd - self.slope * self.mean_lag


@dataclass(frozen=True)
class Displacements:
    """For groups of points (rows) and lags in strides (columns), the pairs and their squared distances.

    On an uneven clock a pair counts for the lag nearest to the time that it spans. `spans` sums those.
    """

    lags: np.ndarray
    pairs: np.ndarray
    sums: np.ndarray
    spans: np.ndarray

    @classmethod
    def of(cls, paths: Paths, lags: np.ndarray, group: np.ndarray | None = None) -> Displacements:
        """A pair belongs to the `group` of its earlier point, which by default is its track."""
        count = len(paths.ids) if group is None else int(group.max(initial=-1)) + 1
        group = paths.track if group is None else group
        totals = np.zeros((3, count * len(lags)))
        limits = np.append((lags[1:] + lags[:-1]) / 2, lags[-1] + 0.5)
        for lag in lags:
            earlier, later = paths.pairs(lag)
            span = paths.clock[later] - paths.clock[earlier]
            squared = squared_norms(paths.steps(earlier, later))
            squared += paths.dimensions * (paths.lacking[later] - paths.lacking[earlier])
            column = np.searchsorted(limits, span)
            near = column < len(lags)
            place = (group[earlier] * len(lags) + column)[near]
            for total, values in zip(totals, (1.0, squared[near], span[near]), strict=True):
                np.add.at(total, place, values)
        return cls(lags, *totals.reshape(3, count, len(lags)))

    def take(self, groups: np.ndarray) -> Displacements:
        return Displacements(self.lags, self.pairs[groups], self.sums[groups], self.spans[groups])

    @property
    def times(self) -> np.ndarray:
        """The mean time that the pairs at each lag span."""
        pairs = self.pairs.sum(axis=0)
        return np.where(pairs > 0, self.spans.sum(axis=0) / pairs.clip(min=1), self.lags)

    @property
    def msd(self) -> np.ndarray:
        """Zero where there is no pair."""
        return self.sums / self.pairs.clip(min=1)

    def line(self, last_lag: np.ndarray | float) -> Line:
        """Fit each group's pairs up to `last_lag`, which is one number or one for each group."""
        weight = self.pairs * (self.lags <= np.reshape(last_lag, (-1, 1)))
        total = weight.sum(axis=1).clip(min=1)
        span = self.spans / self.pairs.clip(min=1)
        mean_lag, mean_msd = ((weight * values).sum(axis=1) / total for values in (span, self.msd))
        spread = (span - mean_lag[:, None]) * (np.count_nonzero(weight, axis=1) > 1)[:, None]
        rise, run = (weight * spread * self.msd).sum(axis=1), (weight * spread**2).sum(axis=1)
        return Line(rise, run, mean_lag, mean_msd)

    def best_shape(self, shapes: np.ndarray, last_lag: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each group, which of `shapes` (one row each) fits best, times what, plus an offset >= 0.

        The third result is the misfit. The relative variance of an MSD grows as lag / pairs.
        """
        msd = self.msd
        used = (self.lags <= last_lag[:, None]) & (msd > 0)
        weight = used * self.pairs / (self.lags * np.where(used, msd, 1) ** 2)
        one, y = weight.sum(axis=1)[:, None], (weight * msd).sum(axis=1)[:, None]
        x, xx, xy = weight @ shapes.T, weight @ shapes.T**2, (weight * msd) @ shapes.T
        offset = np.nan_to_num(ratio(xx * y - x * xy, one * xx - x**2)).clip(min=0)
        scale = np.nan_to_num(ratio(xy - offset * x, xx))
        explained = scale * xy + offset * y
        best = explained.argmax(axis=1)
        misfit = (weight * msd**2).sum(axis=1) - explained.max(axis=1)
        return best, scale[np.arange(len(best)), best], misfit


def lags_to(last: float) -> np.ndarray:
    """Every short lag, and then fewer and fewer, as neighbouring long lags say the same."""
    last = int(np.clip(last, 2, _LONGEST_LAG))
    sparse = (_EVERY_LAG_TO * 1.25 ** np.arange(1, 21)).round().astype(int)
    lags = np.concatenate([np.arange(1, _EVERY_LAG_TO + 1), sparse])
    return np.append(lags[lags < last], last)


def noise_ratio(slope: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """The position's variance over D: the number of strides in which diffusion catches up with noise."""
    return np.nan_to_num(ratio(offset, slope), nan=1e12).clip(min=0)


def best_last_lag(noise: np.ndarray, longest: np.ndarray | float) -> np.ndarray:
    """The fit range with the least variance at a `noise_ratio` (Michalet and Berglund, 2012)."""
    return np.minimum(np.floor(2 + 1.35 * noise**0.6), np.maximum(longest, 2))
