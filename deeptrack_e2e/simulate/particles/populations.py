"""The objects of one clip: how they look, how many there are, and how they lie."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.spatial.transform import Rotation

from deeptrack_e2e.simulate import profiles
from deeptrack_e2e.simulate.painting import Particle, Pose
from deeptrack_e2e.simulate.particles import places
from deeptrack_e2e.simulate.particles.themes import THEMES, Theme, happens, within
from deeptrack_e2e.simulate.profiles import RADII, intensity_of, log_uniform

# The largest size that is labelled, by the number of dimensions.
LARGEST = {2: 7.5, 3: 4.5}
MOST = 160
_KINDS = 10
_LOOKS = (
    profiles.spots,
    profiles.fluorescent_points,
    profiles.beads,
    profiles.discs,
    profiles.rings,
    profiles.mie_spheres,
)
_FLAT, _DEEP = (0.5, 0.06, 0.12, 0.05, 0.07, 0.2), (0.68, 0, 0.08, 0.24, 0, 0)
_RODS, _PACKED = (0.65, 0, 0.2, 0.15, 0, 0), (0.15, 0, 0.25, 0.6, 0, 0)


@dataclass(frozen=True)
class Population:
    """Objects of one look. A typical one has a peak of 1, of either sign.

    Attributes:
        particles: Each object's profile, which has its `gains` and its `poses`.
        width: Their typical size.
        arranged: Draws their places in a frame, in units in which they are round. NaN for those left out.
        depth: A slice's thickness in those units, then a 1 for each other axis.
        fluorescent: Whether they only add light.
    """

    particles: list[Particle]
    gains: np.ndarray
    poses: list[Pose]
    width: float
    arranged: Callable[[], np.ndarray]
    depth: np.ndarray
    fluorescent: bool

    @classmethod
    def drawn(
        cls,
        rng: np.random.Generator,
        shape: tuple[int, ...],
        depth: np.ndarray,
        rods: bool,
        packed: bool,
        plain: bool,
        theme: Theme = THEMES["any"],
    ) -> Self:
        """One at random. `plain` ones are rounder and more crowded."""
        rank, sides = len(shape), depth * shape
        shares = theme.looks or (_RODS if rods else _PACKED if packed else (_FLAT, _DEEP)[rank - 2])
        kind = _LOOKS[rng.choice(6, p=shares)]
        kind = profiles.spots if happens(rng, theme.spots) else kind
        small = kind is profiles.spots and not packed and rng.random() < theme.small
        width = log_uniform(rng, *((0.7, 2.3) if small else (1.5 if packed else 1.2, 0.8 * LARGEST[rank])))
        width = within(rng, theme.widths, width)
        width = max(min(width, 0.6 + width / 2) if rods else width, 0.55 * depth[0])
        half_length = min(1.2 * LARGEST[rank], width * rng.uniform(1, 5)) * rods
        looks = [kind(rng, width)] * _KINDS
        if theme.varied:
            looks = [kind(rng, each) for each in width * rng.lognormal(0, rng.uniform(0.1, 0.35), _KINDS)]
        kinds = [Particle.of(look(), 0.002 if rank == 2 else 0.006) for look in looks]
        kinds = [each for each in kinds if each.size < LARGEST[rank]]
        if not kinds:
            return cls.drawn(rng, shape, depth, rods, packed, plain, theme)
        width = float(np.median([each.size for each in kinds]))
        count, arranged = _arrangement(rng, sides, kinds, width, half_length, packed, plain, theme)
        coherent = np.iscomplexobj(kinds[0].profile)
        dark = 0 if coherent or not theme.signs else rng.choice([0, 0.5, 1], p=theme.signs)
        gains = _brightnesses(rng, count, packed) * np.where(rng.random(count) < dark, -1, 1)
        if theme.alike:
            dark, gains = 0, rng.lognormal(0, rng.uniform(0.1, 0.4), count)
        typical = np.median([abs(each.peak) for each in kinds])
        gains = np.abs(gains) ** 0.15 if coherent else gains / typical
        poses = _poses(rng, count, depth, width, half_length, coherent or packed or plain, theme)
        glows = not (dark or coherent or kind is profiles.rings or poses[0].lighting[0] < 1)
        particles = [kinds[row % len(kinds)] for row in range(count)]
        return cls(particles, gains, poses, width, arranged, depth, glows)

    @property
    def unit(self) -> float:
        """The factor on the light of fields, which can't be scaled before they interfere."""
        coherent = np.iscomplexobj(self.particles[0].profile)
        return 1 / np.median([abs(each.peak) for each in self.particles[:_KINDS]]) if coherent else 1.0

    def energies(self) -> np.ndarray:
        """Each object's root summed square over its peak."""
        flat = np.array([each.energy / abs(each.peak) for each in self.particles])
        sizes = np.array([each.size for each in self.particles])
        longer = 1 + np.array([pose.half_length for pose in self.poses]) / sizes
        return flat * np.sqrt(longer * (1.77 * sizes / self.depth[0] if len(self.depth) == 3 else 1))

    def turned(self, rng: np.random.Generator) -> Self:
        """With the rods at other angles, as in a later frame."""
        poses = [
            replace(pose, axes=_turn(rng, len(self.depth)) * self.depth) if pose.half_length else pose
            for pose in self.poses
        ]
        return replace(self, poses=poses)

    def light(self, shape: tuple[int, ...], positions: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """A frame with the objects at these positions in pixels, and these factors on their own gains."""
        canvas = np.zeros(shape, self.particles[0].profile.dtype)
        for row in np.flatnonzero(np.isfinite(positions[:, 0]) & (gains > 0)):
            self.particles[row].paint(canvas, positions[row], gains[row] * self.gains[row], self.poses[row])
        return intensity_of(canvas) * np.float32(self.unit)

    def labels(self, positions: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """Each one's position, size and signed peak."""
        pairs = zip(self.particles, self.poses, strict=True)
        size, peak = np.transpose([(np.hypot(p.size, 0.5 * pose.half_length), p.peak) for p, pose in pairs])
        return np.c_[positions, size, peak * self.gains * gains * self.unit]


def _arrangement(
    rng: np.random.Generator,
    sides: np.ndarray,
    kinds: list[Particle],
    width: float,
    half: float,
    packed: bool,
    plain: bool,
    theme: Theme,
) -> tuple[int, Callable[[], np.ndarray]]:
    outlines = [
        RADII[np.flatnonzero(np.abs(kind.profile) > 0.3 * np.abs(kind.profile).max())[-1]] for kind in kinds
    ]
    touching = max(4.0, 2 * np.quantile(outlines, 0.6))
    if packed:
        spacing = touching * (0.95 + 0.5 * rng.random() ** 2)
        room = int(np.clip(np.prod(sides / spacing + 1) * 1.4, 2, MOST))
        if rng.random() < 0.5:
            return room, partial(places.crystal, rng, sides, room, spacing)
        count = 2 + int(room * rng.uniform(0.1, 0.7))
        return count, partial(places.clumped, rng, sides, count, spacing)
    room = np.prod(sides) / (max(width, 1.2) ** (len(sides) - 1) * (width + half) * (26, 170)[len(sides) - 2])
    count = 1 + int(
        min(0.85 * MOST, room)
        * log_uniform(rng, 0.02, 1) ** ((0.4 if plain else 0.7) * (1, 0.7)[len(sides) - 2])
        * rng.uniform(0.7, 1.15)
    )
    usual = 0.15 if width < 2.3 and not half else 0.55
    hard = rng.random() < (usual if theme.hard is None else theme.hard)
    count = min(int(count * theme.crowding), MOST)
    close = rng.choice([0, 0.05, 0.15], p=(0.45, 0.45, 0.1)) * (0.3 if half else 1)
    return count, partial(
        places.scattered, rng, sides, count, width, 0.9 * touching * hard, close, theme.at_edges
    )


def _brightnesses(rng: np.random.Generator, count: int, packed: bool) -> np.ndarray:
    spread = rng.choice([0.04, 0.25, 0.55, 1.0], p=(0.6, 0.4, 0, 0) if packed else (0.33, 0.35, 0.24, 0.08))
    gains = np.exp(spread * rng.standard_normal(count))
    if not packed and rng.random() < 0.1:
        gains *= np.where(rng.random(count) < rng.uniform(0.1, 0.7), log_uniform(rng, 4, 150), 1)
    return gains


def _poses(
    rng: np.random.Generator,
    count: int,
    depth: np.ndarray,
    width: float,
    half_length: float,
    round_only: bool,
    theme: Theme,
) -> list[Pose]:
    rank = len(depth)
    stretch: Any = rng.choice(
        [0.01, 0.06, 0.17, 0.28], p=(0.8, 0.2, 0, 0) if round_only else (0.57, 0.22, 0.15, 0.06)
    )
    stretch = rng.uniform(0.15, 0.4) if theme.oval else stretch
    shared = np.exp(rng.normal(0, 0.15 * (rng.random() < 0.12), rank))
    # Lit from one side, and now and then from there alone, as in DIC.
    relief = rank == 2 and not round_only and rng.random() < 0.04
    slope = rng.uniform(0.6, 1.3) if relief else rng.normal(0, 0.1) * (rng.random() < 0.25)
    lighting = (rng.uniform(0, 0.6) if relief else 1.0, float(slope / width))
    flare = depth[0] / width * rng.uniform(0.8, 1.3) * (rank == 3 and width < 2 and rng.random() < 0.2)
    common, shortest, curvature = _turn(rng, rank), rng.choice([0.8, 0.4, 0]), rng.choice([0, 0.25])
    poses, unevenness = [], rng.choice([0.03, 0.2])
    for _ in range(count):
        turn = _turn(rng, rank)
        axes = (
            turn.T * np.exp(rng.normal(0, stretch, rank).clip(-0.55, min(0.55, np.log(width / 0.55)))) @ turn
        )
        half = half_length * rng.uniform(shortest, 1.1)
        if half:
            # Bacteria are bent, and brighter at one end or at both.
            bend, slant, lumps = rng.normal(
                0, (curvature / max(half, 3), unevenness / max(half, 3), 0.7 * unevenness)
            ).tolist()
            lumps -= rng.uniform(0, 0.35) if theme.pinched else 0
            poses.append(Pose(turn * depth, half, bend, (lighting[0], lighting[1] + slant), lumps=lumps))
        else:
            poses.append(
                Pose((axes if flare else common * shared @ axes) * depth, lighting=lighting, flare=flare)
            )
    return poses


def _turn(rng: np.random.Generator, rank: int) -> np.ndarray:
    if rank == 3:
        return Rotation.random(rng=rng).as_matrix()
    cosine, sine = np.cos(angle := rng.uniform(0, 7)), np.sin(angle)
    return np.array([[cosine, sine], [-sine, cosine]])
