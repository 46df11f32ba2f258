"""What some cameras add to a frame besides Gaussian noise: bands and spikes."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from deeptrack_e2e.preprocessing.normalisation import central, flatten, is_smoothed, noise_level

# In units of the noise, for the offsets of whole rows or columns. The network copes with less.
_BANDED = 0.4
# Differences of this order pass what changes from line to line, and not the rows of a crystal.
_ORDER = 6
# The standard deviation of white noise, over the median size of those differences.
_DEVIATIONS_A_MEDIAN = 1 / (0.6745 * math.comb(2 * _ORDER, _ORDER) ** 0.5)
_NEIGHBOURS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], "uint8")
# Few enough pixels to be a tail, and too many to be the peaks of objects.
_TAIL = 0.98
# The upper tail over the lower. Counted photons have no lower one, and the network knows their noise.
_SPIKY, _COUNTED = 1.8, 20.0
# In units of the noise. Brighter objects outshine the spikes, and compression would blunt their positions.
_BRIGHT = 35.0


def is_banded(frame: np.ndarray) -> bool:
    """Whether rows or columns have offsets of their own, as from readout, interlacing or a colour mosaic."""
    flat = flatten(central(frame))
    noise = noise_level([flat])
    return any(
        _DEVIATIONS_A_MEDIAN * np.median(np.abs(np.median(np.diff(flat, _ORDER, 1 - axis), axis)))
        > noise * (_BANDED + 2 / flat.shape[axis] ** 0.5)
        for axis in (0, 1)
    )


def without_bands(frame: np.ndarray) -> np.ndarray:
    """A frame less the offset of each column and row."""
    for axis in (0, 1):
        frame = frame - np.median(flatten(frame), axis, keepdims=True)
    return frame


def spike_knee(flat_frames: Sequence[np.ndarray]) -> float | None:
    """Where to start compressing, if faint objects lie among spikes, as an EMCCD's do in little light."""
    middle = flat_frames[len(flat_frames) // 2]
    sides = central(middle), -central(middle)
    up, down = (np.quantile(side - cv2.dilate(side, _NEIGHBOURS), _TAIL) for side in sides)
    if not _SPIKY * down < up < _COUNTED * down or is_smoothed(sides[:1]):
        return None
    noise = noise_level(flat_frames)
    return noise if cv2.GaussianBlur(middle, (0, 0), 1).max() < _BRIGHT * noise else None


def without_spikes(flat: np.ndarray, knee: float) -> np.ndarray:
    """Compress what is brighter than `knee`, so that several photons outweigh one that was amplified much."""
    return flatten(knee * np.arcsinh((flat - np.median(flat[::3, ::3])) / knee))
