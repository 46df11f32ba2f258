"""Where supernodes start, and which nodes and other supernodes each of them is joined to."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from deeptrack_e2e.data.neighbours import nearest
from deeptrack_e2e.data.spec import WiringSpec
from deeptrack_e2e.detection.graph.apr import ImageGraph, image_graph

PLACEMENTS = ("salient", "random", "centre")
# In units of the noise, for the mean of a cell and its neighbours. Noise alone seldom reaches it.
_SALIENT = 1.5
_PEAK_HOPS = 2
# How many supernodes of each other frame one attends to.
_PARTNERS = 8
# Further apart than anything in one frame.
_FRAME_SPACING = 1e6


@dataclass(frozen=True)
class Wiring(WiringSpec):
    """Makes the graph network's input."""

    def inputs(self, frames: np.ndarray, rng: np.random.Generator | None = None) -> dict[str, np.ndarray]:
        """The graph of normalised frames (F, H, W), with its supernodes.

        Returns:
            `nodes` and `edges` as in `ImageGraph`; `supernodes` (S, 4), like nodes but with the levels -1,
            -2 and so on, which tell apart those that start together; their `frame` (S, 1); `spokes` (P, 2),
            from nodes to supernodes; `nearest` (N, 1), each node's distance to a supernode; and the
            frames' `shape` (1, 2).
        """
        graph = image_graph(list(frames), self.apr_error, self.apr_smoothing)
        supernodes, frame = self._placed(graph, frames.shape, rng)
        nodes, starts = _tree(graph.nodes, graph.frame), _tree(supernodes, frame)
        reach = self.supernode_reach or float(np.hypot(*frames.shape[1:]))
        found = nodes.sparse_distance_matrix(starts, reach, output_type="ndarray")
        found = found[np.lexsort((found["i"], found["j"]))]
        distance = np.full(len(graph.nodes), reach, "float32")
        np.minimum.at(distance, found["i"], found["v"].astype("float32"))
        return {
            "nodes": graph.nodes,
            "edges": graph.edges,
            "supernodes": supernodes,
            "frame": frame[:, None],
            "spokes": np.c_[found["i"], found["j"]].astype("int32"),
            "nearest": distance[:, None],
            "shape": np.array([frames.shape[1:]], "float32"),
        }

    def pairs(self, position: np.ndarray, frame: np.ndarray) -> np.ndarray:
        """(Q, 2): source and target, for each supernode and the nearest in each frame of its window."""
        apart = np.r_[-self.time_window : 0, 1 : self.time_window + 1]
        target, position = np.tile(np.arange(len(frame)), len(apart)), position[:, :2]
        source = nearest(frame, position, (frame + apart[:, None]).ravel(), position[target], _PARTNERS)
        found = source < len(frame)
        return np.c_[source[found], target[np.nonzero(found)[0]]].astype("int32")

    def _placed(
        self, graph: ImageGraph, shape: tuple[int, ...], rng: np.random.Generator | None
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.supernode_placement == "salient":
            seeds = _salient(graph)
            starts, frame = graph.nodes[seeds, None].repeat(self.supernodes, axis=1), graph.frame[seeds]
        else:
            starts, frame = np.zeros((shape[0], self.supernodes, 4), "float32"), np.arange(shape[0])
            share: float | np.ndarray = 0.5
            if self.supernode_placement == "random":
                # In tracking every frame gets the same places, so that results repeat.
                draws = (shape[0] if rng else 1, self.supernodes, 2)
                share = (rng or np.random.default_rng(0)).random(draws)
            starts[..., :2] = share * (np.array(shape[1:]) - 1)
        starts[..., 3] = -1 - np.arange(self.supernodes)
        return starts.reshape(-1, 4), frame.repeat(self.supernodes).astype("int32")


def _salient(graph: ImageGraph) -> np.ndarray:
    """The nodes where the locally averaged brightness is furthest from the background."""
    (source, target), count = graph.edges.T, len(graph.nodes)
    area = 4.0 ** graph.nodes[:, 3]
    light, extent = (
        own + np.bincount(target, own[source], count) for own in (graph.nodes[:, 2] * area, area)
    )
    # The second term breaks the ties of a saturated object.
    salience = np.abs(light / extent) + 1e-9 * (graph.nodes[:, 0] + 1e-3 * graph.nodes[:, 1])
    highest = salience.copy()
    for _ in range(_PEAK_HOPS):
        np.maximum.at(highest, target, highest[source])
    return np.flatnonzero((salience == highest) & (salience > _SALIENT))


def _tree(points: np.ndarray, frame: np.ndarray) -> cKDTree:
    return cKDTree(np.c_[frame * _FRAME_SPACING, points[:, :2]], balanced_tree=False)
