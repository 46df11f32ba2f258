"""How much of the motion the best links leave out.

Where two objects may have changed places, the best links are the shorter ones, so steps come out too short.
"""

import numpy as np

from deeptrack_e2e.linking.motion.model import FactorGraph, MotionModel
from deeptrack_e2e.linking.motion.posterior import POSSIBLE
from deeptrack_e2e.linking.motion.selection import select

# Belief propagation, whose exponent is 1, is too sure of the better of two pairings. Its fractional form is
# exact for a lone pair at 0.5, and crowds need a little more.
_EXPONENT = 0.6
_ROUNDS = 12
# With links this probable on average, steps are less than 1% short.
_SURE = 0.995
# The number of links that show no bias and are added to those of the video.
_PRIOR_LINKS = 3.0
# In variances. A longer step is a jump, which says nothing about a mode's width.
_LONGEST = 25.0


def link_variance(fitted: FactorGraph, model: MotionModel) -> float:
    """The variance along one axis that a link lacks if its probability is 0. A sure link lacks none."""
    if fitted.beliefs.sureness > _SURE:
        return 0.0
    # The fit has dropped the rivals that it was too sure about.
    graph = FactorGraph.of_neighbouring_frames(fitted.points, model)
    beliefs, edges = graph.beliefs, graph.edges
    beliefs.sweep(_ROUNDS)
    possible = beliefs.link > POSSIBLE
    kept, _, links, chance = select(
        graph.points, beliefs.real, edges[possible], beliefs.link[possible], 0.5, False
    )
    rows = np.flatnonzero(kept[edges.source] & kept[edges.target])
    weight = _weighed(graph, rows)
    lacking = (
        weight @ graph.steps.squared[rows] / (weight.sum() + 1e-9) * len(links) - np.square(links.step).sum()
    )
    doubt = np.maximum(1 - chance, 0).sum() + _PRIOR_LINKS
    return max(float(lacking / graph.steps.axes / doubt), 0.0)


def _weighed(graph: FactorGraph, rows: np.ndarray) -> np.ndarray:
    """Some edges' probabilities by fractional belief propagation, with the modes' widths refitted to them."""
    assert graph.model.motion is not None
    source, target, axes = graph.edges.source[rows], graph.edges.target[rows], graph.steps.axes
    birth, death = graph.beliefs.weights.birth, graph.beliefs.weights.death
    given = graph.beliefs.in_context().take(rows, axis=1)
    squared = np.minimum(graph.steps.squared / graph.model.motion.variance(graph.steps), _LONGEST).take(
        rows, axis=1
    )
    link, widening, entering = 0.9 * graph.beliefs.link[rows], np.ones((len(given), 1)), np.ones(len(birth))
    for _ in range(_ROUNDS):
        modes = given * np.exp(squared * (0.5 - 0.5 / widening) - axes / 2 * np.log(widening))
        total = modes.sum(axis=0) + 1e-300
        weight = total / (1.0001 - link) ** _EXPONENT
        exiting = np.bincount(source, weight / entering[target], len(death)) + death
        entering = np.bincount(target, weight / exiting[source], len(birth)) + birth
        link = weight / (exiting[source] * entering[target])
        modes *= link / total
        seen = np.einsum("ke,ke->k", modes, squared) / axes
        widening = ((seen + _PRIOR_LINKS) / (modes.sum(axis=1) + _PRIOR_LINKS))[:, None]
    return link
