"""The graph exchange file format, through its own library."""

import zlib
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e.data.calibration import Calibration, microns, seconds
from deeptrack_e2e.data.edges import EdgeTable
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats import record
from deeptrack_e2e.io.formats.table import depths, identifiers, is_deep
from deeptrack_e2e.io.lengths import in_microns, is_in_microns, with_stated
from deeptrack_e2e.io.numbering import frames_at
from deeptrack_e2e.io.optional import require

_GROUPS = {"tracklet": "tracklet_id", "lineage": "lineage_id"}


def write(tracks: TrackGraph, path: Path) -> None:
    """A node for each row, with every column. A tracklet ends at a bud too, while `particle` goes on."""
    geff, graph = require("geff", "geff", "writing GEFF"), tracks.edges
    names = identifiers(tracks.columns, taken=_GROUPS.values())
    nodes = {names[name]: _property(values) for name, values in tracks.columns.items()}
    nodes[_GROUPS["tracklet"]] = _property(graph.groups(graph.unbranched()))
    nodes[_GROUPS["lineage"]] = _property(graph.groups())
    metadata = geff.GeffMetadata(
        directed=True,
        axes=_axes(tracks),
        node_props_metadata={},
        edge_props_metadata={},
        track_node_props=_GROUPS,
        display_hints={"display_horizontal": "x", "display_vertical": "y", "display_time": "frame"}
        | ({"display_depth": "z"} if is_deep(tracks) else {}),
        extra={record.KEY: record.of(tracks, columns=names)},
    )
    edges = np.column_stack([graph.source, graph.target]).astype(np.uint64)
    # Zarr's threads go on writing after one of them fails, which races with the clearing up. So the
    # files are made in memory, and written here.
    files: dict[str, Any] = {}
    store = require("zarr", "geff", "writing GEFF").storage.MemoryStore(files)
    geff.core_io.write_arrays(store, np.arange(len(tracks), dtype=np.uint64), nodes, edges, {}, metadata)
    metadata = geff.GeffMetadata.read(store)
    metadata.extra[record.KEY]["checksum"] = _checksum(files[name].to_bytes() for name in _graph_files(files))
    metadata.write(store)
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content.to_bytes())


def read(path: Path) -> TrackGraph:
    stored = require("geff", "geff", f"reading {path}").core_io.read_to_memory(path.absolute(), edge_props=[])
    values = {name: _column(node) for name, node in stored["node_props"].items() if _is_scalar(node)}
    found = record.supported(stored["metadata"].extra.get(record.KEY))
    if found:
        tracks = TrackGraph({name: values[key] for name, key in found["columns"].items() if key in values})
    else:
        tracks = _by_axes(values, stored["metadata"].axes or [], path)
    graph = EdgeTable.between(stored["node_ids"], stored["edge_ids"].reshape(-1, 2), tracks.columns["frame"])
    return record.restored(tracks.with_edges(graph), found)


def read_record(path: Path) -> record.Record:
    metadata = require("geff", "geff", f"reading {path}").GeffMetadata.read(path.absolute())
    return record.supported(metadata.extra.get(record.KEY))


def was_changed(path: Path) -> bool:
    names = _graph_files(file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file())
    written = read_record(path).get("checksum")
    return written is not None and written != _checksum((path / name).read_bytes() for name in names)


def _graph_files(names: Iterable[str]) -> list[str]:
    """Those of the nodes and edges. The others hold the record, or are a file manager's."""
    return sorted(name for name in names if "/" in name and not name.endswith((".DS_Store", "Thumbs.db")))


def _checksum(contents: Iterable[bytes]) -> int:
    return reduce(lambda checksum, content: zlib.crc32(content, checksum), contents, 0)


