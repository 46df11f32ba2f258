"""What the simulations of particles and of cells share: random fields, blur and JPEG."""

from collections.abc import Sequence

import cv2
import numpy as np

from deeptrack_e2e.simulate.profiles import log_uniform


def smooth_field(rng: np.random.Generator, side: int, length: float) -> np.ndarray:
    """A random field of about unit variance that changes over `length` pixels."""
    coarse = rng.standard_normal((int(side / length) + 4,) * 2, "float32")
    field = cv2.resize(coarse, None, fx=length, fy=length, interpolation=cv2.INTER_CUBIC)
    top, left = (rng.uniform(0.5, 2, 2) * length).astype(int)
    return field[top : top + side, left : left + side]


def random_field(rng: np.random.Generator, shape: Sequence[int], lengths: np.ndarray | float) -> np.ndarray:
    """The same in any number of dimensions, with a length for each axis."""
    knots = np.maximum(np.broadcast_to(lengths, len(shape)), 1.0)
    field = rng.standard_normal((np.divide(shape, knots) + 5).astype(int), "float32")
    for side, length, count in zip(shape, knots, field.shape, strict=True):
        places = np.arange(side) / length + rng.uniform(1.5, 2.5)
        weights = np.exp(-1.2 * np.square(places[:, None] - np.arange(count)).clip(max=30), dtype="float32")
        field = np.tensordot(field, weights / np.linalg.norm(weights, axis=1, keepdims=True), (0, 1))
    return field


def softened(image: np.ndarray, widths: np.ndarray | float) -> np.ndarray:
    """An image or a volume under a Gaussian blur, with a width for each axis."""
    *depth, down, across = np.maximum(np.broadcast_to(widths, image.ndim), 0.01)
    if not depth:
        return cv2.GaussianBlur(image, (0, 0), across, sigmaY=down)
    planes = np.array([softened(plane, np.array([down, across])) for plane in image])
    return softened(planes.reshape(len(image), -1), np.array([depth[0], 0])).reshape(image.shape)


def compressed(rng: np.random.Generator, frames: np.ndarray, contrast: float) -> np.ndarray:
    """Frames (T, H, W) after a stay in JPEG files of eight bits."""
    levels_a_unit = min(log_uniform(rng, 14, 120) / contrast, 250 / np.ptp(frames))
    grey = ((frames - frames.min()) * levels_a_unit + rng.uniform(0, 4)).astype("uint8")
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))]
    decoded = [cv2.imdecode(cv2.imencode(".jpg", frame, quality)[1], cv2.IMREAD_GRAYSCALE) for frame in grey]
    return np.array(decoded, "float32") / levels_a_unit
