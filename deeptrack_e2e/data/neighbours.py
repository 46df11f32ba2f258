"""Searches among the points of many frames at once."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

# Up to this many distances are quicker to try than to load a tree for, and so are this many for each point.
_FEW_DISTANCES, _DISTANCES_A_POINT = 50_000, 30
# Strips are searched as long as they hold this many points for each query, on average.
_CROWDED_STRIPS = 12


class FrameTree:
    """The points of many frames, for any number of searches."""

    def __init__(self, frame: np.ndarray, position: np.ndarray, width: float | None = None) -> None:
        """No search reaches further than `width`, by default twice the points' extent."""
        self.frame, self.position, self.count = frame, position, len(frame)
        self.width = width or (2 * np.ptp(position) + 1 if self.count else 1)

    def nearest(self, frame: np.ndarray, at: np.ndarray, count: int, reach: float = np.inf) -> np.ndarray:
        """The `count` nearest points in the frame of each query; `self.count` where there are fewer."""
        reach = min(reach, self.width)
        if self.count and len(at) and self._in_order and "_tree" not in vars(self):
            first, stop = (np.searchsorted(self.frame, frame, side) for side in ("left", "right"))
            most = int((stop - first).max())
            if most * len(at) <= max(_FEW_DISTANCES, _DISTANCES_A_POINT * self.count / count):
                return self._tried(first[:, None] + np.arange(max(most, count)), stop, at, count, reach)
        found = self._tree.query(self._placed(frame, at), count, distance_upper_bound=reach)
        return found[1].reshape(len(at), count)

    def _tried(
        self, rows: np.ndarray, stop: np.ndarray, at: np.ndarray, count: int, reach: float
    ) -> np.ndarray:
        squared = sum(
            (a.take(rows, mode="clip") - b[:, None]) ** 2 for a, b in zip(self.position.T, at.T, strict=True)
        )
        squared = np.where(rows < stop[:, None], squared, np.inf)
        best = (
            squared.argmin(axis=1)[:, None]
            if count == 1
            else squared.argsort(axis=1, kind="stable")[:, :count]
        )
        return np.where(np.take_along_axis(squared, best, 1) < reach**2, rows[:, :1] + best, self.count)

    @cached_property
    def _in_order(self) -> bool:
        return bool((self.frame[1:] >= self.frame[:-1]).all())

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import cKDTree  # It takes longer to load than a small table does to link.

        # One tree serves all frames, which lie further apart in it than any search reaches.
        return cKDTree(self._placed(self.frame, self.position), balanced_tree=False, compact_nodes=False)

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


def within(
    frame: np.ndarray, position: np.ndarray, at_frame: np.ndarray, at: np.ndarray, count: int, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """As `nearest`, as pairs of a query and a point in order of query. It is quicker for a short `reach`."""
    if pairs := _in_strips(frame, position, at_frame, at, reach):
        query, point = pairs
        offset = position.take(point, axis=0) - at.take(query, axis=0)
        squared = np.einsum("nd,nd->n", offset, offset)
        near = np.flatnonzero(squared < reach**2)
        if (query[near[count:]] == query[near[:-count]]).any():
            near = near[np.argsort(query[near] + squared[near] / (2 * reach**2), kind="stable")]
            near = near[np.append(np.ones(count, bool), query[near[count:]] != query[near[:-count]])]
        return query[near], point[near]
    found = nearest(frame, position, at_frame, at, count, reach)
    query, rank = np.nonzero(found < len(frame))
    return query, found[query, rank]


def _in_strips(
    frame: np.ndarray, position: np.ndarray, at_frame: np.ndarray, at: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """The pairs that may be within reach, or None if they are too many.

    Each frame is cut into strips twice as high as the reach, which are laid end to end and sorted.
    """
    if not len(frame) or not len(at) or not 0 < reach < np.inf:
        return None
    low, high = min(position.min(), at.min()), max(position.max(), at.max())
    length, strips = (high - low) / reach + 4, (high - low) // (2 * reach) + 4
    start = min(frame.min(), at_frame.min())
    if (max(frame.max(), at_frame.max()) - start + 1) * strips * length > 1e12:  # Rounding would show.
        return None

    def keys(frame: np.ndarray, position: np.ndarray, up: float) -> np.ndarray:
        strip = np.floor((position[:, -2] - low) / (2 * reach) - up)
        return ((frame - start) * strips + strip) * length + (position[:, -1] - low) / reach

    order = np.argsort(key := keys(frame, position, 0))
    asked = np.argsort(middle := keys(at_frame, at, 0.5))
    key, middle, bounds = key[order], middle[asked], np.empty((len(at), 4), np.intp)
    # Searching is several times as fast for keys that are in order.
    for column, shift in enumerate((-1.001, 1.001, length - 1.001, length + 1.001)):
        bounds[asked, column] = np.searchsorted(key, middle + shift)
    first = bounds[:, ::2].ravel()
    counts = bounds[:, 1::2].ravel() - first
    if counts.sum() > max(_CROWDED_STRIPS * len(at), _FEW_DISTANCES):
        return None
    run = np.arange(len(counts)).repeat(counts)
    return run // 2, order[(first - np.cumsum(counts) + counts)[run] + np.arange(len(run))]


def by_frame(frame: np.ndarray, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Group rows, which are in order of frame, by frame."""
    frames, starts = np.unique(frame[rows], return_index=True)
    return zip(frames.tolist(), np.split(rows, starts[1:]), strict=False)
