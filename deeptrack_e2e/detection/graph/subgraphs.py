"""Runs a graph network on parts of a graph, with the results of the whole.

An edge takes kilobytes in the network, and after n rounds a node depends only on those within n edges.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from deeptrack_e2e.detection.particles.candidates import Found

MOST_EDGES = 48_000
# Fewer would share nearly all of their surroundings.
_FEWEST = 32


@dataclass(frozen=True)
class Subgraph:
    """Some `nodes`, in rising order, and `edges` (E, 2: source, target) that count among those."""

    nodes: np.ndarray
    edges: np.ndarray

    def index(self, nodes: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.nodes, nodes).astype("int32")


class Incoming:
    """Edges (E, 2: source, target) by their targets, of which there are `count`. Each keeps their order."""

    def __init__(self, edges: np.ndarray, count: int):
        source, target = edges.T
        starts = np.append(0, np.cumsum(np.bincount(target, minlength=count)))
        rows = np.ones(len(edges), bool), source[np.argsort(target, kind="stable")], starts
        self._sources = csr_array(rows, (count, source.max(initial=0) + 1))

    def to(self, targets: np.ndarray) -> np.ndarray:
        found = self._sources[targets]
        return np.column_stack([found.indices, targets.repeat(np.diff(found.indptr))])

    def around(self, nodes: np.ndarray, rounds: int) -> Subgraph:
        """All that some nodes depend on after so many rounds."""
        reached, edges = np.zeros(self._sources.shape[0], bool), [np.empty((0, 2), int)]
        for _ in range(rounds):
            reached[nodes := np.unique(nodes[~reached[nodes]])] = True
            edges.append(self.to(nodes))
            nodes = edges[-1][:, 0]
        reached[nodes] = True
        return Subgraph(
            np.flatnonzero(reached), (np.cumsum(reached, dtype="int32") - 1)[np.concatenate(edges)]
        )


def in_parts(
    run: Callable[[np.ndarray, Subgraph], Found],
    places: np.ndarray,
    subgraph: Callable[[np.ndarray], Subgraph],
) -> Found:
    """`run`'s rows for all the points at `places`. A group is halved until its `subgraph` is small."""
    waiting, done, pieces = [np.arange(len(places))], [], []
    while waiting:
        part = subgraph(own := np.sort(waiting.pop()))
        if len(part.edges) <= MOST_EDGES or len(own) <= _FEWEST:
            done.append(own)
            pieces.append(run(own, part))
        else:
            along = places[own, np.ptp(places[own], axis=0).argmax()]
            waiting += np.array_split(own[np.argsort(along, kind="stable")], 2)
    order = np.argsort(np.concatenate(done))
    return {name: np.concatenate([piece[name] for piece in pieces])[order] for name in pieces[0]}
