"""Recall and position error by distance from the centre."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from deeptrack_e2e.api.networks import load_network
from deeptrack_e2e.bias.saliency import saliency_differences
from deeptrack_e2e.bias.views import Views
from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.spec import CellSpec
from deeptrack_e2e.io.video import flat, open_video
from deeptrack_e2e.runtime import registry
from deeptrack_e2e.runtime.network import Network
from deeptrack_e2e.runtime.parallel import on_threads
from deeptrack_e2e.tracks import Tracks

BANDS = 10
_FEWEST_VIEWS, _PIXELS, _VIEWS_A_BATCH = 1000, 20_000_000, 20
_GATE, _FITTING_ROUNDS = 3.0, 10
_SCENE_SEED = 2027


@dataclass(frozen=True)
class Bias:
    """How a model does across the frame.

    Attributes:
        sightings: One row for each object in each view: the `object`'s number, its `y` and `x` from -1 to 1,
            its `band`, whether it was `found`, and the `error` in pixels.
        saliency: By shift (y, x) from edge to edge: how much the map of the pixels that matter to an object
            differs from that in the centre, from 0 to 1.
        side: Of a view, in pixels.
    """

    sightings: pd.DataFrame
    saliency: np.ndarray
    side: int

    def bands(self) -> pd.DataFrame:
        """By square band, from the centre (0) to the edge (1): `objects`, `recall` and the median `error`.

        Recall is what it would be if each band had the same share of the objects that are hard to find.
        """
        table, effect = self.sightings, 0.0
        # Least squares, for found = the object's ease + the band's effect.
        for _ in range(_FITTING_ROUNDS):
            ease = (table.found - effect).groupby(table.object).transform("mean")
            effect = (table.found - ease).groupby(table.band).transform("mean")
        by_band = table.assign(recall=np.clip(ease.mean() + effect, 0, 1)).groupby("band")
        return by_band.agg(objects=("found", "size"), recall=("recall", "mean"), error=("error", "median"))

    def save(self, path: str | PathLike[str]) -> None:
        """Draw the map, the bands and the saliency differences."""
        from deeptrack_e2e.bias.picture import save_bias

        save_bias(self.sightings, self.bands(), self.saliency, self.side, Path(path))


def measure_bias(model: Any, video: Any = None, seed: int = 0, **selection: Any) -> Bias:
    """Move a small view over a video, so that the same objects are seen in every band.

    Args:
        model: A zoo name, a `.keras` file or a tracker.
        video: Anything that `track` reads. Its objects are those that the model finds in the whole frames.
            By default, a simulation that suits the model, with its true objects.
        seed: Fixes the views and the simulation.
        **selection: As `track` takes it.
    """
    network, rng = load_network(model), np.random.default_rng(seed)
    video, truth = _simulation(model, network, _SCENE_SEED + seed) if video is None else (video, None)
    with flat(open_video(video, **selection)) as opened:
        views = Views(opened, network, truth)
    places = _places(views, rng)
    batches = [places[first : first + _VIEWS_A_BATCH] for first in range(0, len(places), _VIEWS_A_BATCH)]
    pieces = list(on_threads(lambda batch: views.find([views.cut(*place) for place in batch]), batches))
    for index, piece in enumerate(pieces):
        piece.frame[:] += index * _VIEWS_A_BATCH
    candidates = Detections.concatenate(pieces)
    kept = views.accepted(candidates)
    view, position = candidates.frame[kept], candidates.position[kept]
    rows = [_sightings(views, *place, position[view == n]) for n, place in enumerate(places)]
    number, y, x, error = np.concatenate(rows).T
    band = np.minimum(np.maximum(np.abs(y), np.abs(x)) * BANDS // 1, BANDS - 1) / BANDS
    table = pd.DataFrame(
        {
            "object": number.astype(int),
            "y": y,
            "x": x,
            "band": band,
            "found": np.isfinite(error),
            "error": error,
        }
    )
    return Bias(table, saliency_differences(views), views.side)


def _places(views: Views, rng: np.random.Generator) -> list[tuple[int, np.ndarray]]:
    """Each view is aimed so that one object falls in a chosen band, or the inner ones would be empty."""
    count, last = max(_FEWEST_VIEWS, _PIXELS // views.side**2), np.subtract(views.shape, views.side)
    direction = rng.uniform(-1, 1, (count, 2))
    aim = direction / np.abs(direction).max(axis=1, keepdims=True) * rng.random((count, 1))
    objects = views.objects[rng.integers(len(views.objects), size=count)]
    corners = np.clip(np.rint(objects[:, 1:] + 0.5 - (aim + 1) * views.side / 2), 0, last).astype(int)
    return list(zip(objects[:, 0].astype(int).tolist(), corners, strict=True))


def _sightings(views: Views, frame: int, corner: np.ndarray, found: np.ndarray) -> np.ndarray:
    rows, places = views.expected(frame, corner)
    distance, gate = np.linalg.norm(places[:, None] - found, axis=-1), max(_GATE, views.diameter / 3)
    theirs, ours = linear_sum_assignment(np.minimum(distance, gate))
    error = np.full(len(places), np.nan)
    error[theirs] = np.where(distance[theirs, ours] < gate, distance[theirs, ours], np.nan)
    # A cell's band is that of its whole, or the outer ones would be empty.
    whole = views.objects[rows, 1:] - corner
    return np.c_[rows, (whole + 0.5) * 2 / views.side - 1, error]


def _simulation(model: Any, network: Network, seed: int) -> tuple[np.ndarray, Tracks]:
    from deeptrack_e2e.simulate import SpotVideo, mie_clips
    from deeptrack_e2e.simulate.named import with_truth
    from deeptrack_e2e.simulate.spots import tracks_of

    if isinstance(network.spec, CellSpec):
        name = "yeast-phase" if network.spec.lineage == "budding" else "nuclei"
        return with_truth(name, frames=12, side=384, count=60, seed=seed)
    if isinstance(model, str) and model in registry.manifest() and model.endswith("-mie"):
        np.random.seed(seed)
        clips = mie_clips(sequence_length=1, image_size=160, with_positions=True)
        frames, positions = zip(*(clips.update()() for _ in range(12)), strict=True)
        paths = np.full((12, max(len(p[0]) for p in positions), 2), np.nan)
        for row, (places,) in zip(paths, positions, strict=True):
            row[: len(places)] = places
        return np.concatenate(frames), tracks_of(paths)
    low, high = network.spec.diameter_range or (5, 5)
    width = min((low * high) ** 0.5 * (network.spec.reduction or 1) / 3, 6)
    return SpotVideo(12, (320, 320), round(250 / width**2), width, seed=seed).resolve()
