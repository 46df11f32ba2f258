"""What every video reader offers, and the reader of arrays."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from deeptrack_e2e.errors import InputError

MIN_SIDE, MAX_SIDE = 8, 8192
log = logging.getLogger("deeptrack_e2e")


class Video(ABC):
    """Grey frames (H, W), read one at a time in their stored type. Use it in a `with` block."""

    def __init__(self, name: str, length: int, shape: tuple[int, ...]):
        if length == 0:
            raise InputError(f"{name} has no frames")
        if min(shape) < MIN_SIDE or max(shape) > MAX_SIDE:
            raise InputError(
                f"{name} has frames of {shape[0]} x {shape[1]} pixels; sides must be {MIN_SIDE} to {MAX_SIDE}"
            )
        self.name, self.length, self.shape = name, length, tuple(shape)
        self.pixels = length * shape[0] * shape[1]

    def __len__(self) -> int:
        return self.length

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(self.length))

    def __getitem__(self, index: int) -> np.ndarray:
        try:
            frame = self._read(index)
        except InputError:
            raise
        except Exception as error:  # Each codec has errors of its own.
            raise InputError(f"{self.name} is damaged at frame {index}: {_first_line(error)}") from error
        if frame.dtype.kind not in "buif":
            raise InputError(f"{self.name} holds {frame.dtype} values, not intensities")
        frame = grey(frame)
        if frame.shape != self.shape:
            raise InputError(
                f"{self.name}: frame {index} has shape {frame.shape}, but the first has {self.shape}"
            )
        return frame

    def spread(self, count: int) -> list[int]:
        """Up to `count` frame numbers, evenly from the first to the last."""
        return np.linspace(0, self.length - 1, min(count, self.length)).round().astype(int).tolist()

    @abstractmethod
    def _read(self, index: int) -> np.ndarray:
        """One frame, (H, W) or (H, W, samples)."""

    def close(self) -> None:  # noqa: B027
        """Release the file, if one is open."""


class ArrayVideo(Video):
    """An array (T, H, W) or (T, H, W, 1, 3 or 4), one such image, or a list of frames."""

    def __init__(self, frames: Any, name: str = "the array"):
        if isinstance(frames, list | tuple):
            shape = (len(frames), *np.shape(frames[0] if frames else np.empty((0, 0))))
        else:
            shape = np.shape(frames)
        coloured = len(shape) > 2 and shape[-1] in (1, 3, 4)
        axes = shape[:-1] if coloured else shape
        if len(axes) == 2:
            frames, axes = [frames], (1, *axes)
        if len(axes) != 3:
            raise InputError(f"{name} has shape {shape}; a video is (T, H, W), or (T, H, W, 3) in colour")
        super().__init__(name, axes[0], axes[1:])
        self._frames = frames

    def _read(self, index: int) -> np.ndarray:
        return np.asarray(self._frames[index])


def grey(frame: np.ndarray) -> np.ndarray:
    """The mean of a frame's colours, without its alpha."""
    if frame.ndim == 2:
        return frame
    return frame[..., 0] if frame.shape[-1] < 3 else frame[..., :3].mean(axis=-1, dtype="float32")


def unreadable(name: str, kind: str, error: Exception) -> InputError:
    """The error for a file that its library could not open."""
    return InputError(f"{name} is truncated, damaged or not {kind}: {_first_line(error)}")


def _first_line(error: Exception) -> str:
    return (getattr(error, "strerror", None) or str(error) or type(error).__name__).splitlines()[0]
