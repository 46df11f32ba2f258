"""How round objects look, as functions of the distance from their centre."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import erfc

from deeptrack_e2e.simulate._deeptrack import dt

type Rng = np.random.Generator
RADII = np.arange(0, 24, 0.125)
# Draws one object's profile on RADII. A complex profile is a field, which interferes with the light.
Look = Callable[[], np.ndarray]

_WAVELENGTH = 0.6e-6
_SAMPLES_A_RESOLUTION = 4
_FIELD = 96
_MICROSCOPES = 160
_OBJECTS_A_MICROSCOPE = 10


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A draw whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def size_of(intensity: np.ndarray) -> float:
    """The radius of gyration of a profile's square. For a Gaussian it is the standard deviation."""
    energy = np.square(intensity) * RADII
    return float(np.sqrt(energy @ np.square(RADII) / energy.sum()))


def intensity_of(profile: np.ndarray) -> np.ndarray:
    """What a camera sees of a profile, less the background."""
    return np.abs(1 + profile) ** 2 - 1 if np.iscomplexobj(profile) else profile


def spots(rng: np.random.Generator, width: float) -> Look:
    """Gaussian spots, some with the wide skirt that out-of-focus light gives."""
    skirt = rng.uniform(0, 0.2) * (rng.random() < 0.25)
    spread = _spread(rng)

    def look() -> np.ndarray:
        radii = RADII / max(0.6, width * spread())
        return np.exp(-(radii**2) / 2) + skirt * np.exp(-(radii**2) / 10)

    return look


def beads(rng: np.random.Generator, width: float) -> Look:
    """Resolved beads, droplets and vesicles: a core and a rim in any proportion, and perhaps a halo."""
    core, rim = [(1, 0), (1, -rng.uniform(0.1, 1.2)), (-rng.uniform(0, 1), 1), (rng.uniform(0, 1), 1)][
        rng.choice(4, p=(0.2, 0.5, 0.17, 0.13))
    ]
    core_radius, blur, thickness = rng.uniform(0.35, 1), rng.uniform(0.1, 0.5), rng.uniform(0.15, 0.5)
    halo = rng.uniform(0, 0.25) * (rng.random() < 0.5)
    spread = _spread(rng)

    def look() -> np.ndarray:
        radius = max(1.8, 1.4 * width * spread() / core_radius**0.5)
        edge, ring = max(0.7, blur * radius), max(0.9, thickness * radius)
        profile = core * erfc((RADII - core_radius * radius) / edge) / 2
        profile += rim * rng.uniform(0.85, 1.15) * np.exp(-(((RADII - radius) / ring) ** 2))
        return profile - halo * rim * np.exp(-(((RADII - radius - 2.2 * ring) / ring) ** 2))

    return look


def discs(rng: np.random.Generator, width: float) -> Look:
    """Evenly filled discs, spheres seen through, and all between."""
    roundness, blur, spread = rng.choice([0, rng.random()]), rng.uniform(0.6, 1.8), _spread(rng)

    def look() -> np.ndarray:
        radius = max(2, 1.45 * width * spread() ** 0.5)
        return erfc((RADII - radius) / blur) / 2 * np.exp(-roundness * (RADII / radius) ** 2)

    return look


def rings(rng: np.random.Generator, width: float) -> Look:
    """Beads far from focus: fringes that fade, around a centre of either sign. Some vary in depth."""
    phase, chirp, fading = rng.uniform(0, 2 * np.pi), rng.uniform(1, 1.6), log_uniform(rng, 0.6, 2)
    variety, spread = rng.choice([0.05, 0.5, 2]), _spread(rng)

    def look() -> np.ndarray:
        radii = RADII / max(2, width * spread())
        waves = np.cos(2.2 * (radii**2 + 0.1) ** (chirp / 2) + phase + variety * rng.standard_normal())
        return waves * np.exp(-((radii**2 + 0.2) ** 0.75) / fading**1.5 / 1.5)

    return look


def fluorescent_points(rng: np.random.Generator, width: float) -> Look:
    """Point emitters in and out of focus."""
    return _imaged(rng, width, _microscope(int(rng.integers(_MICROSCOPES // 4)), fluorescence=True))


def mie_spheres(rng: np.random.Generator, width: float) -> Look:
    """Spheres in brightfield, in and out of focus, under more or less coherent light."""
    return _imaged(rng, width, _microscope(int(rng.integers(_MICROSCOPES)), fluorescence=False))


def _spread(rng: np.random.Generator) -> Callable[[], float]:
    spread = rng.choice([0.02, 0.12, 0.35, 0.55], p=(0.42, 0.28, 0.22, 0.08))
    return lambda: float(np.exp(spread * rng.uniform(-1.7, 1.7)))


def _imaged(rng: np.random.Generator, width: float, profiles: list[CubicSpline]) -> Look:
    if rng.random() < 0.3:
        profiles = [profiles[rng.integers(len(profiles))]]
    typical = np.median([size_of(intensity_of(profile(RADII))) for profile in profiles[:3]])
    # Never so small that the optics' finest fringes fall between pixels.
    zoom = max(width / typical, 2.2 / _SAMPLES_A_RESOLUTION)
    fading = np.exp(-((RADII / (width * log_uniform(rng, 2.5, 12))) ** 2))
    return lambda: profiles[rng.integers(len(profiles))](np.minimum(RADII / zoom, _FIELD / 2 - 1)) * fading


@cache
def _microscope(number: int, fluorescence: bool) -> list[CubicSpline]:
    """The profiles of a few related objects under one microscope, from DeepTrack's optics."""
    rng = np.random.default_rng([number, fluorescence])
    aperture = rng.uniform(0.3, 1.0)
    resolution = _WAVELENGTH / aperture
    focal_depth = 1.33 * _WAVELENGTH / aperture**2
    settings = {
        "NA": aperture,
        "wavelength": _WAVELENGTH,
        "magnification": 1,
        "resolution": resolution / _SAMPLES_A_RESOLUTION,
        "output_region": (0, 0, _FIELD, _FIELD),
    }
    optics = dt.Fluorescence(**settings) if fluorescence else dt.Brightfield(**settings, return_field=True)
    radius, index = resolution * log_uniform(rng, 0.2, 1.1), rng.uniform(1.38, 1.62)
    focus, depth = rng.normal(0, 1.2) * (rng.random() < 0.5), log_uniform(rng, 0.3, 2.5)
    variety, centre = rng.choice([0.05, 0.6]), _FIELD // 2
    profiles = []
    for _ in range(_OBJECTS_A_MICROSCOPE):
        place = {
            "position": (centre, centre),
            "z": (focus + depth * rng.uniform(-1, 1)) * focal_depth * dt.units.m,
        }
        if fluorescence:
            image = optics(dt.PointParticle(**place, intensity=1)).resolve()
        else:
            size = radius * (1 + variety * rng.uniform(-1, 1))
            image = optics(dt.MieSphere(**place, radius=size, refractive_index=index)).resolve() - 1
        line = (image[centre, centre:, 0] + image[centre:, centre, 0]) / 2
        profiles.append(CubicSpline(np.arange(centre), line, bc_type="clamped"))
    return profiles
