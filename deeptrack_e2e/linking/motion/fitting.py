"""Fit the model to a video, without settings and without truth."""

from dataclasses import replace

import numpy as np

from deeptrack_e2e.data.neighbours import nearest
from deeptrack_e2e.linking.assignment import match
from deeptrack_e2e.linking.motion.ambiguity import link_variance
from deeptrack_e2e.linking.motion.appearance import TOP_LOGIT, Appearance
from deeptrack_e2e.linking.motion.birth_death import BirthDeath
from deeptrack_e2e.linking.motion.gating import needed, plausible
from deeptrack_e2e.linking.motion.model import FactorGraph, MotionModel
from deeptrack_e2e.linking.motion.points import Points
from deeptrack_e2e.linking.motion.steps import Motion

SAMPLE_POINTS, LARGEST_SAMPLE = 3000, 10_000
RUN_FRAMES = 8
LONGEST_MEMORY = 6
# Links among unrelated points are 0.05 to 0.15 sure, and 0.35 where steps are half the spacing.
GUESSWORK = 0.2


def fit(
    points: Points,
    appearance: Appearance,
    motion: bool,
    search_range: float | None,
    memory: int | None,
    diameter: float | None,
) -> MotionModel:
    """Estimate what was not given, by expectation maximisation on a sample of the frames."""
    sample = _cropped(sample_of(points))
    points = sample.weighable(plausible(sample))
    birth_death = BirthDeath.prior(LONGEST_MEMORY if memory is None else memory)
    model = MotionModel(
        _first_motion(points, diameter) if motion else None, birth_death, appearance, search_range
    )
    graph = FactorGraph.of_neighbouring_frames(points, model)
    if not motion:
        # Births stay at their prior: fitted to weak appearance, they would make every point a new object.
        graph.beliefs.sweep(1)
        _learn_appearance(graph, _likest(graph))
        return graph.model
    _learn(graph, 4)
    # The fit may have outgrown the reach of the first guess, and now knows where tracks break.
    graph = FactorGraph.of_neighbouring_frames(sample.weighable(needed(sample, graph)), graph.model)
    graph.beliefs.sweep(4)
    _learn_appearance(graph, graph.beliefs.link)
    _learn(graph, 3)
    if _is_guesswork(graph):
        return _for_guesswork(graph.model, len(points), memory)
    graph = graph.with_gaps()
    _learn(graph, 3)
    _learn_appearance(graph, graph.beliefs.link)
    _learn(graph, 3)
    model = graph.model
    birth_death = model.birth_death.trimmed(len(points)) if memory is None else model.birth_death
    simplified = model.motion and model.motion.simplified(len(points))
    model = replace(model, birth_death=birth_death, motion=simplified)
    return replace(model, link_variance=link_variance(graph, model))