def _axes(tracks: TrackGraph) -> list[dict[str, Any]]:
    def scaled(scale: float | None, unit: str) -> dict[str, Any]:
        return {"scale": scale, "scaled_unit": unit} if scale else {}

    def space(axis: str) -> dict[str, Any]:
        if is_in_microns(tracks):
            return {"unit": "micrometer"}
        return {"unit": "pixel"} | scaled(calibration.spacing.get(axis), "micrometer")

    calibration = Calibration.from_record(tracks.settings)
    # Uneven frames have no scale. Their times are in `time_s`.
    interval = calibration.frame_interval if calibration.even else None
    time = {"name": "frame", "type": "time", "unit": "frame"} | scaled(interval, "second")
    axes = "zyx" if is_deep(tracks) or depths(tracks).any() else "yx"
    return [time, *({"name": axis, "type": "space"} | space(axis) for axis in axes)]


def _property(values: np.ndarray) -> dict[str, Any]:
    if values.dtype.kind in "buif":
        return {"values": values, "missing": None}
    import pandas as pd

    missing = pd.isna(values)
    kind = pd.api.types.infer_dtype(values[~missing])
    dtype, blank = {"integer": (np.int64, 0), "boolean": (bool, False)}.get(kind, (str, ""))
    filled = np.where(missing, blank, values.astype(object)).astype(dtype)
    return {"values": filled, "missing": missing if missing.any() else None}


def _is_scalar(node: dict[str, Any]) -> bool:
    values = node["values"]
    return values.ndim == 1 and not (len(values) and isinstance(values[0], np.ndarray))


def _column(node: dict[str, Any]) -> np.ndarray:
    values = node["values"] if node["values"].dtype.kind in "buif" else node["values"].astype(object)
    if node["missing"] is None or not node["missing"].any():
        return values
    blank = np.array(np.nan if values.dtype.kind == "f" else None)
    return np.where(node["missing"], blank, values)


def _by_axes(values: dict[str, np.ndarray], axes: list[Any], path: Path) -> TrackGraph:
    """Another program's graph. Axes are known by the last letter of their names, or else by their order."""
    time = next((axis for axis in axes if axis.type == "time"), None)
    space = [axis for axis in axes if axis.type == "space"]
    if time is None or len(space) < 2:
        raise InputError(f"{path} needs an axis of type time and two of type space")
    letters = [axis.name[-1].lower() for axis in space]
    named = dict(zip(letters if {"y", "x"} <= set(letters) else "zyx"[-len(space) :], space, strict=True))
    frame, timed = _frames(values, time)
    columns = {"frame": frame} | {letter: values.pop(axis.name) for letter, axis in named.items()}
    sides = {letter: microns(axis.scale, axis.scaled_unit) for letter, axis in named.items()}
    units = {letter: microns(1, axis.unit) for letter, axis in named.items()}
    if units["x"] and units["y"]:
        columns |= {
            letter: columns[letter] * (sides[letter] or units[letter] or units["x"]) for letter in named
        }
        # What else has a length is in the unit of x.
        columns |= {letter: columns[letter] / units["x"] for letter in named}
        return in_microns(TrackGraph(values | columns), timed, units["x"])
    stated = Calibration.stated("", sides["y"], sides["x"], None, sides.get("z") or units.get("z"))
    calibration = replace(stated, frame_interval=timed.frame_interval, stamps=timed.stamps)
    return with_stated(TrackGraph(values | columns), calibration)


def _frames(values: dict[str, np.ndarray], time: Any) -> tuple[np.ndarray, Calibration]:
    """The nodes' frame numbers and those frames' times. The time axis may be in frames or in any unit."""
    times, tick = values[time.name].astype(float), seconds(1, time.unit)
    if numbered := next((name for name in values if name.lower() == "frame"), None):
        frame = values.pop(numbered).astype(float)
    else:
        del values[time.name]
        frame = frames_at(times) if tick or (times % 1).any() else times
    tick = seconds(time.scale, time.scaled_unit) or tick
    return frame, Calibration().with_times(frame, times * tick, "GEFF") if tick else Calibration()
