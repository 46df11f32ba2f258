"""After learning from a video: is the model better than it was, and what does it see?"""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from deeptrack_e2e.detection.particles.estimation import scale_for
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.models.loading import load
from deeptrack_e2e.models.points import PointTracker
from deeptrack_e2e.preprocessing.particles import Scale
from deeptrack_e2e.report.picture import save_reconstructions
from deeptrack_e2e.runtime import registry
from deeptrack_e2e.tracks import Tracks
from deeptrack_e2e.training.pseudo_labels import pseudo_labels
from deeptrack_e2e.training.video_samples import objects_in, read_runs, track_runs

log = logging.getLogger("deeptrack_e2e")
# Weights between the old and the new keep most of the gain and less of what was overlearned.
_SHARES_OF_THE_CHANGE = (0.6, 1)
_END_COST = 2
_PICTURE_SIDE = 80


@dataclass(frozen=True)
class Continuity:
    """What can be said of tracks without a truth.

    Attributes:
        links: Links between neighbouring frames, among the `pseudo_labels`. Missed objects lower it.
        ends: Points without such a link. Misses and false points both raise it.
        squared_step: The links' median squared length. Position noise raises it.
    """

    links: int
    ends: int
    squared_step: float

    @classmethod
    def of(cls, runs: list[Tracks], voxel: tuple[float, ...]) -> Self:
        steps = pd.concat(
            pseudo_labels(tracks, voxel).to_dataframe().groupby("particle")[["frame", "y", "x"]].diff()
            for tracks in runs
        )
        links = steps[steps.frame == 1]
        ends = sum(map(len, runs)) - len(links)
        return cls(len(links), ends, (links.y**2 + links.x**2).median() if len(links) else 0)

    def gain_over(self, other: Self) -> float:
        """A false track has links too, so fewer ends make up for fewer links. Nothing does for noise."""
        gain = self.links - other.links + _END_COST * (other.ends - self.ends)
        return gain if self.squared_step <= 1.1 * other.squared_step else -np.inf


def review(model: PointTracker, source: Any, picture: Path) -> None:
    """Keep as much of the change from the default model as gives the best tracks, and draw it."""
    with open_video(source) as video:
        scale, voxel = scale_for(video, model.spec()), video.voxel
        runs, name = read_runs(video, scale), registry.default_for(model.rank)
    start = load(name)
    changes = [
        (weight, np.array(old), np.array(weight) - np.array(old))
        for weight, old in zip(_detecting_weights(model), _detecting_weights(start), strict=True)
    ]
    start.reduction = model.reduction
    first = track_runs(runs, start, voxel)
    before = Continuity.of(first, voxel)

    def blend(share: float) -> None:
        for weight, old, change in changes:
            weight.assign(old + share * change)

    trials = []
    for share in _SHARES_OF_THE_CHANGE:
        blend(share)
        tracks = track_runs(runs, model, voxel)
        trials.append((share, tracks, Continuity.of(tracks, voxel)))
    # Counts vary by chance. Only a larger difference speaks for more of the change, or for none.
    chance, best = np.sqrt(before.ends), max(trial[2].gain_over(before) for trial in trials)
    share, tracks, now = next(trial for trial in trials if trial[2].gain_over(before) >= best - chance)
    if now.gain_over(before) < -chance:
        share, tracks = 0, first
    blend(share)
    if share:
        log.info(
            f"Links went from {before.links} to {now.links}, loose ends from {before.ends} to {now.ends}."
        )
    else:
        log.info("Training did not improve the tracks, so the model detects as `%s` does.", name)
    _draw(model, runs, tracks, scale, picture)


def _detecting_weights(model: PointTracker) -> list:
    """What the exported graph uses. The decoders keep what they learned."""
    layers = model.finder, model.attention.to_keys
    return [weight for layer in layers for weight in layer.trainable_weights]


def _draw(
    model: PointTracker,
    runs: list[np.ndarray],
    tracks: list[Tracks],
    scale: Scale,
    path: Path,
) -> None:
    run, found = max(zip(runs, tracks, strict=True), key=lambda pair: len(pair[1]))
    panels = []
    for number in np.unique(np.linspace(0, len(run) - 1, 4).astype(int)):
        frame, unit = scale.shown(run[number])
        points = objects_in(found, range(number, number + 1), scale, unit[None])[0, :, :-2]
        centre = points[len(points) // 2] if len(points) else np.zeros(frame.ndim)
        corner = np.maximum(
            np.minimum(centre - _PICTURE_SIDE / 2, np.subtract(frame.shape, _PICTURE_SIDE)), 0
        ).astype(int)
        crop = frame[tuple(map(slice, corner, corner + _PICTURE_SIDE, strict=True))]
        both = [crop, np.array(model(crop[None, None, ..., None]))[0, 0, ..., 0]]
        if crop.ndim == 3:
            both = [
                np.take_along_axis(each, np.abs(each).argmax(axis=0, keepdims=True), 0)[0] for each in both
            ]
        points = (points - corner)[
            (np.abs(points - corner - np.divide(crop.shape, 2)) < np.divide(crop.shape, 2) + 1).all(axis=1)
        ]
        panels.append((both[0], both[1], points[:, -2:]))
    save_reconstructions(panels, path)
    log.info("Wrote %s, which shows what the model sees", path)
