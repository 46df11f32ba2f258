"""How each track moves, in pixels and frames."""

import numpy as np

from deeptrack_e2e.analysis.msd import Displacements, best_last_lag, lags_to, noise_ratio
from deeptrack_e2e.analysis.paths import Paths, ratio

_FEWEST_FOR_D, _FEWEST_FOR_SHAPE = 5, 20
_EXPONENTS = np.arange(0.05, 2.001, 0.01)
_RELAXATIONS = np.geomspace(0.5, 1e4, 160)
_VISITS = 25  # relaxation times that a track must last before a plateau is more than chance
_BLUR = 1 / 3  # of one frame's displacement: the most that an exposure takes off the offset
_TRACKS_AT_ONCE = 5000


def motion(paths: Paths) -> dict[str, np.ndarray]:
    """The columns `speed, D, D_error, noise, exponent, confinement_radius, flag`."""
    longest = np.maximum(paths.points // 4, 2)
    displacements = Displacements.of(paths, lags_to(longest.max(initial=2)))
    columns = {"speed": _speed(paths), **_diffusion(paths, displacements, longest)}
    short = paths.points < _FEWEST_FOR_SHAPE
    flag = np.select([short, _lost_in_noise(displacements, longest)], ["short", "noise"], "ok")
    exponent, radius = np.full((2, len(flag)), np.nan)
    clear = np.flatnonzero(flag == "ok")
    for tracks in np.array_split(clear, len(clear) // _TRACKS_AT_ONCE + 1):
        some = displacements.take(tracks)
        exponent[tracks] = _exponent(some, longest[tracks])
        radius[tracks] = _confinement(some, longest[tracks], paths.points[tracks])
    return columns | {"exponent": exponent, "confinement_radius": radius, "flag": flag}


def _speed(paths: Paths) -> np.ndarray:
    earlier, squared = paths.squared_steps(1)
    return paths.mean(paths.track[earlier], np.sqrt(squared)) / paths.stride


def _diffusion(paths: Paths, displacements: Displacements, longest: np.ndarray) -> dict[str, np.ndarray]:
    """A line through as many lags as the track's own noise calls for. Noise only raises its offset."""
    line = displacements.line(longest)
    for _ in range(4):
        last = best_last_lag(noise_ratio(line.slope, line.offset), longest)
        line = displacements.line(np.maximum(last, _second_lag(displacements)))
    axes = 2 * paths.dimensions
    slope, offset = (
        np.where(paths.points >= _FEWEST_FOR_D, each, np.nan) for each in (line.slope, line.offset)
    )
    return {
        "D": slope / axes / paths.stride,
        "D_error": _slope_error(slope, offset, paths) / axes / paths.stride,
        "noise": np.sqrt(offset.clip(min=0) / axes),
    }


def _second_lag(displacements: Displacements) -> np.ndarray:
    """The shortest range that has two lags in it, which gaps can lengthen."""
    return displacements.lags[(np.cumsum(displacements.pairs > 0, axis=1) >= 2).argmax(axis=1)]


def _slope_error(slope: np.ndarray, offset: np.ndarray, paths: Paths) -> np.ndarray:
    """The Cramér-Rao bound of Michalet and Berglund, for a slope no less than the track can resolve."""
    steps, noise = np.maximum(paths.points - 1, 1), offset.clip(min=0)
    slope = np.maximum(slope, 40 * noise / steps**2)
    spread = 1 + 2 * np.sqrt(1 + 2 * np.nan_to_num(ratio(noise, slope)))
    return slope * np.sqrt(2 * spread / (paths.dimensions * steps))


def _lost_in_noise(displacements: Displacements, longest: np.ndarray) -> np.ndarray:
    """Whether the object goes hardly further in a long time than it seems to in one frame.

    That is so for a still object seen through noise, and for one that crosses its cage between
    frames. Nothing in a track tells the two apart.
    """
    lags, pairs = displacements.lags, displacements.pairs
    late = (lags <= longest[:, None]) & (lags > longest[:, None] / 3)
    far = ratio((displacements.sums * late).sum(axis=1), (pairs * late).sum(axis=1))
    near = displacements.msd[np.arange(len(pairs)), (pairs > 0).argmax(axis=1)]
    return ~(far > 2 * near)


def _exponent(displacements: Displacements, longest: np.ndarray) -> np.ndarray:
    """The a of MSD = A t^a + offset."""
    best, _ = displacements.best_shape(displacements.lags ** _EXPONENTS[:, None] - _BLUR, longest)
    return _EXPONENTS[best].round(2)


def _confinement(displacements: Displacements, longest: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The R of MSD = R² (1 - exp(-t / T)) + offset, where the track lasts many times T."""
    shapes = 1 - np.exp(-displacements.lags / _RELAXATIONS[:, None])
    best, plateau = displacements.best_shape(shapes - _BLUR * shapes[:, :1], longest)
    return np.where(points > _VISITS * _RELAXATIONS[best], np.sqrt(plateau.clip(min=0)), np.nan)
