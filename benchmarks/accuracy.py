"""Compare whole trackers, from video to tracks, on the project's simulations.

    python benchmarks/accuracy.py [--adapt] [SCENE ...]

Prints link F1 as a Markdown table. The peers get the detection and linking settings that score best
against the truth. `--adapt` adds the model that `train mvae --data` makes of each video.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import pandas as pd
from linking import FRAMES, SIDE, by_laptrack, by_trackpy
from scipy import ndimage
from scipy.spatial import cKDTree
from scipy.special import erfc

from deeptrack_e2e import track
from deeptrack_e2e.metrics import gated_metrics
from deeptrack_e2e.simulate import SpotVideo
from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.simulate.painting import Particle
from deeptrack_e2e.simulate.profiles import RADII
from deeptrack_e2e.simulate.spots import tracks_of

SEED = 7
SPOT = np.exp(-((RADII / 1.5) ** 2) / 2)
Scene = tuple[np.ndarray, pd.DataFrame]
Finder = Callable[[np.ndarray], pd.DataFrame]


def spots(**settings: Any) -> Scene:
    video, truth = SpotVideo(frames=FRAMES, shape=(SIDE, SIDE), seed=SEED, **settings).resolve()
    return video, truth.to_dataframe()


def defocused(count: int = 24) -> Scene:
    """Mie spheres above and below the focus, by DeepTrack's optics."""
    rng = np.random.default_rng(SEED)
    paths = rng.uniform(25, SIDE - 25, (count, 2)) + np.cumsum(rng.normal(0, 2, (FRAMES, count, 2)), axis=0)
    looks = {"z": rng.uniform(-9, 9, count) * dt.units.um, "radius": rng.uniform(0.4e-6, 0.6e-6, count)}
    optics = dt.Brightfield(NA=0.6, magnification=1, resolution=0.25e-6, output_region=(0, 0, SIDE, SIDE))
    frames = []
    for places in paths:
        spheres = [
            dt.MieSphere(position=place, refractive_index=1.5, z=z, radius=radius)
            for place, z, radius in zip(places, looks["z"], looks["radius"], strict=True)
        ]
        frames.append(optics(dt.Combine(spheres)).resolve()[..., 0] + rng.normal(0, 0.03, (SIDE, SIDE)))
    return np.array(frames, "float32"), tracks_of(paths).to_dataframe()


def painted(paths: np.ndarray, profile: np.ndarray) -> np.ndarray:
    light, particle = np.zeros((FRAMES, SIDE, SIDE)), Particle.of(profile)
    for frame, places in zip(light, paths, strict=True):
        for place in places:
            particle.paint(frame, place, 1)
    return light


def in_nuclei() -> Scene:
    """Spots with a third of the brightness of the nuclei that they lie in."""
    rng, centres = np.random.default_rng(SEED), SIDE / 3 * (np.indices((3, 3)).reshape(2, -1).T + 0.5)
    outside = cKDTree(centres).query(np.moveaxis(np.indices((SIDE, SIDE)), 0, -1))[0] > 36
    starts = centres.repeat(6, axis=0) + rng.uniform(-20, 20, (54, 2))
    paths = starts + rng.normal(0, 0.8, (FRAMES, 54, 2)).cumsum(axis=0)
    light = 10 + 300 * ndimage.gaussian_filter(1.0 - outside, 1.5) + 100 * painted(paths, SPOT)
    return rng.poisson(light).astype("float32"), tracks_of(paths).to_dataframe()


def emccd(count: int = 50) -> Scene:
    """Peaks of ten photons on half a photon, with the noise of electron multiplication."""
    rng = np.random.default_rng(SEED)
    paths = rng.uniform(20, SIDE - 20, (count, 2)) + rng.normal(0, 1.5, (FRAMES, count, 2)).cumsum(axis=0)
    electrons = rng.gamma(rng.poisson(0.5 + 10 * painted(paths, SPOT)), 30)
    return rng.normal(500 + electrons, 8).astype("float32"), tracks_of(paths).to_dataframe()


def crystal(spacing: float = 11.0) -> Scene:
    """Fluorescent discs that nearly touch, with vacancies."""
    rng, (row, column) = np.random.default_rng(SEED), np.indices((25, 22)).reshape(2, -1)
    sites = (8 + spacing * np.c_[row * 0.866, column + row % 2 / 2])[rng.random(len(row)) > 0.05]
    paths = sites + rng.normal(0, 0.4, (FRAMES, *sites.shape))
    light = 30 + 100 * painted(paths, erfc(RADII - 0.43 * spacing) / 2)
    return rng.poisson(light).astype("float32"), tracks_of(paths).to_dataframe()


