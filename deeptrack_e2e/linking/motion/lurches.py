"""Drift, stage jumps and crowds that lurch: the flow that takes registering whole frames to find."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from deeptrack_e2e.data.neighbours import nearest
from deeptrack_e2e.linking.motion.points import Points
from deeptrack_e2e.linking.motion.registration import Field, FramePair

type Rows = dict[int, np.ndarray]
# Frames without flow are probed until they add up to about this many points.
PROBE_POINTS = 150
# All frames are registered if most of this many probes flow, or one does in a video this short.
PROBES, SHORT = 12, 40
# A flow counts if it adds this much log likelihood, for the frame and for each point on top.
FRAME_EVIDENCE, POINT_EVIDENCE = 8.0, 0.25
# Unrelated frames gain 0.4 a point, and keep a spread of 0.55 spacings. A flow about as loose needs more.
LOOSE, LOOSE_EVIDENCE = 0.45, 1.0
# Above this spread, in spacings, a point may have been matched with its neighbour's partner.
UNSETTLED = 0.15
# Spreads that differ by this factor within a frame mean that part of the crowd has lurched.
UNEVEN = 4.0
# The reaches, in spacings, with which to look for a lurch.
LURCHES = (1.5, 3, 6)


def registered(points: Points, rows: Rows, central: Rows, restless: list[int]) -> Points:
    """With the flow that registering the `rows` of whole frames gives, if the most restless show any.

    Only their `central` rows are probed, since a crowd without flow takes longest to register.
    """
    frames = sorted(restless)

    def pair(frame: int, rows: Rows = rows) -> FramePair:
        return FramePair(points.position[rows[frame]], points.position[rows[frame + 1]])

    patience = min(PROBE_POINTS // len(rows[restless[0]]), 2)
    fields = _probe(partial(pair, rows=central), restless[:PROBES], patience)
    if not fields:
        return points
    drift = np.zeros(points.position.shape[1])
    fields |= {f: _register(pair(f), drift) for f, field in fields.items() if len(field.flow) < len(rows[f])}
    typical = _register(pair(restless[len(frames) // 2]), drift)
    # A cut or one jump of the stage must not make a long, calm video pay for every frame.
    if len(frames) <= SHORT or len(fields) > PROBES / 2:
        local = len(frames) <= SHORT or any(np.ptp(field.flow, axis=0).any() for field in fields.values())
        for frame in frames:
            both, steady = pair(frame), None
            if local and frame - 1 in fields:
                earlier = cKDTree(points.position[rows[frame - 1]])
                steady = fields[frame - 1].flow[earlier.query(both.here)[1]]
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


def _probe(pair: Callable[[int], FramePair], frames: list[int], patience: int) -> dict[int, Field]:
    """The fields that are clearly better than no flow, until more than `patience` frames had none."""
    fields: dict[int, Field] = {}
    for tried, frame in enumerate(frames, 1):
        both = pair(frame)
        rest = np.zeros(both.here.shape[1])
        without = _best(both.settle(rest, 1, "still"), both.settle(rest, 1, "milling"))
        field = _register(both, rest)
        loose = np.quantile(field.spread, 0.25) > (LOOSE * both.spacing) ** 2
        needed = FRAME_EVIDENCE + (LOOSE_EVIDENCE if loose else POINT_EVIDENCE) * len(both.here)
        if field.evidence - without.evidence > needed:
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
