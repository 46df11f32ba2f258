"""Tables of points from other programs, in our columns, units and frame numbers."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.delimited import Notation, floats, read_cells
from deeptrack_e2e.io.headers import Column, counts_from_one, missing, recognised
from deeptrack_e2e.io.lengths import MICRONS, POWERS, in_microns, with_stated
from deeptrack_e2e.io.numbering import frames_at

log = logging.getLogger("deeptrack_e2e")

type Found = dict[str, Column]
_LAST_FRAME = 10**9
_PLACE = ("frame", "z", "y", "x")
_MEASURES = ("area", "diameter", "uncertainty")
# By these, CellProfiler tells apart the videos in one table.
_GROUPS = ("Group_Number", "Metadata_Well", "Metadata_Site", "Metadata_Series")


def read_points(path: Path, recorded: Mapping[str, Any] | None = None) -> TrackGraph:
    """The table in a text file, as `standard_points` gives it."""
    table, units, separator = read_cells(path)
    found = _found(table, units, str(path))
    notation = Notation.of(table[[found[axis].name for axis in "yx"]], separator)
    places = {found[name].name for name in _PLACE if name in found}
    parsed = {
        name: notation.plain(cells) if name in places else notation.typed(cells, separator)
        for name, cells in table.items()
    }
    return _standard(pd.DataFrame(parsed), found, str(path), recorded or {}, table)


def standard_points(table: pd.DataFrame, source: str = "the table") -> TrackGraph:
    """A table with `frame, y, x` and perhaps `z` checked, and its other columns as they were.

    Lengths with a unit are in µm. The settings hold the calibration that the table states.
    """
    table = table.set_axis([str(name) for name in table.columns], axis=1)
    return _standard(table, _found(table, {}, source), source, {})


def _found(table: pd.DataFrame, units: dict[str, str], source: str) -> Found:
    names = list(table.columns)
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"{source} has more than one column named {repeated[0]!r}")
    if lacking := missing(found := recognised(names, units)):
        raise InputError(f"{source} has no column named {' or '.join(lacking)}")
    for name in _GROUPS:
        if name in table and table[name].nunique() > 1:
            raise InputError(f"{source} holds several videos, by its {name}; save each in a table of its own")
    # In Fiji's table of a plain stack, Frame is always 1.
    if "Frame" in table and "Slice" in table and table["Frame"].nunique() == 1:
        found["frame"] = Column.of("Slice")
    return _with_units(found, table, source)


def _with_units(found: Found, table: pd.DataFrame, source: str) -> Found:
    """With the positions' unit checked, which Imaris states in a column."""
    stated = next((name for name in table if name.strip().lower() == "unit"), None)
    if stated and found["x"].key == "positionx" and not found["x"].unit and len(table):
        if table[stated].nunique() > 1:
            raise InputError(f"{source} has more than one unit in its column {stated}")
        unit = str(table[stated].iloc[0])
        found |= {axis: Column.of(found[axis].name, unit) for axis in "zyx" if axis in found}
        found["unit"] = Column.of(stated)
    for column in (found[axis] for axis in "zyx" if axis in found):
        if column.unit and not column.microns:
            raise InputError(
                f"{source}: {column.name} is in {column.unit!r}, which is no known unit of length"
            )
    if bool(found["x"].unit) != bool(found["y"].unit):
        raise InputError(f"{source} has a unit of length for only one of x and y")
    # What has a unit can't be compared with positions in pixels, and stays a column like any other.
    return {
        n: c for n, c in found.items() if n not in POWERS or not c.unit or (c.microns and found["x"].unit)
    }


