"""Drawing an object from its radial profile."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from deeptrack_e2e.simulate.profiles import RADII, intensity_of, size_of

_TAPER = np.clip((RADII[-1] - RADII) / 6, 0, 1)


@dataclass(frozen=True)
class Pose:
    """How an object departs from a round one.

    Attributes:
        axes: The matrix from a step in the image to one in the object's own axes, where it is round.
        half_length: Draws it out into a rod along its last axis, which `bend` curves.
        lighting: The factor on its light: a constant, and a slope along that axis.
        flare: For a volume, how fast it widens and fades with each slice from its focus.
        lumps: How much brighter the middle of a rod is than its ends.
    """

    axes: np.ndarray
    half_length: float = 0
    bend: float = 0
    lighting: tuple[float, float] = (1, 0)
    flare: float = 0
    lumps: float = 0

    @cached_property
    def extent(self) -> list[list[float]]:
        """Along each axis of the image, the factor on a round object's reach, and what is added to that."""
        inverse = np.abs(np.linalg.inv(self.axes))
        factor = np.sqrt(np.square(inverse).sum(axis=1)) * (1 + 1.2 * (self.flare > 0))
        return np.array(
            [factor, self.half_length * (inverse[:, -1] + abs(self.bend) * self.half_length)]
        ).T.tolist()


@dataclass(frozen=True)
class Particle:
    """A profile on `RADII`, with how far it reaches, its size, its signed peak and its root summed square."""

    profile: np.ndarray
    reach: float
    size: float
    peak: float
    energy: float

    @classmethod
    def of(cls, profile: np.ndarray, faintest: float = 0.002) -> Self:
        """Fade a profile out towards its end, and measure it. It ends below this share of its peak."""
        profile = (profile * _TAPER).astype("complex64" if np.iscomplexobj(profile) else "float32")
        seen = intensity_of(profile)
        peak = seen[np.abs(seen).argmax()]
        reach = RADII[np.flatnonzero(np.abs(seen) > faintest * abs(peak))[-1]]
        energy = np.square(seen) @ RADII * 2 * np.pi * RADII[1]
        return cls(profile, float(reach) + 1, size_of(seen), float(peak), np.sqrt(energy))

    def paint(self, canvas: np.ndarray, position: np.ndarray, gain: float, pose: Pose | None = None) -> None:
        """Add the object to an image or a volume."""
        pose = pose or Pose(np.eye(canvas.ndim))
        starts, stops = [], []
        for centre, side, (factor, extra) in zip(position.tolist(), canvas.shape, pose.extent, strict=True):
            reach = self.reach * factor + extra
            starts.append(min(max(math.ceil(centre - reach), 0), side))
            stops.append(min(max(int(centre + reach + 1), starts[-1]), side))
        steps = [
            np.arange(start - centre, stop - centre - 0.5, dtype="float32").reshape(-1, *[1] * after)
            for after, start, stop, centre in zip(
                reversed(range(canvas.ndim)), starts, stops, position.tolist(), strict=True
            )
        ]
        *across, along = (
            sum(factor * step for factor, step in zip(row, steps, strict=True) if factor)
            for row in pose.axes.tolist()
        )
        light = float(gain) * pose.lighting[0]
        light = light + float(gain) * pose.lighting[1] * along if pose.lighting[1] else light
        if half := pose.half_length:
            nearest = np.clip(along, -half, half)
            light = light * (1 + pose.lumps * np.cos(nearest * (math.pi / half)))
            across[-1], along = across[-1] - pose.bend * (nearest**2 - half**2 / 3), along - nearest
        squared = sum(map(np.square, across), np.square(along))
        if pose.flare:
            widening = 1 + np.square(pose.flare * steps[0])
            squared = (squared - 0.9 * np.square(across[0])) / widening
            light = light / widening
        canvas[tuple(map(slice, starts, stops, strict=True))] += self._at(np.sqrt(squared)) * light

    def _at(self, distance: np.ndarray) -> np.ndarray:
        exact = np.minimum(distance * float(1 / RADII[1]), len(RADII) - 1.001)
        below = np.floor(exact)
        index = below.astype(np.intp)
        low = self.profile.take(index)
        return low + (exact - below) * (self.profile[1:].take(index) - low)
