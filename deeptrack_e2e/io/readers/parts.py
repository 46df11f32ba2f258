"""A movie that was saved as several files, each with some of its frames."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.stack import Stack

# How many joints are looked at, and how many frames on either side of each.
_JOINTS, _NEAR = 3, 8


class JoinedStack(Stack):
    """Stacks that follow each other along an `axis` of theirs, which is time. One is open at a time."""

    def __init__(self, parts: Sequence[Stack], name: str, axis: int):
        first = parts[0]
        self._parts, self._axis, self._open = parts, axis, first
        rest = _without(first.sizes, axis)
        # A part of one frame has no such axis.
        lengths = [1 if part.sizes == rest else part.sizes[min(axis, len(part.sizes) - 1)] for part in parts]
        for part in parts:
            if part.shape != first.shape or rest not in (part.sizes, _without(part.sizes, axis)):
                raise InputError(f"{name} holds videos of different shapes; give one of its files")
        self.lengths, self._starts = lengths, [0, *accumulate(lengths)]
        axes = first.axes[:axis] + first.axes[axis + 1 :]
        super().__init__(name, "T" + axes, (self._starts[-1], *rest), first.shape, first.colours)
        self.calibration, self.channel_names = first.calibration, first.channel_names
        self.stamp_source = first.stamp_source

    def close(self) -> None:
        self._open.close()

    def read(self, index: tuple[int, ...]) -> np.ndarray:
        part, place = self._locate(index)
        return part.read(place)

    def read_labels(self, index: tuple[int, ...]) -> np.ndarray:
        part, place = self._locate(index)
        return part.read_labels(place)

    def stamp(self, index: tuple[int, ...]) -> float:
        part, place = self._locate(index)
        return part.stamp(place)

    def stamps_along(self, index: tuple[int, ...], axis: int) -> np.ndarray:
        """A part whose clock starts anew follows the last without a pause."""
        times = super().stamps_along(index, axis)
        steps = np.diff(times)
        for start in self._starts[1:-1]:
            if steps[start - 1] <= 0 and (steps > 0).any():
                times[start:] += np.median(steps[steps > 0]) - steps[start - 1]
        return times

    def is_continuous(self) -> bool:
        """Whether the picture changes at most joints about as it does between other frames."""
        joints = list(pairwise(pairwise(self._starts)))[:_JOINTS]
        breaks = 0
        for (start, joint), (_, stop) in joints:
            frames = range(max(start, joint - _NEAR), min(stop, joint + _NEAR))
            changes = [_change(*pair) for pair in pairwise(map(self._binned, frames))]
            across = changes.pop(frames.index(joint) - 1)
            breaks += across > max(0.2, 3 * max(changes, default=1))
        return 2 * breaks <= len(joints)

    def repeats(self) -> bool:
        """Whether the parts go through the same planes, as volumes do, and don't go on from each other."""
        length = self.lengths[0]
        if len(self.lengths) < 2 or len(set(self.lengths)) > 1 or self._parts[0].axes[self._axis] == "T":
            return False
        first, middle, next_middle = map(self._binned, (0, length // 2, length + length // 2))
        return _change(first, middle) > max(0.2, 2 * _change(middle, next_middle))

    def _binned(self, frame: int) -> np.ndarray:
        """With less noise, which would hide a change of scene."""
        plane = np.nan_to_num(self.read_grey((frame, *[0] * len(self.sizes[1:]))).astype(np.float32))
        height, width = (side // 4 for side in plane.shape)
        return plane[: 4 * height, : 4 * width].reshape(height, 4, width, 4).mean(axis=(1, 3))

    def _locate(self, index: tuple[int, ...]) -> tuple[Stack, tuple[int, ...]]:
        which = bisect_right(self._starts, index[0]) - 1
        if (part := self._parts[which]) is not self._open:
            self.close()
            self._open = part
        rest = index[1:]
        if len(part.sizes) == len(rest):
            return part, rest
        return part, (*rest[: self._axis], index[0] - self._starts[which], *rest[self._axis :])


def _without(sizes: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return sizes[:axis] + sizes[axis + 1 :]


def _change(before: np.ndarray, after: np.ndarray) -> float:
    """One less the correlation of two pictures."""
    before, after = before - before.mean(), after - after.mean()
    scale = np.linalg.norm(before) * np.linalg.norm(after)
    return float(1 - np.vdot(before, after) / scale) if scale else 1.0
