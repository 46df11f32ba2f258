"""Videos of moving spots, with their true tracks."""

import math
from typing import Any

import numpy as np

from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.simulate.painting import Particle
from deeptrack_e2e.simulate.profiles import RADII
from deeptrack_e2e.tracks import Tracks

BACKGROUND = 100


class SpotVideo(dt.Feature):
    """Gaussian spots that diffuse, swim and blink, under shot noise. They bounce off the edges.

    Resolves to (frames, truth): uint16 photon counts (T, *shape) over a background of 100, and `Tracks`.

    Args:
        frames: T.
        shape: (H, W), or (Z, H, W) for volumes, in which the truth's `z` is in slices.
        count: The number of spots.
        width: Their standard deviation in pixels, at most 6.
        contrast: Their peak over the background's noise, which is 10.
        variety: The standard deviation of the logarithms of the spots' widths and contrasts.
        step: The standard deviation of a Brownian step along each axis, in pixels.
        speed: Pixels a frame along a slowly turning heading.
        blinking: The share of frames in which a spot is off.
        dark: The share of spots that are darker than the background.
        seed: Fixes the video. By default each update draws a new one.
        depth: The distance between slices, in pixels.
        elongation: How many times wider the spots are along z.
    """

    __distributed__ = False

    def __init__(
        self,
        frames: int = 50,
        shape: tuple[int, ...] = (192, 256),
        count: int = 40,
        width: float = 1.6,
        contrast: float = 8.0,
        variety: float = 0.1,
        step: float = 1.2,
        speed: float = 0.0,
        blinking: float = 0.0,
        dark: float = 0.0,
        seed: int | None = None,
        depth: float = 2.0,
        elongation: float = 2.0,
    ):
        settings = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        super().__init__(**settings | {"seed": (lambda: np.random.randint(2**31)) if seed is None else seed})

    def get(
        self, _: Any, frames: int, shape: tuple[int, ...], count: int, seed: int, **spot: Any
    ) -> list[Any]:
        rng = np.random.default_rng(seed)
        heading = rng.uniform(0, 2 * np.pi, count) + np.cumsum(rng.normal(0, 0.1, (frames, count)), axis=0)
        steps = rng.normal(0, spot["step"], (frames, count, len(shape)))
        steps[..., -2:] += spot["speed"] * np.stack([np.sin(heading), np.cos(heading)], axis=-1)
        steps[..., :-2] /= spot["depth"]
        last = np.subtract(shape, 1)
        paths = last - np.abs(
            (rng.uniform(0, last, (count, len(shape))) + np.cumsum(steps, axis=0)) % (2 * last) - last
        )
        widths, gains = np.exp(rng.normal(0, spot["variety"], (2, count)))
        gains[: round(spot["dark"] * count)] *= -1
        paths[rng.random((frames, count)) < spot["blinking"]] = np.nan
        widths, contrasts = spot["width"] * widths, spot["contrast"] * gains
        if len(shape) == 2:
            video = film(paths[:, None], shape, widths, contrasts, rng)
        else:
            widths = np.outer(widths, (spot["elongation"] / spot["depth"], 1, 1))
            video = _film_volumes(paths, shape, widths, contrasts, rng)
        return [video, tracks_of(paths)]


def film(
    paths: np.ndarray,
    shape: tuple[int, ...],
    widths: np.ndarray,
    contrasts: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Photon counts (T, H, W) of n spots on `paths` (T, S, n, 2): S places an exposure, or NaN."""
    particles = [Particle.of(np.exp(-((RADII / width) ** 2) / 2)) for width in widths]
    peaks = contrasts * BACKGROUND**0.5 / paths.shape[1]
    video = np.empty((len(paths), *shape), "uint16")
    for frame, exposure in zip(video, paths, strict=True):
        light = np.full(shape, BACKGROUND, "float32")
        for moment, row in np.argwhere(np.isfinite(exposure[..., 0])):
            particles[row].paint(light, exposure[moment, row], peaks[row])
        frame[:] = rng.poisson(np.maximum(light, 0))
    return video


def _film_volumes(
    paths: np.ndarray,
    shape: tuple[int, ...],
    widths: np.ndarray,
    contrasts: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The same for `paths` (T, n, 3), and `widths` (n, 3) in voxels."""
    video = np.empty((len(paths), *shape), "uint16")
    for volume, places in zip(video, paths, strict=True):
        light = np.full(shape, BACKGROUND, "float32")
        for row in np.flatnonzero(np.isfinite(places[:, 0])):
            low, high = (np.ceil(places[row] + n * widths[row]).clip(0, shape).astype(int) for n in (-4, 4))
            box = tuple(map(slice, low, high, strict=True))
            along = zip(np.ogrid[box], places[row], widths[row], strict=True)
            profile = math.prod(np.exp(-(((voxels - at) / width) ** 2) / 2) for voxels, at, width in along)
            light[box] += contrasts[row] * BACKGROUND**0.5 * profile
        volume[:] = rng.poisson(np.maximum(light, 0))
    return video


def tracks_of(paths: np.ndarray) -> Tracks:
    """Positions (T, n, 2 or 3), NaN where an object is absent, as tracks."""
    frame, row = np.nonzero(np.isfinite(paths[..., 0]))
    *depth, y, x = paths[frame, row].T
    columns = {"frame": frame, "particle": row + 1, "y": y, "x": x, "score": np.ones(len(y))}
    return Tracks(columns | dict(zip("z", depth, strict=False)))
