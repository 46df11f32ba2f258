"""Where a frame's objects lie: at random, in clusters, in clumps that touch, or in a crystal."""

import numpy as np
from scipy.spatial.transform import Rotation

from deeptrack_e2e.simulate.artefacts import random_field

_MARGIN = 3


def scattered(
    rng: np.random.Generator,
    sides: np.ndarray,
    count: int,
    width: float,
    spacing: float,
    close: float,
    at_edges: float,
) -> np.ndarray:
    """Random places. Shares are `close` to another and `at_edges`. Hard objects keep `spacing` apart."""
    places = rng.uniform(-_MARGIN, sides - 1 + _MARGIN, (count, len(sides)))
    for place in places[: round(at_edges * count)]:
        axis = rng.integers(len(sides))
        place[axis] = rng.choice([0, sides[axis] - 1]) + rng.normal(0, width)
    for row in np.flatnonzero(rng.random(count) < close):
        places[row] = places[row - 1] + rng.normal(0, 1.5 + width, len(sides))
    too_near = np.tril(np.linalg.norm(places[:, None] - places, axis=-1) < spacing, -1).any(axis=1)
    return np.where(too_near[:, None], np.nan, places)


def clumped(rng: np.random.Generator, sides: np.ndarray, count: int, spacing: float) -> np.ndarray:
    """Each object sticks to an earlier one, or starts a clump."""
    places = rng.uniform(0, sides - 1, (count, len(sides)))
    steps = rng.standard_normal((count, 8, len(sides)))
    steps *= spacing * rng.uniform(0.92, 1.15, (count, 8, 1)) / np.linalg.norm(steps, axis=-1, keepdims=True)
    alone = rng.random(count) < rng.uniform(0.03, 0.4)
    for row in range(1, count):
        tried = places[row, None] if alone[row] else places[rng.integers(row, size=8)] + steps[row]
        free = ~(np.linalg.norm(tried[:, None] - places[:row], axis=-1) < 0.88 * spacing).any(axis=1)
        places[row] = tried[free.argmax()] if free.any() else np.nan
    return places


def crystal(rng: np.random.Generator, sides: np.ndarray, count: int, spacing: float) -> np.ndarray:
    """A lattice that is turned, bent and shaken, with vacancies, and a shore if `count` doesn't fill it."""
    rank, reach = len(sides), int(0.8 * np.linalg.norm(sides) / spacing) + 1
    # Close-packed: all steps of the basis are 60 degrees apart.
    basis = np.linalg.cholesky((1 + np.eye(rank)) / 2) if rng.random() < 0.85 else np.eye(rank)
    turn = Rotation.from_rotvec([0, 0, rng.uniform(0, 7)]) if rank == 2 else Rotation.random(rng=rng)
    steps = np.indices((2 * reach,) * rank).reshape(rank, -1).T - reach + rng.random(rank)
    places = sides / 2 + spacing * steps @ basis @ turn.as_matrix()[:rank, :rank]
    places = places[(np.abs(places - sides / 2) < (sides + spacing) / 2).all(axis=1)]
    cells = np.ceil(sides / 4).astype(int)
    at = tuple(np.clip(places / 4, 0, cells - 1).astype(int).T)
    *bend, depth = (random_field(rng, cells, 0.75 * spacing)[at] for _ in range(rank + 1))
    places += 0.2 * spacing * rng.random() * (0.6 * np.transpose(bend) + rng.normal(0, 0.3, places.shape))
    kept = np.argsort(depth)[: min(count, int(len(places) * rng.uniform(0.2, 1.8)))]
    kept = rng.permutation(kept[rng.random(len(kept)) > 0.4 * rng.random() ** 3])
    return np.pad(places[kept], [(0, count - len(kept)), (0, 0)], constant_values=np.nan)
