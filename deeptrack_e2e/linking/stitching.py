"""Closes the long gaps in tissue, where the neighbours show where an unseen object has gone."""

import numpy as np

from deeptrack_e2e.data.detections import Columns, positions
from deeptrack_e2e.data.edges import components, successive_rows
from deeptrack_e2e.data.neighbours import FrameTree
from deeptrack_e2e.data.protocols import LinkerSettings
from deeptrack_e2e.linking.assignment import match
from deeptrack_e2e.linking.motion.deformation import squares
from deeptrack_e2e.linking.motion.linker import TISSUE_MEMORY, MotionSettings
from deeptrack_e2e.linking.strays import without_doubles, without_strays
from deeptrack_e2e.linking.tissue import SharedMotion, counted

# An unseen object's place is twice as uncertain after this many frames, and has these degrees of freedom.
_DOUBLING, _TAILS = 10, 4
# In spacings: the least error of a carried object, and the greatest.
_LEAST_ERROR, _REACH = 0.05, 0.8


def stitched(columns: Columns, settings: LinkerSettings, diameter: float | None = None) -> Columns:
    """Join each track's end to the start that the shared motion carries it to, within the memory.

    The table stays in order of frame and then of particle. Where points may be dropped, and the objects'
    `diameter` is known, doubles and strays are.
    """
    if not isinstance(settings, MotionSettings) or not settings.stitches:
        return columns
    diameter = diameter if settings.threshold and len(columns["frame"]) else None
    columns = without_doubles(columns, diameter) if diameter else columns
    frame, particle, position = columns["frame"].astype(np.intp), columns["particle"], positions(columns)
    reach = settings.search_range if settings.search_range_given else np.inf
    if not (motion := SharedMotion.of(frame, particle, position)):
        return columns
    source, target = successive_rows(particle)
    ends, starts = (np.flatnonzero(np.bincount(rows, minlength=len(frame)) == 0) for rows in (source, target))
    starts = starts[frame[starts] > frame[0]]
    frames = np.minimum(frame[-1] - frame[ends], settings.memory + 1)
    places, gap, end = (
        motion.carried(frame[ends], position[ends], frames),
        counted(frames),
        ends.repeat(frames),
    )
    found = FrameTree(frame[starts], position[starts], 2 * np.ptp(position) + 1).nearest(
        frame[end] + gap, places, 2, _REACH * motion.spacing
    )
    place, rank = np.nonzero(found < len(starts))
    end, start, gap = end[place], starts[found[place, rank]], gap[place]
    odds = _odds(motion, position[start] - places[place], gap, len(starts) / len(frame))
    likely = np.flatnonzero((odds > 1) & (squares(position[start] - position[end]) <= reach**2))
    chosen = likely[match(end[likely], start[likely], np.log(odds[likely]))]
    link_score = columns["link_score"].copy()
    link_score[start[chosen]] = (odds / (1 + np.bincount(end, odds)[end]))[chosen].round(4)
    particle = components(particle[end[chosen]], particle[start[chosen]], particle.max() + 1)[particle]
    order = np.lexsort((particle, frame))
    joined = columns | {"particle": particle.astype(np.int64), "link_score": link_score}
    joined = {name: values[order] for name, values in joined.items()}
    if diameter and "uncertainty" in joined:
        return without_strays(joined, motion, diameter)
    return joined


def _odds(motion: SharedMotion, offset: np.ndarray, gap: np.ndarray, births: float) -> np.ndarray:
    """Of an object's coming back at an offset from its place, against a newcomer's appearing there."""
    axes = offset.shape[1]
    variance = (motion.variance + (_LEAST_ERROR * motion.spacing) ** 2) * (1 + gap / _DOUBLING)
    density = (1 + squares(offset) / (_TAILS * variance)) ** (-(_TAILS + axes) / 2)
    density /= (2 * np.pi * variance) ** (axes / 2)
    # As many come back after 2 to 4 frames as after 20 to 40.
    return density * motion.spacing**axes / (gap * np.log(TISSUE_MEMORY) * births)
