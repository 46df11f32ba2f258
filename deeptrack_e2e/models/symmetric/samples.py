"""Annotated videos as the time-symmetric tracker trains on them: rescaled, and cut into short clips."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from deeptrack_e2e.data.spec import LARGEST_ZOOM
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.preprocessing.rescaling import (
    cell_diameter,
    contrast_above_noise,
    flat_planes,
    in_contrast_units,
    with_channels,
)
from deeptrack_e2e.simulate.artefacts import smooth_field

CLIP_LENGTH = 3
_SIDES = 96, 128
# The share of stills that are set in motion, for the local tracker's sake.
_ANIMATED = 0.05


class Sample(NamedTuple):
    """An annotated video at the model's scale.

    Attributes:
        frames: (T, H, W, C), normalised.
        labels: (T, H, W): ids, 0 for background and -1 for unknown.
        step: How far its quicker objects move in a frame.
        diameter: That of its typical cell.
        parents: Each id's parent, if the lineage is known.
    """

    frames: np.ndarray
    labels: np.ndarray
    step: float
    diameter: float
    parents: dict[int, int] | None = None


class Clip(NamedTuple):
    """A few frames of a sample, and their frame numbers."""

    frames: np.ndarray
    labels: np.ndarray
    times: np.ndarray
    diameter: float
    parents: dict[int, int] | None


def annotation(resolved: Any) -> Any:
    """Of what a pipeline gave, the labels that follow the frames, with any dict of parents after them."""
    return tuple(resolved[1:3]) if len(resolved) > 2 and isinstance(resolved[2], dict) else resolved[1]


def prepare(frames: Any, labels: Any, diameter: float, channels: int) -> Sample:
    """A clip (T, H, W[, C]) and its labels, at the scale where its cells have `diameter`."""
    labels, parents = labels if isinstance(labels, tuple) and isinstance(labels[-1], dict) else (labels, None)
    frames, labels = np.asarray(frames), np.asarray(labels)
    labels = labels[..., 0] if labels.ndim == 4 and labels.shape[-1] == 1 else labels
    frames = frames[..., None] if frames.ndim == 3 else frames
    if frames.ndim != 4 or frames.shape[:3] != labels.shape or (labels != np.round(labels)).any():
        raise InputError(
            "the tracker learns from frames (T, H, W[, C]) and whole-number labels (T, H, W) that keep each "
            f"object's id; got shapes {frames.shape} and {labels.shape}"
        )
    found = cell_diameter(labels[:: len(labels) // 8 + 1]) or diameter
    zoom = min(diameter / found, LARGEST_ZOOM)
    return rescaled(np.moveaxis(frames, -1, 1), labels, found, zoom, channels)._replace(parents=parents)


def rescaled(planes: Any, labels: Any, diameter: float, zoom: float, channels: int) -> Sample:
    """Frames, each as planes (C, H, W), and the label frames of cells of `diameter`, normalised at a zoom."""
    flat = [flat_planes(with_channels(frame, channels), zoom) for frame in planes]
    contrast = contrast_above_noise(flat[:: len(flat) // 8 + 1], zoom)
    size = flat[0].shape[1::-1]
    small = [cv2.resize(ids.astype("int32"), size, interpolation=cv2.INTER_NEAREST_EXACT) for ids in labels]
    compact = np.array(small)
    return Sample(
        np.array([in_contrast_units(frame, contrast).astype("float16") for frame in flat]),
        compact.astype("int16") if compact.max() < 2**15 else compact,
        _usual_step(compact),
        zoom * diameter,
    )


def _usual_step(labels: np.ndarray) -> float:
    steps = [np.zeros(1)]
    for time in range(0, len(labels) - 1, len(labels) // 8 + 1):
        (names, before, *_), (later, after, *_) = map(centroids, labels[time : time + 2])
        shared, first, second = np.intersect1d(names, later, return_indices=True)
        steps.append(np.linalg.norm(before[first] - after[second], axis=1)[shared > 0])
    return float(np.quantile(np.concatenate(steps), 0.75))


def centroids(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A label frame's values, the centroid and area of each, and for each pixel its index among them."""
    names, area = np.unique(ids, return_counts=True)
    index = np.searchsorted(names, ids)
    sums = [np.bincount(index.ravel(), axis.ravel()) for axis in np.indices(ids.shape)]
    return names, np.column_stack(sums) / area[:, None], area, index


