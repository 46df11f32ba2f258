"""Links a video of any length, a window of frames at a time, and joins the windows' tracks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.edges import components
from deeptrack_e2e.data.protocols import Decisions, Linker, LinkerSettings
from deeptrack_e2e.runtime.parallel import on_threads
from deeptrack_e2e.runtime.progress import progress_bar
from deeptrack_e2e.runtime.windows import DetectionStore


@dataclass(frozen=True)
class Linked:
    """The kept detections of some frames, by frame and then by track, with ids that hold for the whole video.

    Attributes:
        rows: Their rows in `detections`.
        step: For each link, its length over the root of its frames. `longest` is the longest link.
    """

    detections: Detections
    rows: np.ndarray
    particle: np.ndarray
    score: np.ndarray
    link_score: np.ndarray
    step: np.ndarray
    longest: float


def link_windows(
    store: DetectionStore,
    linker: Linker,
    settings: LinkerSettings,
    threads: int | None = None,
    progress: bool = False,
) -> Iterator[Linked]:
    """Link every window, in parallel, and carry the tracks from each into the next."""

    def decide(window: tuple[range, range, slice]) -> tuple[Detections, Decisions, range, slice]:
        detections = store.read(window[0])
        return detections, linker.link(detections, settings), *window[1:]

    def decided_windows() -> Iterator[tuple[Detections, Decisions, range, slice]]:
        with progress_bar("linking", len(store), "point", progress) as advance:
            for window in on_threads(decide, store.windows(settings.margin), threads):
                advance(window[3].stop - window[3].start)
                yield window

    # The video's rows at which tracks ended in earlier windows, and their ids.
    loose, loose_ids, count = np.empty(0, int), np.empty(0, int), 0
    for detections, decided, video_rows, core in decided_windows():
        rows = core.start + np.flatnonzero(decided.kept[core])
        ids, near = np.zeros(len(detections), int), loose >= video_rows.start
        ids[loose[near] - video_rows.start] = loose_ids[near]
        previous = decided.previous[rows]
        # Where two windows disagree about a row in their margins, the earlier one stands.
        follows = (previous >= core.start) | ((previous >= 0) & (ids[previous] > 0))
        source, target = previous[follows], rows[follows]
        track = components(source, target, len(detections))
        names = np.bincount(track, ids).astype(int)
        newcomers = track[rows[~follows]]
        names[newcomers], count = count + 1 + np.arange(len(newcomers)), count + len(newcomers)
        ids[rows] = names[track[rows]]
        order = np.lexsort((ids[rows], detections.frame[rows]))
        length = np.linalg.norm(detections.position[target] - detections.position[source], axis=1)
        yield Linked(
            detections,
            rows[order],
            ids[rows[order]],
            decided.score[rows[order]],
            np.where(follows, decided.link_score[rows], np.nan)[order],
            length / np.sqrt(detections.frame[target] - detections.frame[source]),
            float(length.max(initial=0)),
        )
        ids[source] = 0
        loose, loose_ids = np.flatnonzero(ids) + video_rows.start, ids[ids > 0]
