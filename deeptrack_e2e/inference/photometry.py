"""Intensities of the raw pixels around points."""

import numpy as np

_RING_POINTS = 24


def measure_intensity(frames: np.ndarray, frame: np.ndarray, position: np.ndarray, diameter: float) -> dict:
    """The mean `intensity` over a disc of `diameter`, and the median `background` on a ring around it.

    The ring is 2.5 times as wide as the disc. Beyond the frame, its edge pixels count.
    """
    radius = max(1.0, diameter / 2)
    steps = np.indices((2 * int(radius) + 1,) * 2).reshape(2, -1).T - int(radius)
    angles = np.arange(_RING_POINTS) * (2 * np.pi / _RING_POINTS)
    ring = np.rint(2.5 * radius * np.c_[np.sin(angles), np.cos(angles)]).astype(int)
    centre = np.rint(position).astype(int)

    def pixels(offsets: np.ndarray) -> np.ndarray:
        rows, columns = (
            np.clip(centre[:, a, None] + offsets[:, a], 0, frames.shape[a + 1] - 1) for a in (0, 1)
        )
        return frames[frame[:, None], rows, columns]

    return {
        "intensity": pixels(steps[np.hypot(*steps.T) <= radius]).mean(axis=1),
        "background": np.median(pixels(ring), axis=1),
    }
