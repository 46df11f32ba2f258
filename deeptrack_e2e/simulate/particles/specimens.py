"""What lies around the objects and is no object: cells, their texture, walls, dirt and writing."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import expit

from deeptrack_e2e.simulate.artefacts import random_field, softened
from deeptrack_e2e.simulate.profiles import Rng, log_uniform

type Shape = tuple[int, ...]
# A real image, and the diameter of its cells.
type Still = tuple[np.ndarray, float]
# Narrower cells would be objects.
_CELL_WIDTH = 40


def bodies(rng: Rng, shape: Shape, depth: np.ndarray, sharp: bool = False, rough: bool = False) -> np.ndarray:
    """Cells, nuclei or a glow, from 0 outside to about 1 inside. A glow is not `sharp` or `rough`."""
    kind = rng.choice(3, p=(0.25, 0.75, 0) if sharp else (0.4, 0.35, 0.25))
    bumps = (
        random_field(rng, shape, rng.uniform(1.5, 7) / depth) * log_uniform(rng, 0.08, 0.7) if rough else 0
    )
    if kind == 0:
        length = log_uniform(rng, 35, 100)
        inward = (random_field(rng, shape, length / depth) + rng.normal(0.1, 0.4)) * length
        inward += random_field(rng, shape, 12 / depth) * rng.uniform(0, 3) + bumps
        inside = expit(inward / log_uniform(rng, 0.5, 8))
        return inside + np.exp(-np.square(inward / rng.uniform(1.5, 5))) * max(rng.uniform(-1.5, 1), 0)
    image, grids = np.zeros(shape, "float32"), np.ogrid[tuple(map(slice, shape))]
    typical, edge = log_uniform(rng, 7 * (5 - len(shape)), 50), log_uniform(rng, 0.5, 2 if sharp else 4)
    for _ in range(1 + rng.poisson(0.25 * np.prod(depth * shape / typical / 1.5))):
        radii = typical * np.exp(rng.normal(0, 0.18, len(shape))) / depth
        parts = zip(grids, rng.uniform(0, shape), radii, strict=True)
        squared = sum(np.square((grid - centre) / radius, dtype="float32") for grid, centre, radius in parts)
        if kind == 1:
            image = np.maximum(
                image, expit(((1 - np.sqrt(squared)) * typical + bumps) / edge) * rng.uniform(0.5, 1)
            )
        else:
            image += np.exp(-np.minimum(squared, 50) / 1.2) * rng.uniform(0.3, 0.8)
    return image


def texture(rng: Rng, shape: Shape, depth: np.ndarray, width: float, least: float) -> np.ndarray:
    """Structure that objects of this size and a peak of 1 stand out from."""
    kind, strength = rng.choice(3, p=(0.45, 0.35, 0.2)), log_uniform(rng, least, 0.17)
    if kind == 0:
        slope, field = rng.uniform(-0.3, 0.9), np.zeros(shape, "float32")
        for octave in range(rng.integers(-1, 2), rng.integers(2, 5)):
            field += random_field(rng, shape, 1.8 * width * 2.0**octave / depth) * 2 ** (slope * octave)
    elif kind == 1:
        # Granules and unspecific label: far more than can be told apart.
        grain = max(0.6, width * rng.uniform(0.7, 1.4))
        rate = log_uniform(rng, 0.05, 1) * np.prod(depth / grain)
        chosen = rng.random(shape, "float32") < rate
        field = softened(chosen * rng.standard_exponential(shape, "float32"), grain / depth)
    else:
        # A network of membranes.
        field = random_field(rng, shape, width * rng.uniform(4, 10) / depth)
        field = softened(np.exp(-np.square(field * rng.uniform(3, 8)).clip(max=30)), 0.7 * width / depth)
    patchy = np.exp(rng.uniform(0, 0.4) * random_field(rng, shape, log_uniform(rng, 10, 50) / depth))
    return (field - field.mean()) * patchy * (strength / _roughness(field, depth, width, 0.9))


def granules(
    rng: Rng, shape: Shape, depth: np.ndarray, width: float, density: np.ndarray | float
) -> np.ndarray:
    """Autofluorescence and stray label, of every brightness up to well under that of an object."""
    image = np.zeros(shape, "float32")
    for grain in width * np.array([rng.uniform(0.8, 1.15), rng.uniform(1.3, 2.5)]):
        chosen = rng.random(shape, "float32") < density * log_uniform(rng, 0.004, 0.06) * np.prod(
            depth / grain
        )
        peaks = np.minimum(rng.standard_exponential(shape, "float32") * rng.uniform(0.03, 0.1), 0.42)
        image += softened(chosen * peaks, grain / depth) * np.prod(np.sqrt(2 * np.pi) * grain / depth)
    return image


def real_texture(rng: Rng, shape: Shape, width: float, stills: Sequence[Still]) -> np.ndarray:
    """The same, from an image of real cells."""
    image, diameter = stills[int(rng.integers(len(stills)))]
    zoom = max(_CELL_WIDTH / diameter, 0.7) * log_uniform(rng, 1, 2.2)
    side = min(int(max(shape) / zoom) + 1, *image.shape)
    top, left = rng.integers(np.subtract(image.shape, side) + 1)
    part = image[top : top + side, left : left + side].astype("float32")
    part = cv2.resize(part, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return (part - part.min()) * (log_uniform(rng, 0.04, 0.22) / _roughness(part, np.ones(2), width, 0.985))


def _roughness(image: np.ndarray, depth: np.ndarray, width: float, quantile: float) -> float:
    """The peak of the objects of this size that an image's stronger structures resemble."""
    fine, coarse = (softened(image, factor * width / depth) for factor in (1, 2))
    response = 2 ** (-image.ndim / 2) - 5 ** (-image.ndim / 2)
    return float(np.quantile(np.abs(fine - coarse).ravel()[::5], quantile) / response / 1.3 + 1e-6)


