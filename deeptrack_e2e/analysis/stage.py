"""The path of the stage, from all objects or from fiducials, and coordinates without it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from deeptrack_e2e.analysis.drift import ENOUGH, follow_fiducials, remove_drift
from deeptrack_e2e.analysis.paths import Paths, timeline
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError

type Fiducials = Sequence[int] | str | None

_PRESENT = 0.8  # the share of the frames in which a fiducial must be seen to be found
_MOST_CANDIDATES, _LOOKS = 200, 200
_RIGID = 2  # times the variance of their noise, within which the distance between two fiducials stays


def stage_path(tracks: TrackGraph, units: Units, fiducials: Fiducials = None) -> pd.DataFrame:
    """See `Tracks.drift`."""
    frames, shift, _ = _shifts(tracks, units, fiducials)
    axes = dict(zip("zyx"[-shift.shape[1] :], shift.T * units.pixel, strict=True))
    return pd.DataFrame({"frame": frames, "time": units.when(frames) * units.frame} | axes)


def without_drift[T: TrackGraph](tracks: T, units: Units, fiducials: Fiducials = None) -> T:
    """See `Tracks.without_drift`."""
    frames, shift, marks = _shifts(tracks, units, fiducials)
    columns, sides = dict(tracks.columns), {"z": units.depth or 1.0, "y": units.height, "x": 1.0}
    # The columns in µm are by the table's own calibration, which the user's may differ from.
    own = Units.of(tracks)
    spacing = {"z": own.pixel * (own.depth or np.nan), "y": own.pixel * own.height, "x": own.pixel}
    for axis, along in zip("zyx"[-shift.shape[1] :], shift.T, strict=True):
        moved = np.interp(columns["frame"], frames, along)
        columns[axis] = columns[axis] - moved / sides[axis]
        if f"{axis}_um" in columns:
            columns[f"{axis}_um"] = columns[f"{axis}_um"] - moved / sides[axis] * spacing[axis]
    settings = tracks.settings | {"drift_removed": {"fiducials": marks.tolist()}}
    return replace(tracks, columns=columns, settings=settings, masks=None).take(
        ~np.isin(columns["particle"], marks)
    )


def _shifts(
    tracks: TrackGraph, units: Units, fiducials: Fiducials
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frames, the stage's place in each in pixel widths, and the fiducials' ids."""
    paths = Paths.of(tracks, units)
    marks = _named(fiducials, paths, len(timeline(tracks)))
    drift = follow_fiducials(paths, np.isin(paths.ids, marks)) if len(marks) else remove_drift(paths, True)
    if drift.shift is None:
        raise InputError(f"measuring drift takes {ENOUGH} objects at once, or fiducials")
    frames, first = np.unique(tracks.columns["frame"][paths.rows], return_index=True)
    return frames, drift.shift[first] - drift.shift[first[0]], marks


def _named(fiducials: Fiducials, paths: Paths, frames: int) -> np.ndarray:
    if isinstance(fiducials, str):
        if fiducials == "auto":
            return _still(paths, frames)
        if not all(word.strip().isdecimal() for word in fiducials.split(",")):
            raise InputError(f"--fiducials is auto, or ids such as 3,17; got {fiducials}")
        fiducials = [int(word) for word in fiducials.split(",")]
    marks = np.array([] if fiducials is None else fiducials, np.int64)
    if len(unknown := np.setdiff1d(marks, paths.ids)):
        raise InputError(f"there is no track {unknown[0]} to take as a fiducial")
    return marks


def _still(paths: Paths, frames: int) -> np.ndarray:
    """The largest set of lasting tracks that keep their places relative to one of them."""
    lasting = np.argsort(-paths.points, kind="stable")[:_MOST_CANDIDATES]
    lasting = np.sort(lasting[paths.points[lasting] >= max(_PRESENT * frames, 10)])
    some, stride = paths.take(np.isin(paths.track, lasting)), max(frames // _LOOKS, 1)
    some = some.take(some.time % (2 * stride) < 2)
    times, column = np.unique(some.time, return_inverse=True)
    place = np.full((len(lasting), len(times), paths.dimensions), np.nan)
    place[np.searchsorted(lasting, some.track), column] = some.position
    best = np.empty(0, int)
    for one in place:
        apart = np.ma.masked_invalid(place - one)
        noise = np.ma.diff(apart, axis=1)[:, np.diff(times) == 1].var(axis=1).sum(axis=1) / 2
        rigid = np.flatnonzero((apart.var(axis=1).sum(axis=1) <= _RIGID * noise + 1e-12).filled(False))
        best = max(best, rigid, key=len)
    if len(best) < 2:
        raise InputError("no two lasting tracks keep their distance, as fiducials do; give their ids")
    return paths.ids[lasting[best]]
