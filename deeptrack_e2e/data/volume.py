"""A frame with depth, which is read a block at a time."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

type Box = tuple[slice, ...]


class Volume(ABC):
    """A lazy array (Z, H, W). Numbers and slices index it, from any thread, and give NumPy arrays."""

    ndim = 3
    shape: tuple[int, ...]

    @abstractmethod
    def read(self, block: Box) -> np.ndarray:
        """The voxels in three slices that aren't empty, lie inside the volume and have no step."""

    @property
    def dtype(self) -> np.dtype:
        return self.read((slice(0, 1),) * 3).dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self[:], dtype, copy=copy or None)

    def __getitem__(self, key: Any) -> np.ndarray:
        given = list(key) if isinstance(key, tuple) else [key]
        at = next((n for n, part in enumerate(given) if part is Ellipsis), len(given))
        given[at : at + 1] = [slice(None)] * (3 - len(given) + (at < len(given)))
        places = [range(side)[part] for side, part in zip(self.shape, given, strict=True)]
        runs = [place if isinstance(place, range) else range(place, place + 1) for place in places]
        kept = tuple(slice(None) if isinstance(place, range) else 0 for place in places)
        if not all(runs):
            return np.empty([len(run) for run in runs], self.dtype)[kept]
        block = [slice(min(run[0], run[-1]), max(run[0], run[-1]) + 1) for run in runs]
        rows, columns = (slice(None, None, run.step) for run in runs[1:])
        if runs[0].step == 1:
            return self.read(tuple(block))[:, rows, columns][kept]
        return np.stack([self.read((slice(z, z + 1), *block[1:]))[0, rows, columns] for z in runs[0]])[kept]
