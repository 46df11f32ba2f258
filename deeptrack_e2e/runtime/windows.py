"""A video's detections on disk, and the windows in which they are linked."""

import pickle
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.store import Store

# A window has at least this many detections, and this many times the frames of its two margins.
WINDOW_POINTS, WINDOW_MARGINS = 25_000, 2
# Windows grow up to this many times, as long as there are this many.
_LARGER, _FEWEST_WINDOWS = 3, 8
_RUNS, _RUN_FRAMES = 3, 12


class DetectionStore:
    """A video's detections in pieces of whole frames, in order. They wait in a temporary file.

    Attributes:
        convert: Applied to whatever is read, such as a change of units.
    """

    def __init__(self, pieces: Iterable[Detections]):
        self.convert: Callable[[Detections], Detections] = lambda detections: detections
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
        return self.convert(Detections.concatenate(loaded or [self._nothing]))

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
        # The margins are linked twice, which counts for less in larger windows.
        size = np.clip(len(self) // _FEWEST_WINDOWS, WINDOW_POINTS, _LARGER * WINDOW_POINTS)
        frames = _window_frames(int(self._last[-1] - self._first[0]) + 1 if count else 0, margin)
        while start < count:
            filled = np.searchsorted(self._starts, self._starts[start] + size)
            stop = int(max(filled, np.searchsorted(self._first, self._first[start] + frames), start + 1))
            if stop >= count or len(self) - self._starts[stop] < WINDOW_POINTS:
                stop = count
            pieces = self._around(range(start, stop), margin)
            first, last = self._starts[[pieces.start, pieces.stop]]
            yield pieces, range(first, last), slice(self._starts[start] - first, self._starts[stop] - first)
            start = stop

    def _around(self, pieces: range, frames: int) -> range:
        start = np.searchsorted(self._last, self._first[pieces[0]] - frames)
        return range(start, np.searchsorted(self._first, self._last[pieces[-1]] + frames, "right"))


def _window_frames(frames: int, margin: int) -> float:
    """The fewest in a window. A crowded video gets an even number, so that two cores finish together."""
    pairs = max(frames // (4 * WINDOW_MARGINS * max(margin, 1)), 1)
    return max(frames / (2 * pairs), 2 * margin)
