"""How cells and colonies grow, in pixels and frames."""

import numpy as np
import pandas as pd

from deeptrack_e2e.analysis.border import cut_by_border
from deeptrack_e2e.analysis.cells import families
from deeptrack_e2e.analysis.columns import filled_in, numbers, size_name
from deeptrack_e2e.analysis.paths import Paths, ratio, timeline
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph

_FEWEST_FOR_GROWTH = 3


def growth(paths: Paths, area: np.ndarray, name: str = "area") -> dict[str, np.ndarray]:
    """The columns `name, growth_rate, growth_rate_error`: the k of size = A exp(k t), for each frame."""
    area = area[paths.rows]
    track, frame = paths.track[area > 0], paths.clock[area > 0] * float(paths.stride)
    size = np.log(area[area > 0])
    frame, size = (values - paths.mean(track, values)[track] for values in (frame, size))
    count = paths.total(track)
    spread = np.where(count >= _FEWEST_FOR_GROWTH, paths.total(track, frame**2), 0)
    rate = ratio(paths.total(track, frame * size), spread)
    misfit = size - rate[track] * frame
    squared = paths.total(track, misfit**2)
    # Errors that last from frame to frame make fewer independent points.
    beside = np.flatnonzero(np.diff(track) == 0)
    lasting = np.nan_to_num(ratio(paths.total(track[beside], misfit[beside] * misfit[beside + 1]), squared))
    lasting = lasting.clip(0, 0.9)
    error = np.sqrt(ratio(squared, (count - 2) * spread) * (1 + lasting) / (1 - lasting))
    return {name: paths.mean(track, area[area > 0]), "growth_rate": rate, "growth_rate_error": error}


def census(tracks: TrackGraph) -> pd.DataFrame:
    """By frame, the `count` of objects and, if they have one, their total `area`."""
    area = numbers(tracks, "area")
    table = pd.DataFrame({"count": np.ones(len(tracks), int)} | ({} if area is None else {"area": area}))
    return table.groupby(tracks.columns["frame"]).sum().reindex(timeline(tracks), fill_value=0)


def doubling_time(tracks: TrackGraph, units: Units) -> float:
    """The frames in which the total area or volume doubles, or NaN.

    From each frame to the next, the total leaves out the cells that the border cuts in either.
    """
    frames = np.unique(tracks.columns["frame"])
    place, cut = np.searchsorted(frames, tracks.columns["frame"]), cut_by_border(tracks)
    ids, track = np.unique(tracks.columns["particle"], return_inverse=True)
    mother = families(tracks).mother.to_numpy()
    mother = np.where(mother >= 0, np.searchsorted(ids, mother), len(ids))[track]
    width = len(frames) + 1
    cuts, area = (track * width + place)[cut], _areas(tracks, track)
    leaves = cut | np.isin(track * width + place + 1, cuts)
    enters = cut | np.isin(track * width + place - 1, cuts)
    born = ~np.isin(track * width + place - 1, track * width + place)
    enters |= born & np.isin(mother * width + place - 1, cuts)
    # A mother that ends goes on in her daughters, so she is left out where one of them is.
    ends = ~np.isin(track * width + place + 1, track * width + place)
    leaves |= ends & np.isin(track * width + place + 1, (mother * width + place)[born & cut])
    enters |= born & np.isin(mother * width + place - 1, (track * width + place)[ends & leaves])
    before, after = (np.bincount(place, area * ~out, len(frames)) for out in (leaves, enters))
    seen = (before[:-1] > 0) & (after[1:] > 0)
    if seen.sum() + 1 < _FEWEST_FOR_GROWTH:
        return np.nan
    time = np.cumsum(np.r_[0, np.diff(units.when(frames))[seen]])
    rate = np.polyfit(time, np.cumsum(np.r_[0, np.log2(after[1:][seen] / before[:-1][seen])]), 1)[0]
    return 1 / rate if rate * time[-1] > 0.1 else np.nan


def _areas(tracks: TrackGraph, track: np.ndarray) -> np.ndarray:
    """Each row's area. One that wasn't measured lies between those of its track that were."""
    area = tracks.columns[size_name(tracks)].astype(float)
    measured = ~filled_in(tracks) & (area > 0)
    if not measured.any():
        return np.zeros(len(area))
    frame = tracks.columns["frame"] - tracks.columns["frame"].min()
    # Tracks lie so far apart that a row beyond its track's measured ones takes the nearest of them.
    key = track * 1e3 * (frame.max() + 1) + frame
    order = np.argsort(key[measured])
    return np.exp(np.interp(key, key[measured][order], np.log(area[measured][order])))
