"""The diffusion constant of all the tracks together."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from deeptrack_e2e.analysis.bootstrap import CONFIDENCE, estimates, stretches, too_few
from deeptrack_e2e.analysis.caveats import about_interval, about_motion
from deeptrack_e2e.analysis.corrected import Corrected
from deeptrack_e2e.analysis.drift import ENOUGH
from deeptrack_e2e.analysis.msd import Displacements, best_last_lag, lags_to, noise_ratio
from deeptrack_e2e.analysis.paths import Paths, about_depth, ratio
from deeptrack_e2e.analysis.thin_stacks import THIN
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.errors import InputError

_STEPS_PER_LAG = 1000  # keeps the error near 3% as the fit range grows


@dataclass(frozen=True, repr=False)
class Diffusion:
    """A diffusion constant, from the slope of the mean squared displacement: MSD = 2 d D t + offset.

    Attributes:
        D: In `unit`, with drift removed if `drift` is not None.
        interval: Its 95% confidence interval, or NaN if there are too few points for one.
        uncorrected: D with the drift left in.
        uncorrected_interval: Its interval.
        drift: The mean velocity that was removed, as (y, x) or (z, y, x), or None.
        removed: The same in words.
        fit_range: The first and the last lag of the fit, in `units.time`.
        offset: The line's intercept: position noise, less the blur of motion during an exposure.
        tracks: The number of tracks that were long enough to count.
        msd: A table of `lag, msd, uncorrected, pairs`, to beyond the fit range.
        notes: Reasons to read D with care.
        units: The names of the units of `length` and `time`.
        dimensions: The d of the formula.
    """

    D: float
    interval: tuple[float, float]
    uncorrected: float
    uncorrected_interval: tuple[float, float]
    drift: tuple[float, ...] | None
    removed: str
    fit_range: tuple[float, float]
    offset: float
    tracks: int
    msd: pd.DataFrame = field(compare=False)
    notes: tuple[str, ...]
    units: Units
    dimensions: int

    @property
    def unit(self) -> str:
        return f"{self.units.length}²/{self.units.time}"

    def line(self, lag: np.ndarray) -> np.ndarray:
        """The fitted mean squared displacement at some lags."""
        return 2 * self.dimensions * self.D * lag + self.offset

    def __float__(self) -> float:
        return self.D

    def __repr__(self) -> str:
        time, lines = self.units.time, [f"D = {self._stated(self.D, self.interval)}", self.removed]
        if self.drift is not None:
            lines.append(f"With it left in, D = {self._stated(self.uncorrected, self.uncorrected_interval)}.")
        lines.append(
            f"Fitted to lags of {self.fit_range[0]:.3g} to {self.fit_range[1]:.3g} "
            f"{time if self.units.has_time else 'frames'} in {self.tracks} track{'s' * (self.tracks != 1)}."
        )
        return "\n".join([*lines, *self.notes])

    def _stated(self, value: float, interval: tuple[float, float]) -> str:
        within = f" ({CONFIDENCE:.0%} interval {interval[0]:#.3g} to {interval[1]:#.3g})"
        return f"{value:#.3g} {self.unit}{within if np.isfinite(interval[0]) else ''}"


def diffusion(corrected: Corrected, max_lag: int | None = None) -> Diffusion:
    """See `Tracks.diffusion`."""
    paths, removed, units = corrected.diffusing, corrected.for_diffusion, corrected.units
    raw, velocity = corrected.raw.along(paths.dimensions), removed.velocity
    by_track, lags = _fit_range(paths, max_lag)
    last = int(lags[-1])
    whole = by_track.line(last)
    group = stretches(paths, last) if too_few(whole) else None
    tick = paths.stride * units.frame
    times = by_track.times[np.isin(by_track.lags, lags)] * tick
    scale = units.pixel**2 / tick / (2 * paths.dimensions)
    both = by_track, by_track if raw is paths else Displacements.of(raw, by_track.lags)
    fitted = by_track.lags[by_track.lags <= last]
    lines = both if group is None else (Displacements.of(each, fitted, group) for each in (paths, raw))
    (value, low, high), (plain, plain_low, plain_high) = (
        scale * estimates(*(each.line(last) for each in lines))
    ).tolist()
    notes = []
    if corrected.drift and velocity is None:
        notes.append(f"Drift was not removed: it takes {ENOUGH} objects at once.")
    notes += about_depth(corrected.tracks, units) + [THIN] * (paths.dimensions < corrected.raw.dimensions)
    notes += about_interval(low, high, group is not None) + about_motion(paths, by_track, last)
    return Diffusion(
        D=value,
        interval=(low, high),
        uncorrected=plain,
        uncorrected_interval=(plain_low, plain_high),
        drift=None if velocity is None else tuple((velocity * units.pixel / tick).tolist()),
        removed=removed.stated(units),
        fit_range=(float(times[0]), float(times[-1])),
        offset=_pooled(by_track, last)[1] * units.pixel**2,
        tracks=int(np.count_nonzero(whole.run)),
        msd=_table(*both, max(4 * last, 20), tick, units.pixel),
        notes=tuple(notes),
        units=units,
        dimensions=paths.dimensions,
    )


def _fit_range(paths: Paths, max_lag: int | None) -> tuple[Displacements, np.ndarray]:
    """Each track's displacements, to a quarter of a typical track's length, and the lags to fit."""
    if max_lag is not None and max_lag < 2 * paths.stride:
        raise InputError(
            f"a line needs two lags, so max_lag must be {2 * paths.stride} or more; got {max_lag}"
        )
    longest = max(int(np.median(paths.points[paths.track])) // 4, 4) if len(paths.track) else 4
    asked = None if max_lag is None else int(min(max_lag // paths.stride, paths.time.max(initial=2)))
    by_track = Displacements.of(paths, np.union1d(lags_to(longest), lags_to(asked or 2)))
    seen = by_track.lags[by_track.pairs.any(axis=0)]
    last = asked or max([_last_lag(by_track, longest), *seen[:3]])
    if not by_track.line(last).run.any():
        raise InputError("no track is long enough to measure diffusion; it takes three points")
    return by_track, seen[seen <= last]


def _pooled(displacements: Displacements, last: float) -> tuple[float, float]:
    """One slope for all groups, each with an offset of its own, and the mean of those."""
    line = displacements.line(last)
    if not line.run.any():
        return np.nan, np.nan
    slope = line.rise.sum() / line.run.sum()
    return float(slope), float(np.average(line.mean_msd - slope * line.mean_lag, weights=line.run))


def _last_lag(by_track: Displacements, longest: int) -> int:
    """The range that suits the noise, widened up to 10 lags where there are steps to spare.

    The first lags are the most precise, but compression and interlacing distort them most.
    """
    last = longest
    for _ in range(4):
        slope, offset = np.array(_pooled(by_track, last))
        last = int(best_last_lag(noise_ratio(slope, offset), longest))
    return min(max(last, min(10, int(by_track.pairs[:, 0].sum()) // _STEPS_PER_LAG)), longest)


def _table(
    corrected: Displacements, plain: Displacements, last: int, tick: float, pixel: float
) -> pd.DataFrame:
    pairs = corrected.pairs.sum(axis=0)
    table = {
        "lag": corrected.times * tick,
        "msd": ratio(corrected.sums.sum(axis=0), pairs) * pixel**2,
        "uncorrected": ratio(plain.sums.sum(axis=0), pairs) * pixel**2,
        "pairs": pairs.astype(int),
    }
    return pd.DataFrame(table)[(pairs > 0) & (corrected.lags <= last)].reset_index(drop=True)
