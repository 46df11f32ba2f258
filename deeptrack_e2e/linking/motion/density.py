"""Where and when objects are crowded.

A link must explain its target better than chance does. By the mean density, a newcomer in a crowded nucleus,
or in the first frames before bleaching, would seem too near some other object for that to be a coincidence.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

# Frames on either side, and cells along each side of the occupied box. Coarse, so no object is its own crowd.
_FRAMES, _CELLS = 4, 4
# The box leaves out this share of the points at each end, and takes at least this share of the field.
_STRAYS, _NARROWEST = 0.01, 0.1
# Of this many points, half of what they show of the field is believed.
_FEW = 200
# Chance alone makes the log density seem this much higher or lower. Twice as much is believed in full.
_CHANCE = np.log(1.7)


@dataclass(frozen=True)
class Occupancy:
    """The share of a video's objects in each cell of a coarse grid, which starts at `low`."""

    low: np.ndarray
    cell: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, position: np.ndarray, weight: np.ndarray, field: np.ndarray) -> Self:
        """From points in a field with these sides."""
        low, high = np.quantile(position[:: len(position) // 2000 + 1], (_STRAYS, 1 - _STRAYS), axis=0)
        cell, shares = (
            np.maximum(high - low, _NARROWEST * field.max()) / _CELLS,
            np.zeros((_CELLS,) * len(field)),
        )
        np.add.at(shares, _index((position - low) / cell), weight / (weight.sum() + _FEW))
        return cls(low, cell, shares)

    def crowding(
        self, frame: np.ndarray, position: np.ndarray, weight: np.ndarray, usual: float, volume: float
    ) -> np.ndarray:
        """The density around each point, over that of the `usual` number spread evenly over a `volume`."""
        place = (position - self.low) / self.cell
        near = np.logical_and.reduce([np.abs(axis - _CELLS / 2) < _CELLS / 2 + 1 for axis in place.T])
        concentration = np.maximum(near * self.shares[_index(place)] * volume / self.cell.prod(), 1)
        excess = np.log(_count_nearby(frame, weight) / usual * concentration)
        return np.exp(excess * np.clip(np.abs(excess) / _CHANCE - 1, 0, 1))


def _index(place: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(place.clip(0, _CELLS - 1).astype(int).T)


def _count_nearby(frame: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The mean number of objects in the frames around each point's that have any."""
    starts = np.flatnonzero(np.diff(frame, prepend=frame[0] - 1))
    frames, total = frame[starts], np.append(0, np.cumsum(np.add.reduceat(weight, starts)))
    first, stop = (
        np.searchsorted(frames, frames - _FRAMES),
        np.searchsorted(frames, frames + _FRAMES, "right"),
    )
    return np.maximum((total[stop] - total[first]) / (stop - first), 1).repeat(
        np.diff(starts, append=len(frame))
    )
