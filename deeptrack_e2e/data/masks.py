"""The outlines of segmented objects, one for each row of a table."""

import struct
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from deeptrack_e2e.data.store import Store

_BOX = struct.Struct("<4i")


@dataclass(frozen=True)
class Mask:
    """One object's pixels: a boolean array whose first pixel lies at (`top`, `left`) in the frame."""

    top: int
    left: int
    pixels: np.ndarray

    @property
    def box(self) -> tuple[slice, slice]:
        """Where `pixels` lie in the frame."""
        height, width = self.pixels.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    def pack(self) -> bytes:
        """One bit a pixel."""
        return _BOX.pack(self.top, self.left, *self.pixels.shape) + np.packbits(self.pixels).tobytes()

    @classmethod
    def unpack(cls, packed: bytes) -> Mask:
        top, left, height, width = _BOX.unpack_from(packed)
        bits = np.unpackbits(np.frombuffer(packed, np.uint8, offset=_BOX.size), count=height * width)
        return cls(top, left, bits.reshape(height, width).view(bool))


class Masks:
    """A list of masks that spills into a temporary file, so that memory doesn't grow with the video.

    Args:
        shape: The frames' (H, W).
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
