"""Candidate links."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Edges:
    """Links from `source` points to `target` points `gap` frames later, `step` away from the flow."""

    source: np.ndarray
    target: np.ndarray
    gap: np.ndarray
    step: np.ndarray

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, chosen: np.ndarray) -> Edges:
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Edges(*(column.take(rows, axis=0) for column in vars(self).values()))

    @classmethod
    def concatenate(cls, pieces: Sequence[Edges]) -> Edges:
        nothing = np.empty(0, np.intp)
        pieces = [piece for piece in pieces if len(piece)] or [
            cls(nothing, nothing, nothing, np.empty((0, 1)))
        ]
        return cls(*map(np.concatenate, zip(*(vars(piece).values() for piece in pieces), strict=True)))

    def squared_lengths(self, position: np.ndarray) -> np.ndarray:
        """Of the whole displacements, flow included."""
        moved = position.take(self.target, axis=0) - position.take(self.source, axis=0)
        return np.einsum("ed,ed->e", moved, moved)

    def successions(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """All pairs of edges in which the first ends where the second starts, among `count` points."""
        order = np.argsort(self.source, kind="stable")
        degree = np.bincount(self.source, minlength=count)
        repeats = degree[self.target]
        first = np.arange(len(self)).repeat(repeats)
        offset = (np.cumsum(degree) - degree)[self.target] - (np.cumsum(repeats) - repeats)
        return first, order[offset[first] + np.arange(len(first))]
