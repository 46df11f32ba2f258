"""One row a track, and a few lines about them all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from deeptrack_e2e.analysis import cells
from deeptrack_e2e.analysis.border import cut_by_border
from deeptrack_e2e.analysis.cells import are_cells
from deeptrack_e2e.analysis.columns import numbers, size_name, sizes
from deeptrack_e2e.analysis.corrected import Corrected
from deeptrack_e2e.analysis.cycles import comparable, cycles
from deeptrack_e2e.analysis.diffusion import Diffusion, diffusion
from deeptrack_e2e.analysis.growth import census, doubling_time, growth
from deeptrack_e2e.analysis.motion import motion, speed
from deeptrack_e2e.analysis.paths import Paths, about_depth, in_depth
from deeptrack_e2e.analysis.sizes import SizeUnit
from deeptrack_e2e.analysis.survival import survival_quantile
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError

_HOUR = 3600
# For each column that has a calibrated twin: its name, and its powers of length and of time.
_CALIBRATED = {
    "duration": ("duration_s", 0, 1),
    "speed": ("speed_um_s", 1, -1),
    "D": ("D_um2_s", 2, -1),
    "D_error": ("D_error_um2_s", 2, -1),
    "noise": ("noise_um", 1, 0),
    "confinement_radius": ("confinement_radius_um", 1, 0),
    "budding_interval": ("budding_interval_h", 0, 1),
    "cycle": ("cycle_h", 0, 1),
    "area": ("area_um2", 2, 0),
    "growth_rate": ("growth_rate_per_h", 0, -1),
    "growth_rate_error": ("growth_rate_error_per_h", 0, -1),
}


def summary(corrected: Corrected) -> pd.DataFrame:
    """See `Tracks.summary`."""
    tracks, units = corrected.tracks, corrected.units
    paths, of_cells = corrected.raw, are_cells(tracks)
    whole = ~cut_by_border(tracks)[paths.rows] if of_cells else np.ones(len(paths.rows), bool)
    moved = corrected.for_speed.paths
    # The centre of a cell that the border cuts moves at half her speed.
    inside = speed(moved.take(whole))
    columns = _extent(tracks, paths, units) | {"speed": np.where(np.isnan(inside), speed(moved), inside)}
    columns |= motion(corrected.diffusing)
    if of_cells:
        columns["at_border"] = paths.total(paths.track, ~whole) > 0
    if numbers(tracks, "parent") is not None:
        columns |= cells.pedigree(tracks, units)
    if (size := sizes(tracks)) is not None:
        columns |= growth(paths.take(whole), size, size_name(tracks))
    if "volume" in columns and units.has_length and units.depth:
        columns["volume_um3"] = columns["volume"] * SizeUnit.of(tracks, units).factor
    for plain, (name, length, time) in _CALIBRATED.items():
        if plain in columns and (units.has_length or not length) and (units.has_time or not time):
            frame = units.frame / _HOUR if name.endswith("_h") else units.frame
            columns[name] = (
                columns[plain] * (units.area if plain == "area" else units.pixel**length) * frame**time
            )
    table = pd.DataFrame(columns)
    return table.astype({"birth_frame": "Int64"}) if "birth_frame" in table else table


def _extent(tracks: TrackGraph, paths: Paths, units: Units) -> dict[str, np.ndarray]:
    spans = cells.families(tracks)
    place = np.searchsorted(paths.ids, tracks.columns["particle"])
    score = numbers(tracks, "score")
    score = np.full(len(tracks), np.nan) if score is None else score
    scored = paths.rows[np.isfinite(score[paths.rows])]
    missed = np.where(np.diff(paths.track) == 0, np.diff(paths.time) - 1, 0)
    return {
        "particle": paths.ids,
        "first_frame": spans["first"].to_numpy(),
        "last_frame": spans["last"].to_numpy(),
        "points": paths.points,
        **{
            axis: paths.mean(paths.track, tracks.columns[axis][paths.rows])
            for axis in "zyx"[not in_depth(tracks) :]
        },
        "score": paths.mean(place[scored], score[scored]),
        "duration": np.diff(units.when(spans[["first", "last"]].to_numpy()))[:, 0],
        "gaps": paths.total(paths.track[1:], missed > 0).astype(int),
        "missed_frames": paths.total(paths.track[1:], missed).astype(int),
    }


@dataclass(frozen=True)
class Results:
    """The main statistics of some tracks. Each is worked out once, however many outputs show it."""

    tracks: TrackGraph
    drift: bool | None = None

    @cached_property
    def units(self) -> Units:
        return Units.of(self.tracks)

    @cached_property
    def corrected(self) -> Corrected:
        return Corrected(self.tracks, self.units, self.drift)

    @cached_property
    def table(self) -> pd.DataFrame:
        return summary(self.corrected)

    @cached_property
    def diffusion(self) -> Diffusion | InputError:
        """Or why there is none."""
        try:
            return diffusion(self.corrected)
        except InputError as error:
            return error

    @cached_property
    def text(self) -> str:
        """See `Tracks.describe`."""
        if not len(self.tracks):
            return "There are no tracks."
        if are_cells(self.tracks):
            return "\n".join(_about_cells(self.corrected, self.table))
        return "\n".join(_about_particles(self))


def _about_particles(results: Results) -> list[str]:
    if isinstance(result := results.diffusion, InputError):
        return [f"No diffusion constant: {result}."]
    table = results.table
    flag, lines = table.flag, [repr(result)]
    noisy, long = (flag == "noise").sum(), (flag != "short").sum()
    if noisy > long / 4:
        lines.append(f"Position noise dominates {noisy} of the {long} longer tracks; see the summary's flag.")
    heading = flag == "directed"
    if (share := np.average(heading, weights=table.points)) > 0.25:
        pace = _about_speed(results.corrected, table[heading], "track")
        first = f"{heading.sum()} of the {len(flag)} tracks show directed motion, and have no D of their own."
        return [first, *pace] if share > 0.9 else [*lines, first, *pace]
    if result.drift is not None and not results.drift:
        lines.append("The summary's speeds include any steady drift; --drift removes it.")
    return lines


def _about_speed(corrected: Corrected, table: pd.DataFrame, noun: str) -> list[str]:
    tracks, units = corrected.tracks, corrected.units
    tick, unit = _clock(tracks, units) if noun == "cell" else (units.frame, units.time)
    line = _typical("speed", table.speed.to_numpy() * units.pixel / tick, f"{units.length}/{unit}", noun)
    notes = about_depth(tracks, units) if line else []
    return [f"{each} {corrected.for_speed.stated(units)}" for each in line] + notes


def _clock(tracks: TrackGraph, units: Units) -> tuple[float, str]:
    return units.clock(np.ptp(units.when(tracks.columns["frame"])))


def _about_cells(corrected: Corrected, table: pd.DataFrame) -> list[str]:
    tracks, units = corrected.tracks, corrected.units
    counts, (tick, per) = census(tracks)["count"], _clock(tracks, units)
    unit = "frames" if per == "frame" else per
    length = np.ptp(units.when(counts.index.to_numpy())) * tick
    span = f"{length:.4g} {unit}" if units.has_time else f"{len(counts)} frames"
    lines = [
        f"{tracks.count} cells in {span}: {counts.iloc[0]} at the start and {counts.iloc[-1]} at the end."
    ]
    if "mother" in table:
        born, depth = np.count_nonzero(table.mother >= 0), table.generation.max()
        lines.append(f"{born} have a known mother, down to generation {depth}.")
        lines += _about_cycles(cycles(tracks, units), "budding_interval" in table, tick, unit)
    if "growth_rate" in table:
        lines += _typical("growth rate", table.growth_rate.to_numpy() / tick, f"per {per}", "cell")
        if np.isfinite(doubling := doubling_time(tracks, units)):
            lines.append(f"The total {size_name(tracks)} doubles every {doubling * tick:.3g} {unit}.")
    return lines + _about_speed(corrected, table, "cell")


def _about_cycles(table: pd.DataFrame, budding: bool, tick: float, unit: str) -> list[str]:
    name, table = "budding interval" if budding else "cell cycle", comparable(table)
    if not (done := table.finished.sum()):
        return []
    median = survival_quantile(table.length.to_numpy() * tick, table.finished.to_numpy())
    stated = f"{median:.3g}" if np.isfinite(median) else f"longer than {table.length.max() * tick:.3g}"
    return [f"The median {name} is {stated} {unit} ({done} finished and {len(table) - done} unfinished)."]


def _typical(name: str, values: np.ndarray, unit: str, noun: str) -> list[str]:
    values = values[np.isfinite(values)]
    if not len(values):
        return []
    low, median, high = np.percentile(values, [25, 50, 75])
    spread = (
        f"quartiles {low:.3g} and {high:.3g}, {len(values)} {noun}s" if len(values) > 1 else f"one {noun}"
    )
    return [f"The median {name} is {median:.3g} {unit} ({spread})."]
