"""Links a video of any length, a window of frames at a time, and joins the windows' tracks."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.store import Store
from deeptrack_e2e.linking.assignment import components
from deeptrack_e2e.runtime.parallel import on_threads

# A window has at least this many detections, and this many times the frames of its two margins.
WINDOW_POINTS, WINDOW_MARGINS = 25_000, 2
_RUNS, _RUN_FRAMES = 3, 12


@dataclass(frozen=True)
class Decisions:
    """What a linker decided for each entity of a window.

    Attributes:
        kept: Whether it is real, and `score`, how probably.
        previous: The row of the entity before it in its track or -1, and `link_score`, how sure that is.
    """

    kept: np.ndarray
    score: np.ndarray
    previous: np.ndarray
    link_score: np.ndarray

    @classmethod
    def of(
        cls,
        kept: np.ndarray,
        score: np.ndarray,
        source: np.ndarray,
        target: np.ndarray,
        link_score: np.ndarray,
    ) -> Decisions:
        """From a list of links."""
        previous, scores = np.full(len(kept), -1), np.full(len(kept), np.nan)
        previous[target], scores[target] = source, link_score
        return cls(kept, score, previous, scores)


class Linker(Protocol):
    """Decides on windows. It needs `margin` frames on either side of those that its decisions count for."""

    margin: int

    def __call__(self, detections: Detections) -> Decisions: ...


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


class DetectionStore:
    """A video's detections in pieces of whole frames, in order. They wait in a temporary file.

    Attributes:
        refine: Applied to whatever is read, such as a rescoring that needed a sample of them all.
    """

    def __init__(self, pieces: Iterable[Detections]):
        self.refine: Callable[[Detections], Detections] = lambda detections: detections
        self._spans: list[tuple[int, int]] = []
        self._store, extents = Store(), []
        for piece in pieces:
            if not self._spans:
                self._nothing = piece[np.zeros(len(piece), bool)]
            if len(piece):
                self._spans.append(self._store.write(pickle.dumps(piece)))
                extents.append((len(piece), piece.frame[0], piece.frame[-1]))
        sizes, self._first, self._last = np.array(extents, int).reshape(-1, 3).T
        self._starts = np.append(0, np.cumsum(sizes))

    def __len__(self) -> int:
        return int(self._starts[-1])

    def read(self, pieces: Iterable[int]) -> Detections:
        """Some pieces as one."""
        loaded = [pickle.loads(self._store.read(*self._spans[piece])) for piece in pieces]
        return self.refine(Detections.concatenate(loaded or [self._nothing]))

    def sample(self) -> Detections:
        """All of a short video, or runs of frames from all over a long one."""
        if len(self) < 2 * WINDOW_POINTS:
            return self.read(range(len(self._spans)))
        frames = self._last[-1] - self._first[0] + 1
        runs = _RUNS if len(self) / frames * _RUN_FRAMES < WINDOW_POINTS else 1
        middles = (np.arange(runs) + 0.5) / runs * len(self)
        chosen: set[int] = set()
        for middle in middles:
            ends = (
                np.searchsorted(self._starts, middle + np.array([-0.5, 0.5]) * WINDOW_POINTS / runs, "right")
                - 1
            )
            more = max(_RUN_FRAMES - (self._last[ends[1]] - self._first[ends[0]]), 0) // 2
            chosen.update(self._around(range(ends[0], ends[1] + 1), more))
        return self.read(sorted(chosen))

    def windows(self, margin: int) -> Iterator[tuple[range, range, slice]]:
        """Each window's pieces with their margins, its rows in the video, and its own rows among those."""
        start, count = 0, len(self._spans)
        while start < count:
            filled = np.searchsorted(self._starts, self._starts[start] + WINDOW_POINTS)
            lasting = np.searchsorted(self._first, self._first[start] + 2 * WINDOW_MARGINS * margin)
            stop = int(max(filled, lasting, start + 1))
            if stop >= count or len(self) - self._starts[stop] < WINDOW_POINTS:
                stop = count
            pieces = self._around(range(start, stop), margin)
            first, last = self._starts[[pieces.start, pieces.stop]]
            yield pieces, range(first, last), slice(self._starts[start] - first, self._starts[stop] - first)
            start = stop

    def _around(self, pieces: range, frames: int) -> range:
        start = np.searchsorted(self._last, self._first[pieces[0]] - frames)
        return range(start, np.searchsorted(self._first, self._last[pieces[-1]] + frames, "right"))


def link_windows(store: DetectionStore, linker: Linker, threads: int | None = None) -> Iterator[Linked]:
    """Link every window, in parallel, and carry the tracks from each into the next."""

    def decide(window: tuple[range, range, slice]) -> tuple[Detections, Decisions, range, slice]:
        detections = store.read(window[0])
        return detections, linker(detections), *window[1:]

    # The video's rows at which tracks ended in earlier windows, and their ids.
    loose, loose_ids, count = np.empty(0, int), np.empty(0, int), 0
    for detections, decided, video_rows, core in on_threads(decide, store.windows(linker.margin), threads):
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
