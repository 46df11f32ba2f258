"""Entities in, tracks out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.linking.assignment import components, match_by_gap
from deeptrack_e2e.linking.beliefs import Beliefs
from deeptrack_e2e.linking.fitting import fit
from deeptrack_e2e.linking.flow import with_flow
from deeptrack_e2e.linking.graph import Points, Similarity
from deeptrack_e2e.linking.looks import Looks
from deeptrack_e2e.linking.model import Problem
from deeptrack_e2e.tracks import Entities


@dataclass(frozen=True)
class Links:
    """The entities that were kept, and their tracks.

    Attributes:
        rows: Entity row numbers, ordered by frame and then by particle.
        particle: For each of `rows`, its track's id, from 1.
        parent: For each of `rows`, the id of its track's parent or -1. None without lineage.
        settings: What was estimated or given: `step` (root mean square displacement in a frame),
            `search_range` and `memory`.
    """

    rows: np.ndarray
    particle: np.ndarray
    parent: np.ndarray | None
    settings: dict[str, Any]


def link_entities(
    entities: Entities,
    *,
    similarity: Similarity | None = None,
    features: np.ndarray | None = None,
    uncertainty: np.ndarray | None = None,
    frame_shape: tuple[int, ...] | None = None,
    search_range: float | None = None,
    memory: int | None = None,
    threshold: float = 0.5,
    motion: bool = True,
    lineage: str = "none",
) -> Links:
    """Decide which entities are real and join them into tracks."""
    if not motion and similarity is None:
        raise InputError("linking without motion needs a similarity")
    if not len(entities):
        nothing = np.empty(0, np.intp)
        return Links(
            nothing, nothing, None, {"step": 0.0, "search_range": search_range or 0.0, "memory": memory or 0}
        )
    points = _points(entities, uncertainty, frame_shape, motion)
    points = with_flow(points) if motion else points
    looks = Looks(
        similarity, np.empty((len(entities), 0)) if features is None else np.asarray(features, float)
    )
    model = fit(points, looks, motion, search_range, memory)
    problem = Problem.of_neighbouring_frames(points, model)
    problem.beliefs.sweep(4)
    problem = problem.with_gaps()
    problem.beliefs.sweep(12)
    kept, edges = _real(problem.beliefs, threshold), problem.edges
    gain = (problem.beliefs.link - 0.3) * (kept[edges.source] & kept[edges.target])
    links = edges[match_by_gap(edges, gain, len(points))]
    track = components(links.source, links.target, len(points))
    kept &= np.bincount(track, points.score)[track] >= threshold
    rows = np.flatnonzero(kept)
    particle = np.unique(track[rows], return_inverse=True)[1] + 1
    order = np.lexsort((particle, points.frame[rows]))
    squared = ((points.position[links.target] - points.position[links.source]) ** 2).sum(axis=1) / links.gap
    step = float(np.sqrt(squared.mean())) if len(links) else 0.0
    settings = {"step": step, "search_range": model.reach(points), "memory": model.turnover.memory}
    return Links(points.row[rows[order]], particle[order], None, settings)


def _real(beliefs: Beliefs, threshold: float) -> np.ndarray:
    points = beliefs.points
    whole, first, second = points.readings.T
    real, two = beliefs.real.copy(), (beliefs.real[first] + beliefs.real[second]) / 2
    real[whole] += two
    kept = (real >= threshold) | (points.score >= 1 - (1 - threshold) / 5)
    split = two > beliefs.real[whole]
    kept[first] = kept[second] = kept[whole] & split
    kept[whole] &= ~split
    return kept


def _points(
    entities: Entities, uncertainty: np.ndarray | None, frame_shape: tuple[int, ...] | None, motion: bool
) -> Points:
    row = np.argsort(entities.frame, kind="stable")
    frame, position = entities.frame[row].astype(np.intp), entities.position[row].astype(float)
    score, part_of = np.clip(entities.score[row].astype(float), 0, 1), entities.part_of[row]
    parts = np.flatnonzero(part_of >= 0)
    parts = parts[np.argsort(part_of[parts], kind="stable")].reshape(-1, 2)
    readings = np.column_stack([np.argsort(row)[part_of[parts[:, 0]]], parts])
    low, high = (
        (position.min(0), position.max(0)) if frame_shape is None else (-0.5, np.array(frame_shape) - 0.5)
    )
    sides = (
        np.maximum(high - low, 0.1 * np.max(high - low)) if np.any(high > low) else np.ones(position.shape[1])
    )
    count = max(score[part_of < 0].sum() / (np.count_nonzero(np.diff(frame)) + 1), 1)
    return Points(
        row=row,
        frame=frame,
        position=position,
        score=score,
        noise=np.zeros(len(row)) if uncertainty is None else uncertainty[row].astype(float) ** 2,
        margin=np.maximum(np.minimum(position - low, high - position).min(axis=1), 0),
        before=frame - frame[0],
        after=frame[-1] - frame,
        density=np.full(len(row), count / np.prod(sides) if motion else count),
        flow=np.zeros_like(position),
        spread=np.ones(len(row)),
        readings=readings,
    )
