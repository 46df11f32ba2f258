"""Searches among the points of many frames at once."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree


def nearest(
    frame: np.ndarray,
    position: np.ndarray,
    at_frame: np.ndarray,
    at: np.ndarray,
    count: int,
    reach: float = np.inf,
) -> np.ndarray:
    """The `count` nearest points in the frame of each query; `len(frame)` where there are fewer."""
    if not len(frame) or not len(at):
        return np.full((len(at), count), len(frame))
    # One tree serves all frames, which lie further apart in it than any search reaches.
    width = 2 * (max(position.max(), at.max()) - min(position.min(), at.min())) + 1
    tree = cKDTree(np.column_stack([frame * 2 * width, position]), balanced_tree=False, compact_nodes=False)
    queries = np.column_stack([at_frame * 2 * width, at])
    return tree.query(queries, count, distance_upper_bound=min(reach, width))[1].reshape(len(at), count)


def by_frame(frame: np.ndarray, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Group rows, which are in order of frame, by frame."""
    frames, starts = np.unique(frame[rows], return_index=True)
    return zip(frames.tolist(), np.split(rows, starts[1:]), strict=False)
