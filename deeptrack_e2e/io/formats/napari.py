"""The arguments of napari's tracks layer."""

from typing import Any

import numpy as np

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.io.formats.table import depths, ids_from_one, is_deep, numeric


def to_napari(tracks: TrackGraph) -> tuple[np.ndarray, dict[str, Any], str]:
    """(data, keywords, "tracks"), as napari describes a layer: `viewer.add_tracks(data, **keywords)`."""
    if tracks.columns["particle"].min(initial=0) < 0:
        tracks = ids_from_one(tracks)
    edges, ids = tracks.edges, _stretches(tracks)
    graph: dict[int, list[int]] = {}
    for parent, child in zip(ids[edges.source].tolist(), ids[edges.target].tolist(), strict=True):
        if parent != child:
            graph.setdefault(child, []).append(parent)
    order = np.lexsort((tracks.columns["frame"], ids))
    tracks = tracks.take(order)
    columns, z = numeric(tracks), depths(tracks)
    axes = [ids[order], columns.pop("frame"), *([z] if is_deep(tracks) else [])]
    data = np.column_stack([*axes, columns.pop("y"), columns.pop("x")]).astype(float)
    keywords = {
        "features": columns,
        "graph": graph,
        "color_by": "particle",
        "metadata": dict(tracks.settings),
    }
    return data, keywords, "tracks"


def _stretches(tracks: TrackGraph) -> np.ndarray:
    """napari joins a track to the end of its parent, so a mother goes on under a new id after each bud."""
    edges, particle = tracks.edges, tracks.columns["particle"]
    stretch = edges.groups(edges.unbranched() & (particle[edges.source] == particle[edges.target]))
    goes_on = (particle[edges.source] == particle[edges.target]) & ~edges.unbranched()
    later = np.sort(stretch[edges.target[goes_on]])
    return np.where(
        np.isin(stretch, later), particle.max(initial=0) + 1 + np.searchsorted(later, stretch), particle
    )