def clutter(rng: Rng, shape: Shape, depth: np.ndarray, width: float) -> np.ndarray:
    """Uneven light and dirt around objects of this size and a peak of 1."""
    image = np.zeros(shape, "float32")
    if rng.random() < 0.45:
        length = log_uniform(rng, 30, 120)
        image += random_field(rng, shape, length / depth) * log_uniform(rng, 0.0005, 0.03) * length
    if rng.random() < 0.14:
        image += _fibres(rng, shape) * log_uniform(rng, 0.08, 1.2)
    if rng.random() < 0.08:
        region = (random_field(rng, shape, log_uniform(rng, 50, 150) / depth) > 0).astype("float32")
        wall = softened(region, (edge := log_uniform(rng, 0.5, 4)) / depth)
        image += (wall - softened(wall, 2 * edge / depth) * rng.integers(2)) * rng.normal(0, 1.5)
    if rng.random() < 0.05:
        image += _fringes(rng, shape[-2:]) * log_uniform(rng, 0.02, 0.4)
    if rng.random() < 0.2 and width > 2:
        image += specks(rng, shape, rng.uniform(0.5, width / 3) / depth, 0.004) * log_uniform(rng, 0.02, 0.15)
    return image


def specks(rng: Rng, shape: Shape, widths: np.ndarray | float, most: float) -> np.ndarray:
    """Dust, or spots that binning has made smaller than a pixel, at up to this many a pixel."""
    image = np.zeros(shape, "float32")
    count = 1 + rng.poisson(image.size * most * log_uniform(rng, 0.02, 1))
    image.flat[rng.integers(image.size, size=count)] = rng.uniform(0.3, 1, count)
    image = softened(image, widths)
    return image / np.quantile(image[image > 0], 0.995) * rng.choice([1, 1, -1])


def _fibres(rng: Rng, shape: Shape) -> np.ndarray:
    canvas = np.zeros(shape[-2:], "float32")
    for _ in range(int(log_uniform(rng, 1, 12))):
        heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.12, rng.integers(9, 30)))
        path = rng.uniform(0, canvas.shape) + 5 * np.cumsum(np.c_[np.cos(heading), np.sin(heading)], axis=0)
        line = np.zeros(canvas.shape, "uint8")
        cv2.polylines(
            line, [(16 * path).astype("int32")], False, (255,), int(rng.integers(1, 4)), cv2.LINE_AA, 4
        )
        canvas += line * rng.uniform(0.4, 1)
    canvas = softened(canvas, rng.uniform(0.6, 2.2))
    canvas *= rng.choice([-1, 1, 1]) / (canvas.max() + 1e-6)
    if len(shape) == 2:
        return canvas
    level = shape[0] * (0.5 + 0.3 * random_field(rng, shape[1:], 60))
    return canvas * np.exp(-np.square((np.arange(shape[0])[:, None, None] - level) / 2.5).clip(max=30))


def _fringes(rng: Rng, shape: Shape) -> np.ndarray:
    y, x = np.ogrid[tuple(map(slice, shape))]
    centre = rng.normal(64, 150, 2)
    return np.cos(np.hypot(y - centre[0], x - centre[1]) / log_uniform(rng, 1, 6))


def writing(rng: Rng, shape: Shape) -> np.ndarray:
    """A clock and a scale bar that were burnt in: how much of each pixel they cover."""
    canvas = np.zeros((2 * shape[0], 2 * shape[1]), "uint8")
    text = f"{rng.uniform(0, 100):.1f}{rng.choice([' s', ' ms', ' um', ':00', ' min'])}"
    left, bottom = rng.integers(-20, np.multiply(shape, 2)).tolist()
    size = log_uniform(rng, 0.5, 3)
    cv2.putText(canvas, text, (left, bottom), int(rng.integers(5)), size, (255,), 1 + int(size), cv2.LINE_AA)
    if rng.random() < 0.5:
        cv2.rectangle(canvas, (left, bottom + 12), (left + 90, bottom + 12 + int(5 * size)), (255,), -1)
    return cv2.resize(canvas, shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)
