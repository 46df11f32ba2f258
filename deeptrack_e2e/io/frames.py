"""A video: the selected frames of a stack."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cached_property, partial, reduce
from threading import Lock
from typing import Any, Self, cast

import numpy as np

from deeptrack_e2e.data.video import Video
from deeptrack_e2e.data.volume import Box
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.axes import Layout
from deeptrack_e2e.io.selection import chosen_frames, chosen_region
from deeptrack_e2e.io.stack import Stack, first_line
from deeptrack_e2e.io.volumes import ArrayVolume, VideoVolume

Reader = Callable[[tuple[int, ...]], np.ndarray]


class StackVideo(Video):
    """The frames of a stack that a layout, frame numbers and a box select.

    Attributes:
        stored: The numbers of all the file's frames. Masks that were saved of some frames keep theirs.
        reopen: Opens the same video in another process, if it is on a disk.
    """

    owns_file = True
    reopen: Callable[[], StackVideo] | None = None

    def __init__(self, stack: Stack, layout: Layout, frames: Any, roi: Any):
        length = 1 if layout.time is None else stack.sizes[layout.time]
        self.stored = stack.numbers if stack.numbers and len(stack.numbers) == length else range(length)
        super().__init__(chosen_frames(frames, self.stored, stack.name))
        self._stack, self._layout, self._lock = stack, layout, Lock()
        self.name, self.whole_length = stack.name, length
        self._crop(*chosen_region(roi, stack.shape, stack.name))

    def _crop(self, box: Box, region: np.ndarray | None) -> None:
        layout = self._layout
        slices = [] if layout.depth is None or layout.projection else [self._stack.sizes[layout.depth]]
        self.box, self.region = (*(slice(0, count) for count in slices), *box), region
        self.whole_shape = (*slices, *self._stack.shape)
        self.shape = tuple(side.stop - side.start for side in self.box)

    def projected(self) -> Self:
        """With the maximum along z of any volumes. Closing it closes the file."""
        flat = copy(self)
        if self.deep:
            flat._layout, flat.selection = (
                replace(self._layout, projection="max"),
                self.selection | {"z": "max"},
            )
            flat._crop(self.box[-2:], self.region)
        return flat

    def renumber(self, stored: range, chosen: range) -> None:
        """Give the file's frames the numbers that they had in a longer video, and select from those."""
        ticks = self.calibration.ticks(self.stored) * stored.step + stored.start
        interval = self.calibration.frame_interval
        paced = replace(self.calibration, frame_interval=interval and interval / stored.step)
        self.stored, self.numbers, self.calibration = stored, chosen, paced.with_ticks(stored, ticks)

    def __getitem__(self, index: int) -> np.ndarray:
        if self.deep:
            return self._volume(index, None, self._layout.colour)
        if self._layout.colour is None:
            return self._frame(index, self._stack.read_grey)
        return self._frame(index, self._stack.read)[..., self._layout.colour]

    def channels(self, index: int) -> np.ndarray:
        if self.deep:
            return cast(np.ndarray, self._channel_volumes(index))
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
        if self._layout.projection != "mean":
            return reduce(np.fmax, planes)
        return reduce(np.add, (plane.astype(np.float32) / self._stack.sizes[depth] for plane in planes))

    def _planes(self, index: int, read: Reader, channel: int | None = None) -> Iterator[np.ndarray]:
        """A frame's plane, or all that are projected."""
        place, depth = self._place(index, channel), self._layout.depth
        for each in [place] if depth is None else self._stack.along(place, depth):
            yield self._plane(read, each, self.numbers[index])

    def _place(self, index: int, channel: int | None) -> tuple[int, ...]:
        layout = self._layout
        moved = {layout.time: self.stored.index(self.numbers[index]), layout.channels: channel}
        return tuple(at if (to := moved.get(axis)) is None else to for axis, at in enumerate(layout.index))

    def _channel_volumes(self, index: int) -> list[np.ndarray]:
        if (axis := self._layout.channels) is not None:
            return [self._volume(index, channel, None) for channel in range(self._stack.sizes[axis])]
        count = 4 if self._layout.colour == 3 else 3 if self._has_colour else 0
        return [self._volume(index, None, colour) for colour in range(count)] or [self[index]]

    def _volume(self, index: int, channel: int | None, colour: int | None) -> np.ndarray:
        which = range(len(self))[index], channel, colour
        return cast(
            np.ndarray, VideoVolume(self.shape, partial(self._block, *which), partial(self._sent, *which))
        )

    def _block(self, index: int, channel: int | None, colour: int | None, block: Box) -> np.ndarray:
        place, depth, number = self._place(index, channel), self._layout.depth, self.numbers[index]
        assert depth is not None
        in_file = tuple(
            slice(side.start + part.start, side.start + part.stop)
            for side, part in zip(self.box, block, strict=True)
        )
        with self._reading(number):
            voxels = self._stack.read_block(place, depth, in_file) if self._stack.colours == 1 else None
        if voxels is not None:
            return self._native(voxels)
        places = list(self._stack.along(place, depth))[block[0]]
        # Copies, or each would keep its whole plane alive.
        return np.stack([self._slice(each, number, colour)[block[1:]].copy() for each in places])

    def _slice(self, place: tuple[int, ...], number: int, colour: int | None) -> np.ndarray:
        if colour is None:
            return self._plane(self._stack.read_grey, place, number)
        return self._plane(self._stack.read, place, number)[..., colour]

    def _sent(self, index: int, channel: int | None, colour: int | None) -> tuple[Any, ...] | None:
        if self.reopen:
            return _reopened_volume, (self.reopen, index, channel, colour)
        assert self._layout.depth is not None
        lazy = self._stack.lazy_volume(self._place(index, channel), self._layout.depth)
        return None if lazy is None else (ArrayVolume, (lazy[self.box],))

    @contextmanager
    def _reading(self, number: int) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except InputError, PermissionError:
            raise
        except Exception as error:  # Each codec has errors of its own.
            raise InputError(f"{self.name} is damaged at frame {number}: {first_line(error)}") from error

    def _native(self, values: np.ndarray) -> np.ndarray:
        if values.dtype.kind not in "buif":
            raise InputError(f"{self.name} holds {values.dtype} values, not intensities")
        return values.astype(values.dtype.newbyteorder("="), copy=False)

    def _plane(self, read: Reader, place: tuple[int, ...], number: int) -> np.ndarray:
        with self._reading(number):
            plane = read(place)
        if plane.shape[:2] != self._stack.shape or plane.ndim > 3:
            raise InputError(
                f"{self.name}: frame {number} has shape {plane.shape}, but the first has {self._stack.shape}"
            )
        return self._native(plane[self.box[-2:]])


