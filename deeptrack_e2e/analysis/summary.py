"""One row a track, and a few lines about them all."""

import numpy as np
import pandas as pd

from deeptrack_e2e.analysis import cells
from deeptrack_e2e.analysis.diffusion import diffusion
from deeptrack_e2e.analysis.drift import remove_drift
from deeptrack_e2e.analysis.motion import motion
from deeptrack_e2e.analysis.paths import Paths, numbers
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


def are_cells(tracks: TrackGraph) -> bool:
    """Whether growth and descent are the question, more than motion."""
    segmented = tracks.masks is not None or "major_axis" in tracks.columns or "label" in tracks.columns
    return numbers(tracks, "parent") is not None or (segmented and numbers(tracks, "area") is not None)


def summary(tracks: TrackGraph, units: Units, drift: bool = True) -> pd.DataFrame:
    """See `Tracks.summary`."""
    paths = Paths.of(tracks)
    columns = _extent(tracks, paths) | motion(remove_drift(paths, drift).paths)
    if numbers(tracks, "parent") is not None:
        columns |= cells.pedigree(tracks)
    if (area := numbers(tracks, "area")) is not None:
        columns |= cells.growth(paths, area)
    for plain, (name, length, time) in _CALIBRATED.items():
        if plain in columns and (units.has_length or not length) and (units.has_time or not time):
            frame = units.frame / _HOUR if name.endswith("_h") else units.frame
            columns[name] = columns[plain] * units.pixel**length * frame**time
    table = pd.DataFrame(columns)
    return table.astype({"birth_frame": "Int64"}) if "birth_frame" in table else table


def _extent(tracks: TrackGraph, paths: Paths) -> dict[str, np.ndarray]:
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
        "y": paths.mean(paths.track, paths.position[:, -2]),
        "x": paths.mean(paths.track, paths.position[:, -1]),
        "score": paths.mean(place[scored], score[scored]),
        "duration": (spans["last"] - spans["first"]).to_numpy(),
        "gaps": paths.total(paths.track[1:], missed > 0).astype(int),
        "missed_frames": paths.total(paths.track[1:], missed).astype(int),
    }


def describe(tracks: TrackGraph) -> str:
    """See `Tracks.describe`."""
    if not len(tracks):
        return "There are no tracks."
    if are_cells(tracks):
        return "\n".join(_about_cells(tracks, Units.of(tracks)))
    try:
        return "\n".join(
            [repr(diffusion(tracks, Units.of(tracks))), *_about_noise(summary(tracks, Units.of(tracks)).flag)]
        )
    except InputError as error:
        return f"No diffusion constant: {error}."


def _about_noise(flag: pd.Series) -> list[str]:
    noisy, long = (flag == "noise").sum(), (flag != "short").sum()
    return [f"Position noise dominates {noisy} of the {long} longer tracks; see the summary's flag."] * int(
        noisy > long / 4
    )


def _about_cells(tracks: TrackGraph, units: Units) -> list[str]:
    counts = cells.census(tracks)["count"]
    tick, unit = units.clock(np.ptp(counts.index))
    per, unit = unit, "frames" if unit == "frame" else unit
    span = f"{np.ptp(counts.index) * tick:.4g} {unit}" if units.has_time else f"{len(counts)} frames"
    lines = [
        f"{tracks.count} cells in {span}: {counts.iloc[0]} at the start and {counts.iloc[-1]} at the end."
    ]
    if numbers(tracks, "parent") is not None:
        family = cells.pedigree(tracks)
        born, depth = np.count_nonzero(family["mother"] >= 0), family["generation"].max()
        lines.append(f"{born} have a known mother, down to generation {depth}.")
        name = "budding_interval" if "budding_interval" in family else "cycle"
        lines += _typical(name.replace("_", " ").replace("cycle", "cell cycle"), family[name] * tick, unit)
    if (area := numbers(tracks, "area")) is not None:
        rates = cells.growth(Paths.of(tracks), area)["growth_rate"]
        lines += _typical("growth rate", rates / tick, f"per {per}")
        if np.isfinite(doubling := cells.doubling_time(tracks)):
            lines.append(f"The total area doubles every {doubling * tick:.3g} {unit}.")
    return lines


def _typical(name: str, values: np.ndarray, unit: str) -> list[str]:
    values = values[np.isfinite(values)]
    if not len(values):
        return []
    low, median, high = np.percentile(values, [25, 50, 75])
    spread = f"quartiles {low:.3g} and {high:.3g}, {len(values)} cells" if len(values) > 1 else "one cell"
    return [f"The median {name} is {median:.3g} {unit} ({spread})."]
