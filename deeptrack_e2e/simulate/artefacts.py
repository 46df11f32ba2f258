"""Everything in a frame that is not an object: uneven light, dirt, noise and compression."""

import cv2
import numpy as np

from deeptrack_e2e.simulate.profiles import log_uniform


def smooth_field(rng: np.random.Generator, side: int, length: float) -> np.ndarray:
    """A random field of about unit variance that changes over `length` pixels."""
    coarse = rng.standard_normal((int(side / length) + 4,) * 2, "float32")
    field = cv2.resize(coarse, None, fx=length, fy=length, interpolation=cv2.INTER_CUBIC)
    top, left = (rng.uniform(0.5, 2, 2) * length).astype(int)
    return field[top : top + side, left : left + side]


def background(rng: np.random.Generator, side: int, contrast: float) -> np.ndarray:
    """Uneven light and dirt, in units of the noise, behind objects of the given contrast."""
    image = np.zeros((side, side), "float32")
    if rng.random() < 0.5:
        length = log_uniform(rng, 20, 90)
        image += smooth_field(rng, side, length) * log_uniform(rng, 0.01, 0.2) * length
    if rng.random() < 0.2:
        image += smooth_field(rng, side, log_uniform(rng, 3, 14)) * contrast * log_uniform(rng, 0.01, 0.09)
    if rng.random() < 0.15:
        image += _fibres(rng, side) * contrast * log_uniform(rng, 0.1, 1)
    if rng.random() < 0.1:
        region = (smooth_field(rng, side, log_uniform(rng, 30, 80)) > 0).astype("float32")
        image += (
            cv2.GaussianBlur(region, (0, 0), log_uniform(rng, 0.6, 4)) * contrast * rng.uniform(-0.8, 0.8)
        )
    if rng.random() < 0.1:
        bands = rng.standard_normal((side, 1)) * (rng.random((side, 1)) < rng.choice([0.1, 1]))
        image += (bands if rng.random() < 0.5 else bands.T) * max(0.5, 0.06 * contrast) * rng.random()
    return image


def record(rng: np.random.Generator, light: np.ndarray, contrast: float) -> np.ndarray:
    """What a camera and its file make of frames (T, H, W) that are in units of the noise."""
    noise = rng.standard_normal(light.shape, "float32")
    if rng.random() < 0.25:
        along, across = rng.uniform(0.3, 1.0, 2)
        noise = np.array([cv2.GaussianBlur(frame, (7, 7), along, sigmaY=across) for frame in noise])
        noise /= np.sqrt(noise.std())
    if rng.random() < 0.2:
        length = log_uniform(rng, 1.5, 5)
        noise += rng.uniform(0.1, 0.5) * np.array([smooth_field(rng, len(frame), length) for frame in noise])
    if rng.random() < 0.55:
        noise *= np.sqrt(np.maximum(1 + (light - np.median(light)) * log_uniform(rng, 0.02, 0.7), 0.3))
    frames = light + noise
    if rng.random() < 0.05:
        frames = np.minimum(frames, np.median(frames) + max(8, contrast * rng.uniform(0.5, 1)))
    if rng.random() < 0.08:
        rows, columns = rng.integers(light.shape[1], size=(2, rng.integers(1, 5)))
        frames[:, rows, columns] += log_uniform(rng, 8, 3000)
    elif contrast > max(5, np.ptp(frames) / 12) and rng.random() < 0.35:
        frames = compressed(rng, frames, contrast)
    return frames.astype("float32")


def _fibres(rng: np.random.Generator, side: int) -> np.ndarray:
    canvas = np.zeros((side, side), "float32")
    for _ in range(rng.integers(1, 3)):
        heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.12, rng.integers(6, 20)))
        path = rng.uniform(0, side, 2) + 5 * np.cumsum(np.c_[np.cos(heading), np.sin(heading)], axis=0)
        cv2.polylines(canvas, [path.astype("int32")], False, (1.0,), int(rng.integers(1, 5)))
    canvas = cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.7, 2))
    return canvas / (canvas.max() + 1e-6) * rng.choice([-1, 1])


def compressed(rng: np.random.Generator, frames: np.ndarray, contrast: float) -> np.ndarray:
    """Frames (T, H, W) after a stay in JPEG files of eight bits."""
    levels_a_unit = min(log_uniform(rng, 14, 120) / contrast, 250 / np.ptp(frames))
    grey = ((frames - frames.min()) * levels_a_unit + rng.uniform(0, 4)).astype("uint8")
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))]
    decoded = [cv2.imdecode(cv2.imencode(".jpg", frame, quality)[1], cv2.IMREAD_GRAYSCALE) for frame in grey]
    return np.array(decoded, "float32") / levels_a_unit
