"""Which tracks of two colours move together, and how many would by chance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from deeptrack_e2e.analysis.checks import check_positive
from deeptrack_e2e.analysis.columns import pixel_in
from deeptrack_e2e.analysis.paths import Paths
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError

FEWEST_FRAMES = 5
_SHIFTS = 39
_NEAREST_SHIFT, _FURTHEST_SHIFT = 2.5, 5  # times the distance: beyond any pair, but within the same cell


@dataclass(frozen=True)
class Together:
    """Tracks that have a partner in the other colour.

    Attributes:
        pairs: One row a pair: `particle, partner, first_frame, last_frame, frames, distance, correlation`.
        fraction: Their share of the tracks that are long enough to have one.
        chance: The same with the other colour shifted aside, as the mean of `shifted`.
        p: The share of shifts, and of the truth, that give as many pairs. It is 0.025 at the least.
    """

    pairs: pd.DataFrame
    fraction: float
    chance: float
    p: float
    shifted: np.ndarray

    @property
    def excess(self) -> float:
        """The share that has a true partner, since those without one find another at the chance rate."""
        return (self.fraction - self.chance) / (1 - self.chance) if self.chance < 1 else np.nan

    def __repr__(self) -> str:
        by_chance = f"{self.chance:.1%} would by chance (p = {self.p:.2g})"
        return f"{self.fraction:.1%} of the tracks have a partner, and {by_chance}."


def together(tracks: TrackGraph, other: TrackGraph, units: Units, distance: float | None = None) -> Together:
    """See `Tracks.together`."""
    check_positive(distance=distance)
    if tracks.settings.get("position_unit") != other.settings.get("position_unit"):
        raise InputError("one colour's positions are in µm and the other's in pixels; give both in one unit")
    reach = distance / units.pixel if distance else 2 * pixel_in(tracks)
    ours, theirs = (Paths.of(each, units) for each in (tracks, other))
    eligible = np.count_nonzero(ours.points >= FEWEST_FRAMES)
    if not eligible or not len(theirs.track):
        raise InputError(f"moving together takes tracks of {FEWEST_FRAMES} points in both colours")
    axes = min(ours.dimensions, theirs.dimensions)
    # With frames this far apart along a further axis, one tree holds the whole video.
    here, there = (
        np.c_[graph.columns["frame"][paths.rows] * 2.0 * reach, paths.position[:, -axes:]]
        for graph, paths in ((tracks, ours), (other, theirs))
    )
    tree = KDTree(here)

    def matches(points: np.ndarray) -> pd.DataFrame:
        apart, nearest = tree.query(points, distance_upper_bound=reach)
        near = np.flatnonzero(np.isfinite(apart))
        table = pd.DataFrame({"here": nearest[near], "there": near, "distance": apart[near] * units.pixel})
        table = table.assign(
            particle=ours.ids[ours.track[table.here]], partner=theirs.ids[theirs.track[near]]
        )
        return table[table.groupby(["particle", "partner"]).here.transform("size") >= FEWEST_FRAMES]

    shifted = np.minimum(
        _by_chance(lambda points: matches(points).particle.nunique(), there, reach) / eligible, 1
    )
    found = matches(there)
    fraction = found.particle.nunique() / eligible
    found = found.assign(frame=tracks.columns["frame"][ours.rows[found.here]])
    p = (1 + np.count_nonzero(shifted >= fraction)) / (1 + len(shifted))
    return Together(_pairs(found, here[:, 1:], there[:, 1:]), fraction, float(shifted.mean()), p, shifted)


def _by_chance(count: Callable[[np.ndarray], int], points: np.ndarray, reach: float) -> np.ndarray:
    """The count after each of many shifts.

    A shift also takes some points out of the cell, in proportion to its length. Shifts that are twice as long
    show how many.
    """
    turns = np.linspace(0, 2 * np.pi, _SHIFTS, endpoint=False)
    steps = np.zeros((_SHIFTS, points.shape[1]))
    lengths = reach * np.random.default_rng(0).uniform(_NEAREST_SHIFT, _FURTHEST_SHIFT, (_SHIFTS, 1))
    steps[:, -2:] = lengths * np.c_[np.sin(turns), np.cos(turns)]
    near, far = (np.array([count(points + times * step) for step in steps]) for times in (1, 2))
    return near * np.clip(2 - far.sum() / max(near.sum(), 1), 1, 2)


def _pairs(found: pd.DataFrame, here: np.ndarray, there: np.ndarray) -> pd.DataFrame:
    """`correlation` is that of the two tracks' steps while they are together."""
    found = found.sort_values(["particle", "partner", "frame"])
    keys = found[["particle", "partner"]].to_numpy()
    same = (np.diff(keys, axis=0, prepend=keys[:1] - 1) == 0).all(axis=1)[:, None]
    ours, theirs = (
        np.diff(each, axis=0, prepend=each[:1]) * same for each in (here[found.here], there[found.there])
    )
    sums = {"both": ours * theirs, "ours": ours**2, "theirs": theirs**2}
    groups = found.assign(**{name: each.sum(axis=1) for name, each in sums.items()}).groupby(
        ["particle", "partner"]
    )
    table = groups.agg(
        first_frame=("frame", "min"),
        last_frame=("frame", "max"),
        frames=("frame", "size"),
        distance=("distance", "mean"),
    )
    total = groups[list(sums)].sum()
    return table.assign(correlation=total.both / np.sqrt(total.ours * total.theirs)).reset_index()
