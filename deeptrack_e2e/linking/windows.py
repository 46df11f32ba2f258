"""Weigh a video of any length, a window of frames at a time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from deeptrack_e2e.linking.graph import Edges, Points
from deeptrack_e2e.linking.model import Model, Problem

WINDOW_POINTS = 40_000
WINDOW_FRAMES = 40
# Frames on either side of a window that only lend it evidence, on top of the memory.
OVERLAP = 4
SWEEPS = (4, 8)
# Less probable links are not passed on.
POSSIBLE = 0.05


def weigh(points: Points, model: Model) -> tuple[np.ndarray, Edges, np.ndarray]:
    """The probability that each point is real, the possible links, and the probability of each."""
    real, edges, probabilities = np.empty(len(points)), [], []
    overlap = OVERLAP + model.turnover.memory
    for core in _cores(points):
        rows = points.rows_between(points.frame[core.start] - overlap, points.frame[core.stop - 1] + overlap)
        problem = Problem.of_neighbouring_frames(points.excerpt(np.arange(rows.start, rows.stop)), model)
        problem.beliefs.sweep(SWEEPS[0])
        problem = problem.with_gaps()
        problem.beliefs.sweep(SWEEPS[1])
        real[core] = problem.beliefs.real[core.start - rows.start : core.stop - rows.start]
        found, link = problem.edges, problem.beliefs.link
        found = replace(found, source=found.source + rows.start, target=found.target + rows.start)
        ours = (found.source >= core.start) & (found.source < core.stop) & (link > POSSIBLE)
        edges.append(found[ours])
        probabilities.append(link[ours])
    return real, Edges.concatenate(edges), np.concatenate(probabilities)


def _cores(points: Points) -> Iterator[slice]:
    start = 0
    while start < len(points):
        first, last = points.frame[start], points.frame[min(start + WINDOW_POINTS, len(points) - 1)]
        core = points.rows_between(first, max(last, first + WINDOW_FRAMES))
        yield core
        start = core.stop
