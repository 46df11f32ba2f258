"""Colloids that touch: crystals, glasses and rafts."""

import numpy as np

from deeptrack_e2e.simulate import artefacts, profiles
from deeptrack_e2e.simulate.painting import Particle
from deeptrack_e2e.simulate.profiles import RADII, log_uniform

_LOOKS, _LOOK_SHARES = (profiles.discs, profiles.beads, profiles.spots), (0.55, 0.33, 0.12)
_KINDS, _MOST, _CLOSEST = 5, 120, 5.0


def monolayer(
    rng: np.random.Generator, side: int, frames: int, largest: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Light (T, side, side) in units of the noise, its objects (T, K, 4), and their typical contrast."""
    kinds: list[Particle] = []
    while not kinds or max(kind.size for kind in kinds) > largest:
        look = _LOOKS[rng.choice(len(_LOOKS), p=_LOOK_SHARES)](rng, log_uniform(rng, 1.6, 6))
        kinds = [Particle.of(look()) for _ in range(_KINDS)]
    outlines = [RADII[np.flatnonzero(np.abs(kind.profile) > 0.3 * abs(kind.peak))[-1]] for kind in kinds]
    spacing = max(_CLOSEST, 2 * np.quantile(outlines, 0.7) * (0.95 + 0.6 * rng.random() ** 2))
    contrast, slack = log_uniform(rng, 5, 100), spacing - 1.8 * np.median(outlines)
    gain = contrast * rng.choice([-1, 1], p=(0.35, 0.65)) / abs(kinds[0].peak)
    gains = gain * np.exp(rng.choice([0.03, 0.2]) * rng.standard_normal(_MOST))
    light, objects = np.zeros((frames, side, side), "float32"), np.full((frames, _MOST, 4), np.nan)
    for frame, labels in zip(light, objects, strict=True):
        for row, position in enumerate(_lattice(rng, side, spacing, slack)):
            kind = kinds[row % _KINDS]
            kind.paint(frame, position, gains[row])
            if all(abs(position - (side - 1) / 2) < side / 2 + 1):
                labels[row] = *position, kind.size, kind.peak * gains[row]
    return light, objects[:, np.isfinite(objects[..., 0]).any(axis=0)], contrast


def _lattice(rng: np.random.Generator, side: int, spacing: float, slack: float) -> np.ndarray:
    """A hexagonal or square lattice that is turned, bent and shaken, with vacancies and perhaps a shore."""
    reach, turn = int(side / spacing) + 2, rng.uniform(0, np.pi)
    angles = turn + np.array([0, np.pi / 3 if rng.random() < 0.85 else np.pi / 2])
    steps = np.indices((2 * reach,) * 2).reshape(2, -1).T - reach + rng.random(2)
    points = side / 2 + spacing * steps @ np.c_[np.sin(angles), np.cos(angles)]
    points = points[(np.abs(points - side / 2) < (side + spacing) / 2).all(axis=1)]
    pixel = tuple(np.clip(points, 0, side - 1).astype(int).T)
    *bend, depth = (artefacts.smooth_field(rng, side, 3 * spacing)[pixel] for _ in range(3))
    points += slack * rng.random() * (0.6 * np.transpose(bend) + rng.normal(0, 0.3, points.shape))
    kept = np.argsort(depth)[: int(len(points) * min(1, rng.uniform(0.2, 1.8)))][:_MOST]
    return points[rng.permutation(kept[rng.random(len(kept)) > 0.4 * rng.random() ** 3])]
