"""From a fitted model to the probabilities of points and links."""

from dataclasses import replace

import numpy as np

from deeptrack_e2e.linking.edges import Edges
from deeptrack_e2e.linking.motion.appearance import Appearance
from deeptrack_e2e.linking.motion.gating import needed, plausible
from deeptrack_e2e.linking.motion.model import FactorGraph, MotionModel
from deeptrack_e2e.linking.motion.points import Points

# To find the loose ends, to link neighbouring frames, and with gaps.
SWEEPS = (3, 4, 8)
# Less probable links are not passed on.
POSSIBLE = 0.05


def weigh(points: Points, model: MotionModel) -> tuple[np.ndarray, Edges, np.ndarray]:
    """The probability that each point is real, the possible links, and the probability of each."""
    chosen = plausible(points)
    if model.motion and not chosen.all():
        # Motion alone shows where tracks break, and costs less.
        blind = replace(model, appearance=Appearance(None, model.appearance.features[:, :0]))
        first = FactorGraph.of_neighbouring_frames(points.weighable(chosen), blind)
        first.beliefs.sweep(SWEEPS[0])
        chosen = needed(points, first)
    graph = FactorGraph.of_neighbouring_frames(points.weighable(chosen), model)
    graph.beliefs.sweep(SWEEPS[1])
    beliefs = graph.with_gaps().beliefs
    beliefs.sweep(SWEEPS[2])
    real, rows, possible = np.zeros(len(points)), np.flatnonzero(chosen), beliefs.link > POSSIBLE
    real[rows] = beliefs.real
    edges = beliefs.edges[possible]
    return real, replace(edges, source=rows[edges.source], target=rows[edges.target]), beliefs.link[possible]
