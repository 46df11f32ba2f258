"""Intensities of the raw pixels around points."""

import math
from collections.abc import Sequence

import numpy as np

from deeptrack_e2e.preprocessing.holes import filled

_RING_POINTS = 24


def measure_intensity(
    frames: Sequence[np.ndarray], frame: np.ndarray, position: np.ndarray, diameter: float
) -> dict[str, np.ndarray]:
    """The mean `intensity` over a disc of `diameter`, and the median `background` on a ring around it.

    The ring is 2.5 times as wide as the disc. Beyond the frame, its edge pixels count. In a volume, both
    lie in the nearest slice.
    """
    radius, (*depth, height, width) = max(1.0, diameter / 2), frames[0].shape
    plane = np.rint(position[:, 0]).clip(0, depth[0] - 1).astype(int) if depth else 0
    plane, position = frame * math.prod(depth) + plane, position[:, -2:]
    steps = np.indices((2 * int(radius) + 1,) * 2).reshape(2, -1).T - int(radius)
    angles = np.arange(_RING_POINTS) * (2 * np.pi / _RING_POINTS)
    ring = np.rint(2.5 * radius * np.c_[np.sin(angles), np.cos(angles)]).astype(int)
    offsets, centre = np.vstack([ring, steps[np.hypot(*steps.T) <= radius]]), np.rint(position).astype(int)
    rows, columns = (centre[:, axis, None] + offsets[:, axis] for axis in (0, 1))
    index = rows.clip(0, height - 1) * width + columns.clip(0, width - 1)
    pixels, order = np.empty(index.shape, "float32"), np.argsort(plane, kind="stable")
    planes, starts = np.unique(plane[order], return_index=True)
    for number, rows in zip(planes.tolist(), np.split(order, starts[1:]), strict=False):
        image = frames[number // depth[0]][number % depth[0]] if depth else frames[number]
        pixels[rows] = filled(image).take(index[rows]) if image.dtype.kind == "f" else image.take(index[rows])
    middle = np.sort(pixels[:, :_RING_POINTS])[:, _RING_POINTS // 2 - 1 : _RING_POINTS // 2 + 1]
    return {"intensity": pixels[:, _RING_POINTS:].mean(axis=1), "background": middle.mean(axis=1)}
