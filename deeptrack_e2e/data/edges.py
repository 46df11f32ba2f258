"""The edges of a track graph. A step, a gap, a division and a merge are all edges between rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from deeptrack_e2e.data.detections import Columns

_IDENTITY = ("particle", "parent", "merged_into")


@dataclass(frozen=True)
class EdgeTable:
    """Edges from earlier rows to later ones, among `count` rows."""

    count: int
    source: np.ndarray
    target: np.ndarray

    @classmethod
    def of(cls, columns: Columns) -> Self:
        """Each track's steps, an edge to it from its `parent`, and one from it to what it `merged_into`."""
        frame, particle = columns["frame"], columns["particle"]
        order = np.lexsort((frame, particle))
        continues = np.diff(particle[order]) == 0
        sources, targets = [order[:-1][continues]], [order[1:][continues]]
        # A parent's row is its last before the child's first. A merge leads to the first row after the last.
        for name, ends, backward in (
            ("parent", np.r_[True, ~continues], True),
            ("merged_into", np.r_[~continues, True], False),
        ):
            if name not in columns or not len(frame):
                continue
            own = order[ends][columns[name][order[ends]] >= 0]
            keys = np.rec.fromarrays([particle[order], frame[order]], "i8,i8")
            wanted = np.rec.fromarrays([columns[name][own], frame[own]], "i8,i8")
            place = np.searchsorted(keys, wanted, "left" if backward else "right") - backward
            other = order.take(place, mode="clip")
            seen = (place >= 0) & (place < len(order)) & (particle[other] == columns[name][own])
            sources.append((other if backward else own)[seen])
            targets.append((own if backward else other)[seen])
        return cls(len(frame), np.concatenate(sources), np.concatenate(targets))

    @classmethod
    def between(cls, ids: np.ndarray, ends: np.ndarray, frame: np.ndarray) -> Self:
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
        return components(self.source[kept], self.target[kept], self.count).astype(np.int64) + 1

    def parents(self, group: np.ndarray, none: int = -1) -> np.ndarray:
        """For each row, the group from which an edge leads into its own."""
        ids, index = np.unique(group, return_inverse=True)
        parent, crossing = np.full(len(ids), none), group[self.source] != group[self.target]
        parent[index[self.target[crossing]]] = group[self.source[crossing]]
        return parent[index]

    def identified(self, columns: Columns) -> Columns:
        """A table with ids, parents and merges that agree with the edges.

        Stored ones are kept, as only they can tell a mother from her bud, unless links were edited since.
        """
        stored = [columns[name] for name in _IDENTITY if name in columns]
        if (
            "particle" in columns
            and all(v.dtype.kind in "ui" for v in stored)
            and self._equals(self.of(columns))
        ):
            return columns
        columns = {name: values for name, values in columns.items() if name != "merged_into"}
        if "particle" in columns:
            columns["source_particle"] = columns["particle"]
        group = columns["particle"] = self.groups(self.unbranched() | self._past_buds(columns))
        if "parent" in columns or not self.unbranched().all():
            parent = columns["parent"] = self.parents(group)
            merges = (group[self.source] != group[self.target]) & (group[self.source] != parent[self.target])
            if merges.any():
                into = np.full(group.max() + 1, -1)
                into[group[self.source[merges]]] = group[self.target[merges]]
                columns["merged_into"] = into[group]
        return columns

    def _past_buds(self, columns: Columns) -> np.ndarray:
        """The edges by which mothers go on beside their buds, if the stored ids show that they do."""
        if not {"particle", "parent"} <= set(columns):
            return np.zeros(len(self.source), bool)
        mother = columns["particle"][self.source]
        same = mother == columns["particle"][self.target]
        for ends in (self.source, self.target):
            same &= np.bincount(ends[same], minlength=self.count)[ends] == 1
        buds = mother == columns["parent"][self.target]
        return same & np.isin(self.source[buds], self.source[same]).any()

    def _equals(self, other: Self) -> bool:
        own, theirs = (np.sort(graph.source * self.count + graph.target) for graph in (self, other))
        return np.array_equal(own, theirs)


def successive_rows(particle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two ends of every link, in a table that is in order of frame."""
    order = np.argsort(particle, kind="stable")
    same = np.diff(particle[order]) == 0
    return order[:-1][same], order[1:][same]


def components(source: np.ndarray, target: np.ndarray, count: int) -> np.ndarray:
    """Number the connected groups of `count` nodes from 0, in the order of their first nodes."""
    # SciPy's takes longer to load than a small table does to link.
    root, source, target = np.arange(count), np.asarray(source, np.intp), np.asarray(target, np.intp)
    while len(source):
        np.minimum.at(root, np.maximum(source, target), np.minimum(source, target))
        while not np.array_equal(above := root[root], root):
            root = above
        apart = root[source] != root[target]
        source, target = root[source[apart]], root[target[apart]]
    return (np.cumsum(root == np.arange(count)) - 1)[root]