SCENES: dict[str, Callable[[], Scene]] = {
    "dim": partial(spots, count=60, contrast=2.2, width=1.7),
    "dense": partial(spots, count=400, contrast=12, width=1.3),
    "directed": partial(spots, count=130, speed=6, step=0.8),
    "blinking": partial(spots, count=80, blinking=0.15),
    "mixed": partial(spots, count=60, step=5, variety=0.3, width=2, contrast=6, dark=0.4),
    "defocused": defocused,
    "in nuclei": in_nuclei,
    "EMCCD": emccd,
    "crystal": crystal,
}


def trackpy_finders() -> Iterator[Finder]:
    import trackpy

    for diameter, noise in product((5, 7, 11), (0.7, 1.3)):
        yield partial(trackpy.locate, diameter=diameter, noise_size=noise, separation=3, characterize=False)


def laplacian_finders() -> Iterator[Finder]:
    """TrackMate's detector: peaks of the Laplacian of Gaussian, placed by a parabola."""

    def find(frame: np.ndarray, sigma: float) -> pd.DataFrame:
        response = -ndimage.gaussian_laplace(frame, sigma)
        inner = np.pad(np.ones(np.subtract(frame.shape, 2), bool), 1)
        peaks = np.argwhere(inner & (response > 0) & (response == ndimage.maximum_filter(response, 3)))
        height, places = response[tuple(peaks.T)], peaks.astype(float)
        for axis, step in enumerate(np.eye(2, dtype=int)):
            before, after = (response[tuple((peaks + sign * step).T)] for sign in (-1, 1))
            places[:, axis] += (after - before) / (2 * (2 * height - before - after) + 1e-12)
        return pd.DataFrame({"y": places[:, 0], "x": places[:, 1], "mass": height})

    return (partial(find, sigma=sigma) for sigma in (1, 1.3, 1.7, 2.2, 3))


def tuned_points(video: np.ndarray, truth: pd.DataFrame, finders: Iterator[Finder]) -> pd.DataFrame:
    """The points of the finder, the signs and the brightness threshold with the best detection F1."""
    trials, true_places = [], cKDTree(truth[["frame", "y", "x"]] * [100, 1, 1])
    # trackpy finds nothing near an edge, so frames are padded.
    padded = np.pad(video - np.median(video), [(0, 0), (8, 8), (8, 8)])
    for find in finders:
        bright, dark = (
            pd.concat(find(sign * frame).assign(frame=number) for number, frame in enumerate(padded))
            for sign in (1, -1)
        )
        for points in (bright, pd.concat([bright, dark])):
            points = points.nlargest(2 * len(truth), "mass")[["frame", "y", "x"]] - [0, 8, 8]
            distance, nearest = true_places.query(points * [100, 1, 1], distance_upper_bound=3)
            hits = np.cumsum((distance < 3) & ~pd.Series(nearest).duplicated().to_numpy())
            f1 = 2 * hits / (np.arange(len(points)) + 1 + len(truth))
            trials.append((f1.max(), points.head(f1.argmax() + 1)))
    return max(trials, key=lambda trial: trial[0])[1].sort_values("frame").reset_index(drop=True)


def adapted(video: np.ndarray) -> Any:
    """The model that `train mvae --data` makes of a video."""
    from deeptrack_e2e import load
    from deeptrack_e2e.models.mvae.job import train_mvae

    with TemporaryDirectory() as folder:
        source, model = Path(folder, "video.npy"), Path(folder, "model.keras")
        np.save(source, video)
        train_mvae(model, source)
        return load(model)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(SCENES)))
@click.option("--adapt", is_flag=True)
def main(names: tuple[str, ...], adapt: bool) -> None:
    columns = ["Scene", "trackpy", "LoG and LapTrack", "Ours"]
    columns += ["After `train --data`"] * adapt
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for name in names or SCENES:
        video, truth = SCENES[name]()
        results = [
            list(by_trackpy(tuned_points(video, truth, trackpy_finders()))),
            list(by_laptrack(tuned_points(video, truth, laplacian_finders()))),
            [track(video)],
            *([[track(video, adapted(video))]] if adapt else []),
        ]
        best = [max(gated_metrics(found, truth)["link_f1"] for found in tries) for tries in results]
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in best)} |", flush=True)


if __name__ == "__main__":
    main()
