"""Stacks of label masks, from any segmenter."""

from typing import Any

import cv2
import numpy as np

from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.data.regions import in_region, intensity_columns, measure
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats.labels import numbered, whole_labels
from deeptrack_e2e.io.frames import Video
from deeptrack_e2e.runtime.parallel import on_threads

# What thresholding tools write for the foreground.
BINARY = (1, 255, 65535)


def measure_masks(
    labels: Video, images: Video | None = None, split_binary: bool = True
) -> tuple[dict[str, np.ndarray], Masks]:
    """A row for each object in each frame, with its shape, its `label` and any intensities; and its mask."""

    def read(index: int) -> tuple[Any, ...]:
        return index, labels[index], *((images[index], images.channels(index)) if images else ())

    def describe(job: tuple[Any, ...]) -> dict[str, np.ndarray]:
        frame, mask, *planes = job
        ids, names = objects_in(mask, labels.name, split_binary)
        columns = {"frame": np.full(len(names), frame), **measure(ids), "label": names}
        centres = np.c_[columns["y"], columns["x"]]
        columns |= intensity_columns(ids, planes[0], planes[1], centres) if planes else {}
        inside = in_region(labels.region, centres)
        return {name: values[inside] for name, values in columns.items()}

    masks, tables = Masks(labels.shape), []
    for table in on_threads(describe, map(read, range(len(labels)))):
        masks.extend(map(Mask.unpack, table.pop("mask")))
        tables.append(table)
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}, masks


def objects_in(mask: np.ndarray, name: str, split_binary: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """A frame's objects numbered from 1, and the label that each had. A binary mask is split into pieces."""
    try:
        names, ids = numbered(whole_labels(mask, name))
    except InputError as error:
        raise InputError(f"{error}; to track a video, use predict") from error
    if split_binary and len(names) == 1 and names[0] in BINARY:
        count, pieces = cv2.connectedComponents(ids.astype("uint8"))
        return pieces, names.repeat(count - 1)
    return ids, names
