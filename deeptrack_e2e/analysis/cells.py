"""The pedigree of cells, in frames."""

from typing import Any

import numpy as np
import pandas as pd

from deeptrack_e2e.analysis.columns import numbers, sizes
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph


def are_cells(tracks: TrackGraph) -> bool:
    """Whether growth and descent are the question, more than motion."""
    segmented = tracks.masks is not None or "major_axis" in tracks.columns or "label" in tracks.columns
    return numbers(tracks, "parent") is not None or (segmented and sizes(tracks) is not None)


def suited_units(tracks: TrackGraph, **given: Any) -> Units:
    """`Units.of`, in hours for cells."""
    units = Units.of(tracks, **given)
    return units.in_hours() if are_cells(tracks) else units


def families(tracks: TrackGraph) -> pd.DataFrame:
    """By id: `first, last`, and `mother`, which is -1 unless she is among the tracks."""
    parent = numbers(tracks, "parent")
    table = pd.DataFrame({"frame": tracks.columns["frame"], "parent": -1 if parent is None else parent})
    cells = table.groupby(tracks.columns["particle"]).agg(
        first=("frame", "min"), last=("frame", "max"), mother=("parent", "max")
    )
    known = cells.mother.isin(cells.index) & (cells.mother != cells.index)
    return cells.assign(mother=cells.mother.where(known, -1).astype(np.int64))


def family_tree(tracks: TrackGraph) -> pd.DataFrame:
    """`families`, each with her `row` in a drawing. The youngest daughter lies next to her mother."""
    family = families(tracks)
    daughters = family.sort_values("first").groupby("mother").groups
    order, waiting = [], list(daughters.get(-1, []))[::-1]
    while waiting:
        order.append(waiting.pop())
        waiting += list(daughters.get(order[-1], []))
    return family.loc[order].assign(row=range(len(order)))


def buds(tracks: TrackGraph, cells: pd.DataFrame) -> bool:
    """Whether mothers live on after a birth, as in budding, or end there, as in division."""
    if tracks.settings.get("lineage") in ("budding", "division"):
        return tracks.settings["lineage"] == "budding"
    born = cells[cells.mother >= 0]
    return bool((cells["last"].loc[born.mother].to_numpy() >= born["first"].to_numpy()).any())


def seen_births(cells: pd.DataFrame) -> pd.DataFrame:
    """Those of `families` whose birth was seen. A bud of the first frame has a mother, and no known age."""
    return cells[(cells.mother >= 0) & (cells["first"] > cells["first"].min())]


def pedigree(tracks: TrackGraph, units: Units) -> dict[str, np.ndarray]:
    """The columns `mother, birth_frame, generation, daughters`, and `budding_interval` or `cycle`."""
    cells = families(tracks)
    born = seen_births(cells)
    birth = pd.Series(units.when(born["first"].to_numpy()), born.index)
    births = birth.groupby(born.mother).agg(["size", "nunique", "min", "max"]).reindex(cells.index)
    columns = {
        "mother": cells.mother,
        "birth_frame": born["first"].reindex(cells.index),
        "generation": _generations(cells),
        "daughters": cells.mother.value_counts().reindex(cells.index, fill_value=0),
    }
    if buds(tracks, cells):
        columns["budding_interval"] = (births["max"] - births["min"]) / (births["nunique"] - 1)
    else:
        columns["cycle"] = (births["min"] - birth.reindex(cells.index)).where(births["size"] > 1)
    return {name: values.to_numpy() for name, values in columns.items()}


def _generations(cells: pd.DataFrame) -> pd.Series:
    generation: dict[int, int] = {}
    # A bud's mother may start in the same frame, and must still come first.
    tied = cells.mother.map(cells["first"]) == cells["first"]
    for cell, mother in cells.assign(tied=tied).sort_values(["first", "tied"]).mother.items():
        generation[cell] = generation.get(mother, -1) + 1
    return pd.Series(generation, dtype=int).reindex(cells.index)
