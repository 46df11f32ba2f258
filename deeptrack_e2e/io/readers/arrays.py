"""Arrays in memory, lazy arrays, `.npy` files, and sequences of frames."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e.data.calibration import Calibration, microns, seconds, typical_step
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.stack import MIN_SIDE, Stack, parsing

_AXES = {
    "T": ("t", "time", "frame", "frames"),
    "Z": ("z", "depth", "slice"),
    "C": ("c", "ch", "channel", "channels"),
    "P": ("p", "m", "v", "pos", "position", "scene", "fov"),
    "S": ("s", "rgb", "rgba", "samples"),
    "Y": ("y", "row"),
    "X": ("x", "col", "column"),
}
_BLOCK_BYTES = 128 * 2**20


class ArrayStack(Stack):
    """Anything that is indexed as NumPy's arrays are. `letters` name its axes, with S for colours."""

    def __init__(self, array: Any, name: str = "the array", letters: str = ""):
        shape = tuple(array.shape)
        letters = letters if {"Y", "X"} <= set(letters) else _letters_by_shape(shape, name)
        self._array, self._rank, self.letters = array, len(shape), letters
        self._outer = [n for n, letter in enumerate(letters) if letter not in "YXS"]
        inner = [letter for letter in letters if letter in "YXS"]
        self._order = [inner.index(letter) for letter in "YXS" if letter in inner]
        size = dict(zip(letters, shape, strict=True))
        axes, sizes = "".join(letters[n] for n in self._outer), [shape[n] for n in self._outer]
        super().__init__(name, axes, sizes, (size["Y"], size["X"]), size.get("S", 1))

    def read(self, index: tuple[int, ...]) -> np.ndarray:
        return self._fetch(index).transpose(self._order)

    def read_block(self, index: tuple[int, ...], axis: int, block: tuple[slice, ...]) -> np.ndarray | None:
        if "S" in self.letters:
            return None
        key, order = self._block_key(index, axis, block)
        return self._take(key).transpose(order)

    def lazy_volume(self, index: tuple[int, ...], axis: int) -> Any:
        # An xarray's variable holds its dask array as `data`.
        array = self._array.data if hasattr(self._array, "dims") and self._array.chunks else self._array
        if "S" in self.letters or not hasattr(array, "dask"):
            return None
        import dask

        key, order = self._block_key(index, axis, (slice(None),) * 3)
        # Or the graph of every other frame would travel with it.
        return dask.optimize(array[key].transpose(order))[0]

    def _block_key(
        self, index: tuple[int, ...], axis: int, block: tuple[slice, ...]
    ) -> tuple[Any, list[int]]:
        """What indexes a block, and the order that makes its axes (z, y, x)."""
        axes = [self._outer[axis], self.letters.index("Y"), self.letters.index("X")]
        at: dict[int, Any] = dict(zip(self._outer, index, strict=False))
        at |= dict(zip(axes, block, strict=True))
        return tuple(at[n] for n in range(self._rank)), [sorted(axes).index(n) for n in axes]

    def _fetch(self, index: Sequence[int | slice]) -> np.ndarray:
        at = dict(zip(self._outer, index, strict=True))
        return self._take(tuple(at.get(n, slice(None)) for n in range(self._rank)))

    def _take(self, key: tuple[int | slice, ...]) -> np.ndarray:
        return np.asarray(self._array[key])


