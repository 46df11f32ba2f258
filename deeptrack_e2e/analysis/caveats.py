"""Reasons to read a diffusion constant with care."""

import numpy as np

from deeptrack_e2e.analysis.directed import persistent
from deeptrack_e2e.analysis.msd import Displacements
from deeptrack_e2e.analysis.paths import Paths

_NOTABLE = 0.25  # the relative difference between two slopes that is worth a word
_SIGMAS = 4


def about_interval(low: float, high: float, in_stretches: bool) -> list[str]:
    """What the interval does and doesn't show."""
    if np.isnan(low):
        return ["There are too few points for an interval."]
    notes = [
        "With so few tracks, the interval comes from stretches of them, and holds for these objects only."
    ]
    return notes * in_stretches + ["The motion can't be told from position noise."] * (low <= 0 < high)


def about_motion(paths: Paths, by_track: Displacements, last: int) -> list[str]:
    """Signs that one D, fitted up to the lag `last`, doesn't describe these tracks."""
    notes = _about_links(paths)
    if persistent(paths):
        notes.append(
            "The steps keep their direction, as in directed motion, which no D describes; use the speed."
        )
    elif bend := _bend(by_track, last):
        how = "levels off, as in confined motion" if bend < 0 else "curves up, as in directed motion"
        notes.append(f"The mean squared displacement {how}, so D holds for the fit range only.")
    if _short_are_faster(by_track, last):
        notes.append("Short tracks move faster than long ones, which count most; `states` tells them apart.")
    return notes


def _about_links(paths: Paths) -> list[str]:
    earlier, later = paths.pairs(1)
    lacking = paths.dimensions * (paths.lacking[later] - paths.lacking[earlier]).sum()
    measured = np.square(paths.position[later] - paths.position[earlier]).sum()
    if lacking <= _NOTABLE / 5 * measured:
        return []
    return [
        f"Objects pass near enough to be swapped, so {lacking / measured:.0%} was added to the squared steps."
    ]


def _bend(by_track: Displacements, last: int) -> float:
    """The change in the slope of the same tracks over four times the range, or 0 if it isn't clear."""
    near, far = by_track.line(last), by_track.line(4 * last)
    both = (near.run > 0) & (by_track.pairs[:, by_track.lags <= 4 * last][:, -1] > 0)
    if by_track.lags[-1] < 2 * last or not both.any():
        return 0
    slope, further = (float(np.average(line.slope[both], weights=near.run[both])) for line in (near, far))
    chance = np.sqrt(4 * last / by_track.pairs[both].sum(axis=0).max())
    return further - slope if slope > 0 and abs(further / slope - 1) > max(_NOTABLE, _SIGMAS * chance) else 0


def _short_are_faster(by_track: Displacements, last: int) -> bool:
    """Whether D would be clearly higher if every step counted the same."""
    line = by_track.line(last)
    fitted = line.run > 0
    slope, pooled = line.slope[fitted], line.rise.sum() / line.run.sum()
    steps = by_track.pairs[fitted].max(axis=1)
    excess = steps / steps.sum() * (slope - pooled)
    return bool(excess.sum() > max(_NOTABLE * abs(pooled), _SIGMAS * np.linalg.norm(excess)))
