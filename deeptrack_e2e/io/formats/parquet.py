"""Parquet, with the record in the file's metadata."""

import json
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.io.formats import record
from deeptrack_e2e.io.formats.arrow import from_arrow, to_arrow


def write(tracks: TrackGraph, path: Path) -> None:
    arrays = {name: to_arrow(values) for name, values in tracks.columns.items()}
    with path.open("wb") as file:
        parquet.write_table(pa.table(arrays, metadata={record.KEY: json.dumps(record.of(tracks))}), file)


def read(path: Path) -> TrackGraph:
    with path.open("rb") as file:
        table = parquet.ParquetFile(file).read()
    if (found := read_record(path)) and {"frame", "particle", "y", "x"} <= set(table.column_names):
        return record.restored(
            TrackGraph({name: from_arrow(table[name]) for name in table.column_names}), found
        )
    from deeptrack_e2e.io.formats.foreign import with_ids
    from deeptrack_e2e.io.points import standard_points

    return with_ids(standard_points(table.to_pandas(), str(path)), str(path))


def read_record(path: Path) -> record.Record:
    with path.open("rb") as file:
        return record.loads((parquet.read_schema(file).metadata or {}).get(record.KEY.encode()))
