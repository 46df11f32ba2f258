"""Label images for the formats that need one, in which every row has pixels and no two share any."""

from collections.abc import Iterable, Iterator
from functools import reduce

import numpy as np

from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats.table import depths, diameters, is_deep, rows_by_frame
from deeptrack_e2e.io.lengths import is_in_microns
from deeptrack_e2e.io.stack import MAX_SIDE, MIN_SIDE

_LARGEST_RADIUS = 32
# How far a point may lie outside the frame, or be moved to get a pixel of its own.
_REACH = 4


def frame_shape(tracks: TrackGraph) -> tuple[int, ...]:
    """The frames' (H, W) or (Z, H, W), or a size that holds all the points if that is not known."""
    if tracks.masks is not None:
        return tracks.masks.shape
    if is_in_microns(tracks):
        raise InputError("these positions are in µm, and masks need pixels; link them with --pixel-size")
    position = _positions(tracks, 2 + is_deep(tracks))
    needed = np.maximum(np.ceil(position.max(axis=0, initial=0)) + 1 + _radius(tracks), MIN_SIDE)
    stated = (tracks.settings.get("shape") or [])[-len(needed) :]
    shape = np.r_[needed[: len(needed) - len(stated)], stated]
    if shape.max() > MAX_SIDE or ((position < -_REACH) | (position > shape + _REACH)).any():
        raise InputError("these positions are not pixels in a frame, so they can't be painted as masks")
    return tuple(shape.astype(int).tolist())


def painted(tracks: TrackGraph, labels: np.ndarray, frames: Iterable[int]) -> Iterator[np.ndarray]:
    """An image of each frame, with each row's label in its mask, or in a disc or a ball if it has none."""
    shape, radius = frame_shape(tracks), _radius(tracks)
    position, depth = _positions(tracks, len(shape)), Calibration.from_record(tracks.settings).voxel[0]
    for rows in rows_by_frame(tracks, frames):
        if tracks.masks is None:
            owner = _discs(position[rows], radius, shape, depth)
        else:
            owner = tracks.masks.paint(rows, range(1, len(rows) + 1))
        _rescue_hidden(owner, position[rows])
        yield np.r_[0, labels[rows]].astype(labels.dtype)[owner]


def _positions(tracks: TrackGraph, axes: int) -> np.ndarray:
    return np.column_stack([depths(tracks), tracks.columns["y"], tracks.columns["x"]][-axes:]).astype(float)


def _radius(tracks: TrackGraph) -> float:
    return float(np.clip(np.median(diameters(tracks)) / 2, 1, _LARGEST_RADIUS)) if len(tracks) else 1.0


def _discs(position: np.ndarray, radius: float, shape: tuple[int, ...], depth: float) -> np.ndarray:
    """Each pixel within `radius` of a point holds the nearest one's number, from 1."""
    owner, nearest = np.zeros(shape, np.uint32), np.full(shape, radius**2, np.float32)
    for number, centre in enumerate(position, 1):
        box, distance = _window(centre, radius, shape, depth)
        closer = distance < nearest[box]
        owner[box][closer], nearest[box][closer] = number, distance[closer]
    return owner


def _rescue_hidden(owner: np.ndarray, position: np.ndarray) -> None:
    """Give a row without pixels the nearest one that is not another row's last."""
    area = np.bincount(owner.ravel(), minlength=len(position) + 1)
    area[0] = owner.size + 2
    for number in np.flatnonzero(area == 0):
        box, distance = _window(position[number - 1], 2 * _REACH, owner.shape)
        spare = np.flatnonzero(area[owner[box]] > 1)
        if not len(spare):
            raise InputError("the points are too close together to be painted as masks; are they in pixels?")
        pixel = np.unravel_index(spare[distance.flat[spare].argmin()], distance.shape)
        area[owner[box][pixel]] -= 1
        owner[box][pixel], area[number] = number, 1


def _window(
    centre: np.ndarray, radius: float, shape: tuple[int, ...], depth: float = 1.0
) -> tuple[tuple[slice, ...], np.ndarray]:
    """The box around a point, and the squared distances of its pixels, where slices are `depth` apart."""
    steps = (depth, 1.0, 1.0)[-len(shape) :]
    box = tuple(
        slice(min(max(int(at - radius / step), 0), side), min(max(int(at + radius / step) + 2, 0), side))
        for at, side, step in zip(centre.tolist(), shape, steps, strict=True)
    )
    along = zip(np.ogrid[box], centre, steps, strict=True)
    return box, reduce(np.add, (((places - at) * step) ** 2 for places, at, step in along))
