"""How long molecules stay bound, less what bleaching cuts short."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, stats

from deeptrack_e2e.analysis.bootstrap import CONFIDENCE
from deeptrack_e2e.analysis.checks import check_positive
from deeptrack_e2e.analysis.paths import timeline
from deeptrack_e2e.analysis.states import States
from deeptrack_e2e.analysis.survival import survival
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError

UNCORRECTED = "or longer: the video shows no bleach rate, so give --bleach-time"
_FEWEST_EVENTS = 20
_SEEN = 0.1  # the share of the ends that must be releases in view, for those to give the rate


@dataclass(frozen=True)
class Residence:
    """The mean time that a molecule stays bound.

    Attributes:
        time: Corrected for bleaching, in `unit`. It is infinite if bleaching explains every loss.
        interval: Its 95% interval, from the number of events in this video.
        apparent: The same with bleaching left in.
        bleach_time: The mean time to bleaching that was used, or NaN.
        correction: Where the correction came from.
        mixed: Whether long stretches end less often than short ones, so that one time is not enough.
        dwells: One row a bound stretch: `particle, frame, duration, end`: `released`, `lost` or `unfinished`.
        survival: The share of stretches that outlast each `duration`, as `seen` and `corrected`.
    """

    time: float
    interval: tuple[float, float]
    apparent: float
    bleach_time: float
    correction: str
    mixed: bool
    unit: str
    dwells: pd.DataFrame
    survival: pd.DataFrame

    def __repr__(self) -> str:
        (low, high), unit = self.interval, "frames" if self.unit == "frame" else self.unit
        within = f"{CONFIDENCE:.0%} interval {low:.3g} to {high:.3g}"
        mixed = " Some molecules stay far longer than the rest; see the curve." * self.mixed
        return f"The mean residence time is {self.time:.3g} {unit} ({within}), {self.correction}.{mixed}"


def residence(tracks: TrackGraph, units: Units, found: States, bleach_time: float | None = None) -> Residence:
    """See `Tracks.residence`."""
    check_positive(bleach_time=bleach_time)
    frames, bound = timeline(tracks), found.table.bound.to_numpy()
    dwells = _dwells(found.steps, bound, units, frames[-1])
    tick = float(
        np.median(units.when(found.steps.end_frame.to_numpy()) - units.when(found.steps.frame.to_numpy()))
    )
    tick *= units.frame
    # A stretch can only end once it is long enough to have been kept.
    long = dwells[dwells.duration > (found.shortest - 0.5) * tick]
    events = int((long.end != "unfinished").sum())
    if events < _FEWEST_EVENTS:
        raise InputError(
            f"a residence time takes {_FEWEST_EVENTS} bound stretches that end; there are {events}"
        )
    waits, share = (long.duration / tick - found.shortest).to_numpy().round(6), None
    chances = waits.sum() + events
    total = -np.log1p(-min(events / chances, 1 - 1e-9)) / tick
    released = (found.switches[bound][:, ~bound] / found.in_focus[~bound]).sum()
    if bleach_time:
        rate, error, how = (
            total - 1 / bleach_time,
            total / np.sqrt(events),
            "corrected by the given bleach time",
        )
    elif (seen := (long.end == "released").sum()) >= max(_FEWEST_EVENTS, _SEEN * events):
        survived = found.table.steps[bound].sum() - (dwells.end != "released").sum()
        rate = min(-np.log1p(-min(released / survived, 1 - 1e-9)) / tick, total)
        error, how = rate / np.sqrt(seen), "from the releases that were seen"
        share = seen / chances / -np.expm1(-rate * tick)
    else:
        rate, error, how = _by_arrivals(dwells, total, events, units, frames)
    margin = stats.norm.ppf((1 + CONFIDENCE) / 2) * error
    time, low, high = (1 / each if each > 0 else np.inf for each in (rate, rate + margin, rate - margin))
    bleaching = min(total - rate, total)
    curve, mixed = (
        _curve(long, bleaching, tick, share),
        _is_mixed(waits, (long.end != "unfinished").to_numpy()),
    )
    curve["corrected"] = np.nan if how == UNCORRECTED else curve.corrected
    bleach_time = bleach_time or (1 / bleaching if bleaching > 0 else np.nan)
    return Residence(time, (low, high), 1 / total, bleach_time, how, mixed, units.time, dwells, curve)


def _dwells(steps: pd.DataFrame, bound: np.ndarray, units: Units, last_frame: int) -> pd.DataFrame:
    """A stretch goes on across the gaps in its track."""
    steps = steps.assign(bound=bound[steps.state - 1], goes_on=steps.particle == steps.particle.shift(-1))
    stretch = ((steps.bound != steps.bound.shift()) | (steps.particle != steps.particle.shift())).cumsum()
    ends = {"particle": "first", "frame": "first", "end_frame": "last", "goes_on": "last"}
    table = steps[steps.bound].groupby(stretch[steps.bound]).agg(ends).reset_index(drop=True)
    duration = np.diff(units.when(table[["frame", "end_frame"]].to_numpy()))[:, 0] * units.frame
    end = np.select([table.goes_on, table.end_frame < last_frame], ["released", "lost"], "unfinished")
    return table[["particle", "frame"]].assign(duration=duration, end=end)


def _by_arrivals(
    dwells: pd.DataFrame, total: float, events: int, units: Units, frames: range
) -> tuple[float, float, str]:
    """As the pool bleaches, molecules arrive ever more rarely: their times are a truncated exponential."""
    start, stop = units.when(np.array([frames[0], frames[-1]])) * units.frame
    # Those near the end can't show their first steps.
    span = stop - start - dwells.duration.min()
    times = units.when(dwells.frame.to_numpy()) * units.frame - start
    times = times[(times > 0) & (times <= span)] / span
    error = total / np.sqrt(events)
    if len(times) < _FEWEST_EVENTS or (0.5 - times.mean()) * np.sqrt(12 * len(times)) < 3:
        return total, error, UNCORRECTED
    decay = optimize.brentq(
        lambda each: stats.truncexpon.mean(each) / each - times.mean(), 1e-3, 2 / times.mean()
    )
    decay_error = decay / stats.truncexpon.std(decay) / np.sqrt(len(times))
    return (
        total - decay / span,
        np.hypot(error, decay_error / span),
        "corrected by the decline in new arrivals",
    )


def _curve(dwells: pd.DataFrame, bleaching: float, tick: float, released_share: float | None) -> pd.DataFrame:
    """Releases that are seen give the corrected curve. Without them, bleaching is divided out."""
    lengths = dwells.duration.to_numpy().round(12)
    duration, seen = survival(lengths, (dwells.end != "unfinished").to_numpy())
    if released_share:
        corrected = survival(lengths, (dwells.end == "released").to_numpy())[1] ** (1 / released_share)
    else:
        gain = np.exp(np.minimum(bleaching * (duration - duration[0] + tick), 700))
        corrected = np.minimum.accumulate(np.minimum(seen * gain, 1))
    return pd.DataFrame({"duration": duration, "seen": seen, "corrected": corrected})


def _is_mixed(waits: np.ndarray, ended: np.ndarray) -> bool:
    """Whether stretches that have lasted end clearly less often than new ones."""
    split = 2 * np.ceil(waits.mean())
    late = waits >= split
    early_ends, late_ends = (ended & ~late).sum(), (ended & late).sum()
    expected = early_ends / np.minimum(waits + 1, split).sum() * (waits[late] - split + 1).sum()
    return bool(late_ends < 0.6 * expected and stats.poisson.cdf(late_ends, expected) < 1e-3)
