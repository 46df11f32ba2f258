"""From a fitted model to the probabilities of points and links."""

from dataclasses import replace

import numpy as np

from deeptrack_e2e.linking.graph import Edges, Points
from deeptrack_e2e.linking.looks import Looks
from deeptrack_e2e.linking.model import Model, Problem
from deeptrack_e2e.linking.screening import needed, plausible

# To find the loose ends, to link neighbouring frames, and with gaps.
SWEEPS = (3, 4, 8)
# Less probable links are not passed on.
POSSIBLE = 0.05


def weigh(points: Points, model: Model) -> tuple[np.ndarray, Edges, np.ndarray]:
    """The probability that each point is real, the possible links, and the probability of each."""
    chosen = plausible(points)
    if model.motion and not chosen.all():
        # Motion alone shows where tracks break, and costs less.
        blind = replace(model, looks=Looks(None, model.looks.features[:, :0]))
        first = Problem.of_neighbouring_frames(points[chosen], blind)
        first.beliefs.sweep(SWEEPS[0])
        chosen = needed(points, first)
    problem = Problem.of_neighbouring_frames(points[chosen], model)
    problem.beliefs.sweep(SWEEPS[1])
    beliefs = problem.with_gaps().beliefs
    beliefs.sweep(SWEEPS[2])
    real, rows, possible = np.zeros(len(points)), np.flatnonzero(chosen), beliefs.link > POSSIBLE
    real[rows] = beliefs.real
    edges = beliefs.edges[possible]
    return real, replace(edges, source=rows[edges.source], target=rows[edges.target]), beliefs.link[possible]
