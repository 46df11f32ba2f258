"""The broad simulation that the default model learns from."""

from typing import Any

import cv2
import numpy as np

from deeptrack_e2e.simulate import artefacts, profiles
from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.simulate.monolayers import monolayer
from deeptrack_e2e.simulate.painting import Particle
from deeptrack_e2e.simulate.profiles import intensity_of, log_uniform

MAX_SIZE = 7.0
_LOOKS = (profiles.spots, profiles.fluorescent_points, profiles.beads, profiles.mie_spheres)
_ROD_SHARES = (0.65, 0, 0.35, 0)
_LOOK_SHARES = (0.45, 0.08, 0.18, 0.29)
# Below this matched-filter signal-to-noise ratio nothing could find an object, so it gets no label.
_VISIBLE = 3.0
_MARGIN = 3


class ParticleScenes(dt.Feature):
    """Short clips, each with its own optics, objects, crowding, light, dirt, noise and compression.

    Resolves to (frames, objects). `frames` is (T, side, side, 1). `objects` is (T, K, 4): y, x, size and
    signed contrast in the frames' units, and NaN where an object is out of view. Objects take new places
    in each frame, so only their looks tell which is which.

    Args:
        side: The side of a frame in pixels.
        sequence_length: T.
        rods: The share of clips whose objects are rods.
        texture: The share of clips on a strong texture that is coarser than their objects, as inside a cell.
        packed: The share of clips whose objects touch, as in a colloidal crystal.
    """

    __distributed__ = False

    def __init__(
        self,
        side: int = 64,
        sequence_length: int = 2,
        rods: float = 0.08,
        texture: float = 0.15,
        packed: float = 0.07,
    ):
        super().__init__(
            side=side,
            frames=sequence_length,
            rods=rods,
            texture=texture,
            packed=packed,
            seed=lambda: np.random.randint(2**31),
        )

    def get(
        self, _: Any, side: int, frames: int, rods: float, texture: float, packed: float, seed: int, **__: Any
    ) -> list:
        rng = np.random.default_rng(seed)
        has_rods, has_texture, is_packed = np.random.default_rng([seed, 1]).random(3) < (
            rods,
            texture,
            packed,
        )
        if rng.random() < (0.15 if is_packed else 0.06):
            light, objects, contrast = _oversized(rng, side, frames, is_packed)
        elif is_packed:
            light, objects, contrast = monolayer(rng, side, frames, MAX_SIZE)
        else:
            light, objects, contrast = _scene(rng, side, frames, has_rods)
        light += artefacts.background(rng, side, contrast)
        if has_texture:
            length = np.nanmax(objects[..., 2], initial=1.2) * log_uniform(rng, 2.8, 8)
            light += artefacts.smooth_field(rng, side, length) * contrast * log_uniform(rng, 0.08, 0.5)
        recorded = artefacts.record(rng, light, contrast)
        if rng.random() < 0.025:
            margin = rng.integers(2, 14)
            recorded[:, :, :margin] = recorded.min() - log_uniform(rng, 1, 100)
            objects[objects[..., 1] < margin - 1] = np.nan
        return [recorded[..., None], objects]


