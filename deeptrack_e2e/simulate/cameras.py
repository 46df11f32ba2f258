"""A picture of cells as another microscope, camera or file would have given it."""

import cv2
import numpy as np

from deeptrack_e2e.simulate.artefacts import compressed, smooth_field
from deeptrack_e2e.simulate.microscope import blurred
from deeptrack_e2e.simulate.profiles import log_uniform


def retaken(rng: np.random.Generator, image: np.ndarray, diameter: float) -> np.ndarray:
    """An image (H, W) of cells of about `diameter` pixels, with some of the faults of real recordings."""
    low, high = np.quantile(image[::2, ::2], (0.005, 0.995))
    image = ((image - low) / max(high - low, 1e-6)).astype("float32")

    def field(length: float) -> np.ndarray:
        return smooth_field(rng, max(image.shape), max(length, 1.5))[: image.shape[0], : image.shape[1]]

    if rng.random() < 0.3:
        image = np.maximum(image + 0.02, 0) ** log_uniform(rng, 0.55, 1.7)
    if rng.random() < 0.2:
        image = blurred(image, diameter * rng.uniform(0.015, 0.06))
    if rng.random() < 0.25:
        image *= np.exp(field(diameter * rng.uniform(4, 10)) * rng.uniform(0.05, 0.4))
    if rng.random() < 0.2:
        image += field(diameter * rng.uniform(4, 10)) * rng.uniform(0, 0.25)
    if rng.random() < 0.12:
        image += field(diameter * log_uniform(rng, 0.07, 0.4)) * rng.uniform(0.01, 0.06)
    return _recorded(rng, image, diameter)


def _recorded(rng: np.random.Generator, image: np.ndarray, diameter: float) -> np.ndarray:
    if rng.random() < 0.45:
        # A large cell is still seen through noise that would hide a small one.
        level = log_uniform(rng, 0.01, 0.3) * min(diameter / 24, 1.5)
        shot = np.sqrt(np.maximum(image, 0) + 0.1) if rng.random() < 0.5 else 0.7
        image = image + level * shot * rng.standard_normal(image.shape, "float32")
    if rng.random() < 0.05:
        lines = (len(image), 1) if rng.random() < 0.5 else (1, image.shape[1])
        image = image + rng.normal(0, rng.uniform(0.01, 0.08), lines)
    if rng.random() < 0.12:
        image = np.minimum(image, max(rng.uniform(0.4, 1), np.median(image) + 0.2))
    if rng.random() < 0.06:
        image = np.maximum(image, np.quantile(image, rng.uniform(0.05, 0.4)))
    if rng.random() < 0.08 and np.ptp(image) > 0:
        image = compressed(rng, image[None], 0.6)[0]
    if rng.random() < 0.05:
        image = image + (rng.random(image.shape) < log_uniform(rng, 1e-4, 2e-3)) * log_uniform(rng, 0.5, 10)
    return image.astype("float32")


def in_relief(rng: np.random.Generator, image: np.ndarray, diameter: float) -> np.ndarray:
    """An image lit from one side, much as DIC would show its cells."""
    smooth, angle = blurred(image, max(0.6, diameter * rng.uniform(0.015, 0.04))), rng.uniform(0, 2 * np.pi)
    slope = np.cos(angle) * cv2.Sobel(smooth, -1, 1, 0) + np.sin(angle) * cv2.Sobel(smooth, -1, 0, 1)
    return slope / (slope.std() + 1e-6) + rng.normal(0, 0.3) * smooth / (smooth.std() + 1e-6)


def unevenly_stained(rng: np.random.Generator, image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A fluorescence image in which some cells are many times brighter. Any other image stays as it is."""
    inside = labels > 0
    if inside.all() or not inside.any():
        return image
    ground, cells = np.median(image[~inside]), np.median(image[inside])
    if cells < np.quantile(image[~inside], 0.9):
        return image
    chosen = (rng.random(labels.max() + 1) < rng.uniform(0.15, 0.7))[labels] & inside
    light = blurred(chosen * (image - ground), rng.uniform(0.6, 1.4))
    light += 0.15 * rng.random() * blurred(light, rng.uniform(2, 8))
    return image + light * np.float32(log_uniform(rng, 2, 30))


def dusty(rng: np.random.Generator, image: np.ndarray, diameter: float) -> np.ndarray:
    """An image with the faint rings of dust that is out of focus."""
    y, x = np.indices(image.shape, "float32")
    contrast, width = np.ptp(image), diameter * rng.uniform(0.05, 0.14)
    for place in rng.uniform(0, image.shape, (rng.integers(3, 14), 2)):
        phase = (np.hypot(y - place[0], x - place[1]) - diameter * rng.uniform(0.1, 0.55)) / width
        ring = np.cos(1.5 * phase + rng.uniform(0, 7)) * np.exp(-np.square(phase) / 4)
        image = image + (ring + rng.normal(0, 0.5) * (phase < 0)) * contrast * log_uniform(rng, 0.015, 0.07)
    return image.astype("float32")
