"""The diffusion constant of all the tracks together."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import stats

from deeptrack_e2e.analysis.drift import ENOUGH, remove_drift
from deeptrack_e2e.analysis.msd import Displacements, Line, best_last_lag, lags_to, noise_ratio
from deeptrack_e2e.analysis.paths import Paths, ratio
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.tracks import Tracks

CONFIDENCE = 0.95
_FEWEST_GROUPS, _STRETCHES, _RESAMPLES = 5, 20, 2000
_STEPS_PER_LAG = 1000  # keeps the error near 3% as the fit range grows
_BEND = 0.25  # the change of slope beyond the fit range that is worth a warning


@dataclass(frozen=True, repr=False)
class Diffusion:
    """A diffusion constant, from the slope of the mean squared displacement: MSD = 2 d D t + offset.

    Attributes:
        D: In `unit`, with drift removed if `drift` is not None.
        interval: Its 95% confidence interval, or NaN if there are too few points for one.
        uncorrected: D with the drift left in.
        uncorrected_interval: Its interval.
        drift: The mean velocity that was removed, as (y, x) or (z, y, x), or None.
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
        length, time = self.units.length, self.units.time
        lines = [f"D = {self._stated(self.D, self.interval)}"]
        if self.drift is not None:
            lines.append(
                f"A drift of {np.linalg.norm(self.drift):.2g} {length}/{time} was removed. "
                f"With it left in, D = {self._stated(self.uncorrected, self.uncorrected_interval)}."
            )
        lines.append(
            f"Fitted to lags of {self.fit_range[0]:.3g} to {self.fit_range[1]:.3g} "
            f"{time if self.units.has_time else 'frames'} in {self.tracks} track{'s' * (self.tracks != 1)}."
        )
        return "\n".join([*lines, *self.notes])

    def _stated(self, value: float, interval: tuple[float, float]) -> str:
        within = f" ({CONFIDENCE:.0%} interval {interval[0]:#.3g} to {interval[1]:#.3g})"
        return f"{value:#.3g} {self.unit}{within if np.isfinite(interval[0]) else ''}"


def diffusion(tracks: Tracks, units: Units, drift: bool = True, max_lag: int | None = None) -> Diffusion:
    """See `Tracks.diffusion`."""
    raw = Paths.of(tracks)
    removed = remove_drift(raw, drift)
    paths = removed.paths
    if max_lag is not None and max_lag < 2 * paths.stride:
        raise InputError(
            f"a line needs two lags, so max_lag must be {2 * paths.stride} or more; got {max_lag}"
        )
    longest = _longest_lag(paths)
    reach = lags_to(max(longest, (max_lag or 0) // paths.stride))
    by_track = Displacements.of(paths, reach)
    last = _last_lag(by_track, longest) if max_lag is None else max_lag // paths.stride
    last = int(reach[reach <= last][-1])
    whole = by_track.line(last)
    if not whole.run.any():
        raise InputError("no track is long enough to measure diffusion; it takes three points in a row")
    group = _stretches(paths, last) if _effective_count(whole) < _FEWEST_GROUPS else None
    lines = [Displacements.of(each, reach[reach <= last], group).line(last) for each in (paths, raw)]
    tick = paths.stride * units.frame
    scale = units.pixel**2 / tick / (2 * paths.dimensions)
    (value, low, high), (plain, plain_low, plain_high) = (scale * _estimate(line) for line in lines)
    shown = reach[reach <= max(4 * last, 20)]
    velocity = removed.velocity
    notes = [
        *(
            [f"Drift was not removed: it takes {ENOUGH} objects at once."]
            if drift and velocity is None
            else []
        ),
        *_about_interval(low, high, group is not None),
        *_about_shape(by_track, last),
    ]
    return Diffusion(
        float(value),
        (float(low), float(high)),
        float(plain),
        (float(plain_low), float(plain_high)),
        None if velocity is None else tuple((velocity * units.pixel / tick).tolist()),
        (tick, last * tick),
        _pooled(by_track, last)[1] * units.pixel**2,
        int(np.count_nonzero(whole.run)),
        _table(paths, raw, shown, units),
        tuple(notes),
        units,
        paths.dimensions,
    )


def _longest_lag(paths: Paths) -> int:
    """A quarter of the length of the track that a typical point is in, and at least 4."""
    return max(int(np.median(paths.points[paths.track])) // 4, 4) if len(paths.track) else 4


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
    return min(max(last, 3, min(10, int(by_track.pairs[:, 0].sum()) // _STEPS_PER_LAG)), longest)


def _effective_count(line: Line) -> float:
    return float(line.run.sum() ** 2 / np.square(line.run).sum())


def _stretches(paths: Paths, last: int) -> np.ndarray:
    """Cut tracks into stretches that are long enough to be nearly independent."""
    length = max(len(paths.track) // _STRETCHES, 3 * last)
    place = np.arange(len(paths.track)) - (np.cumsum(paths.points) - paths.points)[paths.track]
    count = np.maximum(paths.points // length, 1)
    return (np.cumsum(count) - count)[paths.track] + place * count[paths.track] // paths.points[paths.track]


def _estimate(line: Line) -> np.ndarray:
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


def _about_interval(low: float, high: float, in_stretches: bool) -> list[str]:
    if np.isnan(low):
        return ["There are too few points for an interval."]
    notes = [
        "With so few tracks, the interval comes from stretches of them, and holds for these objects only."
    ]
    return notes * in_stretches + ["The motion can't be told from position noise."] * bool(low <= 0 < high)


def _about_shape(by_track: Displacements, last: int) -> list[str]:
    """Warn if the same tracks have a clearly different slope over four times the range."""
    near, far = by_track.line(last), by_track.line(4 * last)
    both = (near.run > 0) & (by_track.pairs[:, by_track.lags <= 4 * last][:, -1] > 0)
    if by_track.lags[-1] < 2 * last or not both.any():
        return []
    weight = near.run[both]
    slope = np.average(near.slope[both], weights=weight)
    change = np.average(far.slope[both], weights=weight) - slope
    chance = 4 * np.sqrt(4 * last / by_track.pairs[both, 0].sum())
    if slope <= 0 or abs(change) / slope < max(_BEND, chance):
        return []
    how = "levels off, as in confined motion" if change < 0 else "curves up, as in directed motion"
    return [f"The mean squared displacement {how}, so D holds for the fit range only."]


def _table(paths: Paths, raw: Paths, lags: np.ndarray, units: Units) -> pd.DataFrame:
    corrected, plain = (Displacements.of(each, lags, np.zeros_like(paths.track)) for each in (paths, raw))
    pairs = corrected.pairs[0]
    table = {
        "lag": lags * paths.stride * units.frame,
        "msd": ratio(corrected.sums[0], pairs) * units.pixel**2,
        "uncorrected": ratio(plain.sums[0], pairs) * units.pixel**2,
        "pairs": pairs.astype(int),
    }
    return pd.DataFrame(table)[pairs > 0].reset_index(drop=True)