def _scene(
    rng: np.random.Generator, side: int, frames: int, rods: bool = False
) -> tuple[np.ndarray, np.ndarray, float]:
    """Light (T, side, side) in units of the noise, its labels, and the objects' typical contrast."""
    kind = _LOOKS[rng.choice(len(_LOOKS), p=_ROD_SHARES if rods else _LOOK_SHARES)]
    small = kind is profiles.spots and rng.random() < 0.65
    width = log_uniform(rng, 0.9, 2.2) if small else log_uniform(rng, 1.1, 5.2)
    width = min(width, 1 + width / 3) if rods else width
    half_length = min(7, width * rng.uniform(1.8, 4.5)) if rods else 0
    look = kind(rng, width)
    crowd = (
        min(42, side**2 / (22 * width * (width + half_length)))
        * log_uniform(rng, 0.12, 1)
        * (rng.random() > 0.03)
    )
    particles = [Particle.of(look()) for _ in range(rng.poisson(crowd + 0.7) if crowd else 0)]
    particles = [particle for particle in particles if particle.size < MAX_SIZE]
    light, objects = np.zeros((frames, side, side), "float32"), np.full((frames, len(particles), 4), np.nan)
    dim = rng.random() < (0.4 if kind is profiles.spots else 0.2)
    contrast = max(1.3, log_uniform(rng, 5, 25) / (1.8 * width)) if dim else log_uniform(rng, 4, 200)
    if not particles:
        return light, objects, contrast
    coherent = np.iscomplexobj(particles[0].profile)
    unit = contrast / np.median([abs(particle.peak) for particle in particles])
    gains = np.exp(
        rng.choice([0.05, 0.25, 0.6]) * rng.standard_normal(len(particles)) * (0.2 if coherent else 1)
    )
    if not coherent:
        gains *= np.where(rng.random(len(gains)) < rng.choice([0, 0.5, 1], p=(0.55, 0.18, 0.27)), -1, 1)
    stretch = rng.choice([0.02, 0.12, 0.4], p=(0.72, 0.2, 0.08))
    tilt = rng.normal(0, 0.06, 2) / width * (rng.random() < 0.25)
    flicker, spacing = rng.choice([0.01, 0.05, 0.2]), rng.choice([0, 2 * width], p=(0.8, 0.2))
    half_lengths = half_length * rng.uniform(0.7, 1.2, len(particles)) if rods else np.zeros(len(particles))
    for frame, labels in zip(light, objects, strict=True):
        canvas = np.zeros((side, side), "complex64" if coherent else "float32")
        for row, position in _positions(rng, side, len(particles), width, float(spacing)):
            particle, gain = particles[row], gains[row] * np.exp(flicker * rng.standard_normal())
            axis = (
                half_lengths[row] * np.sin(rng.uniform(0, np.pi) + np.array([0, np.pi / 2]))
                if rods
                else (0, 0)
            )
            particle.paint(canvas, position, gain, rng.normal(0, stretch / 2, 2).clip(-0.4, 0.4), tilt, axis)
            if particle.energy * abs(gain) * unit > _VISIBLE and all(
                abs(position - (side - 1) / 2) < side / 2 + 1
            ):
                size = np.hypot(particle.size, 0.65 * half_lengths[row])
                labels[row] = *position, size, particle.peak * gain * unit
        frame[:] = intensity_of(canvas) * unit
    return light, objects, contrast


def _positions(
    rng: np.random.Generator, side: int, count: int, width: float, spacing: float
) -> list[tuple[int, np.ndarray]]:
    """Random places, with more near misses than chance would give. Hard objects keep `spacing` apart."""
    positions = rng.uniform(-_MARGIN, side - 1 + _MARGIN, (count, 2))
    for row in np.flatnonzero(rng.random(count - 1) < 0.07):
        positions[row + 1] = positions[row] + rng.normal(0, 1.5 + width, 2)
    too_near = np.tril(np.linalg.norm(positions[:, None] - positions, axis=-1) < spacing, -1).any(axis=1)
    return [(row, positions[row]) for row in np.flatnonzero(~too_near).tolist()]


def _oversized(
    rng: np.random.Generator, side: int, frames: int, packed: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """Objects too large for the network, unlabelled: it must stay silent so that a reduced frame wins."""
    zoom = log_uniform(rng, 2.4, 6)
    small, objects, contrast = monolayer(rng, 32, frames, MAX_SIZE) if packed else _scene(rng, 32, frames)
    while np.nanmin(objects[..., 2], initial=np.inf) * zoom < MAX_SIZE * 1.25:
        zoom *= 1.3
    crop = slice(16 - int(np.ceil(side / zoom / 2)) - 1, 16 + int(np.ceil(side / zoom / 2)) + 1)
    large = [cv2.resize(f[crop, crop], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC) for f in small]
    return np.array(large)[:, :side, :side], np.empty((frames, 0, 4)), contrast
