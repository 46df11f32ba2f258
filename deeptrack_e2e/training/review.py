"""After learning from a video: is the model better than it was, and what does it see?"""

import logging
from pathlib import Path

import numpy as np

from deeptrack_e2e import zoo
from deeptrack_e2e.inference.survey import Survey, survey_video
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.models.base import Tracker
from deeptrack_e2e.models.loading import load
from deeptrack_e2e.report.picture import save_reconstructions
from deeptrack_e2e.tracks import Tracks
from deeptrack_e2e.training.video_samples import points_in, read_runs, track_runs

log = logging.getLogger("deeptrack_e2e")
# Weights between the old and the new keep most of the gain and less of what was overlearned.
_SHARES_OF_THE_CHANGE = (0.8, 0.4)
_PICTURE_SIDE = 80


def review(model: Tracker, source: Path, picture: Path) -> None:
    """Keep as much of the change from the default model as leaves the tracks no worse, and draw it."""
    with open_video(source) as video:
        survey, runs = survey_video(video, model.detector()), read_runs(video)
    start = load(zoo.DEFAULT)
    changes = [
        (weight, np.array(old), np.array(weight) - np.array(old))
        for weight, old in zip(_detecting_weights(model), _detecting_weights(start), strict=True)
    ]
    start.reduction = model.reduction
    links_before, ends_before = _continuity(track_runs(runs, start))
    for share in (*_SHARES_OF_THE_CHANGE, 0):
        for weight, old, change in changes:
            weight.assign(old + share * change)
        tracks = track_runs(runs, model)
        links, ends = _continuity(tracks)
        if links >= 0.98 * links_before and ends <= 1.15 * ends_before + 0.002 * links:
            break
    if share:
        log.info(
            "Links: %d before, %d now. Loose ends: %d before, %d now.", links_before, links, ends_before, ends
        )
    else:
        log.info("Training did not improve the tracks, so the model detects as `%s` does.", zoo.DEFAULT)
    _draw(model, runs, tracks, survey, picture)


def _detecting_weights(model: Tracker) -> list:
    """What the exported graph uses. The decoders keep what they learned."""
    return [
        w
        for layer in (model.encoder, model.readout, model.attention.to_keys)
        for w in layer.trainable_weights
    ]


def _continuity(runs: list[Tracks]) -> tuple[int, int]:
    """Links between neighbouring frames, and points without one. Misses and false points both make ends."""
    links = sum(int((tracks.to_dataframe().groupby("particle").frame.diff() == 1).sum()) for tracks in runs)
    return links, sum(map(len, runs)) - links


def _draw(model: Tracker, runs: list[np.ndarray], tracks: list[Tracks], survey: Survey, path: Path) -> None:
    run, found = max(zip(runs, tracks, strict=True), key=lambda pair: len(pair[1]))
    panels = []
    for number in np.unique(np.linspace(0, len(run) - 1, 4).astype(int)):
        frame, points = survey.normalise(run[number]), points_in(found, number, survey.reduction)
        centre = points[len(points) // 2] if len(points) else np.zeros(2)
        corner = np.maximum(
            np.minimum(centre - _PICTURE_SIDE / 2, np.subtract(frame.shape, _PICTURE_SIDE)), 0
        )
        top, left = corner = corner.astype(int)
        crop = frame[top : top + _PICTURE_SIDE, left : left + _PICTURE_SIDE]
        panels.append((crop, np.array(model(crop[None, None, ..., None]))[0, 0, ..., 0], points - corner))
    save_reconstructions(panels, path)
    log.info("Wrote %s, which shows what the model sees", path)
