"""Fit the model to a video, without settings and without truth."""

from dataclasses import replace

import numpy as np

from deeptrack_e2e.linking.graph import Points, nearest, nearest_pairs
from deeptrack_e2e.linking.looks import Looks
from deeptrack_e2e.linking.model import Model, Problem
from deeptrack_e2e.linking.motion import Motion
from deeptrack_e2e.linking.turnover import Turnover

SAMPLE_POINTS = 4000
LONGEST_MEMORY = 5


def fit(points: Points, looks: Looks, motion: bool, search_range: float | None, memory: int | None) -> Model:
    """Estimate what was not given, by expectation maximisation on a sample of the frames."""
    middle = points.frame[len(points) // 2]
    half = max(2, int(SAMPLE_POINTS / len(points) * np.ptp(points.frame) / 2))
    points = points.between(middle - half, middle + half) if len(points) > SAMPLE_POINTS else points
    turnover = Turnover.prior(LONGEST_MEMORY if memory is None else memory)
    model = Model(Motion.around(_first_step(points)) if motion else None, turnover, looks, search_range)
    if motion:
        everyone = np.arange(len(points))
        problem = Problem(
            points, nearest_pairs(points, everyone, everyone, 1, search_range or np.inf), model, 1
        )
        problem.learn(4)
    else:
        problem = Problem.of_neighbouring_frames(points, model)
        problem.beliefs.sweep(2)
    for _ in range(2):
        problem.learn_looks()
        problem.learn(2)
    problem = problem.with_gaps()
    problem.learn(6)
    return replace(problem.model)


def _first_step(points: Points) -> float:
    """A guess at the step along one axis, from each likely point's nearest one in the next frame."""
    likely = points.presence() >= min(0.5, points.presence().max())
    frame, position = points.frame[likely], points.position[likely]
    spacing = points.density.mean() ** (-1 / position.shape[1])
    rank = np.unique(frame, return_inverse=True)[1]
    found = nearest(rank, position, rank + 1, position + points.flow[likely], 1)[:, 0]
    has = found < len(frame)
    distance = np.linalg.norm(position[found[has]] - (position + points.flow[likely])[has], axis=1) / np.sqrt(
        points.spread[likely][has]
    )
    moved = distance[distance > 0]
    typical = np.median(moved) / 1.18 if len(moved) else 0
    return float(np.clip(typical, 1e-4 * spacing, 0.25 * spacing))
