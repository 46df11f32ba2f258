"""Gathers linked windows into one table, with little more memory than the table takes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from deeptrack_e2e.data.detections import Columns
from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.linking.windows import Linked
from deeptrack_e2e.runtime.windows import DetectionStore


@dataclass
class LinkedTable:
    """A table that starts with `frame, particle, y, x, score, link_score`, and what was seen of its links.

    Attributes:
        own_score: Each row's probability from its own frame alone.
        step: The root mean square displacement in a frame, and `longest`, the longest link.
    """

    columns: Columns
    masks: Masks | None
    own_score: np.ndarray
    step: float
    longest: float

    @classmethod
    def of(cls, windows: Iterable[Linked], store: DetectionStore, shape: tuple[int, ...]) -> Self:
        """From the linked windows of a store, whose masks lie in frames of this shape."""
        none, rows, nothing = store.read([]), np.empty(0, int), np.empty(0)
        empty = _columns(Linked(none, rows, rows, nothing, nothing, nothing, 0))
        # Memory that is never written to is never taken, so room for every candidate costs nothing.
        table = {name: np.empty(len(store), column.dtype) for name, column in empty.items()}
        masks, own_score = None if none.masks is None else Masks(shape), np.empty(len(store), "float32")
        filled, squares, links, longest = 0, 0.0, 0, 0.0
        for part in windows:
            room = slice(filled, filled := filled + len(part.rows))
            for name, values in _columns(part).items():
                table[name][room] = values
            own_score[room] = part.detections.score[part.rows]
            if masks is not None and part.detections.masks is not None:
                masks.extend(map(Mask.unpack, part.detections.masks[part.rows]))
            links, squares = links + len(part.step), squares + float(np.square(part.step).sum())
            longest = max(longest, part.longest)
        table = {name: column[:filled] for name, column in table.items()}
        return cls(table, masks, own_score[:filled], float(np.sqrt(squares / max(links, 1))), longest)

    def confirmed(self, threshold: float) -> np.ndarray:
        """A mask of the rows whose track has a point that would pass on its own."""
        particle = self.columns["particle"]
        return (np.bincount(particle, self.own_score >= threshold) > 0)[particle]

    def keep(self, kept: np.ndarray) -> None:
        """Drop whole tracks, a column at a time, and number the rest from 1 in the order that they had."""
        if not kept.all():
            self.own_score = self.own_score[kept]
            self.masks = None if self.masks is None else self.masks.take(kept)
            for name in self.columns:
                self.columns[name] = self.columns[name][kept]
            particle = self.columns["particle"]
            self.columns["particle"] = np.cumsum(np.bincount(particle) > 0)[particle]


def _columns(part: Linked) -> Columns:
    found, rows = part.detections, part.rows
    *depth, y, x = found.position[rows].T.round(4)
    return {
        "frame": found.frame[rows],
        "particle": part.particle,
        "y": y,
        "x": x,
        "score": part.score.round(4),
        "link_score": part.link_score.round(4).astype("float32"),
        **({"z": depth[0]} if depth and "z" not in found.measurements else {}),
        **{name: values[rows] for name, values in found.measurements.items()},
    }
