"""Fills in the frames where a tracked object was missed."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

import numpy as np

from deeptrack_e2e.data.edges import successive_rows
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.data.regions import shape_columns, shape_of
from deeptrack_e2e.linking.stage import stage_offsets
from deeptrack_e2e.linking.tissue import SharedMotion, counted

# These describe the track or the link, and not the missed object.
_CARRIED = ("particle", "parent", "parent_score", "link_score")
_VISIBLE_SHARE = 0.3


def with_gaps_filled(tracks: TrackGraph, clock: np.ndarray | None = None) -> TrackGraph:
    """Add a row for each missed frame, marked `interpolated`. What was not measured is NaN.

    It lies on the straight line between the track's rows or, for points whose neighbours move together, on
    the way that those took. Szabó, equations 1 and 2: its mask is the last one, moved there. It never covers
    another mask, and is left out if others cover most of it. `clock` is that of a `Timeline`.
    """
    columns, frame = tracks.columns, tracks.columns["frame"].astype(np.intp)
    axes = [axis for axis in "zyx" if axis in columns]
    stage = np.pad(stage_offsets(columns, len(tracks)), [(0, 0), (len(axes) - 2, 0)])
    position = np.column_stack([columns[axis] for axis in axes]) - stage
    before, after = successive_rows(columns["particle"])
    gaps = frame[after] - frame[before] > 1
    carries = gaps.any() and tracks.masks is None
    motion = SharedMotion.of(frame, columns["particle"], position) if carries else None
    motion = motion if motion and motion.explained > 0 else None
    pieces = [_between(frame, position, before[gaps], after[gaps], motion, clock)]
    if motion and "parent" not in columns:
        pieces += [_beyond(frame, position, *ends, motion) for ends in ((before, after), (after, before))]
    last, following, times, places = map(np.concatenate, zip(*pieces, strict=True))
    new = {name: columns[name][following] for name in _CARRIED if name in columns}
    # An unseen object jumps with the stage.
    places = places.round(4) + stage[np.searchsorted(frame, times)]
    new |= {"frame": times.astype(columns["frame"].dtype)} | dict(zip(axes, places.T, strict=True))
    masks = copy(tracks.masks)
    if masks is not None:
        new = _with_masks(new, last, tracks, masks)
    count = len(new["frame"])
    joined = {
        name: np.append(values, new.get(name, _blank(name, values, count)))
        for name, values in columns.items()
    }
    joined["interpolated"] = np.arange(len(tracks) + count) >= len(tracks)
    return replace(tracks, columns=joined, masks=masks).take(
        np.lexsort((joined["particle"], joined["frame"]))
    )


def _between(
    frame: np.ndarray,
    position: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    motion: SharedMotion | None,
    clock: np.ndarray | None,
) -> tuple[np.ndarray, ...]:
    """For each frame that was missed between two rows: those rows, the frame, and the position."""
    span = frame[after] - frame[before]
    first, second = before.repeat(span), after.repeat(span)
    times = np.array([frame[first], frame[first] + counted(span), frame[second]])
    start, now, end = times if clock is None else clock[times]
    share = (now - start) / np.maximum(end - start, 1e-12)
    way = motion.carried(frame[before], position[before], span) if motion else position[first]
    # What the way misses its end by is made up evenly.
    way = way + share[:, None] * (position[after] - way[np.cumsum(span) - 1]).repeat(span, axis=0)
    missed = times[1] < times[2]
    return first[missed], second[missed], times[1, missed], way[missed]


def _beyond(
    frame: np.ndarray, position: np.ndarray, here: np.ndarray, there: np.ndarray, motion: SharedMotion
) -> tuple[np.ndarray, ...]:
    """The same from tracks' ends to the video's, in the direction of the links from `here` to `there`.

    A track goes on if gaps that long are commoner than lasting ends, and it stays among the other points.
    """
    spans = frame[there] - frame[here]
    ends = np.flatnonzero(np.bincount(here, minlength=len(frame)) == 0)
    ahead = frame[-1 if spans[0] > 0 else 0] - frame[ends]
    lasting = 2 * np.count_nonzero(np.abs(ahead) > np.ptp(frame) / 2) + 1
    # A long gap is seen only if both its ends are in the video, so it stands for more than itself.
    frames = np.ptp(frame) + 1
    gaps = np.bincount(np.abs(spans), frames / (frames - np.abs(spans)), frames + 1)
    ahead *= gaps[::-1].cumsum()[::-1][np.abs(ahead) + 1] > lasting
    places, rows = motion.carried(frame[ends], position[ends], ahead), ends.repeat(np.abs(ahead))
    outside = ((places < position.min(axis=0)) | (places > position.max(axis=0))).any(axis=1)
    kept, times = ~np.isin(rows, rows[outside]), frame[rows] + np.sign(spans[0]) * counted(np.abs(ahead))
    return rows[kept], rows[kept], times[kept], places[kept]


def _blank(name: str, column: np.ndarray, count: int) -> np.ndarray:
    if column.dtype.kind == "f":
        return np.full(count, np.nan, column.dtype)
    # The label of a mask that wasn't there is the background's.
    return np.zeros(count, column.dtype) if name == "label" or not count else np.full(count, None)


def _with_masks(
    new: dict[str, np.ndarray], last: np.ndarray, tracks: TrackGraph, masks: Masks
) -> dict[str, np.ndarray]:
    """The new rows that have room, as measured on their masks, which are added to `masks`."""
    axes, names = "zyx"[-len(masks.shape) :], shape_columns(len(masks.shape))
    shift = np.rint([new[axis] - tracks.columns[axis][last] for axis in axes]).astype(int).T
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
    measured = dict(zip(names, np.reshape(shapes, (-1, len(names))).T, strict=True))
    kept = {name: values[np.array(rows, int)] for name, values in new.items()}
    return kept | {name: values.astype(tracks.columns[name].dtype) for name, values in measured.items()}


def _placed(mask: Mask, shift: np.ndarray, taken: np.ndarray) -> Mask | None:
    pixels = np.argwhere(mask.pixels) + shift + mask.corner
    free = pixels[((pixels >= 0) & (pixels < taken.shape)).all(axis=1)]
    free = free[~taken[tuple(free.T)]]
    if len(free) < _VISIBLE_SHARE * len(pixels):
        return None
    taken[tuple(free.T)] = True
    corner = free.min(axis=0)
    placed = np.zeros(free.max(axis=0) - corner + 1, bool)
    placed[tuple((free - corner).T)] = True
    return Mask.at(corner, placed)
