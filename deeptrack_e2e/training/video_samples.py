"""Training clips cut from a user's video."""

import math

import cv2
import numpy as np

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.inference.normalise import without_holes
from deeptrack_e2e.inference.survey import Survey
from deeptrack_e2e.io.frames import Video
from deeptrack_e2e.training.samples import MIN_SIDE

_LENGTH = 3
_SIDE = 48
_WINDOWS = 100
_CLIPS = 2000


def cut_clips(video: Video, survey: Survey, rng: np.random.Generator) -> list[tuple[np.ndarray, None]]:
    """A fixed number of small normalised clips from all over the video, whatever its size."""
    if min(video.shape) < MIN_SIDE * survey.reduction:
        raise InputError(
            f"{video.name} is too small to train on; sides must be {MIN_SIDE * survey.reduction} or more"
        )
    length = min(_LENGTH, len(video))
    starts = sorted(
        {
            frame // length * length
            for frame in video.spread(_WINDOWS)
            if frame // length < len(video) // length
        }
    )
    clips: list[tuple[np.ndarray, None]] = []
    for start in starts:
        window = np.array([survey.normalise(without_holes(video[start + step])) for step in range(length)])
        height, width = size = np.minimum(window.shape[1:], _SIDE)
        for centre in _centres(window[0], math.ceil(_CLIPS / len(starts)), rng):
            top, left = np.clip(centre - rng.integers(size), 0, window.shape[1:] - size)
            clips.append((window[:, top : top + height, left : left + width, None].copy(), None))
    return clips


def _centres(frame: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Pixels drawn mostly where there is something, so that sparse videos don't give empty clips."""
    weight = (np.abs(cv2.GaussianBlur(frame, (0, 0), 1.5)) > 1).ravel() + 1e-3
    return np.transpose(
        np.unravel_index(rng.choice(len(weight), count, p=weight / weight.sum()), frame.shape)
    )
