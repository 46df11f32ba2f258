"""Objects in a volume, from their sections in one slice after another."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from deeptrack_e2e.data.detections import Detections, size_features
from deeptrack_e2e.data.edges import components
from deeptrack_e2e.data.masks import Mask
from deeptrack_e2e.data.regions import described
from deeptrack_e2e.data.video import Frames

# Slices are read this many voxels at a time, since a chunk of a file may hold several.
_SLAB = 2**23


def slices_of(volume: np.ndarray) -> Iterator[np.ndarray]:
    """The slices of a lazy volume."""
    count = max(_SLAB // math.prod(volume.shape[1:]), 1)
    for first in range(0, len(volume), count):
        yield from volume[first : first + count]


def slice_frames(frames: Frames, index: int) -> Iterator[Frames]:
    """Each slice of one of some volumes, as a frame whose index is its z."""
    at = frames.indices.index(index)
    every: Any = frames.channels[at] if frames.channels else []
    others = zip(*map(slices_of, every), strict=True) if len(every) > 1 else repeat(())
    for z, (image, channels) in enumerate(zip(slices_of(frames.images[at]), others, strict=False)):
        planes = np.stack(channels) if channels else image[None]
        yield replace(frames, indices=range(z, z + 1), images=[image], channels=[planes])


def stacked(sections: Detections, owner: np.ndarray, index: int) -> Detections:
    """The objects of a frame, from sections whose `frame` is their slice, and the object of each, from 0.

    A section's `label` and its intensities are carried over.
    """
    assert sections.masks is not None
    order = np.argsort(owner, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(owner[order])) + 1) if len(order) else []
    masks = (_stack(sections.frame[rows], list(map(Mask.unpack, sections.masks[rows]))) for rows in groups)
    columns, area = described(masks, 3), sections.measurements["area"]
    for name, values in sections.measurements.items():
        if name == "label":
            columns[name] = values[[rows[0] for rows in groups]]
        elif name not in columns:
            weight = area * np.isfinite(values)
            total, count = (np.bincount(owner, weight * each) for each in (np.nan_to_num(values), 1))
            columns[name] = (total / np.where(count > 0, count, np.nan)).astype(values.dtype)
    position, packed = np.column_stack([columns.pop(axis) for axis in "zyx"]), columns.pop("mask")
    features = {"stable": size_features(columns["volume"])}
    return Detections.in_frame(index, position, measurements=columns, features=features, masks=packed)


def connected(sections: Detections, planes: Iterable[np.ndarray]) -> np.ndarray:
    """Each section's object, where those that have one `label` and lie on each other are one.

    Args:
        planes: Each slice, with its sections numbered from 1.
    """
    pairs, above, start = [np.empty((0, 2), int)], None, 0
    for plane in planes:
        rows = np.where(plane > 0, plane + (start - 1), -1)
        if above is not None:
            both = (above >= 0) & (rows >= 0)
            keys = np.unique(above[both].astype(np.int64) * len(sections) + rows[both])
            pairs.append(np.column_stack(np.divmod(keys, len(sections) or 1)))
        above, start = rows, start + int(plane.max())
    (upper, lower), label = np.concatenate(pairs).T, sections.measurements["label"]
    same = label[upper] == label[lower]
    return components(upper[same], lower[same], len(sections))


def _stack(depths: np.ndarray, sections: list[Mask]) -> Mask:
    top, left = np.min([each.corner for each in sections], axis=0).tolist()
    bottom, right = np.max([[side.stop for side in each.box] for each in sections], axis=0).tolist()
    voxels = np.zeros((np.ptp(depths) + 1, bottom - top, right - left), bool)
    for z, each in zip(depths - depths.min(), sections, strict=True):
        voxels[z][Mask(each.top - top, each.left - left, each.pixels).box] |= each.pixels
    return Mask(top, left, voxels, int(depths.min()))
