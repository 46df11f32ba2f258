"""The measured positions of tracks, in the order and the form that their statistics need."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from deeptrack_e2e.analysis.columns import filled_in, lacking_variance, numbers
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError

_MOST_FRAMES = 10**6
_EVEN = 0.2


def in_depth(tracks: TrackGraph) -> bool:
    """Whether there is a z that varies."""
    depth = numbers(tracks, "z")
    return depth is not None and len(np.unique(depth[np.isfinite(depth)])) > 1


def about_depth(tracks: TrackGraph, units: Units) -> list[str]:
    """What was done with a z whose spacing is unknown."""
    if not in_depth(tracks) or (units.has_length and units.depth):
        return []
    if units.has_length:
        return ["Only y and x were used, since the spacing of z is unknown; give --voxel-depth."]
    return ["A step in z was taken to be one pixel; give --pixel-size and --voxel-depth."]


def track_order(tracks: TrackGraph) -> np.ndarray:
    """The row numbers by track, and then by frame."""
    frame, particle = tracks.columns["frame"], tracks.columns["particle"]
    order = np.lexsort((frame, particle))
    twice = order[1:][(np.diff(particle[order]) == 0) & (np.diff(frame[order]) == 0)]
    if len(twice):
        raise InputError(f"track {particle[twice[0]]} has more than one row in frame {frame[twice[0]]}")
    return order


def timeline(tracks: TrackGraph) -> range:
    """The frames that were looked at: those in the record, or else evenly spaced ones."""
    seen, frames = np.unique(tracks.columns["frame"]).astype(np.int64).tolist(), tracks.frames
    if seen and ("frames" not in tracks.settings or not all(frame in frames for frame in seen)):
        frames = range(seen[0], seen[-1] + 1, max(int(np.gcd.reduce(np.diff(seen).astype(np.int64))), 1))
    if len(frames) > _MOST_FRAMES:
        raise InputError(f"the tracks span {len(frames):,} frames; at most {_MOST_FRAMES:,} can be shown")
    return frames


@dataclass(frozen=True)
class Paths:
    """The rows that were measured, by track and then by frame.

    Attributes:
        ids: Every track's id, in rising order.
        rows: Each point's row in the table.
        track: Each point's place in `ids`.
        time: Each point's frame from the first, in strides.
        clock: Each point's time from the first, in typical strides. On an even clock it is `time`.
        position: (N, 2) or (N, 3), in pixel widths.
        stride: The frames from one look to the next: 5 if every fifth frame was tracked.
        lacking: The running sum of the variance, along one axis, that doubtful links leave out of the steps.
    """

    ids: np.ndarray
    rows: np.ndarray
    track: np.ndarray
    time: np.ndarray
    clock: np.ndarray
    position: np.ndarray
    stride: int
    lacking: np.ndarray

    @classmethod
    def of(cls, tracks: TrackGraph, units: Units | None = None) -> Paths:
        units = units or Units.of(tracks)
        ids, track = np.unique(tracks.columns["particle"], return_inverse=True)
        spacing = {"z": units.depth} if units.depth and in_depth(tracks) else {}
        spacing |= {"y": units.height, "x": 1.0}
        position = np.column_stack(
            [tracks.columns[axis].astype(float) * side for axis, side in spacing.items()]
        )
        rows = track_order(tracks)
        rows = rows[(~filled_in(tracks) & np.isfinite(position).all(axis=1))[rows]]
        frame = tracks.columns["frame"].astype(np.int64)
        clock = units.when(frame)
        frame, clock = (values - (values.min() if len(values) else 0) for values in (frame, clock))
        stride = max(int(np.gcd.reduce(frame)), 1)
        time, lacking = frame[rows] // stride, np.cumsum(lacking_variance(tracks)[rows])
        return cls(ids, rows, track[rows], time, clock[rows] / stride, position[rows], stride, lacking)

    @property
    def dimensions(self) -> int:
        return self.position.shape[1]

    @cached_property
    def points(self) -> np.ndarray:
        """The number of points in each track."""
        return self.total(self.track).astype(int)

    @cached_property
    def starts(self) -> np.ndarray:
        """The place of each track's first point."""
        return np.cumsum(self.points) - self.points

    def take(self, points: np.ndarray) -> Paths:
        """Some of the points. Every track keeps its place in `ids`."""
        names = "rows", "track", "time", "clock", "position", "lacking"
        return replace(self, **{name: getattr(self, name)[points] for name in names})

    def along(self, axes: int) -> Paths:
        """With only so many of the last axes."""
        return replace(self, position=np.ascontiguousarray(self.position[:, -axes:]))

    def total(self, track: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """For each track, the sum of the values that belong to it, or their number."""
        return np.bincount(track, values, len(self.ids)).astype(float)

    def mean(self, track: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each track, the mean of the values that belong to it, or NaN."""
        return ratio(self.total(track, values), self.total(track))

    def pairs(self, lag: int) -> tuple[np.ndarray, np.ndarray]:
        """The points of one track that are `lag` strides apart, as the earlier ones and the later ones."""
        key, remaining = self._keys
        earlier = np.flatnonzero(remaining >= lag)
        wanted, later = key[earlier] + lag, np.minimum(earlier + lag, len(key) - 1)
        # Only those with a gap in between need a search.
        gapped = np.flatnonzero(key[later] != wanted)
        later[gapped] = np.searchsorted(key, wanted[gapped])
        seen = key[later] == wanted
        return earlier[seen], later[seen]

    @cached_property
    def _keys(self) -> tuple[np.ndarray, np.ndarray]:
        """A number that rises with track and time, and the strides from each point to its track's last."""
        last = self.time[(self.starts + self.points - 1)[self.track]]
        return self.track * (self.time.max(initial=0) + 1) + self.time, last - self.time

    def steps(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        """The displacements between pairs of points."""
        return self.position.take(later, axis=0) - self.position.take(earlier, axis=0)

    def even_pairs(self, lag: int) -> tuple[np.ndarray, np.ndarray, float]:
        """Those of `pairs` that span the typical time, and the mean of that in strides."""
        earlier, later = self.pairs(lag)
        if not len(earlier):
            return earlier, later, float(lag)
        wait = self.clock[later] - self.clock[earlier]
        typical = np.quantile(wait, 0.5, method="lower")
        even = abs(wait - typical) <= _EVEN * typical
        return earlier[even], later[even], float(wait[even].mean())

    def squared_steps(self, lag: int) -> tuple[np.ndarray, np.ndarray]:
        """The points that have another `lag` strides later, and the squared distance to it."""
        earlier, later = self.pairs(lag)
        return earlier, squared_norms(self.steps(earlier, later))


def squared_norms(vectors: np.ndarray) -> np.ndarray:
    """Of each row. NumPy's sum is several times slower along so short an axis."""
    return np.einsum("nk,nk->n", vectors, vectors)


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """`above / below`, and NaN where `below` is not positive."""
    return above / np.where(below > 0, below, np.nan)
