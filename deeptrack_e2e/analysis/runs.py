"""Runs and pauses: tracks are cut into straight pieces, and each is tested against diffusion."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import stats

from deeptrack_e2e.analysis.changepoints import changepoints
from deeptrack_e2e.analysis.directions import angle
from deeptrack_e2e.analysis.drift import remove_drift
from deeptrack_e2e.analysis.paths import Paths
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph

_FEWEST_POINTS, _SHORTEST_PIECE = 8, 3
_RARE = 1e-3  # the chance that a diffusing track is given a run
_SAME_WAY = 0.5  # the cosine above which two pieces are one run
_MEDIANS = {axes: stats.chi2.median(axes) for axes in (2, 3)}
_COLUMNS = {"particle": int, "kind": str, "start_frame": int, "end_frame": int}
_COLUMNS |= dict.fromkeys(("duration", "distance", "velocity", "direction"), float) | {"whole": bool}


def runs(tracks: TrackGraph, units: Units, drift: bool | None = None) -> pd.DataFrame:
    """See `Tracks.runs`."""
    paths, rows = remove_drift(Paths.of(tracks, units), drift).paths, []
    for track in np.flatnonzero(paths.points >= _FEWEST_POINTS):
        points = slice(paths.starts[track], paths.starts[track] + paths.points[track])
        time, position = paths.clock[points], paths.position[points]
        frame = tracks.columns["frame"][paths.rows[points]]
        for start, stop, speed in _stretches(time, position):
            duration = (time[stop] - time[start]) * paths.stride * units.frame
            distance, way = (
                (speed or 0) * (time[stop] - time[start]) * units.pixel,
                position[stop] - position[start],
            )
            kind, whole = "run" if speed else "pause", start > 0 and stop < len(time) - 1
            motion = distance, distance / duration, angle(way) if speed else np.nan
            rows.append((paths.ids[track], kind, frame[start], frame[stop], duration, *motion, whole))
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


class _Chance:
    """How far diffusion and noise could take a track, from its departures from straight lines."""

    def __init__(self, time: np.ndarray, position: np.ndarray):
        count, axes = position.shape
        lag = int(np.clip(count // 16, 1, 4))
        self.noise, spread = (_roughness(time, position, each) for each in (1, lag))
        self.span = float(np.median(time[lag:] - time[:-lag]))
        self.limit = spread * axes * stats.f.isf(_RARE / count, axes, max(axes * count / lag / 2.5, 2))

    def exceeded(self, way: np.ndarray, wait: np.ndarray) -> np.ndarray:
        return np.square(way).sum(axis=-1) > self.limit * np.maximum(wait / self.span, 1)


def _roughness(time: np.ndarray, position: np.ndarray, lag: int) -> float:
    """Twice the variance of points about the line between their neighbours: 2 D t + 3 noise²."""
    before, here, after = slice(None, -2 * lag), slice(lag, -lag), slice(2 * lag, None)
    share = ((time[here] - time[before]) / (time[after] - time[before]))[:, None]
    misfit = position[here] - (1 - share) * position[before] - share * position[after]
    # The median ignores the few places where the velocity changes.
    return 2 * np.median(np.square(misfit).sum(axis=1)) / _MEDIANS[position.shape[1]] + 1e-9


def _stretches(time: np.ndarray, position: np.ndarray) -> list[tuple[int, int, float]]:
    """The first point, the last and the speed of each run and, with speed 0, of the pauses around them."""
    chance, lags = _Chance(time, position), np.unique(np.geomspace(2, len(time) - 1, 12).astype(int))
    if not any(chance.exceeded(position[k:] - position[:-k], time[k:] - time[:-k]).any() for k in lags):
        return []
    penalty = (2 * position.shape[1] + 1) * np.log(len(time))
    edges = changepoints(position, np.full(len(time), 3 / chance.noise), penalty, _SHORTEST_PIECE, time)
    velocity = np.array([np.polyfit(time[a:b], position[a:b], 1)[0] for a, b in pairwise(edges)])
    edges = _corners(time, position, edges, velocity)
    wait, speed = np.diff(time[edges]), np.linalg.norm(velocity, axis=1)
    sure = chance.exceeded(velocity * wait[:, None], wait)
    fastest = speed[sure] if sure.any() else speed
    moving = sure | (speed > np.average(fastest, weights=wait[sure] if sure.any() else wait) / 2)
    along = (velocity[1:] * velocity[:-1]).sum(axis=1) > _SAME_WAY * speed[1:] * speed[:-1]
    groups = np.split(np.arange(len(wait)), np.flatnonzero(~(moving[1:] & moving[:-1] & along)) + 1)
    found: list[tuple[int, int, float]] = []
    for group in groups:
        start, stop = int(edges[group[0]]), int(edges[group[-1] + 1])
        clear = sure[group].any() or chance.exceeded(
            position[stop] - position[start], time[stop] - time[start]
        )
        if moving[group[0]] and clear:
            found.append((start, stop, float(np.average(speed[group], weights=wait[group]))))
        else:
            found.append((found.pop()[0] if found and not found[-1][2] else start, stop, 0.0))
    return found if any(speed for *_, speed in found) else []


def _corners(time: np.ndarray, position: np.ndarray, edges: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    """The point that two pieces share: the last of the one or the first of the other, by the step between."""
    inner = edges[1:-1]
    step = (position[inner] - position[inner - 1]) / (time[inner] - time[inner - 1])[:, None]
    before, after = (np.linalg.norm(step - each, axis=1) for each in (velocity[:-1], velocity[1:]))
    return np.r_[0, inner - (after < before), edges[-1] - 1]
