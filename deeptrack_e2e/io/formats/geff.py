"""The graph exchange file format, through its own library."""

from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e.data.calibration import microns, seconds
from deeptrack_e2e.data.edges import EdgeTable
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats import record
from deeptrack_e2e.io.formats.table import depths, identifiers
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
        display_hints={"display_horizontal": "x", "display_vertical": "y", "display_time": "frame"},
        extra={record.KEY: record.of(tracks, columns=names)},
    )
    edges = np.column_stack([graph.source, graph.target]).astype(np.uint64)
    # Zarr's threads go on writing after one of them fails, which races with the clearing up. So the
    # files are made in memory, and written here.
    files: dict[str, Any] = {}
    store = require("zarr", "geff", "writing GEFF").storage.MemoryStore(files)
    geff.core_io.write_arrays(store, np.arange(len(tracks), dtype=np.uint64), nodes, edges, {}, metadata)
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


def _axes(tracks: TrackGraph) -> list[dict[str, Any]]:
    def scaled(key: str, unit: str) -> dict[str, Any]:
        return {"scale": tracks.settings[key], "scaled_unit": unit} if tracks.settings.get(key) else {}

    time = {"name": "frame", "type": "time", "unit": "frame"} | scaled("frame_interval", "second")
    space = {"type": "space", "unit": "pixel"} | scaled("pixel_size", "micrometer")
    return [time, *({"name": axis} | space for axis in ("zyx" if depths(tracks).any() else "yx"))]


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
    clock = next((name for name in values if name.lower() == "frame"), time.name)
    frame = values.pop(clock).astype(float)
    if clock == time.name and (time.unit not in (None, "frame") or (frame % 1).any()):
        steps = np.diff(np.unique(frame))
        frame = np.round(frame / (steps.min() if len(steps) else 1))
    columns = {"frame": frame} | {letter: values.pop(axis.name) for letter, axis in named.items()}
    settings = {
        "pixel_size": microns(named["x"].scale, named["x"].scaled_unit),
        "frame_interval": seconds(time.scale, time.scaled_unit),
    }
    return TrackGraph(values | columns, {key: value for key, value in settings.items() if value})
