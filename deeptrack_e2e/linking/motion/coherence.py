"""Tissue that deforms: each point's step, as its neighbours' steps predict it."""

from dataclasses import replace

import numpy as np

from deeptrack_e2e.data.neighbours import nearest
from deeptrack_e2e.linking.motion.points import Points

_NEIGHBOURS = 12
# Each round carries the flow further into a region that has moved more than half its spacing.
_ROUNDS = 4
# Neighbours move together if their steps explain this share of a typical one's square, in this many steps.
_EXPLAINED, _FEWEST = 0.4, 100
# Degrees of freedom of the residuals: single objects do break ranks, and some matches are wrong.
_TAILS = 3
# The weight that holds a local fit's slopes to zero.
_RIDGE = 0.05
# In spacings. Trusting the flow further would break tracks where it bends, and tell no objects apart.
_LEAST_ERROR = 0.012


def is_coherent(points: Points) -> bool:
    """Whether neighbours' steps say much more about a point's than its `flow` does."""
    source, step = _mutual_matches(points)
    if len(source) < _FEWEST:
        return False
    predicted, _ = _local_fit(
        points, source, source, step, np.ones(len(source)), *_neighbours(points, source, source)
    )
    left, before = (_squares(step - flow) for flow in (predicted, points.flow[source]))
    moving = before >= np.median(before)
    return bool(np.median(left[moving]) < (1 - _EXPLAINED) * np.median(before[moving]))


def with_local_flow(points: Points) -> Points:
    """With the flow of a local affine fit to the neighbours' steps, and the spread that it leaves."""
    everyone = np.arange(len(points))
    for _ in range(_ROUNDS):
        source, step = _mutual_matches(points)
        if len(source) <= _NEIGHBOURS:
            return points
        misfit = _squares(step - points.flow[source])
        near, usable = _neighbours(points, everyone, source)
        trust = 1 / (_TAILS + misfit / (_around(misfit, near[source], usable[source]) + 1e-12))
        flow, known = _local_fit(points, everyone, source, step, trust, near, usable)
        points = replace(points, flow=np.where(known[:, None], flow, points.flow))
    misfit = _squares(step - points.flow[source])
    spread = (_around(misfit, near, usable) / (np.median(misfit) + 1e-12) + 1) / 2
    spacing = points.density ** (-1 / points.position.shape[1])
    return replace(points, spread=spread / points.elapsed(everyone), flow_noise=(_LEAST_ERROR * spacing) ** 2)


def _mutual_matches(points: Points) -> tuple[np.ndarray, np.ndarray]:
    """The likely points that are the nearest to their nearest in the next frame, and their steps."""
    rows = np.flatnonzero(points.presence() > 0.5)
    frame, position = points.frame[rows], points.position[rows]
    expected = position + points.flow[rows]
    ahead = nearest(frame, position, frame + 1, expected, 1)[:, 0]
    back = np.append(nearest(frame, expected, frame - 1, position, 1)[:, 0], -1)
    mutual = np.flatnonzero(back[ahead] == np.arange(len(rows)))
    return rows[mutual], position[ahead[mutual]] - position[mutual]


def _neighbours(points: Points, rows: np.ndarray, source: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest sources, and which are usable. Its own step would only confirm itself."""
    frame, position = points.frame, points.position
    near = nearest(frame[source], position[source], frame[rows], position[rows], _NEIGHBOURS + 1)
    found, near = near < len(source), np.minimum(near, len(source) - 1)
    return near, found & (source[near] != rows[:, None])


def _around(values: np.ndarray, near: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """The median of the neighbours' values."""
    return np.median(np.where(usable, values[near], np.median(values)), axis=1)


def _local_fit(
    points: Points,
    rows: np.ndarray,
    source: np.ndarray,
    step: np.ndarray,
    trust: np.ndarray,
    near: np.ndarray,
    usable: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The step at each row, by weighted least squares, and whether it has the neighbours for that."""
    offset = points.position[source][near] - points.position[rows, None]
    scale = np.sqrt((_squares(offset) * usable).sum(axis=1) / np.maximum(usable.sum(axis=1), 1)) + 1e-12
    design = np.concatenate([np.ones((*near.shape, 1)), offset / scale[:, None, None]], axis=-1)
    weight = usable * trust[near] * np.exp(-1.5 * _squares(design[..., 1:]))
    weighted = (design * (weight / (weight.sum(axis=1, keepdims=True) + 1e-300))[..., None]).swapaxes(1, 2)
    ridge = np.diag([1e-9] + [_RIDGE] * offset.shape[-1])
    return np.linalg.solve(weighted @ design + ridge, weighted @ step[near])[:, 0], usable.sum(axis=1) > 3


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...d,...d->...", vectors, vectors)
