"""Masks in a form in which they are quick to move and compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from deeptrack_e2e.data.masks import Masks
from deeptrack_e2e.data.regions import shape_of

SAMPLES, _BATCH = 64, 2048
# One sample in each equal share of a mask's pixels. The golden ratio keeps them from lining up.
SHARES = (np.arange(SAMPLES) + np.arange(1, SAMPLES + 1) * 0.618034 % 1) / SAMPLES


@dataclass(frozen=True)
class Outlines:
    """Some masks. Places and directions are complex numbers, x + iy.

    Attributes:
        row: Each one's row in the table.
        samples: Points that are spread evenly over it, from its `centre`, (n, SAMPLES).
        spread: The mean of its pixels' squared distances from the centre, and `skew`, of their squares.
        cut: Whether it touches the edge of the frame.
    """

    row: np.ndarray
    centre: np.ndarray
    area: np.ndarray
    spread: np.ndarray
    skew: np.ndarray
    cut: np.ndarray
    samples: np.ndarray

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))

    @classmethod
    def concatenate(cls, pieces: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(piece).values() for piece in pieces), strict=True)))

    @classmethod
    def read(cls, masks: Masks, rows: np.ndarray) -> tuple[Self, np.ndarray]:
        """Those of one frame, and an image of their indices with a border. The background is -1."""
        image, shapes, samples = np.full(np.add(masks.shape, 2), -1, "int32"), [], []
        for index, mask in enumerate(masks.take(rows)):
            image[1:, 1:][mask.box][mask.pixels] = index
            shapes.append(shape_of(mask))
            y, x = np.nonzero(mask.pixels)
            chosen = (SHARES * len(y)).astype(int)
            samples.append(x[chosen] + mask.left + 1j * (y[chosen] + mask.top))
        y, x, area, major, minor, angle = np.transpose(shapes)
        cut = np.isin(np.arange(len(rows)), np.r_[image[1], image[-2], image[:, 1], image[:, -2]])
        # A pixel has a width of its own.
        spread, skew = (major**2 + minor**2) / 16 + 1 / 6, (major**2 - minor**2) / 16 * np.exp(2j * angle)
        centre = x + 1j * y
        offsets = (np.array(samples) - centre[:, None]).astype("complex64")
        return cls(rows, centre, area, spread, skew, cut, offsets), image

    @property
    def radius(self) -> np.ndarray:
        """That of a disc of equal area."""
        return np.sqrt(self.area / np.pi)

    def shares_on(
        self, image: np.ndarray, index: np.ndarray, centre: np.ndarray, labels: np.ndarray
    ) -> np.ndarray:
        """The shares of some outlines, moved to `centre`, on `labels` (k, n) in an image of `read`."""
        (height, width), shares = image.shape, np.empty(labels.shape)
        for start in range(0, len(index), _BATCH):
            batch = slice(start, start + _BATCH)
            places = self.samples[index[batch]] + (centre[batch, None] + 1.5 + 1.5j).astype("complex64")
            y, x = places.imag.clip(0, height - 1), places.real.clip(0, width - 1)
            under = image.ravel()[y.astype(np.intp) * width + x.astype(np.intp)]
            shares[:, batch] = np.count_nonzero(under == labels[:, batch, None], axis=-1) / SAMPLES
        return shares


def coordinates(places: np.ndarray) -> np.ndarray:
    """(y, x) of complex places."""
    return np.c_[places.imag, places.real]
