"""The edge of what was looked at, and the objects that it cuts."""

import re

import numpy as np

from deeptrack_e2e.analysis.cells import families
from deeptrack_e2e.analysis.columns import numbers
from deeptrack_e2e.data.graph import TrackGraph


def field_of_view(tracks: TrackGraph) -> np.ndarray | None:
    """The first and the last pixel that were looked at, as ((y, x), (y, x)), if the record says."""
    shape = tracks.settings.get("shape") or (tracks.masks is not None and tracks.masks.shape)
    if not shape or tracks.settings.get("position_unit") == "µm":
        return None
    roi = (tracks.settings.get("selection") or {}).get("roi")
    if isinstance(roi, str) and (box := re.fullmatch(r"(\d+):(\d+),(\d+):(\d+)", roi)):
        return np.array(box.groups(), int).reshape(2, 2).T - [[0], [1]]
    return np.array([(0, 0), shape[-2:]]) - [[0], [1]]


def distance_to_border(tracks: TrackGraph) -> np.ndarray:
    """For each row, in pixels. Where the frame is unknown, the extent of all the points stands for it."""
    position = np.column_stack([tracks.columns[axis] for axis in "yx"]).astype(float)
    if not np.isfinite(position).all(axis=1).any():
        return np.full(len(position), np.nan)
    view = field_of_view(tracks)
    low, high = (np.nanmin(position, axis=0), np.nanmax(position, axis=0)) if view is None else view
    return np.minimum(position - low, high - position).min(axis=1)


def cut_by_border(tracks: TrackGraph) -> np.ndarray:
    """The rows whose objects may lie partly outside the view, so that their sizes are too small."""
    return _cut_at_the_sides(tracks) | _cut_in_depth(tracks)


def _cut_in_depth(tracks: TrackGraph) -> np.ndarray:
    """The rows that reach the first or the last slice."""
    shape = tracks.settings.get("shape") or (tracks.masks.shape if tracks.masks is not None else ())
    z, volume, area = (numbers(tracks, name) for name in ("z", "volume", "area"))
    if len(shape) < 3 or z is None or volume is None or area is None:
        return np.zeros(len(tracks), bool)
    # An ellipsoid is 1.5 times as thick as a cylinder of the same outline and volume.
    inside, reach = np.minimum(z, shape[0] - 1 - z), 0.75 * volume / area.clip(min=1)
    if tracks.masks is None:
        return inside <= reach
    cut = np.zeros(len(tracks), bool)
    for row in np.flatnonzero(inside <= 3 * reach).tolist():
        slices = tracks.masks[row].box[0]
        cut[row] = slices.start == 0 or slices.stop == shape[0]
    return cut


def _cut_at_the_sides(tracks: TrackGraph) -> np.ndarray:
    area = numbers(tracks, "area")
    if area is None or not len(area):
        return np.zeros(len(tracks), bool)
    length, distance, view = numbers(tracks, "major_axis"), distance_to_border(tracks), field_of_view(tracks)
    radius = np.fmax(np.sqrt(area.clip(min=0) / np.pi), 0 if length is None else length / 2)
    if view is None:
        return _from_exit(tracks, distance <= radius / 2) <= radius
    if tracks.masks is None:
        return distance <= radius
    cut = np.zeros(len(tracks), bool)
    for row in np.flatnonzero(distance <= (area if length is None else length + 1)).tolist():
        rows, columns = tracks.masks[row].box[-2:]
        first, last = (rows.start, columns.start), (rows.stop - 1, columns.stop - 1)
        cut[row] = (first <= view[0]).any() or (last >= view[1]).any()
    return cut


def _from_exit(tracks: TrackGraph, outermost: np.ndarray) -> np.ndarray:
    """The distance to any `outermost` place where the track begins motherless or ends childless."""
    frame, cells = tracks.columns["frame"], families(tracks)
    comes = cells["first"].where((cells.mother < 0) & (cells["first"] > frame.min()))
    goes = cells["last"].where(~cells.index.isin(cells.mother) & (cells["last"] < frame.max()))
    track = np.searchsorted(cells.index, tracks.columns["particle"])
    position, distances = np.column_stack([tracks.columns[axis] for axis in "yx"]), []
    for end in (comes, goes):
        rows, place = outermost & (frame == end.to_numpy()[track]), np.full((len(cells), 2), np.inf)
        place[track[rows]] = position[rows]
        distances.append(np.linalg.norm(position - place[track], axis=1))
    return np.minimum(*distances)
