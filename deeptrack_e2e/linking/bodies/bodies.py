"""Masks in 3D, in a form in which they are quick to move and compare."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from deeptrack_e2e.data.masks import Masks
from deeptrack_e2e.linking.overlap.outlines import SAMPLES, SHARES

_BATCH = 2048


@dataclass(frozen=True)
class Bodies:
    """The masks of one frame. Lengths are in the widths of a pixel.

    Attributes:
        row: Each one's row in the table.
        samples: Points that are spread evenly through it, from its `centre`, (n, SAMPLES, 3).
        cut: Whether it touches a face of the volume.
        corner, sides: Those of its box, whose voxels begin at `start` in `inside`.
        voxel: A voxel's sides.
    """

    row: np.ndarray
    centre: np.ndarray
    volume: np.ndarray
    samples: np.ndarray
    cut: np.ndarray
    corner: np.ndarray
    sides: np.ndarray
    start: np.ndarray
    inside: np.ndarray
    voxel: np.ndarray

    def __len__(self) -> int:
        return len(self.row)

    @classmethod
    def read(cls, masks: Masks, rows: np.ndarray, voxel: np.ndarray) -> Self:
        own, centres, counts, samples = list(masks.take(rows)), [], [], []
        for mask in own:
            places = np.argwhere(mask.pixels)
            centres.append(places.mean(axis=0))
            counts.append(len(places))
            samples.append(places[(SHARES * len(places)).astype(int)] - centres[-1])
        corner, sides = np.array([(mask.corner, mask.pixels.shape) for mask in own]).swapaxes(0, 1)
        cut = ((corner == 0) | (corner + sides == masks.shape)).any(axis=1)
        start = np.cumsum(sides.prod(axis=1)) - sides.prod(axis=1)
        inside = np.concatenate([mask.pixels.ravel() for mask in own])
        centre, volume = (corner + centres) * voxel, np.multiply(counts, voxel.prod())
        return cls(rows, centre, volume, np.array(samples) * voxel, cut, corner, sides, start, inside, voxel)

    @property
    def radius(self) -> np.ndarray:
        """That of a ball of equal volume."""
        return np.cbrt(self.volume * 3 / (4 * np.pi))

    def shared(self, index: np.ndarray, centre: np.ndarray, others: Bodies, other: np.ndarray) -> np.ndarray:
        """The volume that some of these, moved to `centre`, have in common with an `other` each."""
        share = np.empty(len(index))
        for first in range(0, len(index), _BATCH):
            batch = slice(first, first + _BATCH)
            places = np.rint((self.samples[index[batch]] + centre[batch, None]) / self.voxel).astype(int)
            places, sides = places - others.corner[other[batch], None], others.sides[other[batch], None]
            in_box = ((places >= 0) & (places < sides)).all(axis=-1)
            flat = (places[..., 0] * sides[..., 1] + places[..., 1]) * sides[..., 2] + places[..., 2]
            hits = in_box & others.inside[others.start[other[batch], None] + flat * in_box]
            share[batch] = np.count_nonzero(hits, axis=1) / SAMPLES
        return np.minimum(share * self.volume[index], others.volume[other])