def _reopened_volume(reopen: Callable[[], StackVideo], *which: Any) -> np.ndarray:
    video = reopen()
    volume = video._volume(*which)
    weakref.finalize(volume, video.close)
    return volume


class LabelVideo(StackVideo):
    """Frames of labels, whose numbers are never averaged or looked up in a palette."""

    def __init__(self, video: Video):
        vars(self).update(vars(video), reopen=None)

    def __getitem__(self, index: int) -> np.ndarray:
        """Of a projection, what is seen from above."""
        if self.deep:
            return self._volume(index, None, None)
        return reduce(lambda above, below: np.where(above != 0, above, below), self.planes(index))

    @property
    def is_projected(self) -> bool:
        """Whether a frame has several `planes`."""
        return self._layout.depth is not None and not self.deep

    def planes(self, index: int) -> list[np.ndarray]:
        """A frame's labels at each depth that is projected, or at its only one."""
        return [self._labels(plane) for plane in self._planes(index, self._stack.read_labels)]

    def uncropped(self) -> LabelVideo:
        """The same frames, whole."""
        whole = copy(self)
        whole._crop(*chosen_region(None, self._stack.shape, self.name))
        return whole

    def _block(self, index: int, channel: int | None, colour: int | None, block: Box) -> np.ndarray:
        voxels = super()._block(index, channel, colour, block)
        return voxels.view(np.uint8) if voxels.dtype == bool else voxels

    def _slice(self, place: tuple[int, ...], number: int, colour: int | None) -> np.ndarray:
        return self._labels(self._plane(self._stack.read_labels, place, number))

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
