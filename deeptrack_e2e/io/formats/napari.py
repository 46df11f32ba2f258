"""The arguments of napari's tracks layer."""

from typing import Any

import numpy as np

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.io.formats.table import depths, ids_from_one, numeric


def to_napari(tracks: TrackGraph) -> tuple[np.ndarray, dict[str, Any], str]:
    """(data, keywords, "tracks"), as napari describes a layer: `viewer.add_tracks(data, **keywords)`."""
    if tracks.columns["particle"].min(initial=0) < 0:
        tracks = ids_from_one(tracks)
    tracks = tracks.take(np.lexsort((tracks.columns["frame"], tracks.columns["particle"])))
    columns, z = numeric(tracks), depths(tracks)
    axes = [columns.pop("particle"), columns.pop("frame"), *([z] if len(np.unique(z)) > 1 else [])]
    data = np.column_stack([*axes, columns.pop("y"), columns.pop("x")]).astype(float)
    ids, firsts = np.unique(tracks.columns["particle"], return_index=True)
    parents = columns["parent"][firsts] if "parent" in columns else np.full(len(ids), -1)
    known = np.isin(parents, ids)
    graph = {
        child: [parent] for child, parent in zip(ids[known].tolist(), parents[known].tolist(), strict=True)
    }
    return data, {"features": columns, "graph": graph, "metadata": dict(tracks.settings)}, "tracks"
