"""A video: the selected frames of a stack."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property, reduce
from threading import Lock
from typing import Any

import numpy as np

from deeptrack_e2e.data.video import Video
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.axes import Layout
from deeptrack_e2e.io.selection import chosen_frames, chosen_region
from deeptrack_e2e.io.stack import Stack, first_line

Reader = Callable[[tuple[int, ...]], np.ndarray]


class StackVideo(Video):
    """The frames of a stack that a layout, frame numbers and a box select.

    Attributes:
        stored: The numbers of all the file's frames. Masks that were saved of some frames keep theirs.
    """

    owns_file = True

    def __init__(self, stack: Stack, layout: Layout, frames: Any, roi: Any):
        length = 1 if layout.time is None else stack.sizes[layout.time]
        self.stored = stack.numbers if stack.numbers and len(stack.numbers) == length else range(length)
        super().__init__(chosen_frames(frames, self.stored, stack.name))
        self._stack, self._layout, self._lock = stack, layout, Lock()
        self.name, self.whole_shape, self.whole_length = stack.name, stack.shape, length
        self.box, self.region = chosen_region(roi, stack.shape, stack.name)
        self.shape = tuple(side.stop - side.start for side in self.box)

    def renumber(self, stored: range, chosen: range) -> None:
        """Give the file's frames the numbers that they had in a longer video, and select from those."""
        ticks = self.calibration.ticks(self.stored) * stored.step + stored.start
        interval = self.calibration.frame_interval
        paced = replace(self.calibration, frame_interval=interval and interval / stored.step)
        self.stored, self.numbers, self.calibration = stored, chosen, paced.with_ticks(stored, ticks)

    def __getitem__(self, index: int) -> np.ndarray:
        if self._layout.colour is None:
            return self._frame(index, self._stack.read_grey)
        return self._frame(index, self._stack.read)[..., self._layout.colour]

    def channels(self, index: int) -> np.ndarray:
        if (axis := self._layout.channels) is not None:
            count = self._stack.sizes[axis]
            return np.stack([self._frame(index, self._stack.read_grey, channel) for channel in range(count)])
        if self._layout.colour == 3 or self._has_colour:
            colours = np.moveaxis(self._frame(index, self._stack.read), -1, 0)
            return colours if self._layout.colour == 3 else colours[:3]
        return self[index][None]

    @property
    def coloured(self) -> bool:
        return self._layout.channels is None and self._layout.colour is None and self._has_colour

    def close(self) -> None:
        if self.owns_file:
            self._stack.close()

    @cached_property
    def _has_colour(self) -> bool:
        if self._stack.colours < 3:
            return False
        return any(_is_coloured(self._frame(index, self._stack.read)) for index in self.spread(5))

    def _frame(self, index: int, read: Reader, channel: int | None = None) -> np.ndarray:
        planes = self._planes(index, read, channel)
        if (depth := self._layout.depth) is None:
            return next(planes)
        if self._layout.projection == "max":
            return reduce(np.fmax, planes)
        return reduce(np.add, (plane.astype(np.float32) / self._stack.sizes[depth] for plane in planes))

    def _planes(self, index: int, read: Reader, channel: int | None = None) -> Iterator[np.ndarray]:
        """A frame's plane, or all that are projected."""
        layout, number = self._layout, self.numbers[index]
        moved = {layout.time: self.stored.index(number), layout.channels: channel}
        place = tuple(at if (to := moved.get(axis)) is None else to for axis, at in enumerate(layout.index))
        for each in [place] if layout.depth is None else self._stack.along(place, layout.depth):
            yield self._plane(read, each, number)

    def _plane(self, read: Reader, place: tuple[int, ...], number: int) -> np.ndarray:
        try:
            with self._lock:
                plane = read(place)
        except InputError, PermissionError:
            raise
        except Exception as error:  # Each codec has errors of its own.
            raise InputError(f"{self.name} is damaged at frame {number}: {first_line(error)}") from error
        if plane.dtype.kind not in "buif":
            raise InputError(f"{self.name} holds {plane.dtype} values, not intensities")
        if plane.shape[:2] != self.whole_shape or plane.ndim > 3:
            raise InputError(
                f"{self.name}: frame {number} has shape {plane.shape}, but the first has {self.whole_shape}"
            )
        return plane[self.box].astype(plane.dtype.newbyteorder("="), copy=False)


class LabelVideo(StackVideo):
    """Frames of labels, whose numbers are never averaged or looked up in a palette."""

    def __init__(self, video: Video):
        vars(self).update(vars(video))

    def __getitem__(self, index: int) -> np.ndarray:
        """Of a projection, what is seen from above."""
        return reduce(lambda above, below: np.where(above != 0, above, below), self.planes(index))

    @property
    def is_projected(self) -> bool:
        """Whether a frame has several `planes`."""
        return self._layout.depth is not None

    def planes(self, index: int) -> list[np.ndarray]:
        """A frame's labels at each depth that is projected, or at its only one."""
        return [self._labels(plane) for plane in self._planes(index, self._stack.read_labels)]

    def uncropped(self) -> LabelVideo:
        """The same frames, whole."""
        whole = copy(self)
        whole.box, whole.region = chosen_region(None, self._stack.shape, self.name)
        whole.shape = self.whole_shape
        return whole

    def _labels(self, frame: np.ndarray) -> np.ndarray:
        if frame.ndim == 2:
            return frame.view(np.uint8) if frame.dtype == bool else frame
        if self._layout.colour is not None or frame.shape[-1] < 3:
            return frame[..., self._layout.colour or 0]
        red, green, blue = np.moveaxis(frame[..., :3], -1, 0)
        if frame.dtype != np.uint8:
            if (red != green).any() or (red != blue).any():
                raise InputError(
                    f"{self.name} has {frame.dtype} colours, not labels; choose one with --channel"
                )
            return red
        # One number for each colour. A grey keeps its own, and so stays the same in frames without colour.
        wide = red.astype(np.int32)
        return (red ^ blue).astype(np.int32) << 16 | (red ^ green).astype(np.int32) << 8 | wide


def _is_coloured(frame: np.ndarray) -> bool:
    """Whether colours differ by more than compression makes them in a grey picture."""
    if frame.ndim < 3 or frame.shape[-1] < 3:
        return False
    red, green, blue = np.nan_to_num(np.moveaxis(frame[..., :3], -1, 0).astype(np.float32))
    tint = np.maximum(np.abs(red - green), np.abs(blue - green))
    floor = 3 if frame.dtype == np.uint8 else 0
    return bool(np.mean(tint > max(floor, 0.03 * np.ptp(green))) > 1e-4)
