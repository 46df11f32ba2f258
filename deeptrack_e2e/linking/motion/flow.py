"""Drift, stage jumps and local flow: the motion that neighbours share."""

import numpy as np

from deeptrack_e2e.data.neighbours import by_frame, within
from deeptrack_e2e.linking.motion.coherence import coherence, with_local_flow
from deeptrack_e2e.linking.motion.points import Points

# With fewer objects in a frame, chance looks too much like flow.
FEWEST = 8
# Frames whose median step is within this many calm ones are not worth probing. Without flow it is 1.2.
CALM = 2.0
# The most restless frames are tested for coherence until they add up to this many points or frames.
TRIAL_POINTS, TRIAL_FRAMES = 2000, 24


def with_flow(points: Points, calm_step: float = 0.0, coherent: bool = False) -> Points:
    """Add each point's flow and spread, if the most restless frames show that there is any.

    Args:
        calm_step: The usual step along one axis in a part of the video that had no flow, if one is known.
        coherent: Whether another part has shown that neighbours move together.
    """
    likely = np.flatnonzero(points.presence() > 0.5)
    rows = {frame: found for frame, found in by_frame(points.frame, likely) if len(found) >= FEWEST}
    frames = [frame for frame in rows if frame + 1 in rows]
    if not frames:
        return points
    sample = np.array([rows[frame][np.arange(24) * len(rows[frame]) // 24] for frame in frames])
    # A short reach is much quicker to search, and shows most calm windows for what they are.
    for reach in (2 * CALM * calm_step, np.inf) if calm_step else (np.inf,):
        unrest = _unrest(points, likely, sample, reach)
        if np.median(unrest, axis=1).max() < CALM * calm_step:
            return points
    restless = [frames[index] for index in np.argsort(-unrest.mean(axis=1), kind="stable")]
    central = {frame: points.central(found, TRIAL_POINTS // 2) for frame, found in rows.items()}
    tried = restless[: min(TRIAL_POINTS // len(central[restless[0]]), TRIAL_FRAMES)]
    runs = np.intersect1d(np.add.outer(tried, range(3)), list(rows))
    trial = np.concatenate([central[frame] for frame in runs])
    shared = "smooth" if coherent else coherence(points.alone(trial))
    if shared == "unclear":
        from deeptrack_e2e.linking.motion.lurches import registered  # It loads SciPy.

        if (moved := registered(points, rows, central, restless)) is not points:
            points, shared = moved, coherence(moved.alone(trial))
    return with_local_flow(points) if shared == "smooth" else points


def _unrest(points: Points, likely: np.ndarray, sample: np.ndarray, reach: float) -> np.ndarray:
    """The distances from some points to the nearest in the next frame. Infinite beyond the `reach`."""
    frame, position, rows = points.frame, points.position, sample.ravel()
    asked, found = within(frame[likely], position[likely], frame[rows] + 1, position[rows], 1, reach)
    distance = np.full(len(rows), np.inf)
    distance[asked] = np.linalg.norm(position[likely[found]] - position[rows[asked]], axis=1)
    return distance.reshape(sample.shape)
