"""What the numbers in a stack of masks mean: which is the background, and whether others are classes.

Segmenters don't agree. ilastik numbers classes from 1, ImageJ may invert a binary mask, a watershed gives
the background a label, and any of them may have zeros outside a region.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import permutations

import cv2
import numpy as np

from deeptrack_e2e.errors import InputError

_MOST_CLASSES = 8
# In 3D hardly any label is elsewhere in the next slice, and never this share of them.
_MOVED = 0.1
# What lies beyond a frame's edge, and never is a label.
_BEYOND = -(2**62)

type Contacts = Counter[tuple[int, int]]


@dataclass(frozen=True)
class Convention:
    """How to read a stack's frames.

    Attributes:
        background: Its label.
        inverted: Whether the objects are 0. Otherwise 0 is background too.
        classes: Whether a label is shared by several objects, which are its connected pieces.
    """

    background: int = 0
    inverted: bool = False
    classes: bool = False

    def standard(self, frame: np.ndarray) -> np.ndarray:
        """A frame with 0 for the background. Objects that were 0 get the background's label."""
        if not self.background:
            return frame
        objects = np.where(frame == self.background, 0, frame)
        if self.inverted:
            objects[_islands(frame == 0)] = self.background
        return objects


def convention_of(frames: Sequence[np.ndarray], name: str) -> Convention:
    """What most of some frames show."""
    frames = [frame for frame in frames if np.ptp(frame)] or frames
    background = Counter(map(_background, frames)).most_common(1)[0][0]
    labels = {label for frame in frames for label in np.unique(frame).tolist() if label > 0} - {background}
    inverted = bool(background) and (not labels or all(_is_one_object(frame == 0) for frame in frames))
    standard = [Convention(background, inverted).standard(frame) for frame in frames]
    classes = len(labels) <= _MOST_CLASSES and _pieces_a_label(standard) > 1.5
    if classes and len(labels) > 1:
        _check_apart(standard, labels, name)
    return Convention(background, inverted, classes)


def numbered_by_slice(neighbours: Iterable[np.ndarray]) -> bool:
    """Whether pairs of successive slices (2, H, W) were labelled each on its own, as by a 2D segmenter.

    Then a label is often another object in the next slice, or objects go on but never under their labels.
    """
    recurring = moved = objects = covered = same = 0
    for upper, lower in neighbours:
        labels, kept = np.intersect1d(upper[upper > 0], lower), upper[(upper == lower) & (upper > 0)]
        recurring, moved = recurring + len(labels), moved + len(np.setdiff1d(labels, kept))
        objects += int(np.count_nonzero(upper > 0))
        covered += int(np.count_nonzero((upper > 0) & (lower > 0)))
        same += len(kept)
    return moved > max(_MOVED * recurring, 1) or (2 * covered > objects and 10 * same < covered)


def _background(frame: np.ndarray) -> int:
    """The label that goes round the edge of the frame, or of the region that isn't 0."""
    contacts = _contacts(frame)
    edge = Counter({label: count for (label, other), count in contacts.items() if other == _BEYOND})
    label, count = edge.most_common(1)[0]
    if label > 0 and 2 * count > edge.total() and _largest_piece(frame == label) > 0.4:
        return label
    values = np.unique(frame).tolist()
    if len(values) == 2 and values[0] > 0:
        return max(values, key=lambda value: _largest_piece(frame == value, connectivity=8))
    return _background_of_region(frame, contacts)


def _background_of_region(frame: np.ndarray, contacts: Contacts) -> int:
    """A large label that has the other objects within it, where a large cell has them beside it."""
    outline: Counter[int] = Counter()
    for (label, other), count in contacts.items():
        outline[label] += count if label > 0 >= other else 0
    label, count = outline.most_common(1)[0]
    inner = sum(n for (one, other), n in contacts.items() if one == label and other > 0)
    share = np.mean(frame == label)
    if label <= 0 or share < 0.1 or min(count, inner) <= outline.total() - count:
        return 0
    return label if share > 0.25 or len(_areas((frame > 0) & (frame != label))) > 1 else 0


def _contacts(frame: np.ndarray) -> Contacts:
    """How many sides of pixels each two labels share, in both orders."""
    padded = np.pad(frame.astype(np.int64), 1, constant_values=_BEYOND)
    contacts: Contacts = Counter()
    for lines in (padded, padded.T):
        differ = lines[1:] != lines[:-1]
        before, after = lines[:-1][differ].tolist(), lines[1:][differ].tolist()
        contacts.update(zip([*before, *after], [*after, *before], strict=True))
    return contacts


def _areas(pixels: np.ndarray, connectivity: int = 8) -> np.ndarray:
    stats = cv2.connectedComponentsWithStats(pixels.astype(np.uint8), connectivity=connectivity)[2]
    return stats[1:, cv2.CC_STAT_AREA]


def _largest_piece(pixels: np.ndarray, connectivity: int = 4) -> float:
    """Its share of them all. A background hangs together, and a sheet of cells doesn't."""
    areas = _areas(pixels, connectivity)
    return float(areas.max() / areas.sum())


def _islands(pixels: np.ndarray) -> np.ndarray:
    """Without the pieces that reach across the frame, which lie outside a region."""
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(pixels.astype(np.uint8))
    small = (stats[:, cv2.CC_STAT_HEIGHT] < pixels.shape[0]) & (stats[:, cv2.CC_STAT_WIDTH] < pixels.shape[1])
    return pixels & small[pieces]


def _is_one_object(pixels: np.ndarray) -> bool:
    """Whether these are one island clear of the edge, as when objects are numbered from 0."""
    return len(_areas(pixels)) == 1 and pixels[1:-1, 1:-1].sum() == pixels.sum()


def _pieces_a_label(frames: Sequence[np.ndarray]) -> float:
    """The mean number of a label's pieces in a frame. Crumbs beside an object don't count."""
    areas = (_areas(frame == label) for frame in frames for label in np.unique(frame[frame > 0]))
    counts = [np.count_nonzero(each > 0.1 * each.max()) for each in areas]
    return float(np.mean(counts)) if counts else 0


def _check_apart(frames: Sequence[np.ndarray], labels: set[int], name: str) -> None:
    """Refuse classes that are parts of one object, such as a cell and its nucleus or its outline."""
    contacts = sum(map(_contacts, frames), Counter())
    for inner, outer in permutations(sorted(labels), 2):
        if contacts[inner, outer] > contacts[inner, 0]:
            raise InputError(
                f"{name} holds classes, of which {inner} lies within {outer}; "
                "save the one to track as a binary mask"
            )
