"""Training clips cut from a user's video. The work is bounded, whatever the video's size."""

import math
import warnings
from typing import Any

import cv2
import numpy as np

from deeptrack_e2e.data.video import Video
from deeptrack_e2e.detection.particles.estimation import Normalisation
from deeptrack_e2e.detection.particles.size import DIAMETERS_A_SIZE
from deeptrack_e2e.errors import InputError, RangeWarning
from deeptrack_e2e.preprocessing.normalisation import without_holes
from deeptrack_e2e.tracks import Tracks
from deeptrack_e2e.training.samples import MIN_SIDE

_PIXELS = 100 * 512**2
_MOST_FRAMES = 300
RUN = 30
_LENGTH = 3
_SIDE = 48
_CLIPS = 2000


def frames_affordable(video: Video) -> int:
    """How many of a video's frames training reads."""
    return int(np.clip(_PIXELS // math.prod(video.shape), _LENGTH, _MOST_FRAMES))


def read_runs(video: Video) -> list[np.ndarray]:
    """The whole of a short video, or runs of consecutive frames from all over a long one."""
    frames = frames_affordable(video)
    length = len(video) if len(video) <= frames else min(frames, RUN)
    starts = np.linspace(0, len(video) - length, min(frames, len(video)) // length).astype(int)
    return [np.array([without_holes(video[start + step]) for step in range(length)]) for start in starts]


def track_runs(runs: list[np.ndarray], model: Any) -> list[Tracks]:
    """Each run's tracks. An empty run is no cause for a warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RangeWarning)
        return [model.track(run) for run in runs]


def cut_clips(
    runs: list[np.ndarray],
    tracks: list[Tracks] | None,
    normalisation: Normalisation,
    rng: np.random.Generator,
) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """Small normalised clips, each with the points of `tracks` that lie in it, if there are tracks."""
    if min(runs[0].shape[1:]) < MIN_SIDE * normalisation.reduction:
        raise InputError(
            f"the video is too small to train on; sides must be {MIN_SIDE * normalisation.reduction} or more"
        )
    length = min(_LENGTH, *map(len, runs))
    windows = sum(len(run) // length for run in runs)
    clips = []
    for number, run in enumerate(runs):
        for start in range(0, len(run) - length + 1, length):
            window = np.array([normalisation.normalise(frame) for frame in run[start : start + length]])
            objects = (
                objects_in(tracks[number], range(start, start + length), normalisation) if tracks else None
            )
            size = np.minimum(window.shape[1:], _SIDE)
            for centre in _centres(window[0], math.ceil(_CLIPS / windows), rng):
                top, left = corner = np.clip(centre - rng.integers(size), 0, window.shape[1:] - size)
                clip = window[:, top : top + size[0], left : left + size[1], None].copy()
                clips.append((clip, None if objects is None else _cropped(objects, corner, size)))
    return [clips[index] for index in rng.permutation(len(clips))]


def _centres(frame: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Pixels drawn mostly where there is something, so that sparse videos don't give empty clips."""
    weight = (np.abs(cv2.GaussianBlur(frame, (0, 0), 1.5)) > 1).ravel() + 1e-3
    drawn = rng.choice(len(weight), count, p=weight / weight.sum())
    return np.transpose(np.unravel_index(drawn, frame.shape))


def objects_in(tracks: Tracks, frames: range, normalisation: Normalisation) -> np.ndarray:
    """Some frames' objects (T, K, 4), as `samples` describes them, in the units of the normalised images."""
    table = tracks.take(np.flatnonzero(np.isin(tracks.columns["frame"], frames))).columns
    unknown = np.full(len(table["y"]), np.nan)
    position = (np.c_[table["y"], table["x"]] + 0.5) / normalisation.reduction - 0.5
    size = table.get("diameter", unknown) / (DIAMETERS_A_SIZE * normalisation.reduction)
    contrast = normalisation.normalised_contrast(
        table.get("contrast", unknown), table.get("background", unknown)
    )
    particles, row = np.unique(table["particle"], return_inverse=True)
    objects = np.full((len(frames), len(particles), 4), np.nan, "float32")
    objects[table["frame"] - frames.start, row] = np.c_[position, size, contrast]
    return objects


def _cropped(objects: np.ndarray, corner: np.ndarray, size: np.ndarray) -> np.ndarray:
    moved = objects - np.array([*corner, 0, 0], "float32")
    inside = ((moved[..., :2] > -1.5) & (moved[..., :2] < size + 0.5)).all(axis=-1)
    moved[~inside] = np.nan
    return np.pad(moved[:, inside.any(axis=0)], [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)
