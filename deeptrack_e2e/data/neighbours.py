"""Searches among the points of many frames at once."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree


class FrameTree:
    """The points of many frames, for any number of searches."""

    def __init__(self, frame: np.ndarray, position: np.ndarray, width: float | None = None) -> None:
        """No search reaches further than `width`, by default twice the points' extent."""
        self.count = len(frame)
        self.width = width or (2 * np.ptp(position) + 1 if self.count else 1)
        # One tree serves all frames, which lie further apart in it than any search reaches.
        self._tree = cKDTree(self._placed(frame, position), balanced_tree=False, compact_nodes=False)

    def nearest(self, frame: np.ndarray, at: np.ndarray, count: int, reach: float = np.inf) -> np.ndarray:
        """The `count` nearest points in the frame of each query; `self.count` where there are fewer."""
        found = self._tree.query(self._placed(frame, at), count, distance_upper_bound=min(reach, self.width))
        return found[1].reshape(len(at), count)

    def _placed(self, frame: np.ndarray, position: np.ndarray) -> np.ndarray:
        return np.column_stack([frame * 2 * self.width, position])


def nearest(
    frame: np.ndarray,
    position: np.ndarray,
    at_frame: np.ndarray,
    at: np.ndarray,
    count: int,
    reach: float = np.inf,
) -> np.ndarray:
    """One search of a `FrameTree`."""
    if not len(frame) or not len(at):
        return np.full((len(at), count), len(frame))
    width = 2 * (max(position.max(), at.max()) - min(position.min(), at.min())) + 1
    return FrameTree(frame, position, width).nearest(at_frame, at, count, reach)


def by_frame(frame: np.ndarray, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Group rows, which are in order of frame, by frame."""
    frames, starts = np.unique(frame[rows], return_index=True)
    return zip(frames.tolist(), np.split(rows, starts[1:]), strict=False)
