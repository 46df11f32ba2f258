"""Tracks as a graph whose nodes are rows, for the formats that store edges."""

from dataclasses import dataclass

import numpy as np

from deeptrack_e2e.data.graph import TrackGraph


@dataclass(frozen=True)
class Graph:
    """Edges from earlier rows to later ones, among `count` rows."""

    count: int
    source: np.ndarray
    target: np.ndarray

    @classmethod
    def of(cls, tracks: TrackGraph) -> Graph:
        """Each track's steps, gaps included, and an edge to each child from its parent's row before."""
        frame, particle = tracks.columns["frame"], tracks.columns["particle"]
        order = np.lexsort((frame, particle))
        continues = np.diff(particle[order]) == 0
        source, target = order[:-1][continues], order[1:][continues]
        if "parent" in tracks.columns and len(tracks):
            firsts = order[np.r_[True, ~continues]]
            children = firsts[tracks.columns["parent"][firsts] >= 0]
            parents = tracks.columns["parent"][children]
            keys = np.rec.fromarrays([particle[order], frame[order]], "i8,i8")
            before = np.searchsorted(keys, np.rec.fromarrays([parents, frame[children]], "i8,i8")) - 1
            # A parent that is first seen with its child has no earlier row.
            seen = (before >= 0) & (particle[order[before]] == parents)
            source, target = np.r_[source, order[before[seen]]], np.r_[target, children[seen]]
        return cls(len(tracks), source, target)

    @classmethod
    def between(cls, ids: np.ndarray, ends: np.ndarray, frame: np.ndarray) -> Graph:
        """From pairs of node ids in either order, less those to absent nodes or within one frame."""
        order = np.argsort(ids)
        rows = order[np.searchsorted(ids, ends[np.isin(ends, ids).all(axis=1)], sorter=order)]
        rows = rows[frame[rows[:, 0]] != frame[rows[:, 1]]]
        backward = frame[rows[:, 0]] > frame[rows[:, 1]]
        return cls(len(ids), *np.unique(np.where(backward[:, None], rows[:, ::-1], rows), axis=0).T)

    def unbranched(self) -> np.ndarray:
        """Which edges are the only one out of their source and into their target."""
        out, into = (np.bincount(ends, minlength=self.count)[ends] for ends in (self.source, self.target))
        return (out == 1) & (into == 1)

    def groups(self, kept: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Number the groups of rows that the kept edges join, from 1, in the order of their first rows."""
        from deeptrack_e2e.linking.assignment import components

        return components(self.source[kept], self.target[kept], self.count).astype(np.int64) + 1

    def parents(self, group: np.ndarray, none: int = -1) -> np.ndarray:
        """For each row, the group from which an edge leads into its own."""
        ids, index = np.unique(group, return_inverse=True)
        parent, crossing = np.full(len(ids), none), group[self.source] != group[self.target]
        parent[index[self.target[crossing]]] = group[self.source[crossing]]
        return parent[index]

    def identify(self, tracks: TrackGraph) -> TrackGraph:
        """With ids and parents that agree with the edges.

        Stored ones are kept, as only they can tell a mother from her bud, unless links were edited since.
        """
        columns = dict(tracks.columns)
        stored = [columns[name] for name in ("particle", "parent") if name in columns]
        if (
            "particle" in columns
            and all(v.dtype.kind in "ui" for v in stored)
            and self._equals(Graph.of(tracks))
        ):
            return tracks
        if "particle" in columns:
            columns["source_particle"] = columns["particle"]
        columns["particle"] = self.groups(self.unbranched())
        if "parent" in columns or not self.unbranched().all():
            columns["parent"] = self.parents(columns["particle"])
        return TrackGraph(columns, tracks.settings, tracks.masks)

    def _equals(self, other: Graph) -> bool:
        own, theirs = (np.sort(graph.source * self.count + graph.target) for graph in (self, other))
        return np.array_equal(own, theirs)
