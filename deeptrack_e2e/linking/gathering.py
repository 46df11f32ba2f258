"""Gathers linked windows into one table, with little more memory than the table takes."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.linking.windows import DetectionStore, Linked, Linker, link_windows

Columns = dict[str, np.ndarray]


@dataclass
class Gathered:
    """A table that starts with `frame, particle`, and what was seen of its links.

    Attributes:
        own_score: Each row's probability from its own frame alone.
        step: The root mean square displacement in a frame, and `longest`, the longest link.
    """

    columns: Columns = field(default_factory=dict)
    own_score: np.ndarray = field(default_factory=lambda: np.empty(0))
    step: float = 0.0
    longest: float = 0.0

    def confirmed(self, threshold: float) -> np.ndarray:
        """A mask of the rows whose track has a point that would pass on its own."""
        particle = self.columns["particle"]
        return (np.bincount(particle, self.own_score >= threshold) > 0)[particle]

    def keep(self, kept: np.ndarray) -> None:
        """Drop whole tracks, and number the rest from 1 in the order that they had."""
        if not kept.all():
            self.own_score = self.own_score[kept]
            for name in self.columns:
                self.columns[name] = self.columns[name][kept]
            particle = self.columns["particle"]
            self.columns["particle"] = np.cumsum(np.bincount(particle) > 0)[particle]


def gather(
    store: DetectionStore,
    linker: Linker,
    describe: Callable[[Detections, np.ndarray], Columns],
    threads: int | None = None,
) -> Gathered:
    """Link a store. `describe` gives the columns of some rows of detections, `y, x` first if it has them."""

    def columns(part: Linked) -> Columns:
        described = describe(part.detections, part.rows)
        position: Columns = {name: described.pop(name) for name in ("y", "x") if name in described}
        scores = {"score": part.score.round(4), "link_score": part.link_score.round(4).astype("float32")}
        start = {"frame": part.detections.frame[part.rows], "particle": part.particle, **position, **scores}
        return start | described | {"": part.detections.score[part.rows].astype("float32")}

    rows, nothing = np.empty(0, int), np.empty(0)
    empty = columns(Linked(store.read([]), rows, rows, nothing, nothing, nothing, 0))
    # Memory that is never written to is never taken, so room for every candidate costs nothing.
    table = {name: np.empty(len(store), column.dtype) for name, column in empty.items()}
    filled, squares, links, longest = 0, 0.0, 0, 0.0
    for part in link_windows(store, linker, threads):
        for name, values in columns(part).items():
            table[name][filled : filled + len(values)] = values
        filled, links = filled + len(part.rows), links + len(part.step)
        squares, longest = squares + float(np.square(part.step).sum()), max(longest, part.longest)
    table = {name: column[:filled] for name, column in table.items()}
    own_score = table.pop("")
    return Gathered(table, own_score, float(np.sqrt(squares / max(links, 1))), longest)
