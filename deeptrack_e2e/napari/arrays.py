"""Videos and masks as arrays that make a frame only when it is looked at."""

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np

from deeptrack_e2e.napari.curation import Curation


def lazy_frames(read: Callable[[int], np.ndarray], count: int) -> da.Array:
    """The frames that `read` gives by index."""
    first = read(0)

    def block(block_id: tuple[int, ...]) -> np.ndarray:
        return read(block_id[0])[None]

    chunks = ((1,) * count, *first.shape)
    return da.map_blocks(block, chunks=chunks, dtype=first.dtype, meta=first[None][:0])


class PaintableMasks:
    """A curation's labels (T, ..., H, W), with `between` axes of length 1. Paint goes to its `painted`."""

    dtype = np.dtype(np.uint32)

    def __init__(self, curation: Curation, between: int = 0):
        assert curation.tracks.masks is not None
        self._curation, self._frame_shape = curation, curation.tracks.masks.shape
        self.shape = (len(curation.frames), *[1] * between, *self._frame_shape)
        self.ndim, self.size = len(self.shape), int(np.prod(self.shape))

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        times, key = self._narrowed(key)
        return np.stack([self._curation.labels(number).reshape(self.shape[1:]) for number in times])[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        times, key = self._narrowed(key)
        frames = np.stack([self._curation.labels(number).reshape(self.shape[1:]) for number in times])
        frames[key] = value
        for number, frame in zip(times, frames, strict=True):
            self._curation.painted[number] = frame.reshape(self._frame_shape)

    def _narrowed(self, key: Any) -> tuple[list[int], tuple[Any, ...]]:
        """The frames that a key reaches, and the same key for a stack of only those."""
        time, *rest = key if isinstance(key, tuple) else (key,)
        frames = np.array(self._curation.frames)[time]
        if isinstance(time, slice):
            return frames.tolist(), (slice(None), *rest)
        reached, index = np.unique(frames, return_inverse=True)
        return reached.tolist(), (index.reshape(np.shape(frames))[()], *rest)