class ChunkedStack(ArrayStack):
    """A dask, zarr or HDF5 array. A chunk of many frames is computed once, and not once for each."""

    def __init__(self, array: Any, name: str = "the array", letters: str = ""):
        super().__init__(array, name, letters)
        self._axis = max(self.axes.find("T"), 0)
        self._span, self._first = 1, 0
        self._blocks: dict[tuple[int, ...], np.ndarray] = {}
        if self.axes:
            frame_bytes = math.prod(array.shape) // self.sizes[self._axis] * array.dtype.itemsize
            chunk = int(np.max(array.chunks[self._outer[self._axis]]))
            self._span = min(chunk, _BLOCK_BYTES // frame_bytes)

    def read(self, index: tuple[int, ...]) -> np.ndarray:
        if self._span <= 1:
            return super().read(index)
        before, time, after = index[: self._axis], index[self._axis], index[self._axis + 1 :]
        if (first := time - time % self._span) != self._first:
            self._first, self._blocks = first, {}
        if before + after not in self._blocks:
            self._blocks[before + after] = self._fetch((*before, slice(first, first + self._span), *after))
        kept_axis = self._outer[self._axis] - self._axis
        return self._blocks[before + after].take(time - first, kept_axis).transpose(self._order)


class NpyStack(ArrayStack):
    """Mapped anew for each plane, because pages that stay mapped count as the process's memory."""

    def __init__(self, path: Path):
        with parsing(path, "a NumPy array"):
            array = np.lib.format.open_memmap(path, mode="r")
        super().__init__(array, str(path))
        order = "C" if array.flags.c_contiguous else "F"
        self._mapping: Any = path.absolute(), array.dtype, "r", array.offset, array.shape, order
        self._array = None

    def _take(self, key: tuple[int | slice, ...]) -> np.ndarray:
        return np.array(np.memmap(*self._mapping)[key], order="C")


class SequenceStack(Stack):
    """A list of frames, or a reader that gives them by number."""

    def __init__(self, frames: Any):
        if not len(frames):
            raise InputError("the list has no frames")
        self._frames = frames
        first = ArrayStack(np.asarray(frames[0]), "a frame of the list")
        sizes = (len(frames), *first.sizes)
        axes = "T" + first.axes.replace("T", "?")
        super().__init__("the list of frames", axes, sizes, first.shape, first.colours)

    def read(self, index: tuple[int, ...]) -> np.ndarray:
        frame = np.asarray(self._frames[index[0]])
        return ArrayStack(frame, f"frame {index[0]}").read(index[1:]) if index[1:] else frame

    def read_block(self, index: tuple[int, ...], axis: int, block: tuple[slice, ...]) -> np.ndarray | None:
        frame = self._frames[index[0]]
        if not axis or getattr(frame, "shape", None) != (*self.sizes[1:], *self.shape):
            return None
        return ArrayStack(frame).read_block(index[1:], axis - 1, block)


class PimsStack(Stack):
    """A pims reader with named axes, whose own choice of axes is left as it was."""

    def __init__(self, reader: Any):
        self._reader = reader
        self._names = [name for name in reader.sizes if name not in ("y", "x")]
        sizes, shape = [reader.sizes[name] for name in self._names], (reader.sizes["y"], reader.sizes["x"])
        super().__init__("the pims reader", letters_of(self._names), sizes, shape)

    def read(self, index: tuple[int, ...]) -> np.ndarray:
        reader = self._reader
        before = reader.bundle_axes, reader.iter_axes, dict(reader.default_coords)
        try:
            reader.iter_axes, reader.bundle_axes = [], ["y", "x"]
            reader.default_coords = dict(zip(self._names, index, strict=True))
            return np.asarray(reader.get_frame(0))
        finally:
            reader.bundle_axes, reader.iter_axes, reader.default_coords = before


def stack_of(source: Any) -> Stack:
    """The stack for an object that Python code gave."""
    if hasattr(source, "dims") and hasattr(source, "coords") and hasattr(source, "shape"):
        return _labelled(source)
    if hasattr(source, "bundle_axes"):
        return PimsStack(source)
    if hasattr(source, "dtype") and hasattr(source, "shape") and not hasattr(source, "frame_shape"):
        return (ChunkedStack if getattr(source, "chunks", None) else ArrayStack)(source)
    if hasattr(source, "__len__") and hasattr(source, "__getitem__") and not hasattr(source, "keys"):
        return SequenceStack(source)
    raise InputError(f"a {type(source).__name__} is not a video; give a path, an array or a list of frames")


def letters_of(names: Sequence[Any]) -> str:
    """Our letter for each name of an axis."""
    known = {name: letter for letter, spellings in _AXES.items() for name in spellings}
    letters = [known.get(str(name).lower(), "?") for name in names]
    return "".join(letter if letters.count(letter) == 1 else "?" for letter in letters)


def _labelled(array: Any) -> Stack:
    """An xarray, whose coordinates calibrate it if they have units."""
    letters = letters_of(array.dims)
    if "S" in letters and array.shape[letters.index("S")] > 4:
        letters = letters.replace("S", "?")
    stack = (ChunkedStack if array.chunks else ArrayStack)(array.variable, letters=letters)
    coords = {a: array.coords[d] for a, d in zip(letters, array.dims, strict=True) if d in array.coords}
    depth, height, width = (microns(*_step(coords.get(axis))) for axis in "ZYX")
    stack.calibration = Calibration.stated("the coordinates", height, width, None, depth)
    times, unit = _values(coords.get("T"))
    if len(times) and (second := seconds(1, unit)):
        elapsed = (times - times[0]) * second
        stack.calibration = stack.calibration.with_times(range(len(times)), elapsed, "the coordinates")
    else:
        stack.calibration = stack.calibration.with_counts(times)
    stack.channel_names = [str(name) for name in coords["C"].values] if "C" in coords else ()
    return stack


def _step(coordinate: Any) -> tuple[float, str | None]:
    values, unit = _values(coordinate)
    return abs(typical_step(values) or 0), unit


def _values(coordinate: Any) -> tuple[np.ndarray, str | None]:
    if coordinate is None or coordinate.dtype.kind not in "uifmM":
        return np.empty(0), None
    values = coordinate.values
    if values.dtype.kind in "mM":
        return (values - values[0]) / np.timedelta64(1, "s"), "s"
    return values.astype(float), coordinate.attrs.get("units")


def _letters_by_shape(shape: tuple[int, ...], name: str) -> str:
    """A last axis too short to be a side holds colours or channels."""
    last = "" if len(shape) < 3 or shape[-1] >= MIN_SIDE else "S" if shape[-1] in (1, 3, 4) else "C"
    outer = len(shape) - 2 - len(last)
    if not 0 <= outer <= 4:
        raise InputError(f"{name} has shape {shape}; a video is (T, H, W), or (T, H, W, 3) in colour")
    return ("T" if outer == 1 else "?" * outer) + "YX" + last
