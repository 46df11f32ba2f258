"""How each track moves, in pixels and frames."""

import numpy as np

from deeptrack_e2e.analysis.directed import directed
from deeptrack_e2e.analysis.msd import Displacements, best_last_lag, lags_to, noise_ratio
from deeptrack_e2e.analysis.paths import Paths, ratio

_FEWEST_FOR_D, _FEWEST_FOR_SHAPE = 5, 20
_EXPONENTS = np.arange(0.05, 2.001, 0.01)
_RELAXATIONS = np.geomspace(0.5, 1e4, 160)
_VISITS = 25  # relaxation times that a track must last before a plateau is more than chance
_BETTER = 2  # both the difference and the ratio of two misfits
_BLUR = 1 / 3  # of one frame's displacement: the most that an exposure takes off the offset
_TRACKS_AT_ONCE = 5000


def motion(paths: Paths) -> dict[str, np.ndarray]:
    """The columns `D, D_error, noise, exponent, confinement_radius, flag`."""
    longest = np.maximum(paths.points // 4, 2)
    displacements = Displacements.of(paths, lags_to(longest.max(initial=2)))
    columns = _diffusion(paths, displacements, longest)
    heads = directed(paths, columns["D"] * paths.stride)
    columns = {name: np.where(heads, np.nan, values) for name, values in columns.items()}
    short = paths.points < _FEWEST_FOR_SHAPE
    flag = np.select(
        [heads, short, _lost_in_noise(displacements, longest)], ["directed", "short", "noise"], "ok"
    )
    exponent, radius = np.full((2, len(flag)), np.nan)
    clear = np.flatnonzero(~short & (flag != "noise"))
    for tracks in np.array_split(clear, len(clear) // _TRACKS_AT_ONCE + 1):
        some = displacements.take(tracks)
        exponent[tracks] = _exponent(some, longest[tracks])
        radius[tracks] = _confinement(some, longest[tracks], paths.points[tracks])
    return columns | {"exponent": exponent, "confinement_radius": radius, "flag": flag}


def speed(paths: Paths) -> np.ndarray:
    """For each track, the length of its steps between consecutive frames over the time that they took."""
    earlier, later = paths.pairs(1)
    length = np.linalg.norm(paths.position[later] - paths.position[earlier], axis=1)
    track, time = paths.track[earlier], paths.clock[later] - paths.clock[earlier]
    return ratio(paths.total(track, length), paths.total(track, time)) / paths.stride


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
    return _EXPONENTS[_power_law(displacements, longest)[0]].round(2)


def _power_law(displacements: Displacements, longest: np.ndarray) -> tuple[np.ndarray, ...]:
    return displacements.best_shape(displacements.times ** _EXPONENTS[:, None] - _BLUR, longest)


def _confinement(displacements: Displacements, longest: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The R of MSD = R² (1 - exp(-t / T)) + offset, where the track lasts many times T.

    Sub-diffusion bends the curve too, so the plateau must fit clearly better than any power law.
    """
    shapes = 1 - np.exp(-displacements.times / _RELAXATIONS[:, None])
    best, plateau, misfit = displacements.best_shape(shapes - _BLUR * shapes[:, :1], longest)
    rival = _power_law(displacements, longest)[-1]
    clear = (rival - misfit > _BETTER) & (rival > _BETTER * misfit)
    return np.where(clear & (points > _VISITS * _RELAXATIONS[best]), np.sqrt(plateau.clip(min=0)), np.nan)
