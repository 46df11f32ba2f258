"""Gives finished tracks their parents."""

from dataclasses import replace

import numpy as np

from deeptrack_e2e.data.detections import Detections, positions, stable_features
from deeptrack_e2e.data.edges import components, successive_rows
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.protocols import FieldOfView
from deeptrack_e2e.linking.edges import Edges
from deeptrack_e2e.linking.lineage.budding import NECK, mothers
from deeptrack_e2e.linking.lineage.division import divisions
from deeptrack_e2e.linking.motion.linker import MotionLinker

LINEAGES = ("none", "division", "budding")


def with_lineage(tracks: TrackGraph, lineage: str, view: FieldOfView, keep_ids: bool = False) -> TrackGraph:
    """Add `parent` and `parent_score` to a table that is in order of frame.

    Args:
        tracks: Without interpolated rows. The necks that a model lent them are used up.
        lineage: In "budding" the mother keeps her id. In "division" both daughters get new ones.
        view: As for linking.
        keep_ids: Whether a daughter that was taken for her mother keeps that id all the same.
    """
    columns = {name: values for name, values in tracks.columns.items() if name not in NECK}
    with_necks, tracks = tracks.columns, replace(tracks, columns=columns)
    if lineage == "none":
        return tracks
    child, mother, chance = np.empty(0, int), np.empty(0, int), np.empty(0)
    if len(tracks) and lineage == "budding":
        child, mother, chance = mothers(with_necks, view.shape or None)
    elif len(tracks):
        tracks, child, mother, chance = _divided(tracks, view, keep_ids)
    particle = tracks.columns["particle"]
    names, track = np.unique(particle, return_inverse=True)
    parent, score = np.full(len(names), -1), np.full(len(names), np.nan, "float32")
    parent[track[child]], score[track[child]] = particle[mother], chance.round(4)
    tracks = replace(tracks, columns=tracks.columns | {"parent": parent[track], "parent_score": score[track]})
    return tracks.take(np.lexsort((particle, tracks.columns["frame"])))


def _divided(
    tracks: TrackGraph, view: FieldOfView, keep_ids: bool
) -> tuple[TrackGraph, np.ndarray, np.ndarray, np.ndarray]:
    columns, count = dict(tracks.columns), len(tracks)
    cells = Detections(columns["frame"], positions(columns), features={"stable": stable_features(columns)})
    diameter = None
    if tracks.masks is not None:
        diameter = view.diameter or 2 * np.sqrt(np.median(columns["area"]) / np.pi)
    fitted = MotionLinker(diameter=diameter).fit(cells, view)
    points, (source, target) = fitted.points, successive_rows(columns["particle"])
    assert points is not None
    assert fitted.model is not None
    gap = points.frame[target] - points.frame[source]
    step = points.position[target] - points.position[source] - gap[:, None] * points.flow[source]
    families, chance = divisions(points, Edges(source, target, gap, step), fitted.model)
    child, mother = families[:, 1:].ravel(), families[:, 0].repeat(2)
    if not keep_ids:
        lasting = ~np.isin(source, mother)
        columns["particle"] = components(source[lasting], target[lasting], count).astype(int) + 1
        columns["link_score"] = np.where(np.isin(np.arange(count), child), np.nan, columns["link_score"])
    new = columns["particle"][child] != columns["particle"][mother]
    return replace(tracks, columns=columns), child[new], mother[new], chance.repeat(2)[new]
