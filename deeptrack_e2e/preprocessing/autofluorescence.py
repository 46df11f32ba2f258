"""Spots inside glowing cells. A cell's edge outshines them, and its light brings more noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from deeptrack_e2e.preprocessing.normalisation import central, flatten, noise_level, second_differences

# What is wider than this, in pixels, is a body and not a spot.
WIDEST_SPOT = 11
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (WIDEST_SPOT, WIDEST_SPOT))
# Edges that the usual background misses by fewer noises than this do no harm.
_STEEP = 4.0
_LEVELS, _FEWEST_PIXELS = 8, 100
# Shares of the brightest bodies' variance. A few photons are too far from Gaussian to be scaled up fully.
_LEAST_VARIANCE, _DARK_VARIANCE = 0.04, 0.7


@dataclass(frozen=True)
class Autofluorescence:
    """How a video's shot noise grows with the light of its bodies.

    Attributes:
        dark: The level outside the bodies, and `bright` that in the brightest.
        dark_variance: The noise's variance at `dark`, as a share of that at `bright`.
    """

    dark: float
    bright: float
    dark_variance: float

    @classmethod
    def of(cls, frames: Sequence[np.ndarray]) -> Autofluorescence | None:
        """None unless there are bodies with steep edges, which are noisier than their surroundings."""
        middle = frames[len(frames) // 2]
        missed = np.quantile(np.abs(flatten(_bodies(middle))[::3, ::3]), 0.995)
        if missed < _STEEP * noise_level([flatten(central(middle))]):
            return None
        light = np.array([_bodies(frame)[1:-1, 1:-1] for frame in frames]).ravel()
        squares = np.square([second_differences(frame) for frame in frames]).ravel()
        dark, bright = np.quantile(light, (0.05, 0.995)).tolist()
        step = np.digitize(light, np.linspace(dark, bright, _LEVELS, endpoint=False))
        groups = (step == number for number in np.flatnonzero(np.bincount(step) > _FEWEST_PIXELS))
        measured = np.reshape([(light[group].mean(), np.median(squares[group])) for group in groups], (-1, 2))
        # Blank margins and saturated patches say nothing about the noise.
        level, variance = measured[measured[:, 1] > 1e-4 * measured[:, 1].max(initial=0)].T
        if len(level) < 3:
            return None
        low, high = np.polyval(np.polyfit(level, variance, 1, w=1 / variance), (dark, bright)).tolist()
        return cls(dark, bright, max(low, 0) / high) if max(low, 0) < _DARK_VARIANCE * high else None

    def noise_at(self, level: np.ndarray) -> np.ndarray:
        """The noise on a background of this level, as a share of that in the brightest bodies."""
        slope = (1 - self.dark_variance) / (self.bright - self.dark)
        return np.sqrt(np.maximum(self.dark_variance + slope * (level - self.dark), _LEAST_VARIANCE))

    def removed(self, frame: np.ndarray) -> np.ndarray:
        """A frame without its bodies, and with the same noise everywhere."""
        bodies = _bodies(frame)
        return (frame - bodies) / self.noise_at(bodies)

    def covers(self, frames: Sequence[np.ndarray], frame: np.ndarray, position: np.ndarray) -> np.ndarray:
        """Whether each of some points lies in a body."""
        y, x = np.clip(np.rint(position), 0, np.subtract(frames[0].shape, 1)).astype(int).T
        return np.array([*map(_bodies, frames)])[frame, y, x] > 0.75 * self.dark + 0.25 * self.bright


def _bodies(frame: np.ndarray) -> np.ndarray:
    """An opening keeps edges where they are, which no linear filter does."""
    opened = cv2.morphologyEx(cv2.GaussianBlur(frame, (0, 0), 1), cv2.MORPH_OPEN, _DISC)
    return cv2.GaussianBlur(opened, (0, 0), 0.7)
