"""The Cell Tracking Challenge's annotations, which keep ids (TRA) and outlines (SEG) apart."""

from pathlib import Path

import numpy as np

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats.ctc import numbered_images, numbered_slices, read_spans, track_file
from deeptrack_e2e.io.video import read_labels


class Outlines:
    """Tracked outlines from NN_GT, NN_ST or both, or from a result's folder.

    Attributes:
        numbers: The frames that have labels.
        unoutlined: How many of them have only markers, where other frames have outlines.
    """

    def __init__(self, folder: Path):
        folder = folder.absolute().parent if folder.name in ("TRA", "SEG") else folder.absolute()
        sequence, _, kind = folder.name.rpartition("_")
        truths = (
            [folder.with_name(f"{sequence}_{k}") for k in ("GT", "ST")] if kind in ("GT", "ST") else [folder]
        )
        listing = next(filter(None, map(track_file, truths)), None)
        self.name = str(folder)
        self._markers = numbered_images(listing.parent) if listing else {}
        # Gold outlines come first. They cover few frames, and not every cell in those.
        self._outlines = [images for truth in truths if (images := numbered_images(truth / "SEG"))]
        outlined = set().union(*self._outlines)
        self.numbers = sorted(self._markers or outlined)
        if not self.numbers:
            raise InputError(f"{folder} has no TRA/man_trackNNN.tif or SEG/man_segNNN.tif")
        by_slice = any(numbered_slices(truth / "SEG") for truth in truths)
        self.unoutlined = len(set(self.numbers) - outlined) if outlined or by_slice else 0
        self._same_cell = _only_children(read_spans(listing)) if listing else {}

    def frame(self, number: int) -> np.ndarray:
        """Each cell's id in its best outline, or else in its marker, and -1 in outlines of no marker."""
        outlines = [_read(images[number]) for images in self._outlines if number in images]
        if not self._markers:
            return outlines[-1]
        markers = _read(self._markers[number])
        labels = markers.copy()
        for outline in reversed(outlines):
            if outline.shape != markers.shape:
                raise InputError(f"{self.name}: SEG and TRA differ in size in frame {number}")
            tracked = _tracked(outline, markers)
            labels[np.isin(labels, tracked[tracked > 0])] = 0
            labels = np.where((tracked > 0) | (labels == 0), tracked, labels)
        # A marker that shares an outline with a larger one.
        labels = np.where(np.isin(markers, np.r_[0, np.unique(labels)]), labels, markers)
        ids, index = np.unique(labels, return_inverse=True)
        return np.array([self._same_cell.get(i, i) for i in ids.tolist()])[index].reshape(labels.shape)


def _read(path: Path) -> np.ndarray:
    return read_labels(path).astype(np.int64)


def _tracked(outline: np.ndarray, markers: np.ndarray) -> np.ndarray:
    """Each outline with the id of the marker that lies most in it."""
    both = (outline > 0) & (markers > 0)
    pairs, shared = np.unique(np.column_stack([outline[both], markers[both]]), axis=0, return_counts=True)
    ids, used = np.r_[0, np.full(outline.max(), -1)], set()
    for own, marker in pairs[np.argsort(-shared, kind="stable")].tolist():
        if ids[own] < 0 and marker not in used:
            ids[own] = marker
            used.add(marker)
    return ids[outline]


def _only_children(spans: np.ndarray) -> dict[int, int]:
    """A cell gets a new label after a gap. This gives it its first one back."""
    parents, children = np.unique(spans[:, 3], return_counts=True)
    first: dict[int, int] = {}
    only = spans[np.isin(spans[:, 3], parents[(children == 1) & (parents > 0)])]
    for label, _, _, parent in only[np.argsort(only[:, 1])].tolist():
        first[label] = first.get(parent, parent)
    return first
