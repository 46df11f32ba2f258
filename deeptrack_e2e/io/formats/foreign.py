"""Tables of tracks as other programs name and fill them."""

import re

import numpy as np
import pandas as pd

from deeptrack_e2e.errors import InputError

_IDS = ("particle", "trackid", "track", "trajectory", "tracknumber", "cellid", "id", "label")
_MEASURES = ("score", "area", "diameter", "interpolated")
_PARENTS = ("parent", "parenttrackid")


def track_columns(table: pd.DataFrame, source: str) -> dict[str, np.ndarray]:
    """The columns of a table of points, with `particle` and any `parent` as whole numbers."""
    table = table.rename(columns={_named(table, (name,)): name for name in _MEASURES if name not in table})
    particle, parent = (_named(table, known) for known in (_IDS, _PARENTS))
    if particle is None:
        raise InputError(f"{source} has no column named particle or track_id; to join points, use link")
    columns = {str(name): _plain(values) for name, values in table.items() if name not in (particle, parent)}
    given = _cells(table[particle])
    numbers = pd.to_numeric(given, errors="coerce")
    if (numbers[given.notna()] % 1 == 0).all():
        ids = numbers
        parents = pd.to_numeric(_cells(table[parent]), errors="coerce") if parent else None
    else:
        numbering = {name: number for number, name in enumerate(given.dropna().unique(), 1)}
        ids, columns[f"source_{particle}"] = given.map(numbering), _plain(table[particle])
        parents = _cells(table[parent]).map(numbering) if parent else None
    # TrackMate leaves the id blank for a spot that is in no track.
    lone = ids.isna().to_numpy()
    columns["particle"] = ids.fillna(0).to_numpy(np.int64, copy=True)
    columns["particle"][lone] = columns["particle"].max(initial=0) + 1 + np.arange(lone.sum())
    if parents is not None:
        columns["parent"] = _whole_track_parents(parents, columns["particle"])
    if "interpolated" in columns:
        flags = table["interpolated"].astype(str).str.strip().str.lower()
        columns["interpolated"] = flags.isin(["true", "1", "1.0", "yes"]).to_numpy()
    return columns


def _named(table: pd.DataFrame, known: tuple[str, ...]) -> str | None:
    names = {re.sub(r"[\s_-]", "", str(name).lower()): name for name in reversed(table.columns)}
    return next((names[name] for name in known if name in names), None)


def _cells(column: pd.Series) -> pd.Series:
    column = column.astype(object)
    return column.where(column.notna() & ~column.isin(["", "None", "NA"]), None)


def _whole_track_parents(parents: pd.Series, particle: np.ndarray) -> np.ndarray:
    """Some programs name the parent on a track's first row alone, and some write 0 for none."""
    values = parents.fillna(-1).to_numpy(np.int64)
    values = np.where((values == particle) | ((values == 0) & (0 not in particle)), -1, values)
    return pd.Series(values).groupby(particle).transform("max").clip(lower=-1).to_numpy(copy=True)


def _plain(column: pd.Series) -> np.ndarray:
    """Through `object`, whole numbers with blanks between them stay whole."""
    return column.to_numpy(None if isinstance(column.dtype, np.dtype) else object, copy=True)
