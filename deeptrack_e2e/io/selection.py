"""The frames and the region that the user asks for."""

import math
import operator
import re
from os import PathLike
from typing import Any

import numpy as np

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.stack import MIN_SIDE

Box = tuple[slice, slice]


def chosen_frames(frames: Any, stored: range, name: str) -> range:
    """Those of a file's frame numbers in "START:STOP:STEP", a slice, a range, such a tuple, or one number."""
    if frames is None:
        return stored
    try:
        numbers = range(stored[-1] + 1)[_as_slice(frames)]
    except (TypeError, ValueError) as error:
        raise InputError(f"--frames is START:STOP or START:STOP:STEP, from 0; got {frames}") from error
    if numbers.step < 0:
        raise InputError(f"--frames must run forwards; got {frames}")
    step = math.lcm(stored.step, numbers.step)
    first = next((number for number in numbers if number in stored), None)
    if first is None:
        every = f" in steps of {stored.step}" if stored.step > 1 else ""
        raise InputError(
            f"--frames {frames} selects nothing: {name} has frames {stored[0]} to {stored[-1]}{every}"
        )
    return range(first, numbers.stop, step)


def is_mask_file(roi: Any) -> bool:
    """Whether a region is given by a file's name and not by numbers."""
    return isinstance(roi, PathLike) or (isinstance(roi, str) and not re.fullmatch(r"[-\d\s:,.]*", roi))


def chosen_region(roi: Any, shape: tuple[int, int], name: str) -> tuple[Box, np.ndarray | None]:
    """The box to crop for "Y0:Y1,X0:X1", two slices, two pairs or a mask, and the mask within that box."""
    if roi is None:
        return (slice(0, shape[0]), slice(0, shape[1])), None
    if isinstance(roi, np.ndarray) and roi.size > 4:
        return _around(roi, shape, name)
    try:
        parts = [_as_slice(part) for part in (roi.split(",") if isinstance(roi, str) else roi)]
        rows, columns = (range(side)[part] for side, part in zip(shape, parts, strict=True))
        if rows.step != 1 or columns.step != 1:
            raise ValueError
    except (TypeError, ValueError) as error:
        raise InputError(f"--roi is a box, Y0:Y1,X0:X1, or a mask image; got {roi}") from error
    if min(len(rows), len(columns)) < MIN_SIDE:
        raise InputError(
            f"--roi covers {len(rows)} x {len(columns)} of the {shape[0]} x {shape[1]} pixels of {name}; "
            f"its sides must be at least {MIN_SIDE}"
        )
    return (slice(rows.start, rows.stop), slice(columns.start, columns.stop)), None


def _around(mask: np.ndarray, shape: tuple[int, int], name: str) -> tuple[Box, np.ndarray]:
    if mask.shape != shape:
        raise InputError(f"the --roi mask has shape {mask.shape}, but the frames of {name} have {shape}")
    inside = mask > 0
    if not inside.any():
        raise InputError("the --roi mask is empty; the region is where it is above 0")
    box = _extent(inside.max(axis=1)), _extent(inside.max(axis=0))
    return box, inside[box]


def _extent(used: np.ndarray) -> slice:
    first, last = np.flatnonzero(used)[[0, -1]].tolist()
    start = min(first, len(used) - MIN_SIDE)
    return slice(start, max(last + 1, start + MIN_SIDE))


def _as_slice(value: Any) -> slice:
    if isinstance(value, slice | range):
        return slice(value.start, value.stop, value.step)
    if isinstance(value, str):
        value = [int(part) if part.strip() else None for part in value.split(":")]
    if isinstance(value, list | tuple) and len(value) != 1:
        return slice(*value)
    number = operator.index(value[0] if isinstance(value, list | tuple) else value)
    return slice(number, number + 1 or None)
