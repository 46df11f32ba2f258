"""Intensities of the raw pixels around points."""

from collections.abc import Sequence

import numpy as np

_RING_POINTS = 24


def measure_intensity(
    frames: Sequence[np.ndarray], frame: np.ndarray, position: np.ndarray, diameter: float
) -> dict[str, np.ndarray]:
    """The mean `intensity` over a disc of `diameter`, and the median `background` on a ring around it.

    The ring is 2.5 times as wide as the disc. Beyond the frame, its edge pixels count. `frame` is in order.
    """
    radius, (height, width) = max(1.0, diameter / 2), frames[0].shape
    steps = np.indices((2 * int(radius) + 1,) * 2).reshape(2, -1).T - int(radius)
    angles = np.arange(_RING_POINTS) * (2 * np.pi / _RING_POINTS)
    ring = np.rint(2.5 * radius * np.c_[np.sin(angles), np.cos(angles)]).astype(int)
    offsets, centre = np.vstack([ring, steps[np.hypot(*steps.T) <= radius]]), np.rint(position).astype(int)
    rows, columns = (centre[:, axis, None] + offsets[:, axis] for axis in (0, 1))
    index = rows.clip(0, height - 1) * width + columns.clip(0, width - 1)
    by_frame = np.split(index, np.searchsorted(frame, np.arange(1, len(frames))))
    pixels = np.concatenate([image.take(wanted) for image, wanted in zip(frames, by_frame, strict=True)])
    middle = np.sort(pixels[:, :_RING_POINTS])[:, _RING_POINTS // 2 - 1 : _RING_POINTS // 2 + 1]
    return {"intensity": pixels[:, _RING_POINTS:].mean(axis=1), "background": middle.mean(axis=1)}
