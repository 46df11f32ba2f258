"""What the report's page is told about the tracks. page/data.js reads it."""

import json
import shlex
import zlib
from dataclasses import asdict
from typing import Any

import numpy as np

from deeptrack_e2e._version import __version__
from deeptrack_e2e.analysis import cells, corrections
from deeptrack_e2e.analysis.columns import size_name, sizes
from deeptrack_e2e.analysis.diffusion import Diffusion
from deeptrack_e2e.analysis.paths import Paths, filled_in, numbers, track_order
from deeptrack_e2e.analysis.sizes import SizeUnit
from deeptrack_e2e.analysis.summary import Results, are_cells
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.masks import Masks
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats.table import is_deep
from deeptrack_e2e.report.doubts import DOUBTFUL, doubts
from deeptrack_e2e.report.footage import Footage
from deeptrack_e2e.report.marks import outlines, ring_radius
from deeptrack_e2e.report.names import beside

_GRAINS = 10**5  # across the view: how finely positions are kept
_STEP_BINS = 40
_PROJECTED = "The picture shows the volumes from above, as their maximum along z."
MOST_DOUBTS = 300  # of each kind


def content(results: Results, footage: Footage, name: str) -> dict[str, Any]:
    """Plain values that JSON can hold."""
    tracks = results.tracks.take(track_order(results.tracks))
    frames, side = footage.frames, max(footage.box[2:])
    units, of_cells = results.units, are_cells(tracks)
    tick, unit = units.clock(len(frames) * frames.step)
    return {
        "name": name,
        "version": __version__,
        "settings": {
            key: _as_text(value) for key, value in tracks.settings.items() if value not in (None, {})
        },
        "frames": {"start": frames.start, "step": frames.step, "count": max(len(frames), 1)},
        "box": footage.box,
        "radius": ring_radius(tracks, side),
        "units": asdict(units) | {"tick": tick, "clock": unit},
        "clock": (_ticks(tracks, frames, units) * tick).tolist(),
        "size": asdict(size := SizeUnit.of(tracks, units)) | {"label": size.label},
        "cells": of_cells,
        "budding": cells.buds(tracks, cells.families(tracks)),
        "lineage": numbers(tracks, "parent") is not None,
        "results": results.text.splitlines() + [_PROJECTED] * is_deep(tracks),
        "rows": _rows(tracks, frames, side / _GRAINS),
        "outlines": None if tracks.masks is None else _outlines(tracks.masks),
        "tracks": _tracks(tracks),
        "summary": {key: _plain(column.to_numpy()) for key, column in results.table.items()},
        "steps": _steps(tracks, units),
        "msd": None if of_cells else _msd(results.diffusion),
        "doubts": _doubts(tracks),
        "corrections": _corrections(tracks, name),
    }


def _ticks(tracks: TrackGraph, frames: range, units: Units) -> np.ndarray:
    """Each frame's time in typical intervals. The table's times count unless the user gave another pace."""
    calibration, times = Calibration.from_record(tracks.settings), numbers(tracks, "time_s")
    if times is not None and units.has_time:
        calibration = calibration.with_times(tracks.columns["frame"], times, "the table")
        calibration = calibration.overridden(interval=units.frame)
    return calibration.ticks(frames or [frames.start])


def _doubts(tracks: TrackGraph) -> dict[str, Any]:
    found = doubts(tracks)
    listed = found.groupby("birth").head(MOST_DOUBTS)
    columns = {name: _plain(listed[name].to_numpy()) for name in ("row", "birth", "score")}
    return columns | {"total": len(found), "doubtful": DOUBTFUL, "scored": "link_score" in tracks.columns}


def _corrections(tracks: TrackGraph, name: str) -> dict[str, Any]:
    steps, ids = beside(name, "corrections").name, corrections.fingerprint(tracks)
    # Another video's tracks, or these after an edit, may have the same ids.
    places = np.column_stack([tracks.columns["y"], tracks.columns["x"]]).astype("<f4").round(1)
    earlier = repr(tracks.settings.get("corrections")).encode()
    painted = ["--masks", note["masks"]] if (note := tracks.settings.get("painted_over")) else []
    return {
        "file": steps,
        "version": corrections.VERSION,
        "tracks": ids,
        "key": f"deeptrack-e2e {ids} {zlib.crc32(places.tobytes() + earlier):08x}",
        "grammar": corrections.GRAMMAR,
        "command": shlex.join(["e2e-track", "edit", name, steps, *painted, "--report"]),
    }


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def _plain(values: np.ndarray | None) -> list[Any] | None:
    """Floats to four digits, and None for NaN."""
    if values is None or values.dtype.kind != "f":
        return None if values is None else values.tolist()
    plain, finite = values.astype(object), np.isfinite(values)
    broken = finite & (values != values.round())
    plain[broken], plain[~finite] = [float(f"{x:.4g}") for x in values[broken].tolist()], None
    return plain.tolist()


def _rows(tracks: TrackGraph, frames: range, grain: float) -> dict[str, Any]:
    """Times and places are whole numbers and differences from the row before, which compress well."""
    columns = {axis: np.nan_to_num(tracks.columns[axis].astype(float)) / grain for axis in "yx"}
    columns["time"] = (tracks.columns["frame"] - frames.start) / frames.step
    return {
        name: np.diff(values.round().astype(np.int64), prepend=0).tolist() for name, values in columns.items()
    } | {
        "grain": grain,
        "filled": filled_in(tracks).astype(int).tolist(),
        "area": _plain(numbers(tracks, "area")),
        "volume": _plain(sizes(tracks)) if size_name(tracks) == "volume" else None,
    }


def _tracks(tracks: TrackGraph) -> dict[str, Any]:
    ids, starts, lengths = np.unique(tracks.columns["particle"], return_index=True, return_counts=True)
    score = numbers(tracks, "parent_score")
    return {
        "id": ids.tolist(),
        "length": lengths.tolist(),
        "mother": cells.families(tracks).mother.tolist(),
        "motherScore": None if score is None else _plain(score[starts]),
    }


def _outlines(masks: Masks) -> dict[str, list[int]]:
    """The pieces of each row, the corners of each piece, and each corner's step from the one before."""
    shapes = [outlines(mask, max(0.7, max(mask.pixels.shape) / 80)) for mask in masks]
    pieces = [piece for shape in shapes for piece in shape]
    x, y = np.diff(np.concatenate([np.zeros((1, 2), np.int32), *pieces]), axis=0).T.tolist()
    return {
        "pieces": [len(shape) for shape in shapes],
        "corners": [len(piece) for piece in pieces],
        "x": x,
        "y": y,
    }


def _steps(tracks: TrackGraph, units: Units) -> dict[str, Any] | None:
    lengths = np.sqrt(Paths.of(tracks).squared_steps(1)[1]) * units.pixel
    if not len(lengths):
        return None
    counts, edges = np.histogram(lengths, _STEP_BINS, (0, lengths.max() or 1))
    return {"counts": counts.tolist(), "width": edges[1]}


def _msd(result: Diffusion | InputError) -> dict[str, Any] | None:
    if isinstance(result, InputError):
        return None
    table = result.msd
    return {
        "lag": table.lag.tolist(),
        "measured": table.msd.tolist(),
        "withDrift": None if result.drift is None else table.uncorrected.tolist(),
        "fitLag": result.fit_range,
        "fit": result.line(np.array(result.fit_range)).tolist(),
    }
