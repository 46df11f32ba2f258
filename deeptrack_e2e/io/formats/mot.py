"""MOTChallenge's boxes: `frame, id, left, top, width, height, score, -1, -1, -1`, all counted from 1."""

import re
from pathlib import Path

import numpy as np

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats import record
from deeptrack_e2e.io.formats.table import (
    as_rows,
    check_flat,
    check_frames_from_zero,
    diameters,
    ids_from_one,
    numeric,
    scores,
)

_TRUTH_COLUMNS = 9


def write(tracks: TrackGraph, path: Path) -> None:
    check_frames_from_zero(tracks, "MOT")
    check_flat(tracks, "MOT")
    tracks = ids_from_one(tracks)
    top, left, height, width = boxes(tracks).T
    frame, particle = tracks.columns["frame"], tracks.columns["particle"]
    decimals = (values.round(6) for values in (left + 1, top + 1, width, height, scores(tracks)))
    with path.open("w", encoding="ascii") as file:
        rows = as_rows([frame + 1, particle, *decimals], np.lexsort((particle, frame)))
        file.writelines(f"{','.join(map(str, row))},-1,-1,-1\n" for row in rows)
    record.write_sidecar(record.with_lineage(tracks), path)


def boxes(tracks: TrackGraph) -> np.ndarray:
    """Each row's first row, first column, height and width: its mask's, or centred on its point."""
    columns, diameter = numeric(tracks), diameters(tracks)
    size = np.column_stack([columns.get(name, diameter) for name in ("box_height", "box_width")]).astype(
        float
    )
    result = np.column_stack([np.column_stack([columns["y"], columns["x"]]) - (size - 1) / 2, size])
    for row, mask in enumerate(tracks.masks or ()):
        if mask.pixels.size:
            result[row] = mask.top, mask.left, *mask.pixels.shape[-2:]
    return result


def read(path: Path) -> TrackGraph:
    """Positions are the boxes' centres. A ground truth's rows that are marked 0 are left out."""
    record.check_whole(path)
    table = _numbers(path.read_text(encoding="utf-8-sig"))
    if table.shape[1] == _TRUTH_COLUMNS and np.isin(table[:, 6], (0, 1)).all():
        table = table[table[:, 6] == 1]
    frame, particle, left, top, width, height = table.T[:6]
    if (particle < 0).any():
        raise InputError(f"{path} has detections without ids, and not tracks")
    columns = {
        "frame": frame - min(frame.min(initial=1), 1),
        "particle": particle,
        "y": (top - 1 + (height - 1) / 2).round(6),
        "x": (left - 1 + (width - 1) / 2).round(6),
        "score": table[:, 6] if table.shape[1] > 6 else np.ones(len(table)),
        "box_height": height,
        "box_width": width,
    }
    return record.restored(TrackGraph(columns), record.read_sidecar(path))


def _numbers(text: str) -> np.ndarray:
    """Programs and spreadsheets also write these with spaces, tabs, or semicolons and decimal commas."""
    text = text.replace(",", ".") if re.match(r"\s*[^,;\s]+[;\t]", text) else text
    text = re.sub(r" *[,;\t] *| +", ",", text.replace('"', ""))
    lines = [line.strip(",") for line in text.splitlines()]
    return np.loadtxt(list(filter(None, lines)), delimiter=",", ndmin=2) if any(lines) else np.empty((0, 7))
