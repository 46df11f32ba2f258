"""From raw pixels to what the networks see: no background, and noise of about one."""

from collections.abc import Sequence

import cv2
import numpy as np

# Noise-free and heavily compressed videos have no noise to measure, so their contrast sets the unit.
MAX_CONTRAST = 250.0
_SMOOTHED, _CENTRAL_SIDE = 1.4, 512
_SECOND_DIFFERENCE = np.array([1, -2, 1], "float32") / np.sqrt(6, dtype="float32")
# The RMS of the smaller four fifths of a standard normal's values.
_TRIMMED_RMS = 0.6616


def without_holes(frame: np.ndarray) -> np.ndarray:
    """A frame as float32, with its median in place of NaN and infinity."""
    converted = np.asarray(frame, "float32")
    if frame.dtype.kind != "f" or (finite := np.isfinite(converted)).all():
        return converted
    return np.where(finite, converted, np.median(converted[finite]) if finite.any() else np.float32(0))


def central(frame: np.ndarray) -> np.ndarray:
    """The middle of a large frame, which is enough to tell what its noise is like."""
    top, left = np.maximum(np.subtract(frame.shape, _CENTRAL_SIDE) // 2, 0)
    return frame[top : top + _CENTRAL_SIDE, left : left + _CENTRAL_SIDE]


def reduce(frame: np.ndarray, factor: int) -> np.ndarray:
    """Average squares of `factor` pixels, repeating the last row and column to fill the last ones."""
    if factor == 1:
        return frame
    height, width = frame.shape
    if height % factor or width % factor:
        frame = cv2.copyMakeBorder(frame, 0, -height % factor, 0, -width % factor, cv2.BORDER_REPLICATE)
    return cv2.resize(frame, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def flatten(frame: np.ndarray, reduction: int = 1, block: int = 8) -> np.ndarray:
    """Reduce a frame and subtract its background, a median over five `block`s of reduced pixels each way."""
    frame = reduce(np.asarray(frame, "float32"), reduction)
    # Mirrored, or an object in a corner would fill most of the window and pass for background.
    blocks = cv2.copyMakeBorder(reduce(frame, block), 2, 2, 2, 2, cv2.BORDER_REFLECT)
    smooth = cv2.GaussianBlur(
        cv2.medianBlur(blocks, 5)[2:-2, 2:-2], (3, 3), 0, borderType=cv2.BORDER_REPLICATE
    )
    background = cv2.resize(smooth, None, fx=block, fy=block, interpolation=cv2.INTER_LINEAR)
    return frame - background[: frame.shape[0], : frame.shape[1]]


def noise_level(flat_frames: Sequence[np.ndarray]) -> float:
    """The unit of intensity for flattened frames: their noise, or a share of their contrast if more."""
    levels = []
    for frame in flat_frames:
        contrast = float(np.abs(cv2.medianBlur(frame, 3)).max())
        # Correlated noise hides from the finest scale. White noise reads the same at both.
        level = max(_roughness(frame), 2 * _roughness(reduce(frame, 2)), contrast / MAX_CONTRAST)
        if level > 0:
            levels.append(level)
    return float(np.median(levels)) if levels else 1.0


def is_smoothed(flat_frames: Sequence[np.ndarray]) -> bool:
    """Whether compression or a filter has taken out the finest noise, and left blotches like objects."""
    fine, coarse = np.median(
        [(_roughness(frame), 2 * _roughness(reduce(frame, 2))) for frame in flat_frames], axis=0
    )
    return bool(coarse > _SMOOTHED * fine)


def in_noise_units(flat: np.ndarray, noise: float) -> np.ndarray:
    """Scale a flattened frame, and cap hot pixels."""
    return np.clip(flat * np.float32(1 / noise), -4 * MAX_CONTRAST, 4 * MAX_CONTRAST)


def second_differences(frame: np.ndarray) -> np.ndarray:
    """Of all pixels but the outermost. White noise keeps its variance, and little else is left."""
    return cv2.sepFilter2D(frame, -1, _SECOND_DIFFERENCE, _SECOND_DIFFERENCE)[1:-1, 1:-1]


def _roughness(frame: np.ndarray) -> float:
    """The white noise that would give these second differences, leaving out the largest: the objects'."""
    squares = np.square(second_differences(frame)).ravel()
    # Blank margins and saturated patches say nothing about the noise.
    squares = squares[squares > 1e-6 * squares.mean()] if len(squares) else squares
    kept = len(squares) * 4 // 5
    return float(np.sqrt(np.partition(squares, kept)[:kept].mean()) / _TRIMMED_RMS) if kept else 0.0
