"""True and found objects that may be the same."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Pairs:
    """Row numbers of the truth and of what was found, in one frame each, and a measure of each pair."""

    true: np.ndarray
    found: np.ndarray
    value: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> Pairs:
        return Pairs(self.true[chosen], self.found[chosen], self.value[chosen])

    @classmethod
    def join(cls, pieces: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> Pairs:
        empty = np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0)
        return cls(*map(np.concatenate, zip(empty, *pieces, strict=True)))

    def among(self, true: np.ndarray, found: np.ndarray) -> Pairs:
        """The pairs of the rows that two boolean arrays keep, numbered as those rows then are."""
        kept = self[true[self.true] & found[self.found]]
        return Pairs(np.cumsum(true)[kept.true] - 1, np.cumsum(found)[kept.found] - 1, kept.value)


def shared_frames(true_frame: np.ndarray, frame: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    """The rows of both tables in each frame where both have some."""
    theirs, ours = _rows_by_value(true_frame), _rows_by_value(frame)
    return ((rows, ours[number]) for number, rows in theirs.items() if number in ours)


def box_overlaps(true_frame: np.ndarray, true_box: np.ndarray, frame: np.ndarray, box: np.ndarray) -> Pairs:
    """The IoU of the boxes, each its corner and then its sides, that overlap."""
    pieces, n = [], box.shape[1] // 2
    for true_rows, rows in shared_frames(true_frame, frame):
        a, b = true_box[true_rows, None], box[None, rows]
        ends = np.minimum(a[..., :n] + a[..., n:], b[..., :n] + b[..., n:])
        shared = (ends - np.maximum(a[..., :n], b[..., :n])).clip(0).prod(axis=-1)
        union = a[..., n:].prod(axis=-1) + b[..., n:].prod(axis=-1) - shared
        i, j = np.nonzero(shared)
        pieces.append((true_rows[i], rows[j], shared[i, j] / union[i, j]))
    return Pairs.join(pieces)


def _rows_by_value(values: np.ndarray) -> dict[Any, np.ndarray]:
    order = np.argsort(values, kind="stable")
    distinct, firsts = np.unique(values[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, firsts)[1:], strict=True))