def _standard(
    table: pd.DataFrame,
    found: Found,
    source: str,
    recorded: Mapping[str, Any],
    text: pd.DataFrame | None = None,
) -> TrackGraph:
    absent = np.all([_is_blank(table[found[axis].name]) for axis in "yx"], axis=0)
    if absent.any():
        log.warning("Warning: left out the %d rows of %s that have no position", absent.sum(), source)
        table, text = table[~absent], None if text is None else text[~absent]
    place = {n: _checked(n, table[found[n].name], source, text) for n in _PLACE if n in found}
    times = None
    if time := found.get("time"):
        times = floats(table[time.name]) * (time.seconds or 1)
    if time and "frame" not in found:
        place["frame"] = frames_at(_checked("time", table[time.name], source, text))
    elif counts_from_one(found, list(table.columns)) and place["frame"].min(initial=1) >= 1:
        place["frame"] -= 1
    ours = {column.name: name for name, column in found.items() if name in place}
    dropped = (" ", found["unit"].name) if "unit" in found else (" ",)
    columns = {ours.get(n, n): _array(values) for n, values in table.items() if n not in dropped}
    calibration = Calibration.from_record(recorded)
    if times is not None:
        calibration = calibration.with_times(place["frame"], times, "the table")
    return _calibrated(columns | place, found, calibration, recorded)


def _is_blank(column: pd.Series) -> np.ndarray:
    return (column.isna() | column.isin(["", "nan", "NaN", "NA"])).to_numpy()


def _checked(name: str, column: pd.Series, source: str, text: pd.DataFrame | None) -> np.ndarray:
    values = floats(column)
    wrong, wanted = ~np.isfinite(values), "a number"
    if name == "frame":
        wrong, wanted = (values != np.round(values)) | (np.abs(values) > _LAST_FRAME), "a frame number"
        if str(column.name).lower() in ("t", "time"):
            wanted += f"; if it is a time, name its unit, as in '{column.name} (s)'"
    if wrong.any():
        first, cells = wrong.argmax(), column if text is None else text[column.name]
        where = f"{source}, {'row' if text is None else 'line'} {column.index[first]}"
        raise InputError(f"{where}: {name} is {str(cells.iloc[first])!r}, which is not {wanted}")
    return values.astype(np.int64 if name == "frame" else float)


def _calibrated(
    columns: dict[str, np.ndarray], found: Found, calibration: Calibration, recorded: Mapping[str, Any]
) -> TrackGraph:
    unit = found["x"].microns
    for name in (name for name in POWERS if name in found):
        values = columns[name if name in "zyx" else found[name].name]
        if values.dtype.kind in "iuf":
            # A length without a unit is in that of the positions.
            ratio = (found[name].microns or unit) / unit if unit else 1
            columns[name] = values if ratio == 1 else values * ratio ** POWERS[name]
    if unit:
        return in_microns(TrackGraph(columns, {"table_unit": [found["x"].unit, unit]}), calibration, unit)
    if "pixel_size" not in recorded:
        depth, height, width = (_spacing(columns, axis) for axis in "zyx")
        sides = Calibration.stated("the table", height, width, None, depth)
        calibration = replace(
            calibration, pixel_size=width, pixel_height=sides.pixel_height, voxel_depth=depth
        )
    # Without its record, a table of ours in µm is known by an `x_um` that equals its `x`.
    if recorded.get("position_unit") == MICRONS or (
        "pixel_size" not in recorded and calibration.pixel_size == 1
    ):
        return in_microns(TrackGraph(columns), calibration)
    tracks = with_stated(TrackGraph(columns), calibration)
    return replace(tracks, columns=tracks.columns | columns)


def _spacing(columns: dict[str, np.ndarray], axis: str) -> float | None:
    """The µm in a pixel, if the table has the same position in both."""
    for column in map(Column.of, columns):
        values = columns[column.name]
        if column.key == axis and column.microns and axis in columns and values.dtype.kind in "iuf":
            pixels = columns[axis][np.isfinite(values)]
            if len(pixels) and np.ptp(pixels):
                return (
                    float(f"{np.ptp(values[np.isfinite(values)]) / np.ptp(pixels) * column.microns:.6g}")
                    or None
                )
    return None


def _array(column: pd.Series) -> np.ndarray:
    """Through `object`, whole numbers with blanks between them stay whole."""
    return column.to_numpy(None if isinstance(column.dtype, np.dtype) else object, copy=True)
