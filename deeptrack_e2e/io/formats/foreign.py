"""Tables of tracks as other programs name and fill them."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from deeptrack_e2e.data.detections import Columns
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats.branches import FAMILY_IDS, with_branches

# Patterns for names without case, spaces and punctuation, likeliest first.
_IDS = (
    "particle", "trackid", "track", "trajectory", "track(number|no?|letid)", "traj(ectory)?(id|idx)?",
    r"trackobjectslabel\d*", "particleid", "cellid",
)  # fmt: skip
# These may as well number the rows, or the objects within each frame.
_VAGUE_IDS = ("id", "label")
_PARENTS = ("parent", "parenttrackid")


def with_ids(points: TrackGraph, source: str) -> TrackGraph:
    """A table of points with `particle` and any `parent` as whole numbers, whatever it calls them."""
    columns = dict(points.columns)
    for name in ("score", "interpolated"):
        if name not in columns and (found := _named(columns, (name,))):
            columns[name] = columns.pop(found)
    name = _id_column(columns, source)
    given = columns.pop(name)
    parent = _named(columns, _PARENTS)
    ids, parents, were_names = _numbered(_cells(given), _cells(columns.pop(parent)) if parent else None)
    if were_names:
        columns[f"source_{name}"] = given
    # For a point that is in no track, TrackMate leaves the id blank, and quot writes -1.
    lone = (ids.isna() | (ids == -1)).to_numpy()
    particle = columns["particle"] = ids.fillna(0).to_numpy(np.int64, copy=True)
    particle[lone] = particle.max(initial=0) + 1 + np.arange(lone.sum())
    if parents is not None:
        columns["parent"] = _whole_track_parents(parents, particle)
    elif FAMILY_IDS.fullmatch(name):
        columns = with_branches(columns, name, source)
    if "interpolated" in columns:
        flags = pd.Series(columns["interpolated"]).astype(str).str.strip().str.lower()
        columns["interpolated"] = flags.isin(["true", "1", "1.0", "yes"]).to_numpy()
    return replace(points, columns=columns)


def _id_column(columns: Columns, source: str) -> str:
    if name := _named(columns, _IDS):
        return name
    if {"Parent", "Category", "Collection"} <= set(columns):  # Imaris before it wrote TrackID
        return "Parent"
    name, frames = _named(columns, _VAGUE_IDS), len(np.unique(columns["frame"]))
    if name is None or (frames > 1 and pd.Series(columns[name]).is_unique):
        raise InputError(
            f"{source} has no column named particle or track_id; to join points, use link without --keep-ids"
        )
    return name


def _numbered(ids: pd.Series, parents: pd.Series | None) -> tuple[pd.Series, pd.Series | None, bool]:
    """Both as numbers, and whether they were names."""
    numbers = pd.to_numeric(ids, errors="coerce")
    if (numbers[ids.notna()] % 1 == 0).all():
        return numbers, None if parents is None else pd.to_numeric(parents, errors="coerce"), False
    numbering = {name: number for number, name in enumerate(ids.dropna().unique(), 1)}
    return ids.map(numbering), None if parents is None else parents.map(numbering), True


def _named(columns: Columns, known: tuple[str, ...]) -> str | None:
    keys = {name: re.sub(r"[^a-z0-9]", "", name.lower()) for name in columns}
    return next((name for each in known for name, key in keys.items() if re.fullmatch(each, key)), None)


def _cells(values: np.ndarray) -> pd.Series:
    column = pd.Series(values, dtype=object)
    return column.where(column.notna() & ~column.isin(["", "None", "NA"]), None)


def _whole_track_parents(parents: pd.Series, particle: np.ndarray) -> np.ndarray:
    """Some programs name the parent on a track's first row alone, and some write 0 for none."""
    values = parents.fillna(-1).to_numpy(np.int64)
    values = np.where((values == particle) | ((values == 0) & (0 not in particle)), -1, values)
    return pd.Series(values).groupby(particle).transform("max").clip(lower=-1).to_numpy(copy=True)
