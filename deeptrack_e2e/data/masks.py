"""The outlines of segmented objects, one for each row of a table."""

import math
import struct
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from deeptrack_e2e.data.store import Store

_BOX = struct.Struct("<6i")


@dataclass(frozen=True)
class Mask:
    """One object's pixels: a boolean array whose first pixel lies at (`top`, `left`) in the frame.

    In a volume the array has three axes, and begins in the slice `front`.
    """

    top: int
    left: int
    pixels: np.ndarray
    front: int = 0

    @classmethod
    def at(cls, corner: Iterable[int], pixels: np.ndarray) -> Mask:
        """With its first pixel at (y, x) or (z, y, x)."""
        *front, top, left = map(int, corner)
        return cls(top, left, pixels, *front)

    @classmethod
    def empty(cls, axes: int) -> Mask:
        """One without pixels."""
        return cls(0, 0, np.zeros((0,) * axes, bool))

    @property
    def corner(self) -> tuple[int, ...]:
        """The place of the first pixel."""
        return (self.front, self.top, self.left)[-self.pixels.ndim :]

    @property
    def box(self) -> tuple[slice, ...]:
        """Where `pixels` lie in the frame."""
        return tuple(slice(at, at + side) for at, side in zip(self.corner, self.pixels.shape, strict=True))

    def from_above(self) -> Mask:
        """Its projection along z."""
        return Mask(self.top, self.left, self.pixels.any(axis=0)) if self.pixels.ndim == 3 else self

    def pack(self) -> bytes:
        """One bit a pixel."""
        shape = (-1, *self.pixels.shape)[-3:]
        return _BOX.pack(self.front, self.top, self.left, *shape) + np.packbits(self.pixels).tobytes()

    @classmethod
    def unpack(cls, packed: bytes) -> Mask:
        front, top, left, *shape = _BOX.unpack_from(packed)
        shape = shape[shape[0] < 0 :]
        bits = np.unpackbits(np.frombuffer(packed, np.uint8, offset=_BOX.size), count=math.prod(shape))
        return cls(top, left, bits.reshape(shape).view(bool), front)


class Masks:
    """A list of masks that spills into a temporary file, so that memory doesn't grow with the video.

    Args:
        shape: The frames' (H, W) or (Z, H, W).
        masks: The first masks.
    """

    def __init__(self, shape: tuple[int, ...], masks: Iterable[Mask] = ()):
        self.shape = tuple(shape)
        self._store, self._spans = Store(), np.empty((0, 2), np.int64)
        self.extend(masks)

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, row: int) -> Mask:
        return Mask.unpack(self._store.read(*self._spans[row].tolist()))

    def __iter__(self) -> Iterator[Mask]:
        return (self[row] for row in range(len(self)))

    def __copy__(self) -> Masks:
        twin = object.__new__(Masks)
        vars(twin).update(vars(self))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (self.shape, [mask.pack() for mask in self])

    def extend(self, masks: Iterable[Mask]) -> None:
        """Add masks at the end."""
        spans = np.fromiter((self._store.write(mask.pack()) for mask in masks), np.dtype((np.int64, 2)))
        self._spans = np.concatenate([self._spans, spans])

    def take(self, rows: np.ndarray) -> Masks:
        """Some of the masks, by row numbers or by a boolean array."""
        chosen = copy(self)
        chosen._spans = self._spans[rows]
        return chosen

    def paint(self, rows: Iterable[int], labels: Iterable[int], dtype: Any = np.uint32) -> np.ndarray:
        """A frame with these masks in it, and 0 for background."""
        frame = np.zeros(self.shape, dtype)
        for row, label in zip(rows, labels, strict=True):
            mask = self[row]
            frame[mask.box][mask.pixels] = label
        return frame


def _unpacked(shape: tuple[int, ...], packed: list[bytes]) -> Masks:
    return Masks(shape, map(Mask.unpack, packed))
