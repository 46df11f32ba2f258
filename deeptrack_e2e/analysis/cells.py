"""The pedigree and the growth of cells, in pixels and frames."""

import numpy as np
import pandas as pd

from deeptrack_e2e.analysis.paths import Paths, filled_in, numbers, ratio, timeline
from deeptrack_e2e.data.graph import TrackGraph

_FEWEST_FOR_GROWTH = 3


def families(tracks: TrackGraph) -> pd.DataFrame:
    """By id: `first, last`, and `mother`, which is -1 unless she is among the tracks."""
    parent = numbers(tracks, "parent")
    table = pd.DataFrame({"frame": tracks.columns["frame"], "parent": -1 if parent is None else parent})
    cells = table.groupby(tracks.columns["particle"]).agg(
        first=("frame", "min"), last=("frame", "max"), mother=("parent", "max")
    )
    known = cells.mother.isin(cells.index) & (cells.mother != cells.index)
    return cells.assign(mother=cells.mother.where(known, -1).astype(np.int64))


def buds(tracks: TrackGraph, cells: pd.DataFrame) -> bool:
    """Whether mothers live on after a birth, as in budding, or end there, as in division."""
    if tracks.settings.get("lineage") in ("budding", "division"):
        return tracks.settings["lineage"] == "budding"
    born = cells[cells.mother >= 0]
    return bool((cells["last"].loc[born.mother].to_numpy() >= born["first"].to_numpy()).any())


def pedigree(tracks: TrackGraph) -> dict[str, np.ndarray]:
    """The columns `mother, birth_frame, generation, daughters`, and `budding_interval` or `cycle`."""
    cells = families(tracks)
    born = cells[cells.mother >= 0]
    births = born.groupby("mother")["first"].agg(["size", "nunique", "min", "max"]).reindex(cells.index)
    birth = born["first"].reindex(cells.index)
    columns = {
        "mother": cells.mother,
        "birth_frame": birth,
        "generation": _generations(cells),
        "daughters": births["size"].fillna(0).astype(int),
    }
    if buds(tracks, cells):
        columns["budding_interval"] = (births["max"] - births["min"]) / (births["nunique"] - 1)
    else:
        columns["cycle"] = (births["min"] - birth).where(births["size"] > 1)
    return {name: values.to_numpy() for name, values in columns.items()}


def _generations(cells: pd.DataFrame) -> pd.Series:
    generation: dict[int, int] = {}
    for cell, mother in cells.sort_values("first").mother.items():
        generation[cell] = generation.get(mother, -1) + 1
    return pd.Series(generation, dtype=int).reindex(cells.index)


def growth(paths: Paths, area: np.ndarray) -> dict[str, np.ndarray]:
    """The columns `area, growth_rate, growth_rate_error`: the k of area = A exp(k t), for each frame."""
    area = area[paths.rows]
    track, frame = paths.track[area > 0], paths.time[area > 0] * float(paths.stride)
    size = np.log(area[area > 0])
    frame, size = (values - paths.mean(track, values)[track] for values in (frame, size))
    count = paths.total(track)
    spread = np.where(count >= _FEWEST_FOR_GROWTH, paths.total(track, frame**2), 0)
    rate = ratio(paths.total(track, frame * size), spread)
    misfit = size - rate[track] * frame
    squared = paths.total(track, misfit**2)
    # Errors that last from frame to frame make fewer independent points.
    beside = np.flatnonzero(np.diff(track) == 0)
    lasting = np.nan_to_num(ratio(paths.total(track[beside], misfit[beside] * misfit[beside + 1]), squared))
    lasting = lasting.clip(0, 0.9)
    error = np.sqrt(ratio(squared, (count - 2) * spread) * (1 + lasting) / (1 - lasting))
    return {"area": paths.mean(track, area[area > 0]), "growth_rate": rate, "growth_rate_error": error}


def census(tracks: TrackGraph) -> pd.DataFrame:
    """By frame, the `count` of objects and, if they have one, their total `area`."""
    area = numbers(tracks, "area")
    table = pd.DataFrame({"count": np.ones(len(tracks), int)} | ({} if area is None else {"area": area}))
    return table.groupby(tracks.columns["frame"]).sum().reindex(timeline(tracks), fill_value=0)


def doubling_time(tracks: TrackGraph) -> float:
    """The frames in which the total area doubles, or NaN. Frames with a filled-in row don't count."""
    totals = census(tracks)
    totals = totals[(totals.area > 0) & ~totals.index.isin(tracks.columns["frame"][filled_in(tracks)])]
    if len(totals) < _FEWEST_FOR_GROWTH:
        return np.nan
    rate = np.polyfit(totals.index, np.log2(totals.area), 1)[0]
    return 1 / rate if rate * np.ptp(totals.index) > 0.1 else np.nan
