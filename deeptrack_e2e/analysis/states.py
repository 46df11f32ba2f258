"""Diffusive states: how many there are, their constants and fractions, and each step's state."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from deeptrack_e2e.analysis.checks import check_positive
from deeptrack_e2e.analysis.drift import remove_drift
from deeptrack_e2e.analysis.hidden_markov import Chains, Model, Posterior, place_in_run
from deeptrack_e2e.analysis.paths import Paths
from deeptrack_e2e.analysis.thin_stacks import free_axes
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError

MOST_STATES = 5
_FEWEST_PAIRS = 20
_STEPS_TO_CHOOSE, _CUT_TO_FIT, _CUT_TO_LABEL = 20_000, 32, 1000
_LONGEST_FILTER = 20
_SLICES = 200


@dataclass(frozen=True)
class States:
    """A fitted model.

    Attributes:
        table: One row a state, slowest first: `state, D, fraction, noise, steps, bound`.
        steps: One row a step, by its first point: `particle, frame, end_frame, length, state, probability`.
        switches: The expected number of times that each state (row) gave way to each other.
        in_focus: For each state, the chance that a step stays within the depth of field.
        shortest: The number of steps below which tracks seem to have been filtered out.
    """

    table: pd.DataFrame
    steps: pd.DataFrame
    switches: np.ndarray
    in_focus: np.ndarray
    shortest: int


def states(
    tracks: TrackGraph,
    units: Units,
    depth_of_field: float | None = None,
    count: int | None = None,
    drift: bool | None = None,
) -> States:
    """See `Tracks.states`."""
    check_positive(depth_of_field=depth_of_field)
    if depth_of_field and not units.has_length:
        raise InputError("the depth of field is in µm, so it needs the pixel size; give --pixel-size")
    if count is not None and count not in range(1, MOST_STATES + 1):
        raise InputError(f"the number of states must be 1 to {MOST_STATES}; got {count}")
    whole = remove_drift(Paths.of(tracks, units), drift).paths
    paths = whole.along(free_axes(tracks, units, whole))
    earlier, later, wait = paths.even_pairs(1)
    steps, first = paths.position[later] - paths.position[earlier], np.r_[True, earlier[1:] != later[:-1]]
    if np.count_nonzero(~first) < _FEWEST_PAIRS:
        raise InputError(f"diffusive states take {_FEWEST_PAIRS} pairs of successive steps or more")
    chains = Chains(steps, first, _CUT_TO_LABEL)
    model, posterior = chains.fit(_choose(steps, first, count), rounds=10)
    probability = posterior.state[:, np.argsort(chains.order)]
    spread, noise = _without_noise(model, posterior, paths.dimensions)
    spread = _with_lacking(spread, probability, paths.lacking[later] - paths.lacking[earlier])
    shortest = min(_shortest(paths), int(place_in_run(first).max()) + 1)
    depth = depth_of_field / units.pixel if depth_of_field else np.inf
    # Tracks that a filter has dropped would have had no step this late, so the count of these is whole.
    late = place_in_run(first) >= shortest - 1
    share = probability[:, late].sum(axis=1) / [_stays(each, depth, shortest) for each in spread]
    table = {
        "state": np.arange(1, len(spread) + 1),
        "D": spread / 2 * units.pixel**2 / (wait * paths.stride * units.frame),
        "fraction": share / share.sum(),
        "noise": np.sqrt(noise.clip(min=0)) * units.pixel,
        "steps": probability.sum(axis=1).round().astype(int),
        "bound": (spread < noise) | ((spread < spread[-1] / 20) & (spread == spread[0])),
    }
    labels = {
        "particle": paths.ids[paths.track[earlier]],
        "frame": tracks.columns["frame"][paths.rows[earlier]],
        "end_frame": tracks.columns["frame"][paths.rows[later]],
        "length": np.linalg.norm(whole.steps(earlier, later), axis=1) * units.pixel,
        "state": probability.argmax(axis=0) + 1,
        "probability": probability.max(axis=0),
    }
    in_focus = np.array([_stays(each, depth, 1) for each in spread])
    return States(pd.DataFrame(table), pd.DataFrame(labels), posterior.switches, in_focus, shortest)


def _choose(steps: np.ndarray, first: np.ndarray, count: int | None) -> Model:
    """Add states for as long as Schwarz's criterion gains and they can be told apart."""
    piece = np.cumsum(place_in_run(first) % _CUT_TO_FIT == 0)
    some = np.random.default_rng(0).random(piece[-1] + 1)[piece] < _STEPS_TO_CHOOSE / len(steps)
    chains = Chains(steps[some], (first | (np.diff(piece, prepend=0) > 0))[some], _CUT_TO_FIT)
    low, high = np.quantile(np.square(steps).mean(axis=1), [0.25, 0.95]) + 1e-12
    best, score = None, -np.inf
    for number in [count] if count else range(1, MOST_STATES + 1):
        model, posterior = chains.fit(Model.with_variances(np.geomspace(low, high, number)))
        rival = posterior.log_likelihood - number * (number + 3) / 2 * np.log(len(chains))
        if best is not None and not (rival > score and _distinct(model, posterior)):
            break
        best, score = model, rival
    assert best is not None
    return best


def _distinct(model: Model, posterior: Posterior) -> bool:
    """Whether each state has its share of steps, lasts, and differs from the next by more than its noise."""
    spread = (model.variance + 2 * model.covariance).clip(min=0)
    apart = spread[1:] > 2 * spread[:-1] + 0.3 * (model.variance - spread)[:-1].clip(min=0)
    wider = model.variance[1:] > 1.5 * model.variance[:-1]
    lasting = np.diag(model.transition) > 0.6
    return bool(apart.all() and wider.all() and lasting.all() and posterior.state.mean(axis=1).min() > 0.01)


def _without_noise(model: Model, posterior: Posterior, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Each state's 2 D t and its position variance, by the estimator of Vestergaard et al. (2014).

    States share one noise unless the data say otherwise, as under motion blur. That is more precise.
    """
    noise, weight = -model.covariance, dimensions * (posterior.stayed.sum(axis=1) + 1e-9) / model.variance**2
    shared = np.average(noise, weights=weight)
    noise = np.where(weight * (noise - shared) ** 2 < 4, shared, noise)
    return (model.variance - 2 * noise).clip(min=0), noise


def _with_lacking(spread: np.ndarray, probability: np.ndarray, lacking: np.ndarray) -> np.ndarray:
    """Add what doubtful links leave out of the steps. A swap shortens a fast step, and hardly a slow one."""
    doubt = probability @ lacking
    return spread * (1 + lacking.sum() * doubt / (doubt @ spread * probability.sum(axis=1) + 1e-12))


def _shortest(paths: Paths) -> int:
    points = paths.points[paths.points > 0]
    filtered = points.min() <= _LONGEST_FILTER and np.median(points) > points.min()
    return max(int(points.min()) - 1, 1) if filtered and len(points) >= 100 else 1


def _stays(spread: float, depth: float, steps: int) -> float:
    """The chance that a molecule anywhere in a slab is in it after each of some steps of this variance."""
    if not spread or depth == np.inf:
        return 1.0
    edges = np.linspace(0, depth, _SLICES + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    moves, inside = np.diff(special.ndtr((edges - centres[:, None]) / np.sqrt(spread))), np.ones(_SLICES)
    for _ in range(steps):
        inside = moves @ inside
    return float(inside.mean())
