"""Drift, stage jumps and local flow: the motion that neighbours share."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from deeptrack_e2e.data.neighbours import by_frame, nearest
from deeptrack_e2e.linking.motion.coherence import is_coherent, with_local_flow
from deeptrack_e2e.linking.motion.points import Points
from deeptrack_e2e.linking.motion.registration import Field, FramePair

# With fewer objects in a frame, chance looks too much like flow.
FEWEST = 8
# Frames without flow are probed until they add up to about this many points.
PROBE_POINTS = 150
# All frames are registered if most of this many probes flow, or one does in a video this short.
PROBES, SHORT = 12, 40
# A flow counts if it adds this much log likelihood, for the frame and for each point on top.
FRAME_EVIDENCE, POINT_EVIDENCE = 8.0, 0.25
# Above this spread, in spacings, a point may have been matched with its neighbour's partner.
UNSETTLED = 0.15
# Spreads that differ by this factor within a frame mean that part of the crowd has lurched.
UNEVEN = 4.0
# The reaches, in spacings, with which to look for a lurch.
LURCHES = (1.5, 3, 6)
# Frames whose median step is within this many calm ones are not worth probing. Without flow it is 1.2.
CALM = 2.0
# The most restless frames are tested for coherence until they add up to this many points.
TRIAL_POINTS = 2000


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
    unrest = _unrest(points, likely, [rows[frame] for frame in frames])
    if np.median(unrest, axis=1).max() < CALM * calm_step:
        return points
    restless = [frames[index] for index in np.argsort(-unrest.mean(axis=1), kind="stable")]
    tried = restless[: max(TRIAL_POINTS // len(rows[restless[0]]), 1)]
    trial = np.concatenate(
        [rows[frame] for frame in np.intersect1d(np.add.outer(tried, range(3)), list(rows))]
    )
    if coherent or is_coherent(points.alone(trial)):
        return with_local_flow(points)
    registered = _registered(points, rows, restless)
    if registered is not points and is_coherent(registered.alone(trial)):
        return with_local_flow(registered)
    return registered


def _registered(points: Points, rows: dict[int, np.ndarray], restless: list[int]) -> Points:
    """With the flow that registering the `rows` of whole frames gives, if the most restless show any."""
    frames = sorted(restless)

    def pair(frame: int) -> FramePair:
        return FramePair(points.position[rows[frame]], points.position[rows[frame + 1]])

    fields = _probe(pair, restless[:PROBES], patience=min(PROBE_POINTS // len(rows[restless[0]]), 2))
    if not fields:
        return points
    drift = np.zeros(points.position.shape[1])
    typical = _register(pair(restless[len(frames) // 2]), drift)
    # A cut or one jump of the stage must not make a long, calm video pay for every frame.
    if len(frames) <= SHORT or len(fields) > PROBES / 2:
        local = len(frames) <= SHORT or any(np.ptp(field.flow, axis=0).any() for field in fields.values())
        for frame in frames:
            both, steady = pair(frame), None
            if local and frame - 1 in fields:
                steady = fields[frame - 1].flow[cKDTree(points.position[rows[frame - 1]]).query(both.here)[1]]
            fields[frame] = _register(both, drift, local, steady)
            drift = np.median(fields[frame].flow, axis=0)
    flow, spread = np.zeros_like(points.position), np.full(len(points), np.nan)
    usual = np.median(typical.spread) / points.elapsed(rows[restless[len(frames) // 2]][:1])[0]
    for frame, field in fields.items():
        # The motion allows for a longer interval itself.
        flow[rows[frame]], spread[rows[frame]] = (
            field.flow,
            field.spread / usual / points.elapsed(rows[frame]),
        )
    return _filled(points, flow, spread)


def _unrest(points: Points, likely: np.ndarray, frames: list[np.ndarray]) -> np.ndarray:
    """For each frame, the distances from some of its points to the nearest in the next frame."""
    sample = np.array([rows[np.arange(24) * len(rows) // 24] for rows in frames]).ravel()
    frame, position = points.frame, points.position
    found = likely[nearest(frame[likely], position[likely], frame[sample] + 1, position[sample], 1)[:, 0]]
    return np.linalg.norm(position[found] - position[sample], axis=1).reshape(len(frames), -1)


def _probe(pair: Callable[[int], FramePair], frames: list[int], patience: int) -> dict[int, Field]:
    """The fields that are clearly better than no flow, until more than `patience` frames had none."""
    fields: dict[int, Field] = {}
    for tried, frame in enumerate(frames, 1):
        both = pair(frame)
        rest = np.zeros(both.here.shape[1])
        without = _best(both.settle(rest, 1, "still"), both.settle(rest, 1, "milling"))
        field = _register(both, rest)
        if field.evidence - without.evidence > FRAME_EVIDENCE + POINT_EVIDENCE * len(both.here):
            fields[frame] = field
        if tried - len(fields) > patience:
            break
    return fields


def _register(
    pair: FramePair, drift: np.ndarray, local: bool = True, steady: np.ndarray | None = None
) -> Field:
    """Start from the last frame's drift, and if that fits badly, from its `steady` flow and elsewhere."""
    rigid, unsettled = pair.settle(drift, 1, "rigid"), (UNSETTLED * pair.spacing) ** 2
    if rigid.spread[0] > unsettled:
        shift = pair.commonest_shift()
        if np.linalg.norm(shift - rigid.flow[0]) > 0.25 * pair.spacing:
            rigid = _best(rigid, pair.settle(shift, 1, "rigid"))
    if not local:
        return rigid
    field = _best(rigid, pair.settle(rigid.flow, 1, "local"))
    if steady is not None and np.quantile(field.spread, 0.95) > unsettled:
        field = _best(field, pair.settle(steady, 1, "local"))
    calm, wild = np.quantile(field.spread, [0.25, 0.95])
    if wild > max(unsettled, UNEVEN * calm):
        fields = [field, *(pair.settle(rigid.flow, reach, "local") for reach in LURCHES)]
        field = pair.blend([*fields, pair.settle(pair.blend(fields).flow, 2, "local")])
    return field


def _best(*fields: Field) -> Field:
    return max(fields, key=lambda field: field.evidence)


def _filled(points: Points, flow: np.ndarray, spread: np.ndarray) -> Points:
    """Give the other points the values of the nearest point that has some, in their own frame."""
    known, unknown = np.flatnonzero(~np.isnan(spread)), np.flatnonzero(np.isnan(spread))
    spread[unknown] = 1
    frame, position = points.frame, points.position
    found = nearest(frame[known], position[known], frame[unknown], position[unknown], 1)[:, 0]
    takers, givers = unknown[found < len(known)], known[found[found < len(known)]]
    flow[takers], spread[takers] = flow[givers], spread[givers]
    return replace(points, flow=flow, spread=spread)