def sample_of(points: Points) -> Points:
    """Runs of frames spread over the video, since the motion may change as it goes on."""
    frame = points.frame[plausible(points)]
    if len(frame) <= SAMPLE_POINTS:
        return points
    crowd = len(frame) / (np.count_nonzero(np.diff(frame)) + 1)
    runs = int(np.clip(1.7 * SAMPLE_POINTS / (crowd * RUN_FRAMES), 1, 3))
    middles = ((np.arange(runs) + 0.5) / runs * len(frame)).astype(int)
    half, chosen = SAMPLE_POINTS // (2 * runs), np.zeros(len(points), bool)
    for middle in middles:
        first, last = frame[middle - half], frame[middle + half - 1]
        more = max(RUN_FRAMES - 1 - (last - first), 0)
        chosen[points.rows_between(first - more // 2, last + (more + 1) // 2)] = True
    return points.excerpt(np.flatnonzero(chosen))


def _cropped(points: Points) -> Points:
    """The middle of a crowd of which a few frames are already more than the fit needs."""
    rows = np.flatnonzero(plausible(points))
    if len(rows) <= LARGEST_SAMPLE:
        return points
    middle = points.position[points.central(rows, LARGEST_SAMPLE // 2)]
    low, high = middle.min(axis=0), middle.max(axis=0)
    inside = ((points.position >= low) & (points.position <= high)).all(axis=1)
    inside[points.hypotheses[:, 1:]] = inside[points.hypotheses[:, :1]]
    return replace(points[inside], corners=(low, high))


def _is_guesswork(graph: FactorGraph) -> bool:
    """Whether a crowd's points each have many partners, and none that stands out."""
    count = len(graph.points)
    return count > SAMPLE_POINTS / 2 and len(graph.edges) > 4 * count and graph.beliefs.sureness < GUESSWORK


def _for_guesswork(model: MotionModel, count: int, memory: int | None) -> MotionModel:
    """Without gaps and directions, which take most of the work where every track is loose."""
    assert model.motion is not None
    birth_death = replace(model.birth_death, gaps=model.birth_death.gaps[: (memory or 0) + 2])
    motion = replace(model.motion.simplified(count), persistence=None)
    return replace(model, motion=motion, birth_death=birth_death, guesses=True)


def _first_motion(points: Points, diameter: float | None) -> Motion:
    """A prior that is scaled by the distances from each likely point to the nearest in the next frame."""
    likely = points.presence() >= min(0.5, points.presence().max())
    position, expected = points.position[likely], (points.position + points.flow)[likely]
    rank = np.unique(points.frame[likely], return_inverse=True)[1]
    found = nearest(rank, position, rank + 1, expected, 1)[:, 0]
    has = (found < len(rank)) & (points.after[likely] > 0)
    distance = np.linalg.norm(position[found[has]] - expected[has], axis=1)
    distance = np.sort(
        np.append(distance / np.sqrt((points.spread[likely] * points.elapsed(likely))[has]), 0)
    )
    # The median length of a Gaussian step in the plane is 1.18 times its deviation along an axis.
    usual = np.median(distance[distance > 0]) / 1.18 if distance.any() else 0
    longest = distance[max(len(distance) - max(6, len(distance) // 100), 0)] / 2
    spacing = points.spacing
    usual = float(np.clip(usual, 1e-5 * spacing, 0.25 * spacing))
    # Only objects that push each other jump, and those are large or move together.
    jump = diameter or min(8 * usual, 0.5 * spacing) * points.flow.any()
    return Motion.around(usual, min(longest, 0.25 * spacing), jump)


def _likest(graph: FactorGraph) -> np.ndarray:
    """1 for the links of the best one-to-one match by similarity among the likely points, else 0."""
    edges, likely = graph.edges, graph.points.presence() > 0.5
    rows = np.flatnonzero(likely[edges.source] & likely[edges.target])
    chosen = rows[match(edges.source[rows], edges.target[rows], graph.compared[-1, rows] + 2 * TOP_LOGIT)]
    return np.bincount(chosen, minlength=len(edges)).astype(float)


def _learn(graph: FactorGraph, rounds: int) -> None:
    """Fit the links to the model and the motion, births and deaths to the links, in turns."""
    beliefs = graph.beliefs
    for _ in range(rounds):
        beliefs.sweep(2)
        model = graph.model
        motion = model.motion and model.motion.refitted(graph.steps, beliefs)
        birth_death = model.birth_death.refitted(beliefs, model.step, graph.longest, graph.rate_factors)
        graph.use(replace(model, motion=motion, birth_death=birth_death))
    beliefs.sweep(1)


def _learn_appearance(graph: FactorGraph, believed: np.ndarray) -> None:
    """Calibrate the appearance on the believed links, against the same links with another target."""
    points, appearance, links = graph.points, graph.model.appearance, np.flatnonzero(believed > 0.05)
    if not len(graph.compared) or not len(links):
        return
    edges, same = graph.edges[links], believed[links]
    first, stop = (
        np.searchsorted(points.frame, points.frame[edges.target], side) for side in ("left", "right")
    )
    # A tiny clip has few links, so each is set against several others.
    draws = int(np.clip(200 // len(links), 1, 4))
    skip = 1 + np.random.default_rng(0).integers(np.maximum(stop - first - 1, 1), size=(draws, len(links)))
    other = first + (edges.target - first + skip) % (stop - first)
    different = (same * points.presence()[other] * (other != edges.target)).ravel()
    strangers = appearance.compare(np.tile(points.row[edges.source], draws), points.row[other.ravel()])
    appearance = appearance.refitted(graph.compared[:, links], same, strangers, different)
    beliefs = graph.beliefs
    inner = graph.model.birth_death.rates[:, None] * graph.rate_factors * beliefs.ends_per_weight()
    appearance = appearance.with_ends(points.row, inner, beliefs.real)
    graph.use(replace(graph.model, appearance=appearance))
