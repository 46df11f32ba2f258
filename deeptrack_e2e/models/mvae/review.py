"""After learning from a video: is the model better than it was, and what does it see?"""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from deeptrack_e2e.detection.particles.estimation import Normalisation, estimate_normalisation
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.models.loading import load
from deeptrack_e2e.models.points import PointTracker
from deeptrack_e2e.report.picture import save_reconstructions
from deeptrack_e2e.runtime import registry
from deeptrack_e2e.tracks import Tracks
from deeptrack_e2e.training.video_samples import objects_in, read_runs, track_runs

log = logging.getLogger("deeptrack_e2e")
# Weights between the old and the new keep most of the gain and less of what was overlearned.
_SHARES_OF_THE_CHANGE = (0.8, 0.4)
_PICTURE_SIDE = 80


@dataclass(frozen=True)
class Continuity:
    """What can be said of tracks without a truth.

    Attributes:
        links: Links between neighbouring frames. Missed objects lower it.
        ends: Points without such a link. Misses and false points both raise it.
        squared_step: The links' median squared length. Position noise raises it.
    """

    links: int
    ends: int
    squared_step: float

    @classmethod
    def of(cls, runs: list[Tracks]) -> Self:
        steps = pd.concat(
            tracks.to_dataframe().groupby("particle")[["frame", "y", "x"]].diff() for tracks in runs
        )
        links = steps[steps.frame == 1]
        return cls(
            len(links), len(steps) - len(links), (links.y**2 + links.x**2).median() if len(links) else 0
        )

    def is_as_good_as(self, other: Self) -> bool:
        """Within what chance gives between two equally good models."""
        return (
            self.links >= 0.98 * other.links
            and self.ends <= 1.15 * other.ends + 0.002 * other.links
            and self.squared_step <= 1.1 * other.squared_step
        )


def review(model: PointTracker, source: Any, picture: Path) -> None:
    """Keep as much of the change from the default model as leaves the tracks no worse, and draw it."""
    with open_video(source) as video:
        normalisation, runs = estimate_normalisation(video, model.spec()), read_runs(video)
    start = load(registry.DEFAULT)
    changes = [
        (weight, np.array(old), np.array(weight) - np.array(old))
        for weight, old in zip(_detecting_weights(model), _detecting_weights(start), strict=True)
    ]
    start.reduction = model.reduction
    before = Continuity.of(track_runs(runs, start))
    for share in (*_SHARES_OF_THE_CHANGE, 0):
        for weight, old, change in changes:
            weight.assign(old + share * change)
        tracks = track_runs(runs, model)
        now = Continuity.of(tracks)
        if now.is_as_good_as(before):
            break
    if share:
        log.info(
            f"Links went from {before.links} to {now.links}, loose ends from {before.ends} to {now.ends}."
        )
    else:
        log.info("Training did not improve the tracks, so the model detects as `%s` does.", registry.DEFAULT)
    _draw(model, runs, tracks, normalisation, picture)


def _detecting_weights(model: PointTracker) -> list:
    """What the exported graph uses. The decoders keep what they learned."""
    layers = model.encoder, model.screen, model.readout, model.attention.to_keys
    return [weight for layer in layers for weight in layer.trainable_weights]


def _draw(
    model: PointTracker,
    runs: list[np.ndarray],
    tracks: list[Tracks],
    normalisation: Normalisation,
    path: Path,
) -> None:
    run, found = max(zip(runs, tracks, strict=True), key=lambda pair: len(pair[1]))
    panels = []
    for number in np.unique(np.linspace(0, len(run) - 1, 4).astype(int)):
        frame, points = (
            normalisation.normalise(run[number]),
            objects_in(found, range(number, number + 1), normalisation)[0, :, :2],
        )
        centre = points[len(points) // 2] if len(points) else np.zeros(2)
        corner = np.maximum(
            np.minimum(centre - _PICTURE_SIDE / 2, np.subtract(frame.shape, _PICTURE_SIDE)), 0
        )
        top, left = corner = corner.astype(int)
        crop = frame[top : top + _PICTURE_SIDE, left : left + _PICTURE_SIDE]
        panels.append((crop, np.array(model(crop[None, None, ..., None]))[0, 0, ..., 0], points - corner))
    save_reconstructions(panels, path)
    log.info("Wrote %s, which shows what the model sees", path)
