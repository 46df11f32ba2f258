"""Frames as graphs of their adaptive particle representation (Cheeseman et al., 2018)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deeptrack_e2e.preprocessing.apr import APR


@dataclass(frozen=True)
class ImageGraph:
    """The square cells that cover one frame or several: small where the image changes, and large elsewhere.

    Attributes:
        nodes: (N, 4): each cell's centre y and x, its mean brightness, and its level, the log2 of its side.
        edges: (E, 2): source and target, for cells that share a face. Each pair is listed both ways.
        frame: (N,), in order.
    """

    nodes: np.ndarray
    edges: np.ndarray
    frame: np.ndarray

    @classmethod
    def join(cls, graphs: Sequence[ImageGraph]) -> ImageGraph:
        """One graph of those of successive frames."""
        sizes = [len(graph.nodes) for graph in graphs]
        firsts = np.cumsum([0, *sizes], dtype="int32")
        return cls(
            np.concatenate([graph.nodes for graph in graphs]),
            np.concatenate([graph.edges + first for graph, first in zip(graphs, firsts, strict=False)]),
            np.arange(len(graphs), dtype="int32").repeat(sizes),
        )


def image_graph(frames: Sequence[np.ndarray], error: float, smoothing: float) -> ImageGraph:
    """The graph of normalised frames (H, W). The arguments are as for `APR.from_image`."""
    return ImageGraph.join([_graph_of(APR.from_image(frame, error, smoothing)) for frame in frames])


def _graph_of(apr: APR) -> ImageGraph:
    index, level = apr.index, apr.level
    top, left = np.ones((2, *index.shape), bool)
    np.not_equal(index[1:], index[:-1], out=top[1:])
    np.not_equal(index[:, 1:], index[:, :-1], out=left[:, 1:])
    width, flat = index.shape[1], index.ravel()
    first_pixels = np.flatnonzero(top & left)
    corner = np.empty((len(level), 2))
    corner[flat[first_pixels]] = np.transpose(np.divmod(first_pixels, width))
    centre = (corner + np.minimum(corner + 2 ** level[:, None], index.shape) - 1) / 2
    # A shared face is counted once: where it begins, at the corner of one cell or the other.
    beside, below = np.zeros((2, *index.shape), bool)
    beside[:, 1:] = left[:, 1:] & (top[:, 1:] | top[:, :-1])
    below[1:] = top[1:] & (left[1:] | left[:-1])
    faces = (np.flatnonzero(beside), 1), (np.flatnonzero(below), width)
    pairs = np.concatenate([np.c_[flat[pixels - step], flat[pixels]] for pixels, step in faces])
    nodes = np.c_[centre, apr.intensity, level].astype("float32")
    return ImageGraph(nodes, np.r_[pairs, pairs[:, ::-1]], np.zeros(len(nodes), "int32"))
