"""Entities in, tracks out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.linking.assignment import components
from deeptrack_e2e.linking.fitting import fit
from deeptrack_e2e.linking.flow import with_flow
from deeptrack_e2e.linking.graph import Edges, Points, Similarity
from deeptrack_e2e.linking.lineage import divisions
from deeptrack_e2e.linking.looks import Looks
from deeptrack_e2e.linking.model import Model
from deeptrack_e2e.linking.selection import joined_within, select
from deeptrack_e2e.linking.windows import weigh
from deeptrack_e2e.tracks import Entities

LONGEST_GIVEN_MEMORY = 1000


@dataclass(frozen=True)
class Links:
    """The entities that were kept, and their tracks.

    Attributes:
        rows: Entity row numbers, ordered by frame and then by particle.
        particle: For each of `rows`, its track's id, from 1.
        score: For each of `rows`, the probability that it is real, given the other frames.
        parent: For each of `rows`, the id of its track's parent or -1. None without lineage.
        settings: What was estimated or given: `step` (root mean square displacement in a frame),
            `search_range` and `memory`.
    """

    rows: np.ndarray
    particle: np.ndarray
    score: np.ndarray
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
    diameter: float | None = None,
) -> Links:
    """Decide which entities are real and join them into tracks.

    Args:
        entities: The candidates, weak ones included.
        similarity: For two arrays of row numbers, logits from -10 to 10 of how alike they look.
        features: Values that change slowly along a track, (N, k). Like `similarity`, they count
            for as much as they prove to be worth in this video.
        uncertainty: Each position's standard deviation along one axis, (N,).
        frame_shape: The field of view, at whose edges objects come and go. By default, the
            smallest box around the entities.
        search_range: The longest link. Estimated if not given.
        memory: The most frames that an object may go unseen. Estimated if not given.
        threshold: The probability that a point needs to be kept, given the other frames.
        motion: If false, positions are not used and `similarity` decides.
        lineage: "none", or "division" to end a track where it splits in two.
        diameter: Of objects that touch and push each other, and so may jump a few times this far.
    """
    check_options(search_range, memory, lineage)
    if not motion and (similarity is None or lineage != "none"):
        raise InputError("linking without motion needs a similarity, and can't find divisions")
    if not len(entities):
        nothing = np.empty(0, np.intp)
        settings = {"step": 0.0, "search_range": search_range or 0.0, "memory": memory or 0}
        return Links(nothing, nothing, np.empty(0), None if lineage == "none" else nothing, settings)
    points = Points.of(entities, uncertainty, frame_shape)
    # Without positions, the whole field of view is one place.
    points = with_flow(points) if motion else replace(points, density=points.density * points.volume)
    features = np.empty((len(entities), 0)) if features is None else np.asarray(features, float)
    features = np.nan_to_num(features, posinf=0, neginf=0)
    model = fit(points, Looks(similarity, features), motion, search_range, memory, diameter)
    kept, score, links = select(points, *weigh(points, model), threshold, guess=not motion)
    if search_range is not None and motion:
        links = joined_within(points, kept, links, search_range)
    families = None if lineage == "none" else divisions(points, kept, links, model)
    return _numbered(points, kept, score, links, families, _settings(points, links, model))


def check_options(search_range: float | None, memory: int | None, lineage: str) -> None:
    """Refuse settings that make no sense."""
    if search_range is not None and not 0 < search_range < np.inf:
        raise InputError(f"the search range must be a positive number, not {search_range}")
    if memory is not None and memory not in range(LONGEST_GIVEN_MEMORY + 1):
        raise InputError(f"memory must be a number of frames from 0 to {LONGEST_GIVEN_MEMORY}, not {memory}")
    if lineage not in ("none", "division"):
        raise InputError(f"lineage must be 'none' or 'division', not {lineage!r}")


def _settings(points: Points, links: Edges, model: Model) -> dict[str, Any]:
    squared = links.squared_lengths(points)
    return {
        "step": float(np.sqrt(np.mean(squared / links.gap))) if len(links) else 0.0,
        "search_range": model.search_range
        or max(model.reach(points), float(np.sqrt(squared.max(initial=0)))),
        "memory": model.turnover.memory,
    }


def _numbered(
    points: Points,
    kept: np.ndarray,
    score: np.ndarray,
    links: Edges,
    families: np.ndarray | None,
    settings: dict[str, Any],
) -> Links:
    """Give the tracks ids in order of appearance."""
    if families is not None:
        links = links[~np.isin(links.source, families[:, 0])]
    track = components(links.source, links.target, len(points))
    particle = np.cumsum(np.bincount(track, kept) > 0)[track]
    rows = np.flatnonzero(kept)
    rows = rows[np.lexsort((particle[rows], points.frame[rows]))]
    if families is None:
        return Links(points.row[rows], particle[rows], score[rows], None, settings)
    parent = np.full(particle.max() + 1, -1)
    parent[particle[families[:, 1:]]] = particle[families[:, :1]]
    return Links(points.row[rows], particle[rows], score[rows], parent[particle[rows]], settings)
