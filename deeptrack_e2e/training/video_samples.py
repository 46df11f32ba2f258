"""Training clips cut from a user's video. The work is bounded, whatever the video's size."""

import math
import warnings
from typing import Any

import cv2
import numpy as np

from deeptrack_e2e.errors import InputError, RangeWarning
from deeptrack_e2e.inference.normalise import without_holes
from deeptrack_e2e.inference.survey import DIAMETERS_A_SIZE, Survey
from deeptrack_e2e.inference.tracking import track
from deeptrack_e2e.io.frames import Video
from deeptrack_e2e.tracks import Tracks
from deeptrack_e2e.training.samples import MIN_SIDE

_PIXELS = 100 * 512**2
_MOST_FRAMES = 300
_RUN = 30
_LENGTH = 3
_SIDE = 48
_CLIPS = 2000


def read_runs(video: Video) -> list[np.ndarray]:
    """The whole of a short video, or runs of consecutive frames from all over a long one."""
    frames = int(np.clip(_PIXELS // math.prod(video.shape), _LENGTH, _MOST_FRAMES))
    length = len(video) if len(video) <= frames else min(frames, _RUN)
    starts = np.linspace(0, len(video) - length, min(frames, len(video)) // length).astype(int)
    return [np.array([without_holes(video[start + step]) for step in range(length)]) for start in starts]


def track_runs(runs: list[np.ndarray], model: Any) -> list[Tracks]:
    """Each run's tracks. An empty run is no cause for a warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RangeWarning)
        return [track(run, model) for run in runs]


def cut_clips(
    runs: list[np.ndarray], tracks: list[Tracks] | None, survey: Survey, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """Small normalised clips, each with the points of `tracks` that lie in it, if there are tracks."""
    if min(runs[0].shape[1:]) < MIN_SIDE * survey.reduction:
        raise InputError(
            f"the video is too small to train on; sides must be {MIN_SIDE * survey.reduction} or more"
        )
    length = min(_LENGTH, len(runs[0]))
    starts = range(0, len(runs[0]) - length + 1, length)
    clips = []
    for number, run in enumerate(runs):
        for start in starts:
            window = np.array([survey.normalise(frame) for frame in run[start : start + length]])
            frames = range(start, start + length)
            objects = [objects_in(tracks[number], frame, survey) for frame in frames] if tracks else None
            size = np.minimum(window.shape[1:], _SIDE)
            for centre in _centres(window[0], math.ceil(_CLIPS / len(runs) / len(starts)), rng):
                top, left = corner = np.clip(centre - rng.integers(size), 0, window.shape[1:] - size)
                clip = window[:, top : top + size[0], left : left + size[1], None].copy()
                clips.append((clip, _cropped(objects, corner, size) if objects else None))
    return [clips[index] for index in rng.permutation(len(clips))]


def _centres(frame: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Pixels drawn mostly where there is something, so that sparse videos don't give empty clips."""
    weight = (np.abs(cv2.GaussianBlur(frame, (0, 0), 1.5)) > 1).ravel() + 1e-3
    drawn = rng.choice(len(weight), count, p=weight / weight.sum())
    return np.transpose(np.unravel_index(drawn, frame.shape))


def objects_in(tracks: Tracks, frame: int, survey: Survey) -> np.ndarray:
    """A frame's objects (n, 4: y, x, size, contrast) in the units of its normalised image."""
    here = tracks.columns["frame"] == frame
    y, x, diameter, contrast = (tracks.columns[name][here] for name in ("y", "x", "diameter", "contrast"))
    position = (np.c_[y, x] + 0.5) / survey.reduction - 0.5
    return np.c_[position, diameter / (DIAMETERS_A_SIZE * survey.reduction), contrast / survey.noise]


def _cropped(frames: list[np.ndarray], corner: np.ndarray, size: np.ndarray) -> np.ndarray:
    moved = [objects - [*corner, 0, 0] for objects in frames]
    inside = [rows[((rows[:, :2] > -1.5) & (rows[:, :2] < size + 0.5)).all(axis=1)] for rows in moved]
    padded = np.full((len(frames), 1 + max(map(len, inside)), 4), np.nan, "float32")
    for frame, rows in zip(padded, inside, strict=True):
        frame[: len(rows)] = rows
    return padded
