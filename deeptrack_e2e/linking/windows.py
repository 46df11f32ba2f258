"""Weigh a video of any length, a window of frames at a time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from deeptrack_e2e.linking.beliefs import Beliefs
from deeptrack_e2e.linking.graph import Edges, Points
from deeptrack_e2e.linking.looks import Looks
from deeptrack_e2e.linking.model import Model, Problem
from deeptrack_e2e.linking.screening import needed, plausible

WINDOW_POINTS = 40_000
WINDOW_FRAMES = 40
# Frames on either side of a window that only lend it evidence, on top of the memory.
OVERLAP = 4
# To find the loose ends, to link neighbouring frames, and with gaps.
SWEEPS = (3, 4, 8)
# Less probable links are not passed on.
POSSIBLE = 0.05


def weigh(points: Points, model: Model) -> tuple[np.ndarray, Edges, np.ndarray]:
    """The probability that each point is real, the possible links, and the probability of each."""
    real, edges, probabilities = np.zeros(len(points)), [], []
    overlap = OVERLAP + model.turnover.memory
    for core in _cores(points):
        window = points.rows_between(
            points.frame[core.start] - overlap, points.frame[core.stop - 1] + overlap
        )
        beliefs, rows = _believe(points.excerpt(np.arange(window.start, window.stop)), model)
        rows += window.start
        inside = (rows >= core.start) & (rows < core.stop)
        real[rows[inside]] = beliefs.real[inside]
        ours = inside[beliefs.edges.source] & (beliefs.link > POSSIBLE)
        found = beliefs.edges[ours]
        edges.append(replace(found, source=rows[found.source], target=rows[found.target]))
        probabilities.append(beliefs.link[ours])
    return real, Edges.concatenate(edges), np.concatenate(probabilities)


def _believe(points: Points, model: Model) -> tuple[Beliefs, np.ndarray]:
    """The beliefs about the points that matter, and which rows those are."""
    chosen = plausible(points)
    if model.motion and not chosen.all():
        # Motion alone shows where tracks break, and costs less.
        blind = replace(model, looks=Looks(None, model.looks.features[:, :0]))
        first = Problem.of_neighbouring_frames(points[chosen], blind)
        first.beliefs.sweep(SWEEPS[0])
        chosen = needed(points, first)
    problem = Problem.of_neighbouring_frames(points[chosen], model)
    problem.beliefs.sweep(SWEEPS[1])
    problem = problem.with_gaps()
    problem.beliefs.sweep(SWEEPS[2])
    return problem.beliefs, np.flatnonzero(chosen)


def _cores(points: Points) -> Iterator[slice]:
    start = 0
    while start < len(points):
        first, last = points.frame[start], points.frame[min(start + WINDOW_POINTS, len(points) - 1)]
        core = points.rows_between(first, max(last, first + WINDOW_FRAMES))
        yield core
        start = core.stop
