"""Drawing an object from its radial profile."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from deeptrack_e2e.simulate.profiles import RADII, intensity_of, size_of

_TAPER = np.clip((RADII[-1] - RADII) / 6, 0, 1)


@dataclass(frozen=True)
class Particle:
    """A profile on `RADII`, with how far it reaches, its size, its signed peak and its root summed square."""

    profile: np.ndarray
    reach: int
    size: float
    peak: float
    energy: float

    @classmethod
    def of(cls, profile: np.ndarray) -> Self:
        """Fade a profile out towards its end, and measure it."""
        profile = profile * _TAPER
        seen = intensity_of(profile)
        peak = seen[np.abs(seen).argmax()]
        reach = RADII[np.flatnonzero(np.abs(seen) > 0.002 * abs(peak))[-1]]
        energy = np.square(seen) @ RADII * 2 * np.pi * RADII[1]
        return cls(profile, int(reach) + 2, size_of(seen), peak, np.sqrt(energy))

    def paint(
        self,
        canvas: np.ndarray,
        position: np.ndarray,
        gain: float,
        stretch: np.ndarray | Sequence[float] = (0, 0),
        tilt: np.ndarray | Sequence[float] = (0, 0),
        half_axis: np.ndarray | Sequence[float] = (0, 0),
    ) -> None:
        """Add the object to `canvas`.

        `stretch` makes it elliptic, `tilt` lights it from one side, and `half_axis` draws it out into a rod.
        """
        half_length = np.hypot(*half_axis)
        reach = int(self.reach * (1 + np.abs(stretch).sum()) + half_length)
        rows, columns = (
            slice(max(0, int(centre) - reach), max(0, min(side, int(centre) + reach + 1)))
            for centre, side in zip(position, canvas.shape, strict=True)
        )
        dy = np.arange(rows.start, rows.stop)[:, None] - position[0]
        dx = np.arange(columns.start, columns.stop) - position[1]
        if half_length:
            nearest = np.clip((dy * half_axis[0] + dx * half_axis[1]) / half_length**2, -1, 1)
            dy, dx = dy - nearest * half_axis[0], dx - nearest * half_axis[1]
        along, across = stretch
        distance = np.sqrt((dy * (1 + along) + across * dx) ** 2 + (dx * (1 - along) + across * dy) ** 2)
        lighting = gain + gain * tilt[0] * dy + gain * tilt[1] * dx
        canvas[rows, columns] += np.interp(distance, RADII, self.profile) * lighting
