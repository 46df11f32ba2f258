"""How the objects of two label stacks overlap, from one pass over their frames."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from itertools import zip_longest

import numpy as np
from scipy import ndimage

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats.labels import numbered, whole_labels
from deeptrack_e2e.metrics.pairs import Pairs


@dataclass(frozen=True)
class Objects:
    """A row for each label in each frame, in that order. A `box` is its corner, then its sides."""

    frame: np.ndarray
    label: np.ndarray
    area: np.ndarray
    box: np.ndarray

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, chosen: np.ndarray) -> Objects:
        return Objects(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def links(self) -> tuple[np.ndarray, np.ndarray]:
        """The earlier and the later rows of each label's steps between consecutive frames."""
        order = np.lexsort((self.frame, self.label))
        follows = (np.diff(self.label[order]) == 0) & (np.diff(self.frame[order]) == 1)
        return order[:-1][follows], order[1:][follows]


@dataclass(frozen=True)
class Overlaps:
    """The objects of both stacks, with the pixels that each pair has in common.

    Attributes:
        ignored: Which found objects lie mostly where the truth is negative, and so not annotated.
        shape: The stacks' (T, H, W) or (T, Z, H, W).
    """

    truth: Objects
    found: Objects
    shared: Pairs
    ignored: np.ndarray
    shape: tuple[int, ...]

    @classmethod
    def between(cls, found: Iterable[np.ndarray], truth: Iterable[np.ndarray]) -> Overlaps:
        theirs, ours, shared, ignored = [], [], [], []
        true_start = start = 0
        for number, frames in enumerate(zip_longest(found, truth)):
            frame, true_frame = _checked(*frames, number)
            (true_index, true_rows), (index, rows) = _objects(true_frame, number), _objects(frame, number)
            true_count, count = len(true_rows[0]), len(rows[0])
            both = (true_index > 0) & (index > 0)
            codes, pixels = np.unique(
                true_index[both].astype(np.int64) * (count + 1) + index[both], return_counts=True
            )
            shared.append((codes // (count + 1) - 1 + true_start, codes % (count + 1) - 1 + start, pixels))
            ignored.append(2 * np.bincount(index[true_frame < 0], minlength=count + 1)[1:] > rows[2])
            theirs.append(true_rows)
            ours.append(rows)
            true_start, start = true_start + true_count, start + count
        if not ours:
            raise InputError("there are no frames to compare")
        objects = (Objects(*map(np.concatenate, zip(*side, strict=True))) for side in (theirs, ours))
        return cls(
            next(objects),
            next(objects),
            Pairs.join(shared),
            np.concatenate(ignored),
            (len(ours), *frame.shape),
        )

    def iou(self) -> Pairs:
        """Each overlapping pair's intersection over union."""
        pairs = self.shared
        union = self.truth.area[pairs.true] + self.found.area[pairs.found] - pairs.value
        return Pairs(pairs.true, pairs.found, pairs.value / union)


def _checked(
    frame: np.ndarray | None, true_frame: np.ndarray | None, number: int
) -> tuple[np.ndarray, np.ndarray]:
    if frame is None or true_frame is None:
        shorter, longer = ("result", "truth") if frame is None else ("truth", "result")
        raise InputError(f"the {shorter} has {number} frames, and the {longer} has more")
    frame, true_frame = whole_labels(frame, "the result"), whole_labels(true_frame, "the truth")
    if frame.shape != true_frame.shape or frame.ndim not in (2, 3):
        raise InputError(
            f"the frames must be 2D or 3D and of one size; they are {frame.shape} and {true_frame.shape}"
        )
    return frame, true_frame


def _objects(frame: np.ndarray, number: int) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """The frame with its objects numbered from 1, and their columns."""
    labels, index = numbered(frame)
    boxes = [[s.start for s in box] + [s.stop - s.start for s in box] for box in ndimage.find_objects(index)]
    area = np.bincount(index[index > 0])[1:]
    return index, (
        np.full(len(labels), number),
        labels,
        area,
        np.array(boxes, int).reshape(-1, 2 * frame.ndim),
    )
