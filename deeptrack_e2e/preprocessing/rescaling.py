"""Frames of cells as the segmenter sees them: at its own scale, with no background and unit contrast."""

import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from deeptrack_e2e.data.video import Frames, Video
from deeptrack_e2e.preprocessing.holes import filled
from deeptrack_e2e.preprocessing.normalisation import flatten, noise_level, reduce

_BACKGROUND_BLOCK, _CONTRAST_BLOCK = 32, 24
_BRIGHTEST = 30
# In widths.
_LONGEST = 6
_NOISES_A_CONTRAST = 2.0


def zoomed_shape(shape: Sequence[int], zoom: float) -> tuple[int, int]:
    """The frame's (H, W) at a zoom."""
    return max(round(shape[0] * zoom), 8), max(round(shape[1] * zoom), 8)


def resize(image: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """An image (H, W[, C]) at another size, with the same outer edges."""
    if image.shape[:2] == tuple(shape):
        return image
    smoothing = cv2.INTER_AREA if shape[0] < image.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(image, (shape[1], shape[0]), interpolation=smoothing).reshape(*shape, *image.shape[2:])


def with_channels(planes: np.ndarray, channels: int) -> np.ndarray:
    """Grey from colour, or grey three times over, to suit a model."""
    if len(planes) == channels:
        return planes
    return planes[:3].mean(axis=0, keepdims=True, dtype="float32").repeat(channels, axis=0)


def planes_in(frames: Frames, channels: int) -> list[np.ndarray]:
    """Frames, each (C, H, W), as a model of grey or of RGB takes them."""
    coloured = channels > 1 and frames.coloured
    return [
        with_channels(planes, channels)
        for planes in (frames.channels if coloured else [i[None] for i in frames.images])
    ]


def read_planes(video: Video, index: int, channels: int) -> np.ndarray:
    """The same for one frame of a video."""
    return planes_in(video.read(range(index, index + 1), channels > 1), channels)[0]


def flat_planes(planes: np.ndarray, zoom: float) -> np.ndarray:
    """Planes (C, H, W) as one frame (h, w, C) at a zoom, less a background of several cells' width."""
    shape = zoomed_shape(planes.shape[1:], zoom)
    flat = [flatten(resize(filled(plane), shape), block=_BACKGROUND_BLOCK) for plane in planes]
    return np.stack(flat, axis=-1)


def contrast_level(flat_frames: Sequence[np.ndarray]) -> float:
    """The contrast of the parts of the frames that hold something, however much of them is empty."""
    blocks = np.concatenate([_deviations(frame) for frame in flat_frames])
    blocks = blocks[blocks > 1e-6 * blocks.max()]
    if not len(blocks):
        return 1.0
    busy = blocks[blocks > min(3 * np.quantile(blocks, 0.1), 0.5 * blocks.max())]
    return float(np.quantile(busy, 0.7, weights=busy, method="inverted_cdf"))


def contrast_above_noise(flat_frames: Sequence[np.ndarray], zoom: float) -> float:
    """The same, but an empty field's noise is not blown up until it looks like cells."""
    # Enlarging smooths the noise, so it is measured in the camera's pixels.
    noise = noise_level([reduce(frame.mean(axis=-1), math.ceil(zoom - 0.25) or 1) for frame in flat_frames])
    return max(contrast_level(flat_frames), _NOISES_A_CONTRAST * noise)


def in_contrast_units(flat: np.ndarray, contrast: float) -> np.ndarray:
    """Scale a flattened frame, and cap hot pixels."""
    return np.clip(flat * np.float32(1 / contrast), -_BRIGHTEST, _BRIGHTEST)


def typical_diameter(areas: np.ndarray) -> float:
    """That of the cell that the median cell pixel belongs to, which buds and specks hardly affect."""
    return float(2 * np.sqrt(np.quantile(areas, 0.5, weights=areas, method="inverted_cdf") / np.pi))


def depths(labels: np.ndarray) -> np.ndarray:
    """How far each pixel is inside its cell. The frame's edge is no outline."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    core = (labels > 0) & (cv2.morphologyEx(labels.astype("float32"), cv2.MORPH_GRADIENT, cross) == 0)
    distance = cv2.distanceTransform(core.view("uint8"), cv2.DIST_L2, 5)
    return (np.minimum(distance, max(labels.shape)) + 0.5) * (labels > 0)


def maximum_by(owner: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` owners, the largest of its values, or 0."""
    largest = np.zeros(count, values.dtype)
    np.maximum.at(largest, owner.ravel(), values.ravel())
    return largest


def cell_diameter(labels: Iterable[np.ndarray]) -> float | None:
    """The typical diameter of the cells in some label frames, if there are any."""
    areas = np.concatenate([cell_areas(frame) for frame in labels])
    return typical_diameter(areas) if len(areas) else None


def cell_areas(labels: np.ndarray) -> np.ndarray:
    """Each cell's area. A filament counts as a rod of its width, or it would be shrunk out of sight."""
    inside = labels > 0
    _, owner, areas = np.unique(labels[inside], return_inverse=True, return_counts=True)
    widths = 2 * maximum_by(owner, depths(labels)[inside], len(areas))
    return np.minimum(areas, _LONGEST * widths**2)


def _deviations(frame: np.ndarray) -> np.ndarray:
    """In each block. Colours are measured apart, since they may cancel in their mean."""
    planes = [cv2.medianBlur(plane, 3) for plane in cv2.split(frame)]
    variances = [reduce(plane**2, _CONTRAST_BLOCK) - reduce(plane, _CONTRAST_BLOCK) ** 2 for plane in planes]
    return np.sqrt(np.maximum(variances, 0)).mean(axis=0).ravel()
