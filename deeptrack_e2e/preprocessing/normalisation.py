"""From raw pixels to what the networks see: no background, and noise of about one."""

from collections.abc import Sequence

import cv2
import numpy as np

# Noise-free and heavily compressed videos have no noise to measure, so their contrast sets the unit.
MAX_CONTRAST = 250.0
BLOCK = 8
_SECOND_DIFFERENCE = np.array([1, -2, 1], "float32") / np.sqrt(6, dtype="float32")
# The RMS of the smaller four fifths of a standard normal's values.
_TRIMMED_RMS = 0.6616
# From the mean size of Gaussian noise to a little under its deviation, so that even noise keeps one unit.
_SURELY = np.float32(0.88 * 1.253)


def reduce(frame: np.ndarray, factor: int) -> np.ndarray:
    """Average squares of `factor` pixels, repeating the last row and column to fill the last ones."""
    if factor == 1:
        return frame
    height, width = frame.shape
    if height % factor or width % factor:
        frame = cv2.copyMakeBorder(frame, 0, -height % factor, 0, -width % factor, cv2.BORDER_REPLICATE)
    return cv2.resize(frame, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def flatten(frame: np.ndarray, reduction: int = 1, block: int = BLOCK) -> np.ndarray:
    """Reduce a frame and subtract its background, a median over five `block`s of reduced pixels each way."""
    frame = reduce(np.asarray(frame, "float32"), reduction)
    if frame.ndim > 2:
        return np.array([flatten(plane, 1, block) for plane in frame])
    # Fresh memory costs more than the arithmetic, here and below.
    return np.subtract(frame, background := _regional_median(frame, block), out=background)


def local_noise(flat: np.ndarray, noise: float) -> np.ndarray:
    """Each pixel's unit of intensity: the video's `noise`, or that around it where that is clearly more."""
    if flat.ndim > 2:
        return np.array([local_noise(plane, noise) for plane in flat])
    rough = cv2.sepFilter2D(flat, -1, _SECOND_DIFFERENCE * _SURELY, _SECOND_DIFFERENCE)
    return _regional_median(np.abs(rough, out=rough), BLOCK, least=noise)


def _regional_median(frame: np.ndarray, block: int, least: float = -np.inf) -> np.ndarray:
    # Mirrored, or an object in a corner would fill most of the window and pass for background.
    blocks = cv2.copyMakeBorder(reduce(frame, block), 2, 2, 2, 2, cv2.BORDER_REFLECT)
    smooth = cv2.GaussianBlur(
        np.maximum(cv2.medianBlur(blocks, 5)[2:-2, 2:-2], least), (3, 3), 0, borderType=cv2.BORDER_REPLICATE
    )
    background = cv2.resize(smooth, None, fx=block, fy=block, interpolation=cv2.INTER_LINEAR)
    return background[: frame.shape[0], : frame.shape[1]]


def noise_level(flat_frames: Sequence[np.ndarray], max_contrast: float = MAX_CONTRAST) -> float:
    """The unit of intensity for flattened frames: their noise, or a share of their contrast if more."""
    levels = []
    for frame in flat_frames:
        contrast = float(np.abs(cv2.medianBlur(frame, 3)).max())
        # Correlated noise hides from the finest scale. White noise reads the same at both.
        level = max(_roughness(frame), 2 * _roughness(reduce(frame, 2)), contrast / max_contrast)
        if level > 0:
            levels.append(level)
    return float(np.median(levels)) if levels else 1.0


def _roughness(frame: np.ndarray) -> float:
    """The white noise that would give these second differences, leaving out the largest: the objects'."""
    squares = np.square(
        cv2.sepFilter2D(frame, -1, _SECOND_DIFFERENCE, _SECOND_DIFFERENCE)[1:-1, 1:-1]
    ).ravel()
    # Blank margins and saturated patches say nothing about the noise.
    squares = squares[squares > 1e-6 * squares.mean()] if len(squares) else squares
    kept = len(squares) * 4 // 5
    return float(np.sqrt(np.partition(squares, kept)[:kept].mean()) / _TRIMMED_RMS) if kept else 0.0
