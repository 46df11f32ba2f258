"""The record that goes with a result: what made it, and what its format has no room for."""

import json
import math
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e._version import __version__
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError

KEY = "deeptrack-e2e"
VERSION = 1

Record = dict[str, Any]


def of(tracks: TrackGraph, **more: Any) -> Record:
    """The record of some tracks. Its first key says whose it is, and which version of its layout."""
    return {KEY: VERSION, "written_by": __version__, "settings": _plain(tracks.settings), **_plain(more)}


def with_lineage(tracks: TrackGraph) -> Record:
    """The record for a format that has no parents."""
    if "parent" not in tracks.columns:
        return of(tracks)
    ids, rows = np.unique(tracks.columns["particle"], return_index=True)
    pairs = np.column_stack([ids, tracks.columns["parent"][rows]])
    return of(tracks, parents=pairs[pairs[:, 1] >= 0])


def restored(tracks: TrackGraph, record: Record) -> TrackGraph:
    """Tracks as they were read, with the settings and any parents from their record."""
    columns = dict(tracks.columns)
    if "parents" in record:
        parents, (ids, index) = dict(record["parents"]), np.unique(columns["particle"], return_inverse=True)
        columns["parent"] = np.array([parents.get(i, -1) for i in ids.tolist()], np.int64)[index]
    return replace(tracks, columns=columns, settings=tracks.settings | record.get("settings", {}))


def loads(text: str | bytes | None) -> Record:
    """The record in some text that may be another program's, or {}."""
    try:
        return supported(json.loads(text or "{}"))
    except json.JSONDecodeError, UnicodeDecodeError:
        return {}


def supported(record: Any) -> Record:
    """A record if it is ours, or {}."""
    if not isinstance(record, dict) or KEY not in record:
        return {}
    if record[KEY] > VERSION:
        raise InputError(
            f"these tracks were written by deeptrack-e2e {record.get('written_by')}; upgrade to it"
        )
    return record


def sidecar(path: Path) -> Path:
    """Where the record of a plain text file is kept."""
    return path.with_name(f"{path.name}.json")


def is_ours(path: Path) -> bool:
    """Whether a JSON file is a record, even a damaged one."""
    with path.open("rb") as file:
        return KEY.encode() in file.read(64)


def write_sidecar(record: Record, path: Path) -> None:
    """Put a record beside the file at `path`, one key a line, with that file's size and checksum."""
    record = record | {"bytes": path.stat().st_size, "crc32": _crc32(path)}
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items())
    sidecar(path).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="ascii")


def read_sidecar(path: Path) -> Record:
    """The record beside the file at `path`, or {}."""
    if not sidecar(path).is_file() or not is_ours(sidecar(path)):
        return {}
    if record := loads(sidecar(path).read_bytes()):
        return record
    raise InputError(f"{sidecar(path)} is damaged; delete it to read the tracks without their settings")


def was_changed(path: Path) -> bool:
    """Whether a text file is no longer the one that the record beside it was written for."""
    found, size = read_sidecar(path), path.stat().st_size
    return found.get("bytes", size) != size or ("crc32" in found and found["crc32"] != _crc32(path))


def was_cut(path: Path) -> bool:
    """Whether a text file ends within a row, and lacks more than the last line end of what was written."""
    size = path.stat().st_size
    return 0 < size < read_sidecar(path).get("bytes", 0) - 1 and not _ends_line(path)


def check_whole(path: Path) -> None:
    """Refuse a result that a copy or a download left unfinished."""
    if was_cut(path):
        raise InputError(f"{path} is truncated within a row; if you shortened it yourself, end its last line")


def _ends_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-1, 2)
        return file.read() in b"\r\n"


def _crc32(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while piece := file.read(2**20):
            checksum = zlib.crc32(piece, checksum)
    return checksum


def _plain(value: Any) -> Any:
    """As strict JSON holds it: no NumPy types, and null for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