def cut_clips(samples: Sequence[Sample], tracking_range: int, rng: np.random.Generator) -> list[Clip]:
    """One clip from each sample, with room for the objects' steps."""
    side = int(np.clip(64 + 3 * np.median([sample.step for sample in samples]), *_SIDES))
    # In small squares alone, the segmenter would never be far from an edge.
    side = _SIDES[1] if rng.random() < 0.25 else side
    # The segmenter pads frames to whole cells, and must have seen every remainder.
    side -= int(rng.integers(16)) if rng.random() < 0.1 else side % 16
    return [_cut_clip(sample, side, tracking_range, rng) for sample in samples]


def _cut_clip(sample: Sample, side: int, tracking_range: int, rng: np.random.Generator) -> Clip:
    """A random square, turned, rescaled and relit."""
    frames, labels, _, diameter, parents = sample
    times = _times(len(frames), tracking_range, rng)
    # Now and then far off, since the cells' size is found by trying scales.
    zoom = np.exp(rng.uniform(-0.9, 1.1) if rng.random() < 0.05 else rng.normal(0, 0.15))
    angle = np.pi / 2 * (rng.integers(4) if rng.random() < 0.4 else rng.uniform(0, 4))
    # Interpolation smooths the noise, which tracking leaves as it is.
    if exact := rng.random() < 0.3:
        zoom, angle = 1.0, np.pi / 2 * rng.integers(4)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) / zoom
    turn[0] *= rng.choice([-1, 1])
    centre = _centre(labels[times[len(times) // 2]], side / zoom / 2, rng)
    matrix = np.c_[turn, centre[::-1] - turn @ np.full(2, (side - 1) / 2)]
    matrix = matrix.round() if exact else matrix

    def warped(image: np.ndarray, smoothing: int, outside: int) -> np.ndarray:
        flags = smoothing | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(
            image.astype("float32"), matrix, (side, side), flags=flags, borderValue=[outside]
        )

    clip = np.array([warped(frames[time], cv2.INTER_LINEAR, 0).reshape(side, side, -1) for time in times])
    ids = np.array([warped(labels[time], cv2.INTER_NEAREST, -1) for time in times], "int32")
    if len(times) == 1 and rng.random() < _ANIMATED:
        (clip, ids), times = _animated(clip[0], ids[0], rng), np.arange(CLIP_LENGTH)
    gain = np.exp(rng.normal(0, 0.35) + rng.normal(0, 0.02, (len(times), 1, 1, 1)))
    noise = rng.standard_normal(clip.shape, "float32") * 0.15 * rng.random() ** 2
    return Clip(
        ((clip + rng.normal(0, 0.1)) * gain + noise).astype("float32"), ids, times, diameter * zoom, parents
    )


def _animated(frame: np.ndarray, ids: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A clip in which a still's cells drift and change their shapes."""
    side, speed = len(ids), 5 * rng.random() ** 2

    def flow(length: float) -> np.ndarray:
        return np.dstack([smooth_field(rng, side, length) for _ in range(2)])

    place, drift = np.dstack(np.meshgrid(*[np.arange(side)] * 2)), flow(45) + rng.normal(0, 0.7, 2)
    maps = [
        (place + speed * (time * drift + 0.4 * flow(30)) + 0.9 * flow(9)).astype("float32")
        for time in np.arange(CLIP_LENGTH) - CLIP_LENGTH // 2
    ]
    frames = [cv2.remap(frame, xy, None, cv2.INTER_LINEAR).reshape(frame.shape) for xy in maps]
    labels = [cv2.remap(ids.astype("float32"), xy, None, cv2.INTER_NEAREST, borderValue=[-1]) for xy in maps]
    return np.array(frames), np.array(labels, "int32")


def _times(length: int, tracking_range: int, rng: np.random.Generator) -> np.ndarray:
    """Mostly neighbouring frames. Wider steps teach following an object across missed ones."""
    count = min(CLIP_LENGTH, length)
    gaps = np.where(rng.random(count - 1) < 0.15, rng.integers(1, tracking_range + 1, count - 1), 1)
    times = np.append(0, np.cumsum(gaps)) if gaps.sum() < length else np.arange(count)
    return times + rng.integers(length - times[-1])


def _centre(labels: np.ndarray, reach: float, rng: np.random.Generator) -> np.ndarray:
    """Usually near a cell, and with as much of the square inside the frame as can be."""
    last = np.subtract(labels.shape, 1)
    tries = rng.integers(labels.shape, size=(200 if rng.random() < 0.85 else 1, 2))
    centre = tries[(labels[tuple(tries.T)] > 0).argmax()] + rng.uniform(-0.6, 0.6, 2) * reach
    return np.clip(centre, np.minimum(reach, last / 2), np.maximum(last - reach, last / 2))
