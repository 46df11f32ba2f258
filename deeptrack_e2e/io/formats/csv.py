"""A plain table, as trackpy and spreadsheets take it."""

import csv
import io
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.io.formats import record
from deeptrack_e2e.io.formats.arrow import from_arrow, to_arrow
from deeptrack_e2e.io.spreadsheets import as_spreadsheet_text, from_spreadsheet_text

log = logging.getLogger("deeptrack_e2e")

_ROWS_AT_ONCE = 2**15


def write(tracks: TrackGraph, path: Path, **more: Any) -> None:
    """The table, and beside it the record, with the columns' types and `more`."""
    arrays = {name: to_arrow(_escaped(values)) for name, values in tracks.columns.items()}
    with path.open("wb") as file:
        file.write(_header(arrays))
        for start in range(0, len(tracks), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            piece = {
                name: _shown(arrays[name][rows], values[rows]) for name, values in tracks.columns.items()
            }
            arrow_csv.write_csv(pa.table(piece), file, arrow_csv.WriteOptions(include_header=False))
    types = {name: str(array.type) for name, array in arrays.items()}
    record.write_sidecar(record.of(tracks, columns=types, **more), path)


def read(path: Path) -> TrackGraph:
    """Our own table with the types that it had, or any other as a spreadsheet may have saved it."""
    record.check_whole(path)
    found = record.read_sidecar(path)
    types = found.get("columns", {})
    with path.open("rb") as file:
        untouched = found.get("bytes") == path.stat().st_size and file.read(len(_header(types))) == _header(
            types
        )
        if untouched:
            file.seek(0)
            return record.restored(TrackGraph(_read_typed(file, types)), found)
    from deeptrack_e2e.io.formats.foreign import with_ids
    from deeptrack_e2e.io.points import read_points

    tracks = with_ids(read_points(path, found.get("settings")), str(path))
    if len(tracks) < (written := found.get("settings", {}).get("points", 0)):
        log.warning("Warning: %s has %d of the %d rows that were written", path, len(tracks), written)
    # A header with a unit is not one that we wrote, so the record is of another table.
    return tracks if "table_unit" in tracks.settings else record.restored(tracks, found)


def _header(names: Iterable[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line, lineterminator="\r\n").writerow(map(as_spreadsheet_text, names))
    return line.getvalue().removesuffix("\r\n").encode() + b"\n"


def _escaped(values: np.ndarray) -> np.ndarray:
    return np.frompyfunc(as_spreadsheet_text, 1, 1)(values) if values.dtype.kind in "OUT" else values


def _shown(array: pa.Array, values: np.ndarray) -> pa.Array:
    """Arrow writes 1.0 as 1, and pandas would take a column of those for integers."""
    if values.dtype.kind != "f" or not ((values == np.round(values)) & (np.abs(values) < 1e15)).all():
        return array
    tenths = pa.py_buffer(values.astype(np.int64) * 10)
    return pa.Array.from_buffers(pa.decimal64(18, 1), len(values), [None, tenths])


def _read_typed(file: io.BufferedReader, types: dict[str, str]) -> dict[str, np.ndarray]:
    simple = {name: pa.type_for_alias(kind) for name, kind in types.items() if kind.isalnum()}
    table = arrow_csv.read_csv(
        file,
        arrow_csv.ReadOptions(column_names=list(types), skip_rows_after_names=1, use_threads=False),
        arrow_csv.ParseOptions(newlines_in_values=True),
        arrow_csv.ConvertOptions(
            column_types=simple, null_values=[""], strings_can_be_null=True, quoted_strings_can_be_null=False
        ),
    )
    unescaped = np.frompyfunc(from_spreadsheet_text, 1, 1)
    columns = {name: from_arrow(table[name]) for name in types}
    return {name: unescaped(values) if values.dtype == object else values for name, values in columns.items()}
