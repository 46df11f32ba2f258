"""Gives finished tracks their parents."""

from dataclasses import replace

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.linking.assignment import components
from deeptrack_e2e.linking.lineage.budding import mothers
from deeptrack_e2e.linking.lineage.division import divisions
from deeptrack_e2e.linking.motion.linker import Evidence, Rules, size_features
from deeptrack_e2e.linking.motion.points import Edges

LINEAGES = ("none", "division", "budding")


def with_lineage(
    tracks: TrackGraph, lineage: str, rules: Rules, features: np.ndarray | None = None, keep_ids: bool = False
) -> TrackGraph:
    """Add `parent` and `parent_score` to a table that is in order of frame.

    Args:
        tracks: Without interpolated rows.
        lineage: In "budding" the mother keeps her id. In "division" both daughters get new ones.
        rules: As for linking.
        features: As for `Evidence`. By default the area, if there is one.
        keep_ids: Whether a daughter that was taken for her mother keeps that id all the same.
    """
    tracks = replace(tracks, settings=tracks.settings | {"lineage": lineage})
    if lineage == "none":
        return tracks
    child, mother, chance = np.empty(0, int), np.empty(0, int), np.empty(0)
    if len(tracks) and lineage == "budding":
        child, mother, chance = mothers(tracks.columns, rules.frame_shape)
    elif len(tracks):
        tracks, child, mother, chance = _divided(tracks, rules, features, keep_ids)
    particle = tracks.columns["particle"]
    names, track = np.unique(particle, return_inverse=True)
    parent, score = np.full(len(names), -1), np.full(len(names), np.nan, "float32")
    parent[track[child]], score[track[child]] = particle[mother], chance.round(4)
    tracks = replace(tracks, columns=tracks.columns | {"parent": parent[track], "parent_score": score[track]})
    return tracks.take(np.lexsort((particle, tracks.columns["frame"])))


def successive_rows(particle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two ends of every link, in a table that is in order of frame."""
    order = np.argsort(particle, kind="stable")
    same = np.diff(particle[order]) == 0
    return order[:-1][same], order[1:][same]


def _divided(
    tracks: TrackGraph, rules: Rules, features: np.ndarray | None, keep_ids: bool
) -> tuple[TrackGraph, np.ndarray, np.ndarray, np.ndarray]:
    columns, count = dict(tracks.columns), len(tracks)
    if features is None and "area" in columns:
        features = size_features(columns["area"])
    detections = Detections(columns["frame"], positions(columns), np.ones(count), np.full(count, -1))
    evidence = Evidence(detections, features=features)
    points, (source, target) = rules.points(evidence), successive_rows(columns["particle"])
    gap = points.frame[target] - points.frame[source]
    step = points.position[target] - points.position[source] - gap[:, None] * points.flow[source]
    families, chance = divisions(points, Edges(source, target, gap, step), rules.fitted(points, evidence))
    child, mother = families[:, 1:].ravel(), families[:, 0].repeat(2)
    if not keep_ids:
        lasting = ~np.isin(source, mother)
        columns["particle"] = components(source[lasting], target[lasting], count).astype(int) + 1
        columns["link_score"] = np.where(np.isin(np.arange(count), child), np.nan, columns["link_score"])
    new = columns["particle"][child] != columns["particle"][mother]
    return replace(tracks, columns=columns), child[new], mother[new], chance.repeat(2)[new]


def positions(columns: dict[str, np.ndarray]) -> np.ndarray:
    """(z, y, x) if a table has several depths, and else (y, x)."""
    deep = "z" in columns and len(np.unique(columns["z"])) > 1
    return np.column_stack([columns[axis] for axis in "zyx"[not deep :]]).astype(float)
