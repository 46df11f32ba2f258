"""Stacks of label masks, from any segmenter."""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from deeptrack_e2e.data.detections import Columns, Detections, size_features
from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.data.protocols import DetectorSettings
from deeptrack_e2e.data.regions import intensity_columns, measure
from deeptrack_e2e.data.video import Frames, Video
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats.labels import numbered, whole_labels
from deeptrack_e2e.preprocessing.normalisation import without_holes
from deeptrack_e2e.runtime.batches import Workers, detect_all

# What thresholding tools write for the foreground.
BINARY = (1, 255, 65535)


@dataclass(frozen=True, kw_only=True)
class PhotometrySettings(DetectorSettings):
    """Of a detector that measures every channel."""

    all_channels: ClassVar[bool] = True


@dataclass(frozen=True)
class MaskDetector:
    """The objects in a stack of `labels`. If it is run on another video, that is measured too.

    Attributes:
        keep_ids: Whether the labels are the tracks. Otherwise a binary mask is split into its pieces.
    """

    labels: Video
    keep_ids: bool = False

    def fit(self, video: Video) -> DetectorSettings:
        return DetectorSettings() if video is self.labels else PhotometrySettings()

    def detect(self, frames: Frames, settings: DetectorSettings) -> Detections:
        pieces, images = [], frames if settings.all_channels else None
        for index, image in frames:
            ids, names = objects_in(
                self.labels[index] if images else image, self.labels.name, not self.keep_ids
            )
            found = detections_of(ids, index, images, label=names)
            found.measurements.update(y=found.position[:, 0], x=found.position[:, 1], score=found.score)
            found.measurements.update({"particle": names.astype(int)} if self.keep_ids else {})
            pieces.append(found)
        return Detections.concatenate(pieces)


def detections_of(
    labels: np.ndarray, index: int, frames: Frames | None = None, **more: np.ndarray
) -> Detections:
    """Labels 1 to n of a frame, with their shapes, `more` columns, and their intensities in `frames`."""
    columns = measure(labels) | more
    position, masks = np.c_[columns.pop("y"), columns.pop("x")], columns.pop("mask")
    if frames is not None:
        at = frames.indices.index(index)
        columns |= intensity_columns(labels, without_holes(frames.images[at]), frames.channels[at], position)
    features = {"stable": size_features(columns["area"])}
    return Detections.in_frame(index, position, measurements=columns, features=features, masks=masks)


def measure_masks(labels: Video, split_binary: bool = True) -> tuple[Columns, Masks]:
    """A row for each object in each frame, with its shape and its `label`; and its mask."""
    masks, tables = Masks(labels.shape), []
    for found in detect_all(labels, MaskDetector(labels, not split_binary), DetectorSettings(), Workers()):
        masks.extend(map(Mask.unpack, () if found.masks is None else found.masks))
        tables.append({"frame": found.frame, **found.measurements})
    names = [name for name in tables[0] if name not in ("particle", "score")]
    return {name: np.concatenate([table[name] for table in tables]) for name in names}, masks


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
