"""Stacks of label masks, from any segmenter."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import ClassVar

import numpy as np

from deeptrack_e2e.data.detections import Columns, Detections, size_features
from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.data.protocols import DetectorSettings
from deeptrack_e2e.data.regions import intensity_columns, measure
from deeptrack_e2e.data.video import Frames, Video
from deeptrack_e2e.detection.conventions import Convention, convention_of, numbered_by_slice
from deeptrack_e2e.detection.slices import connected, slice_frames, slices_of, stacked
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats.labels import numbered, whole_labels
from deeptrack_e2e.io.frames import LabelVideo
from deeptrack_e2e.preprocessing.holes import filled
from deeptrack_e2e.runtime.batches import Workers, detect_all

log = logging.getLogger("deeptrack_e2e")

# What thresholding tools write for the foreground.
BINARY = (1, 255, 65535)
_SAMPLED_FRAMES, _SAMPLED_SLICES = 5, 11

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
        if whole.deep:
            sample = [_fullest_slice(whole[index]) for index in whole.spread(_SAMPLED_FRAMES)]
        else:
            sample = [planes[len(planes) // 2] for planes in map(whole.planes, whole.spread(_SAMPLED_FRAMES))]
        return convention_of([_checked(frame, whole.name) for frame in sample], whole.name)

    @cached_property
    def by_slice(self) -> bool:
        """Whether the slices of a volume have labels of their own, so that their objects must be joined."""
        if self.keep_ids or not self.labels.deep or self.convention.classes:
            return False
        whole = self.labels.uncropped()
        return numbered_by_slice(
            np.stack(list(self._slices(whole[index][z : z + 2])))
            for index in whole.spread(_SAMPLED_FRAMES)
            for z in _sampled_depths(whole.shape[0] - 1)
        )

    def fit(self, video: Video) -> DetectorSettings:
        if self.by_slice:
            log.info("%s has other labels in each slice, so its slices are joined.", self.labels.name)
        if background := self.convention.background:
            log.info("%s has %d for its background.", self.labels.name, background)
        return DetectorSettings() if video is self.labels else PhotometrySettings()

    def detect(self, frames: Frames, settings: DetectorSettings) -> Detections:
        pieces, images = [], frames if settings.all_channels else None
        for index, image in frames:
            if self.labels.deep:
                pieces.append(self._in_volume(self.labels[index] if images else image, index, images))
                continue
            planes = self.labels.planes(index) if images or self.labels.is_projected else [image]
            pieces += [detections_of(ids, index, images, label=names) for ids, names in self._layers(planes)]
        found = Detections.concatenate(pieces)
        found.measurements.update(zip("xyz", found.position.T[::-1], strict=False), score=found.score)
        found.measurements.update(
            {"particle": found.measurements["label"].astype(int)} if self.keep_ids else {}
        )
        return found

    def _in_volume(self, volume: np.ndarray, index: int, images: Frames | None) -> Detections:
        if self.by_slice:
            from deeptrack_e2e.detection.joining import joined  # Only this needs scikit-image.

            sections = _sections((numbered(plane)[::-1] for plane in self._slices(volume)), index)
            found = objects_in(joined(sections, volume.shape, trim=False).planes(), index, images)
            del found.measurements["label"]
            return found
        if self.keep_ids or not (self.convention.classes or _is_binary(self._slices(volume))):
            return objects_in(self._slices(volume), index, images)

        def pieces() -> Iterator[Layer]:
            return (_connected(*numbered(plane)[::-1]) for plane in self._slices(volume))

        sections = _sections(pieces(), index, images)
        return stacked(sections, connected(sections, (ids for ids, _ in pieces())), index)

    def _slices(self, volume: np.ndarray) -> Iterator[np.ndarray]:
        return (self.convention.standard(_checked(plane, self.labels.name)) for plane in slices_of(volume))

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
        columns |= intensity_columns(labels, filled(frames.images[at]), frames.channels[at], position)
    features = {"stable": size_features(columns["area"])}
    return Detections.in_frame(index, position, measurements=columns, features=features, masks=masks)


def objects_in(planes: Iterable[np.ndarray], index: int, frames: Frames | None = None) -> Detections:
    """`detections_of` for a volume, from the labels in each of its slices. They are in order of `label`."""
    sections = _sections((numbered(plane)[::-1] for plane in planes), index, frames)
    return stacked(sections, np.unique(sections.measurements["label"], return_inverse=True)[1], index)


def _sections(layers: Iterable[Layer], index: int, frames: Frames | None = None) -> Detections:
    """`detections_of` each slice of the volume at `index`, with the slice as their `frame`."""
    images = slice_frames(frames, index) if frames else repeat(None)
    numbered_layers = enumerate(zip(layers, images, strict=False))
    return Detections.concatenate(
        [detections_of(ids, z, image, label=names) for z, ((ids, names), image) in numbered_layers]
    )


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


def _fullest_slice(volume: np.ndarray) -> np.ndarray:
    """Of a few, the one with the most outlines."""
    planes = (volume[z] for z in _sampled_depths(len(volume)))
    return max(planes, key=lambda plane: np.count_nonzero(plane[1:] != plane[:-1]))


def _sampled_depths(count: int) -> list[int]:
    return np.unique(np.linspace(0, count - 1, _SAMPLED_SLICES).round().astype(int)).tolist()


def _is_binary(planes: Iterable[np.ndarray]) -> bool:
    seen: set[int] = set()
    for plane in planes:
        seen.update(np.unique(plane[plane > 0]).tolist())
        if len(seen) > 1 or not seen <= set(BINARY):
            return False
    return True


def _connected(ids: np.ndarray, names: np.ndarray) -> Layer:
    """Each connected piece of a label as an object of its own."""
    from scipy import ndimage

    pieces, counts = np.zeros_like(ids), [0]
    for number in range(1, len(names) + 1):
        found, count = ndimage.label(inside := ids == number, np.ones((3,) * ids.ndim))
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
