"""What every reader offers: the planes of a file, by their place on its axes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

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
    """

    calibration = Calibration()
    channel_names: Sequence[str] = ()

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
