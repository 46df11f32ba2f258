"""A video as the pipeline sees it, whatever it is read from."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from deeptrack_e2e.data.calibration import Calibration

# Batches are the same wherever they run, so that results are too.
PIXELS_A_BATCH = 4 * 512**2
POINTS_A_BATCH = 1000


@dataclass(frozen=True)
class Frames:
    """Successive frames in memory, as a detector gets them. Iterating gives (index, image).

    Attributes:
        indices: Their indices in the video.
        images: Each one's tracked channel, in its stored type: an array (H, W), or a lazy `Volume`.
        channels: Each one's `Video.channels`, if the detector's settings ask for `all_channels`.
        coloured: Whether `images` are the grey of `channels` that are R, G and B.
        region: None, or a boolean image (H, W) that is true where objects are wanted, at any depth.
        before: The earlier images that the settings' `neighbours` ask for, and `after`, the later ones.
    """

    indices: range
    images: Sequence[np.ndarray] = ()
    channels: Sequence[np.ndarray] = ()
    coloured: bool = False
    region: np.ndarray | None = None
    before: Sequence[np.ndarray] = ()
    after: Sequence[np.ndarray] = ()

    def __iter__(self) -> Iterator[tuple[int, np.ndarray]]:
        return zip(self.indices, self.images, strict=True)


class Timeline:
    """Frames without pixels, as a table of points has them.

    Args:
        numbers: Each frame's number in the source.
        occupied: The index of each point's frame, in order.

    Attributes:
        shape: The (H, W) or (Z, H, W) of the frames that are read, and `whole_shape` of those in the file.
            () if unknown.
        box: Where those frames lie in the file's.
        source: The file's name, or None for data in memory.
        selection: The keywords of `open_video` that chose these frames, as JSON can hold them.
    """

    calibration = Calibration()
    name = "the table"
    source: str | None = None
    shape: tuple[int, ...] = ()
    whole_shape: tuple[int, ...] = ()
    box: tuple[slice, ...] = ()
    region: np.ndarray | None = None

    def __init__(self, numbers: range, occupied: Sequence[int] | np.ndarray = ()):
        self.numbers, self._occupied = numbers, occupied
        self.selection: dict[str, Any] = {}

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def deep(self) -> bool:
        """Whether the frames are volumes."""
        return len(self.shape) == 3

    @property
    def voxel(self) -> tuple[float, ...]:
        """A voxel's side along each axis of `shape`, in the widths of a pixel. A table has all three."""
        return (1.0, 1.0) if len(self.shape) == 2 else self.calibration.voxel

    @property
    def clock(self) -> np.ndarray | None:
        """None for even frames, or else each one's time from the first, in typical intervals between them."""
        if self.calibration.even or len(self) < 3:
            return None
        ticks = self.calibration.ticks(np.arange(self.numbers.start, self.numbers.stop, self.numbers.step))
        steps = np.diff(ticks)
        if np.ptp(steps) < 1e-6 * steps[0]:
            return None
        return (ticks - ticks[0]) / np.quantile(steps, 0.5, method="lower")

    def batches(self, least: int = 1) -> list[range]:
        """The runs of frames that a detector gets at once. Those of a video have at `least` this many."""
        starts = np.unique([0, *self._occupied[POINTS_A_BATCH::POINTS_A_BATCH]]).tolist()
        return [range(*ends) for ends in pairwise([*starts, len(self)])]

    def read(self, indices: range, all_channels: bool = False) -> Frames:
        """A run of frames."""
        return Frames(indices)

    def spread(self, count: int) -> list[int]:
        """Up to `count` indices, evenly from the first to the last."""
        return np.linspace(0, len(self) - 1, min(count, len(self))).round().astype(int).tolist()


class Video(Timeline, ABC):
    """Grey frames, read one at a time in their stored type. Use it in a `with` block.

    If it is `deep`, a frame is a `Volume`, which stands in for an array and reads only what is asked of it.
    """

    whole_length: int

    @abstractmethod
    def __getitem__(self, index: int) -> np.ndarray: ...

    @abstractmethod
    def channels(self, index: int) -> np.ndarray:
        """Every channel or colour of a frame, (C, H, W), or a list of volumes.

        Grey that was saved as RGB is one channel.
        """

    @property
    @abstractmethod
    def coloured(self) -> bool:
        """Whether the frames are the grey of a coloured video, whose R, G and B `channels` gives."""

    @abstractmethod
    def close(self) -> None:
        """Release the file, if one is open."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def batches(self, least: int = 1) -> list[range]:
        size = max(least, 1, PIXELS_A_BATCH // math.prod(self.shape))
        return [range(len(self))[first : first + size] for first in range(0, len(self), size)]

    def read(self, indices: range, all_channels: bool = False) -> Frames:
        if not all_channels:
            return Frames(indices, [self[index] for index in indices], region=self.region)
        images, channels = [], []
        for index in indices:
            channels.append(every := self.channels(index))
            images.append(every[0] if len(every) == 1 else self[index])
        return Frames(indices, images, channels, self.coloured, self.region)
