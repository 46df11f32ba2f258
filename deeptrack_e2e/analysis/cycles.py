"""One row a cell cycle, in pixels and frames."""

import numpy as np
import pandas as pd

from deeptrack_e2e.analysis.border import cut_by_border
from deeptrack_e2e.analysis.cells import buds, families, seen_births
from deeptrack_e2e.analysis.columns import filled_in, numbers, sizes
from deeptrack_e2e.analysis.sizes import SizeUnit
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError


def cycles(tracks: TrackGraph, units: Units) -> pd.DataFrame:
    """The cycles whose start was seen: `particle, mother, kind, start_frame, end_frame, length, finished`.

    A cycle of kind `division` runs from a cell's birth to that of her daughters. In budding, the `first`
    runs from her own emergence to that of her first bud, and each of kind `budding` from a bud to the next.
    An unfinished one ends where the cell was last seen. With areas, there are `start_size` and `end_size`.
    """
    cells = families(tracks)
    budding, born = buds(tracks, cells), seen_births(cells)
    births = (
        born.groupby(["mother", "first"])
        .size()
        .rename_axis(["particle", "start_frame"])
        .reset_index(name="n")
    )
    own = born["first"].rename_axis("particle").reset_index(name="start_frame")
    if budding:
        table = pd.concat([own.assign(kind="first"), births.drop(columns="n").assign(kind="budding")])
        table = table.sort_values(["particle", "start_frame"], kind="stable", ignore_index=True)
        end = table.groupby("particle").start_frame.shift(-1)
    else:
        table, daughters = own.assign(kind="division"), births.groupby("particle")
        end = table.particle.map(daughters.start_frame.min().where(daughters.n.sum() > 1))
    table.insert(1, "mother", table.particle.map(cells.mother))
    table = table[["particle", "mother", "kind", "start_frame"]]
    table["end_frame"] = (
        end.fillna(table.particle.map(cells["last"])).clip(lower=table.start_frame).astype(np.int64)
    )
    table["length"] = np.diff(units.when(table[["start_frame", "end_frame"]].to_numpy(np.int64)))[:, 0]
    table["finished"] = end.notna()
    return table.assign(**_sizes(tracks, table, cells["last"]))


def comparable(table: pd.DataFrame) -> pd.DataFrame:
    """Without the buds' first cycles, which include the time before they left their mothers."""
    return table[table.kind != "first"]


def _sizes(tracks: TrackGraph, table: pd.DataFrame, last: pd.Series) -> dict[str, np.ndarray]:
    if (area := sizes(tracks)) is None:
        return {}
    area[filled_in(tracks) | cut_by_border(tracks)] = np.nan
    size = pd.Series(area, [tracks.columns["particle"], tracks.columns["frame"]])
    ends = np.minimum(table.end_frame, table.particle.map(last))
    start, end = (size.reindex([table.particle, frame]).to_numpy() for frame in (table.start_frame, ends))
    return {"start_size": start, "end_size": np.where(table.finished, end, np.nan)}


def calibrated_cycles(tracks: TrackGraph, units: Units) -> pd.DataFrame:
    """See `Tracks.cycles`."""
    if numbers(tracks, "parent") is None:
        raise InputError("these tracks have no lineage; it comes from a cell model, or from --lineage")
    table = cycles(tracks, units)
    factor = SizeUnit.of(tracks, units).factor
    scaled = {name: table[name] * factor for name in ("start_size", "end_size") if name in table}
    return table.assign(length=table.length * units.frame, **scaled).reset_index(drop=True)
