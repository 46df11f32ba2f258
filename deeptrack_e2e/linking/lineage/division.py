"""Finds the divisions in tracks of points, which have no outlines."""

from dataclasses import replace

import numpy as np

from deeptrack_e2e.data.detections import Columns, Detections, isotropic, positions, stable_features
from deeptrack_e2e.data.edges import successive_rows
from deeptrack_e2e.data.neighbours import nearest
from deeptrack_e2e.data.protocols import FieldOfView
from deeptrack_e2e.linking.edges import Edges
from deeptrack_e2e.linking.motion.linker import MotionLinker
from deeptrack_e2e.linking.motion.model import FactorGraph, MotionModel
from deeptrack_e2e.linking.motion.points import Points

CANDIDATES = 6
# The prior: sisters lie this many spacings apart, give or take a factor of exp(PRIOR_LOG_WIDTH).
PRIOR_SEPARATION = 0.6
PRIOR_LOG_WIDTH = 0.7
# The number of observed divisions that the prior is worth.
PRIOR_DIVISIONS = 3.0


def divisions_of_points(columns: Columns, view: FieldOfView) -> tuple[np.ndarray, np.ndarray]:
    """As `divisions`, in a linked table that is in order of frame."""
    position = isotropic(positions(columns), view.voxel)
    cells = Detections(columns["frame"], position, features={"stable": stable_features(columns)})
    fitted = MotionLinker().fit(cells, view)
    points, (source, target) = fitted.points, successive_rows(columns["particle"])
    assert points is not None
    assert fitted.model is not None
    gap = points.frame[target] - points.frame[source]
    step = points.position[target] - points.position[source] - gap[:, None] * points.flow[source]
    return divisions(points, Edges(source, target, gap, step), fitted.model)


def divisions(points: Points, links: Edges, model: MotionModel) -> tuple[np.ndarray, np.ndarray]:
    """Rows of (mother, daughter, daughter), and the probability of each.

    One daughter starts a track. The other starts one too, or was taken for the mother herself.
    """
    families, link = _families(points, links)
    if not len(families):
        return families, np.empty(0)
    # Only links between neighbouring frames can be a mother's, and others may outlast the memory.
    links = replace(links, gap=np.minimum(links.gap, model.birth_death.memory + 1))
    odds = _odds(FactorGraph(points, links, model, model.birth_death.memory + 1), families, link)
    has_divided: set[int] = set()
    is_daughter: set[int] = set()
    found = []
    for index in np.argsort(-odds, kind="stable")[: np.count_nonzero(odds > 1)]:
        mother, *daughters = families[index].tolist()
        if mother not in has_divided and is_daughter.isdisjoint(daughters):
            has_divided.add(mother)
            is_daughter.update(daughters)
            found.append(index)
    return families[found], (odds / (1 + np.bincount(families[:, 2], odds)[families[:, 2]]))[found]


def _families(points: Points, links: Edges) -> tuple[np.ndarray, np.ndarray]:
    """The possible families, and the link from the mother to the first daughter, or -1 for none."""
    link = np.full(len(points), -1)
    link[links.source] = np.arange(len(links))
    # The extra last element stands for a neighbour that isn't there.
    successor, orphan = np.full(len(points), -1), np.arange(len(points) + 1) < len(points)
    successor[links.source], orphan[links.target] = links.target, False
    frame, position = points.frame, points.position
    near = nearest(frame, position, frame + 1, position + points.flow, CANDIDATES)
    index, rank = np.nonzero(orphan[near])
    mother, second, first = index[:, None], near[index, rank][:, None], near[index]
    possible = (first == successor[mother]) | ((link[mother] < 0) & orphan[first] & (first < second))
    families = np.stack(np.broadcast_arrays(mother, first, second), axis=-1)[possible]
    return families, link[families[:, 0]]


def _odds(graph: FactorGraph, families: np.ndarray, link: np.ndarray) -> np.ndarray:
    """Each family's odds against its daughters having come from elsewhere.

    Daughters lie on either side of where the mother was heading. How far apart, how exactly and
    how often is fitted to the video by expectation maximisation.
    """
    points, model, weights = graph.points, graph.model, graph.beliefs.weights
    mother, first, second = families.T
    position, axes, linked = points.position, points.position.shape[1], link >= 0
    offset = (position[first] + position[second]) / 2 - position[mother] - points.flow[mother]
    squared = (offset**2).sum(axis=1) / axes
    spacing = points.density ** (-1 / axes)
    apart = np.log(np.linalg.norm(position[first] - position[second], axis=1) + 1e-6 * spacing)
    sphere = 2 * np.pi * (axes - 1) * np.exp(axes * apart)
    likeness = np.sqrt(
        model.appearance.ratio(model.appearance.compare(points.row[first], points.row[second]))
    )
    continuing = np.zeros(len(link))
    continuing[linked] = weights.shares @ weights.link[:, link[linked]]

    prior_centre = np.log(PRIOR_SEPARATION * spacing)
    prior_variance = model.step**2 + (0.15 * np.exp(prior_centre)) ** 2
    centre, width, variance = prior_centre, PRIOR_LOG_WIDTH**2, prior_variance
    rate = model.birth_death.rates[0] / 2
    for _ in range(10):
        density = np.exp(-axes * squared / (2 * variance)) / (2 * np.pi * variance) ** (axes / 2)
        density *= np.exp(-((apart - centre) ** 2) / (2 * width)) / np.sqrt(2 * np.pi * width) / sphere
        birth = weights.birth - min(rate, 0.9 * model.birth_death.rates[0]) * graph.rate_factors[0]
        otherwise = birth[second] * np.where(linked, continuing, weights.death[mother] * birth[first])
        odds = 2 * rate * density * likeness * spacing ** (2 * axes) / (otherwise + 1e-300)
        share = odds / (1 + np.bincount(second, odds)[second])
        count = share.sum() + PRIOR_DIVISIONS
        centre = (share @ apart + PRIOR_DIVISIONS * prior_centre) / count
        width = (share @ (apart - centre) ** 2 + PRIOR_DIVISIONS * PRIOR_LOG_WIDTH**2) / count
        variance = (share @ squared + PRIOR_DIVISIONS * prior_variance) / count
        rate = (share.sum() + 0.5) / len(points)
    return odds
