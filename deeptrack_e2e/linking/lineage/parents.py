"""Gives finished tracks their parents."""

from dataclasses import replace

import numpy as np

from deeptrack_e2e.data.detections import Columns
from deeptrack_e2e.data.edges import components, successive_rows
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.protocols import FieldOfView
from deeptrack_e2e.linking.bodies.relinking import VolumeRelinking
from deeptrack_e2e.linking.lineage.budding import mothers
from deeptrack_e2e.linking.lineage.division import divisions_of_points
from deeptrack_e2e.linking.overlap.families import by_outlines
from deeptrack_e2e.linking.overlap.relinking import Limits, Relinking


def with_lineage(
    tracks: TrackGraph, lineage: str, view: FieldOfView, limits: Limits, keep_ids: bool = False
) -> TrackGraph:
    """Check the links of any masks by their outlines, and add `parent` and `parent_score`.

    Args:
        tracks: In order of frame, without interpolated rows.
        lineage: In "budding" the mother keeps her id. In "division" both daughters get new ones.
        view: As for linking.
        limits: What the outlines may decide.
        keep_ids: Whether the ids stand, and with them any parents that the table has.
    """
    families, chance = np.empty((0, 3), int), np.empty(0)
    if len(tracks) and tracks.masks is not None and (limits.relink or lineage == "division"):
        deep = len(tracks.masks.shape) == 3
        links = VolumeRelinking(tracks, limits, view.voxel) if deep else Relinking(tracks, limits)
        tracks, families, chance = by_outlines(tracks, links.run())
    elif len(tracks) and lineage == "division":
        families, chance = divisions_of_points(tracks.columns, view)
    if lineage == "none" and not limits.relink:
        return tracks
    columns, given = dict(tracks.columns), keep_ids and "parent" in tracks.columns
    if given:
        childless = ~np.isin(columns["particle"][families[:, 0]], columns["parent"])
        families, chance = families[childless], chance[childless]
    child, mother, chance = families[:, 1:].ravel(), families[:, 0].repeat(2), chance.repeat(2)
    if lineage == "budding" and len(tracks):
        child, mother, chance = mothers(columns, view.shape or None)
    elif lineage == "division" and not keep_ids:
        columns |= _parted(columns, child, mother)
    if lineage != "none":
        columns |= _parents(columns, child, mother, chance, given)
    return replace(tracks, columns=columns).take(np.lexsort((columns["particle"], columns["frame"])))


def _parted(columns: Columns, child: np.ndarray, mother: np.ndarray) -> Columns:
    """New ids, under which each mother ends before her daughters."""
    (source, target), link_score = successive_rows(columns["particle"]), columns["link_score"].copy()
    lasting, link_score[child] = ~np.isin(source, mother), np.nan
    particle = components(source[lasting], target[lasting], len(link_score)).astype(int) + 1
    return {"particle": particle, "link_score": link_score}


def _parents(
    columns: Columns, child: np.ndarray, mother: np.ndarray, chance: np.ndarray, given: bool
) -> Columns:
    particle = columns["particle"]
    names, track = np.unique(particle, return_inverse=True)
    parent, score = np.full(len(names), -1), np.full(len(names), np.nan, "float32")
    new = particle[child] != particle[mother]
    parent[track[child[new]]], score[track[child[new]]] = particle[mother[new]], chance[new].round(4)
    if given:
        stated = columns.get("parent_score")
        if stated is None or stated.dtype.kind not in "iuf":
            stated = np.where(columns["parent"] >= 0, 1, np.nan)
        # A score without a parent is the user's word that there is none.
        rows = (columns["parent"] >= 0) | (stated == 1)
        parent[track[rows]], score[track[rows]] = columns["parent"][rows], stated[rows]
    return {"parent": parent[track], "parent_score": score[track]}
