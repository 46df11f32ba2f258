"""Detections that are all in memory, linked as a video's are."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.protocols import FieldOfView
from deeptrack_e2e.data.video import POINTS_A_BATCH
from deeptrack_e2e.linking.motion.linker import MotionLinker
from deeptrack_e2e.linking.motion.points import Similarity
from deeptrack_e2e.linking.stitching import stitched
from deeptrack_e2e.linking.table import LinkedTable
from deeptrack_e2e.linking.windows import link_windows
from deeptrack_e2e.runtime.windows import DetectionStore


@dataclass(frozen=True)
class Links:
    """The detections that were kept, and their tracks.

    Attributes:
        rows: Row numbers, ordered by frame and then by particle.
        particle: For each of `rows`, its track's id, from 1.
        score: For each of `rows`, the probability that it is real, given the other frames.
        link_score: For each of `rows`, the probability of the link to it. NaN at a track's start.
        settings: What was estimated or given: `step` (root mean square displacement in a frame),
            `search_range` and `memory`.
    """

    rows: np.ndarray
    particle: np.ndarray
    score: np.ndarray
    link_score: np.ndarray
    settings: dict[str, Any]


def link_entities(
    entities: Detections,
    *,
    similarity: Similarity | None = None,
    features: np.ndarray | None = None,
    uncertainty: np.ndarray | None = None,
    frame_shape: tuple[int, ...] | None = None,
    motion: bool = True,
    **options: Any,
) -> Links:
    """Decide which detections are real and join them.

    Args:
        entities: The candidates, weak ones included, in any order.
        similarity: For two arrays of row numbers, logits from -10 to 10 of how alike they look.
        features: The `stable` features of `Detections`, and `uncertainty` is as there.
        frame_shape: The field of view. By default, the smallest box around the detections.
        motion: If false, positions are not used and the similarity decides.
        **options: Those of `MotionLinker`.
    """

    def in_window(window: Detections, with_motion: bool) -> Similarity | None:
        row = window.measurements["row"]
        return similarity and (lambda first, second: similarity(row[first], row[second]))

    found = replace(
        entities,
        frame=entities.frame.astype(np.int64),
        measurements={"row": np.arange(len(entities))},
        uncertainty=entities.uncertainty if uncertainty is None else uncertainty,
        features=entities.features if features is None else {"stable": features},
    )[np.argsort(entities.frame, kind="stable")]
    starts = np.unique(np.searchsorted(found.frame, found.frame[POINTS_A_BATCH::POINTS_A_BATCH]))
    store = DetectionStore(found[rows] for rows in np.split(np.arange(len(found)), starts))
    linker = MotionLinker(link_by="both" if motion else "attention", similarity=in_window, **options)
    settings = linker.fit(store.sample(), FieldOfView(frame_shape or ()))
    table = LinkedTable.of(link_windows(store, linker, settings), store, ())
    table.keep(table.confirmed(settings.threshold or 0))
    columns = stitched(table.columns, settings)
    rows, particle, score, link_score = (columns[name] for name in ("row", "particle", "score", "link_score"))
    used = {"search_range": settings.covering(table.longest).search_range, "memory": settings.memory}
    return Links(rows, particle, score, link_score, {"step": table.step} | used)
