"""The volumes of a video, and how they travel to other processes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from deeptrack_e2e.data.volume import Box, Volume


@dataclass(frozen=True)
class VideoVolume(Volume):
    """One frame of a video.

    Attributes:
        reader: Gives a block's voxels.
        portable: Gives a function and its arguments that make the same volume in another process without
            reading it here, or None if there are none.
    """

    shape: tuple[int, ...]
    reader: Callable[[Box], np.ndarray]
    portable: Callable[[], tuple[Any, ...] | None] = lambda: None

    def read(self, block: Box) -> np.ndarray:
        return self.reader(block)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.portable() or (np.asarray, (self[:],))


@dataclass(frozen=True)
class ArrayVolume(Volume):
    """A dask array (Z, H, W)."""

    array: Any

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.array.shape

    def read(self, block: Box) -> np.ndarray:
        return np.asarray(self.array[block])
