"""Detections that are all in memory, linked as a video's are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.linking.gathering import gather
from deeptrack_e2e.linking.motion.linker import Evidence, MotionLinker, Rules
from deeptrack_e2e.linking.motion.points import Similarity
from deeptrack_e2e.linking.windows import DetectionStore

_PIECE = 1000
MOST_A_FRAME = 200_000


@dataclass(frozen=True)
class Links:
    """The detections that were kept, and their tracks.

    Attributes:
        rows: Entity row numbers, ordered by frame and then by particle.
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
    detections: Detections,
    *,
    similarity: Similarity | None = None,
    features: np.ndarray | None = None,
    uncertainty: np.ndarray | None = None,
    **rules: Any,
) -> Links:
    """Decide which detections are real and join them. The keywords are those of `Evidence` and `Rules`."""

    def evidence_of(window: Detections) -> Evidence:
        row = window.measurements["row"]
        return Evidence(
            window,
            similarity and (lambda first, second: similarity(row[first], row[second])),
            None if features is None else features[row],
            None if uncertainty is None else uncertainty[row],
        )

    given, store = Rules(**rules), DetectionStore(_pieces(detections))
    linker = MotionLinker(store.sample(), evidence_of, given)
    table = gather(store, linker, lambda window, rows: {"row": window.measurements["row"][rows]})
    table.keep(table.confirmed(given.threshold))
    columns, settings = table.columns, linker.settings(table.step, table.longest)
    return Links(columns["row"], columns["particle"], columns["score"], columns["link_score"], settings)


def check_crowd(count: int) -> None:
    """Refuse a frame with more objects than the linker has room for."""
    if count > MOST_A_FRAME:
        raise InputError(
            f"a frame has {count} objects, and the limit is {MOST_A_FRAME}; track a part with --roi"
        )


def _pieces(detections: Detections) -> list[Detections]:
    """Runs of whole frames in order, which know their rows."""
    order = np.argsort(detections.frame, kind="stable")
    frame, place = detections.frame[order].astype(np.int64), np.argsort(order, kind="stable")
    check_crowd(int(np.unique(frame, return_counts=True)[1].max(initial=0)))
    starts = np.unique(np.append(0, np.searchsorted(frame, frame[::_PIECE])))
    pieces = []
    for start, stop in zip(starts, [*starts[1:], len(order)], strict=True):
        rows, part_of = order[start:stop], detections.part_of[order[start:stop]]
        part_of = np.where(part_of < 0, -1, place[part_of] - start)
        pieces.append(
            Detections(
                frame[start:stop], detections.position[rows], detections.score[rows], part_of, {"row": rows}
            )
        )
    return pieces
