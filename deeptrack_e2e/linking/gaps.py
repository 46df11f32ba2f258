"""Fills in the frames where a tracked object was missed."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

import numpy as np

from deeptrack_e2e.data.edges import successive_rows
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.data.regions import SHAPE_COLUMNS, shape_of
from deeptrack_e2e.linking.stage import stage_offsets

# These describe the track or the link, and not the missed object.
_CARRIED = ("particle", "parent", "parent_score", "link_score")
_VISIBLE_SHARE = 0.3


def with_gaps_filled(tracks: TrackGraph, clock: np.ndarray | None = None) -> TrackGraph:
    """Add a row for each missed frame, on the straight line between its neighbours, marked `interpolated`.

    Szabó, equations 1 and 2: its mask is the last one, moved there. It never covers another mask, and is
    left out if others cover most of it. What was not measured is NaN. `clock` is that of a `Timeline`.
    """
    columns = tracks.columns
    before, after = successive_rows(columns["particle"])
    missed = columns["frame"][after] - columns["frame"][before] - 1
    before, after = before.repeat(missed), after.repeat(missed)
    ahead = np.arange(len(before)) - (np.cumsum(missed) - missed).repeat(missed) + 1
    times = np.array([columns["frame"][before], columns["frame"][before] + ahead, columns["frame"][after]])
    start, now, end = times if clock is None else clock[times]
    share = (now - start) / np.maximum(end - start, 1e-12)
    new = {name: columns[name][after] for name in _CARRIED if name in columns}
    new["frame"] = columns["frame"][before] + ahead
    for axis in {"z", "y", "x"} & set(columns):
        new[axis] = (columns[axis][before] * (1 - share) + columns[axis][after] * share).round(4)
    if (stage := stage_offsets(columns, len(tracks))).any():
        # An unseen object jumps with the stage.
        now = np.searchsorted(columns["frame"], new["frame"])
        jumped = stage[now] - stage[before] * (1 - share[:, None]) - stage[after] * share[:, None]
        new["y"], new["x"] = new["y"] + jumped[:, 0], new["x"] + jumped[:, 1]
    masks = copy(tracks.masks)
    if masks is not None:
        new = _with_masks(new, before, tracks, masks)
    count = len(new["frame"])
    joined = {
        name: np.append(values, new.get(name, _blank(name, values, count)))
        for name, values in columns.items()
    }
    joined["interpolated"] = np.arange(len(tracks) + count) >= len(tracks)
    return replace(tracks, columns=joined, masks=masks).take(
        np.lexsort((joined["particle"], joined["frame"]))
    )


def _blank(name: str, column: np.ndarray, count: int) -> np.ndarray:
    if column.dtype.kind == "f":
        return np.full(count, np.nan, column.dtype)
    # The label of a mask that wasn't there is the background's.
    return np.zeros(count, column.dtype) if name == "label" or not count else np.full(count, None)


def _with_masks(
    new: dict[str, np.ndarray], last: np.ndarray, tracks: TrackGraph, masks: Masks
) -> dict[str, np.ndarray]:
    """The new rows that have room, as measured on their masks, which are added to `masks`."""
    shift = np.rint([new[axis] - tracks.columns[axis][last] for axis in "yx"]).astype(int).T
    rows, shapes = [], []

    def moved() -> Iterator[Mask]:
        for frame in np.unique(new["frame"]):
            present = range(*np.searchsorted(tracks.columns["frame"], [frame, frame + 1]))
            taken = masks.paint(present, [True] * len(present), bool)
            for row in np.flatnonzero(new["frame"] == frame):
                if mask := _placed(masks[last[row]], shift[row], taken):
                    rows.append(row)
                    shapes.append(shape_of(mask))
                    yield mask

    masks.extend(moved())
    measured = dict(zip(SHAPE_COLUMNS, np.reshape(shapes, (-1, len(SHAPE_COLUMNS))).T, strict=True))
    kept = {name: values[np.array(rows, int)] for name, values in new.items()}
    return kept | {name: values.astype(tracks.columns[name].dtype) for name, values in measured.items()}


def _placed(mask: Mask, shift: np.ndarray, taken: np.ndarray) -> Mask | None:
    pixels = np.argwhere(mask.pixels) + shift + (mask.top, mask.left)
    free = pixels[((pixels >= 0) & (pixels < taken.shape)).all(axis=1)]
    free = free[~taken[tuple(free.T)]]
    if len(free) < _VISIBLE_SHARE * len(pixels):
        return None
    taken[tuple(free.T)] = True
    corner = free.min(axis=0)
    placed = np.zeros(free.max(axis=0) - corner + 1, bool)
    placed[tuple((free - corner).T)] = True
    return Mask(int(corner[0]), int(corner[1]), placed)
