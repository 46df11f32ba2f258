"""Short clips, each with its own optics, objects, crowding, specimen, camera and file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import ndimage

from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.simulate.artefacts import random_field, softened
from deeptrack_e2e.simulate.particles import specimens
from deeptrack_e2e.simulate.particles.populations import LARGEST, MOST, Population
from deeptrack_e2e.simulate.particles.sensors import Sensor, stored, with_defects
from deeptrack_e2e.simulate.particles.specimens import Shape, Still
from deeptrack_e2e.simulate.particles.themes import THEMES, Theme, happens, within
from deeptrack_e2e.simulate.profiles import Rng, log_uniform

# Below this matched-filter signal-to-noise ratio a frame says nothing of an object, so it gets no label.
_VISIBLE = 2.5
# Nor does one that lies in this many times its own light from others.
_OUTSHONE = 10


class Clip(NamedTuple):
    """Frames (T, [D,] H, W), their objects (T, K, rank + 2), and perhaps each one's neighbours' mean."""

    frames: np.ndarray
    objects: np.ndarray
    neighbours: np.ndarray | None = None


class ParticleScenes(dt.Feature):
    """Short clips, each with its own optics, objects, crowding, light, dirt, noise and compression.

    Resolves to (frames, objects). `frames` is (T, side, side, 1). `objects` is (T, K, 4): y, x, size and
    signed contrast in the frames' units, and NaN where an object is out of view. Objects take new places
    in each frame, so only their looks tell which is which.

    Args:
        side: The side of a frame in pixels, an even number.
        sequence_length: T.
    """

    __distributed__ = False

    def __init__(self, side: int = 64, sequence_length: int = 2):
        super().__init__(side=side, frames=sequence_length, seed=lambda: np.random.randint(2**31))

    def get(self, _: Any, side: int, frames: int, seed: int, **__: Any) -> list:
        clip = particle_clip(np.random.default_rng(seed), (side, side), frames)
        return [clip.frames[..., None], clip.objects]


@dataclass(frozen=True)
class _Scene:
    """What stays the same through a clip. Light is in the `sensor`'s units.

    Attributes:
        contrast: A typical object's peak.
        ground: The light of everything else, and `shading`, the factor on an object at each pixel.
        habitat: Where objects can be.
    """

    population: Population
    sensor: Sensor
    contrast: float
    ground: np.ndarray
    shading: np.ndarray
    habitat: np.ndarray

    @classmethod
    def drawn(cls, rng: Rng, shape: Shape, stills: Sequence[Still], clean: bool, theme: Theme) -> Self:
        depth = np.ones(len(shape))
        depth[0] = log_uniform(rng, 0.35, 2.4) if len(shape) == 3 and rng.random() < 0.8 else 1
        rods, packed = happens(rng, theme.rods), happens(rng, theme.packed)
        population = Population.drawn(rng, shape, depth, rods, packed, clean, theme)
        width, glows, foci = population.width, population.fluorescent, theme.foci
        sensor = Sensor.drawn(rng, len(shape), width, glows and rng.random() < (0.7 if foci else 0.35))
        if theme.alike and rng.random() < 0.5:
            sensor = replace(
                sensor, blur=rng.uniform(0.3, 0.8) * np.ones(len(shape)), skew=rng.uniform(0, 0.25)
            )
        in_cells = not clean and rng.random() < (theme.in_cells or (0.45 if glows else 0.1))
        body = (
            specimens.bodies(rng, shape, depth, foci, theme.rough) if in_cells else np.zeros(shape, "float32")
        )
        level = log_uniform(rng, 20 if foci else 1, 200) * in_cells
        contrast = _contrast(rng, population, sensor, 0.7 * level, theme)
        contrast = max(contrast, within(rng, theme.least_contrast, 0))
        if not glows:
            # There must be light for dark objects to take away.
            gain = min(sensor.gain, sensor.shot_share / contrast / 1.5)
            sensor = replace(sensor, gain=gain)
        level = max(level, contrast * log_uniform(rng, 0.05, 3)) if rng.random() < 0.6 else level
        level = max(level, contrast * log_uniform(rng, 0.7, 5)) if foci else level
        rest = specimens.clutter(rng, shape, depth, width)
        if theme.texture or rng.random() < (0.6 if in_cells else 0.17):
            confined = np.minimum(body, 1) if in_cells and rng.random() < 0.8 else 1
            rest += specimens.texture(rng, shape, depth, width, theme.texture or 0.025) * confined
            if glows and rng.random() < 0.5:
                rest += specimens.granules(rng, shape, depth, width, 0.15 + confined)
        elif stills and not in_cells and rng.random() < 0.25:
            rest += specimens.real_texture(rng, shape, width, stills) * (1 if glows else rng.choice([-1, 1]))
        if theme.alike:
            rest += specimens.granules(
                rng, shape, depth, width, log_uniform(rng, 0.04, 1) + np.minimum(body, 1)
            )
        if rng.random() < 0.06:
            rest += _oversized(rng, shape, depth) * log_uniform(rng, 0.5, 6)
        ground = (body * level + rest * contrast * (not clean)).astype("float32")
        ground -= np.quantile(ground.ravel()[::7], 0.02)
        shading = _shading(rng, sensor.variance(ground), depth, width)
        return cls(
            population, sensor, contrast, ground, shading, body >= 0.2 * body.max() * (rng.random() < 0.6)
        )

    def pixels(self, places: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(
            np.clip(np.rint(np.nan_to_num(places)), 0, np.subtract(self.ground.shape, 1)).astype(int).T
        )

    def light(self, population: Population, positions: np.ndarray, gains: np.ndarray) -> np.ndarray:
        return (
            population.light(self.ground.shape, positions, gains) * self.shading * np.float32(self.contrast)
        )

    def labels(
        self, population: Population, places: np.ndarray, gains: np.ndarray, light: np.ndarray, beyond: float
    ) -> np.ndarray:
        """Those of the objects that can be seen."""
        labels, last = population.labels(places, gains), np.subtract(light.shape, 1)
        pixel = self.pixels(places)
        labels[:, -1] *= self.contrast * self.shading[pixel]
        peak, noise = (
            np.abs(labels[:, -1]),
            np.sqrt(self.sensor.variance(self.ground[pixel] + 0.6 * light[pixel])),
        )
        seen = (peak * population.energies() > _VISIBLE * noise) & (np.abs(light[pixel]) < _OUTSHONE * peak)
        labels[~(seen & (np.abs(places - last / 2) < last / 2 + beyond).all(axis=1))] = np.nan
        return labels


def particle_clip(
    rng: Rng,
    shape: Shape,
    length: int,
    stills: Sequence[Still] = (),
    with_neighbours: bool = False,
    theme: Theme = THEMES["any"],
) -> Clip:
    """A clip of `length` frames or volumes. Some lie on one of the `stills`, if there are any."""
    clean = happens(rng, theme.clean)
    scene, empty = _Scene.drawn(rng, shape, stills, clean, theme), not clean and happens(rng, theme.empty)
    ground = _unresolved(rng, scene) if empty else scene.ground
    flicker, motion = rng.choice([0.01, 0.05, 0.2]), _Motion.drawn(rng)
    lights, objects, neighbours = [], [], []
    for _ in range(length):
        population = scene.population.turned(rng)
        places = population.arranged() / population.depth
        gains = (
            np.exp(flicker * rng.standard_normal(len(places)))
            * scene.habitat[scene.pixels(places)]
            * (not empty)
        )
        # Those of the neighbouring frames that have gone here.
        gone = rng.random(len(places)) < motion.blinking * with_neighbours
        lights.append(scene.light(population, places, gains * ~gone))
        objects.append(scene.labels(population, places, gains * ~gone, lights[-1], theme.beyond))
        if with_neighbours:
            neighbours.append(motion.mean_light(rng, scene, population, places, gains) + ground)
    noiseless = rng.random() < 0.012
    exposed = [
        light + ground for light in lights + [np.roll(each, 2, -1) for each in lights] * (len(shape) == 2)
    ]
    frames = np.array(
        [light + (0 if noiseless else scene.sensor.noise(rng, light)) for light in exposed[:length]]
    )
    before = np.array(exposed[length:] or frames) + (frames - exposed[:length])[::-1]
    noises = [scene.sensor.noise(rng, light) * motion.noise for light in neighbours]
    frames = np.array([*frames, *np.add(neighbours, noises)], "float32")
    frames = frames if clean else with_defects(rng, frames)
    clip = Clip(frames[:length], np.array(objects)[:, :MOST], frames[length:] if with_neighbours else None)
    if clean:
        return clip
    kept = stored(rng, clip.frames, scene.contrast, before, compressed_share=0.55 if empty else 0.3)
    return _marked(rng, clip._replace(frames=kept), scene.contrast)


@dataclass(frozen=True)
class _Motion:
    """How the neighbouring frames differ, once they are aligned.

    Attributes:
        free_share: The share of objects that move on their own, by `step` pixels a frame.
        misfit: How far the alignment is off.
        blinking: The share of objects that a frame lacks.
        noise: That of their mean, against one frame's.
    """

    free_share: float
    step: float
    misfit: float
    blinking: float
    noise: float

    @classmethod
    def drawn(cls, rng: Rng) -> Self:
        free, blinking = rng.choice([0.02, rng.random(), 1], p=(0.5, 0.2, 0.3)), rng.choice([0.01, 0.03, 0.2])
        return cls(
            float(free),
            log_uniform(rng, 0.5, 6),
            rng.uniform(0.1, 0.9),
            float(blinking),
            rng.uniform(0.33, 0.6),
        )

    def mean_light(
        self, rng: Rng, scene: _Scene, population: Population, places: np.ndarray, gains: np.ndarray
    ) -> np.ndarray:
        step = np.hypot(self.misfit, self.step * (rng.random((len(places), 1)) < self.free_share))
        there = gains * (rng.random(len(places)) > self.blinking / 2)
        moved = (places + step * rng.standard_normal(places.shape) for _ in range(2))
        return softened(
            np.mean([scene.light(population, each, there) for each in moved], axis=0), 0.3 + self.misfit
        )


def _contrast(rng: Rng, population: Population, sensor: Sensor, level: float, theme: Theme) -> float:
    """The peak that gives a typical object a random signal-to-noise ratio, on this background."""
    energy = np.median(population.energies()) / (sensor.enlarged * np.prod(1 + sensor.blur) ** 0.35)
    dim = rng.random() < (theme.dim or (0.45 if population.fluorescent else 0.2))
    wanted = (
        log_uniform(rng, 4, 16) / energy
        if dim
        else max(log_uniform(rng, 2.5, 30) ** rng.choice([1, 1, 1.7]), 10 / energy)
    )
    wanted = max(wanted, 0.6 if len(population.depth) == 2 else 0.45)
    shot = 0.3 * sensor.gain * wanted**2 * population.fluorescent
    return float(min(shot + np.sqrt(shot**2 + wanted**2 * sensor.variance(level)), 2000))


def _shading(rng: Rng, variance: np.ndarray, depth: np.ndarray, width: float) -> np.ndarray:
    shading = np.ones(variance.shape, "float32")
    if rng.random() < 0.2:
        shading *= np.exp(rng.uniform(0, 0.5) * random_field(rng, variance.shape, 90 / depth))
    if width > 2.2 and rng.random() < 0.2:
        # Mottled, as nuclei and aggregates are.
        shading *= np.exp(
            rng.uniform(0.03, 0.22) * random_field(rng, variance.shape, width * rng.uniform(0.4, 1) / depth)
        )
    if rng.random() < 0.2:
        shading *= np.sqrt(softened(variance / variance.mean(), 8 / depth))
    return shading


def _oversized(rng: Rng, shape: Shape, depth: np.ndarray) -> np.ndarray:
    """Objects too large for the network. It must stay silent on them, and find them in a reduced frame."""
    small = (32,) * len(shape) if len(shape) == 2 else (16,) * 3
    population = Population.drawn(rng, small, depth, rng.random() < 0.1, rng.random() < 0.2, False)
    places = population.arranged() / depth
    light = population.light(small, places, np.minimum(3 / np.abs(population.gains), 1))
    smallest = min(each.size for each in population.particles)
    zoom = max(LARGEST[len(shape)] * log_uniform(rng, 1.25, 4) / smallest, max(np.divide(shape, small)))
    for axis, side in enumerate(shape):
        along = np.arange(side) / zoom + rng.uniform(0, small[axis] - side / zoom + 1e-6) - 0.5
        weights = np.sinc(apart := along[:, None] - np.arange(small[axis])) * np.exp(-np.square(apart) / 6)
        light = np.tensordot(light, weights / weights.sum(axis=1, keepdims=True), (0, 1))
    return light.astype("float32")


def _unresolved(rng: Rng, scene: _Scene) -> np.ndarray:
    """What a frame without objects may hold: those that are too large, or too small."""
    shape, choice = scene.ground.shape, rng.random()
    if choice < 0.5:
        return scene.ground + _oversized(rng, shape, scene.population.depth) * np.float32(scene.contrast)
    specks = specimens.specks(rng, shape, rng.uniform(0, 0.4), 0.1) * scene.contrast * scene.habitat
    return (scene.ground + specks * (choice < 0.7)).astype("float32")


def _marked(rng: Rng, clip: Clip, contrast: float) -> Clip:
    """Now and then with a part masked, a blank margin, or writing."""
    shape, choice = clip.frames.shape[1:], rng.random()
    low, high = clip.frames.min(), clip.frames.max()
    if choice < 0.04:
        cover = (random_field(rng, shape, log_uniform(rng, 35, 100)) < rng.normal(-0.2, 0.4)).astype(
            "float32"
        )
        value = rng.choice([np.nan, low - log_uniform(rng, 0.3, 100)])
    elif choice < 0.06:
        cover = np.broadcast_to(np.arange(shape[-1]) < rng.integers(2, 30), shape).astype("float32")
        value = rng.choice([low - log_uniform(rng, 1, 100), high + log_uniform(rng, 1, 100)])
    elif choice < 0.085 and len(shape) == 2:
        cover, value = specimens.writing(rng, shape), high + contrast * log_uniform(rng, 0.1, 10)
    else:
        return clip
    places = np.nan_to_num(clip.objects[..., :-2])
    clip.objects[
        ndimage.map_coordinates(cover, np.moveaxis(places, -1, 0), order=1, mode="nearest") > 0.6
    ] = np.nan

    def covered(frames: np.ndarray) -> np.ndarray:
        return np.where(cover > 0, frames + (value - frames) * cover, frames).astype("float32")

    return Clip(
        covered(clip.frames), clip.objects, None if clip.neighbours is None else covered(clip.neighbours)
    )
