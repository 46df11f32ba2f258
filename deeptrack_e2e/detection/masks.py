"""Stacks of label masks, from any segmenter."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from deeptrack_e2e.data.detections import Columns, Detections, size_features
from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.data.protocols import DetectorSettings
from deeptrack_e2e.data.regions import intensity_columns, measure
from deeptrack_e2e.data.video import Frames, Video
from deeptrack_e2e.detection.conventions import Convention, convention_of
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats.labels import numbered, whole_labels
from deeptrack_e2e.io.frames import LabelVideo
from deeptrack_e2e.preprocessing.normalisation import without_holes
from deeptrack_e2e.runtime.batches import Workers, detect_all

log = logging.getLogger("deeptrack_e2e")

# What thresholding tools write for the foreground.
BINARY = (1, 255, 65535)
_SAMPLED_FRAMES = 5

# Objects numbered from 1, and the label that each had.
type Layer = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class PhotometrySettings(DetectorSettings):
    """Of a detector that measures every channel."""

    all_channels: ClassVar[bool] = True


@dataclass(frozen=True)
class MaskDetector:
    """The objects in a stack of `labels`. If it is run on another video, that is measured too.

    Attributes:
        keep_ids: Whether the labels are the tracks. Otherwise classes are split into their pieces.
    """

    labels: LabelVideo
    keep_ids: bool = False

    @cached_property
    def convention(self) -> Convention:
        """Judged on whole frames, since one cell may fill a region."""
        whole = self.labels.uncropped()
        sample = [planes[len(planes) // 2] for planes in map(whole.planes, whole.spread(_SAMPLED_FRAMES))]
        return convention_of([_checked(frame, whole.name) for frame in sample], whole.name)

    def fit(self, video: Video) -> DetectorSettings:
        if background := self.convention.background:
            log.info("%s has %d for its background.", self.labels.name, background)
        return DetectorSettings() if video is self.labels else PhotometrySettings()

    def detect(self, frames: Frames, settings: DetectorSettings) -> Detections:
        pieces, images = [], frames if settings.all_channels else None
        for index, image in frames:
            planes = self.labels.planes(index) if images or self.labels.is_projected else [image]
            for ids, names in self._layers(planes):
                found = detections_of(ids, index, images, label=names)
                found.measurements.update(y=found.position[:, 0], x=found.position[:, 1], score=found.score)
                found.measurements.update({"particle": names.astype(int)} if self.keep_ids else {})
                pieces.append(found)
        return Detections.concatenate(pieces)

    def _layers(self, planes: list[np.ndarray]) -> list[Layer]:
        """A frame's objects. Those that lie over each other in a projection are in different layers."""
        volume = np.stack([self.convention.standard(_checked(plane, self.labels.name)) for plane in planes])
        names, ids = numbered(volume)
        if not self.keep_ids and (self.convention.classes or (len(names) == 1 and names[0] in BINARY)):
            ids, names = _connected(ids, names)
        return [(ids[0], names)] if len(ids) == 1 else _outlines_from_above(ids, names)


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


def measure_masks(labels: LabelVideo, split_binary: bool = True) -> tuple[Columns, Masks]:
    """A row for each object in each frame, with its shape and its `label`; and its mask."""
    masks, tables = Masks(labels.shape), []
    for found in detect_all(labels, MaskDetector(labels, not split_binary), DetectorSettings(), Workers()):
        masks.extend(map(Mask.unpack, () if found.masks is None else found.masks))
        tables.append({"frame": found.frame, **found.measurements})
    names = [name for name in tables[0] if name not in ("particle", "score")]
    return {name: np.concatenate([table[name] for table in tables]) for name in names}, masks


def _checked(frame: np.ndarray, name: str) -> np.ndarray:
    try:
        return whole_labels(frame, name)
    except InputError as error:
        raise InputError(f"{error}; to track a video, use predict") from error


def _connected(ids: np.ndarray, names: np.ndarray) -> Layer:
    """Each connected piece of a label as an object of its own."""
    from scipy import ndimage

    pieces, counts = np.zeros_like(ids), [0]
    for number in range(1, len(names) + 1):
        found, count = ndimage.label(inside := ids == number, np.ones((3, 3, 3)))
        pieces[inside] = found[inside] + sum(counts)
        counts.append(count)
    return pieces, names.repeat(counts[1:])


def _outlines_from_above(ids: np.ndarray, names: np.ndarray) -> list[Layer]:
    """Each object's whole projection, in the first layer that has room for it."""
    from scipy import ndimage

    layers = [np.zeros(ids.shape[1:], np.int32)]
    for number, box in enumerate(ndimage.find_objects(ids), 1):
        outline = (ids[box] == number).any(axis=0)
        free = next((layer for layer in layers if not layer[box[1:]][outline].any()), None)
        if free is None:
            layers.append(free := np.zeros_like(layers[0]))
        free[box[1:]][outline] = number
    return [(index, names[numbers - 1]) for numbers, index in map(numbered, layers)]
