"""What every reader offers: the planes of a file, by their place on its axes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.errors import InputError

MIN_SIDE, MAX_SIDE = 8, 16384
MAX_FRAMES = 1_000_000


class Stack(ABC):
    """A file's planes.

    Attributes:
        axes: A letter for each axis besides those of a plane: T for time, Z for depth, C for channels,
            P for positions, and ? where the file doesn't say.
        sizes: Their lengths.
        shape: A plane's (H, W).
        colours: The values that a pixel has: 1, 2 (grey and alpha), 3 (RGB) or 4 (RGBA).
        stamp_source: What holds the planes' time stamps, if they have any.
        numbers: The frames' numbers, if the file was cut from a longer video and says so.
        files: Every file of a set that is opened through any one of them.
        axes_are_certain: Whether a microscope named the axes, so that no other can stand for time.
    """

    calibration = Calibration()
    channel_names: Sequence[str] = ()
    stamp_source = ""
    numbers: range | None = None
    files: frozenset[Path] = frozenset()
    axes_are_certain = False

    def __init__(self, name: str, axes: str, sizes: Sequence[int], shape: Sequence[int], colours: int = 1):
        check_size(name, sizes, shape)
        self.name, self.axes, self.sizes, self.colours = name, axes, tuple(sizes), colours
        self.shape = int(shape[0]), int(shape[1])

    @abstractmethod
    def read(self, index: tuple[int, ...]) -> np.ndarray:
        """One plane, (H, W) or (H, W, colours), with one number in `index` for each axis."""

    def read_grey(self, index: tuple[int, ...]) -> np.ndarray:
        """The mean of a plane's colours, without its alpha."""
        plane = self.read(index)
        if plane.ndim != 3:
            return plane
        if plane.shape[-1] < 3:
            return plane[..., 0]
        return (plane[..., 0].astype(np.result_type(plane, np.float32)) + plane[..., 1] + plane[..., 2]) / 3

    def read_labels(self, index: tuple[int, ...]) -> np.ndarray:
        """A plane's stored numbers: a palette's indices, and not its colours."""
        return self.read(index)

    def read_block(self, index: tuple[int, ...], axis: int, block: tuple[slice, ...]) -> np.ndarray | None:
        """A block (z, y, x) of the grey planes along an axis. None if planes can only be read whole."""
        return None

    def lazy_volume(self, index: tuple[int, ...], axis: int) -> Any:
        """The planes along an axis as a dask array, if that is what they are."""
        return None

    def stamp(self, index: tuple[int, ...]) -> float:
        """When a plane was taken, in seconds from any moment, or NaN."""
        return np.nan

    def stamps_along(self, index: tuple[int, ...], axis: int) -> np.ndarray:
        """The stamp of each plane on an axis."""
        return np.array([self.stamp(place) for place in self.along(index, axis)], float)

    def calibration_along(self, index: tuple[int, ...], axis: int) -> Calibration:
        """The calibration, with the time of each plane on an axis. Stamps outrank a planned interval."""
        if not self.stamp_source:
            return self.calibration
        with parsing(self.name, "what its name says"):
            times = self.stamps_along(index, axis)
        frames = np.flatnonzero(np.isfinite(times))
        if len(frames) < 2:
            return self.calibration
        elapsed = times[frames] - times[frames[0]]
        # Time counts from the first frame, even if that has no stamp.
        elapsed += frames[0] * np.median(np.diff(elapsed) / np.diff(frames))
        return self.calibration.with_times(frames, elapsed, self.stamp_source)

    def along(self, index: tuple[int, ...], axis: int) -> Iterator[tuple[int, ...]]:
        """The places that differ from `index` on one axis alone."""
        return ((*index[:axis], place, *index[axis + 1 :]) for place in range(self.sizes[axis]))

    def close(self) -> None:  # noqa: B027
        """Release the file, if one is open."""


def check_size(name: str, sizes: Iterable[int], shape: Sequence[int]) -> None:
    """Refuse what is past the limits, from the header alone."""
    for size in sizes:
        if size < 1:
            raise InputError(f"{name} has no frames")
        if size > MAX_FRAMES:
            raise InputError(f"{name} has {size:,} frames; the limit is {MAX_FRAMES:,}")
    if min(shape) < MIN_SIDE or max(shape) > MAX_SIDE:
        raise InputError(
            f"{name} has frames of {shape[0]} x {shape[1]} pixels; sides must be {MIN_SIDE} to {MAX_SIDE}"
        )


@contextmanager
def parsing(name: object, kind: str) -> Iterator[None]:
    """Turn whatever a library raises about a file, and each has errors of its own, into one line."""
    try:
        yield
    except InputError, PermissionError:
        raise
    except Exception as error:
        raise InputError(f"{name} is truncated, damaged or not {kind}: {first_line(error)}") from error


def first_line(error: Exception) -> str:
    """The gist of a library's error."""
    return (getattr(error, "strerror", None) or str(error).strip() or type(error).__name__).splitlines()[0]
