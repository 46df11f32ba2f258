"""Training clips cut from a user's video. The work is bounded, whatever the video's size."""

import math
import warnings
from typing import Any

import numpy as np
from scipy import ndimage

from deeptrack_e2e.data.video import Video
from deeptrack_e2e.detection.particles.size import DIAMETERS_A_SIZE
from deeptrack_e2e.errors import InputError, RangeWarning
from deeptrack_e2e.preprocessing.particles import Scale
from deeptrack_e2e.tracks import Tracks
from deeptrack_e2e.training.samples import MIN_SIDE

_PIXELS = 100 * 512**2
_MOST_FRAMES = 300
RUN = 30
_LENGTH = 3
# By rank, a clip's side, how many clips there are, and the part of a reduced frame that is read.
_SIDE, _CLIPS = {2: 48, 3: 32}, {2: 2000, 3: 400}
_READ = {2: (4096, 4096), 3: (96, 256, 256)}


def frames_affordable(video: Video) -> int:
    """How many of a video's frames training reads."""
    return int(np.clip(_PIXELS // math.prod(video.shape), _LENGTH, _MOST_FRAMES))


def read_runs(video: Video, scale: Scale) -> list[np.ndarray]:
    """The whole of a short video, or runs of consecutive frames from all over a long one.

    Of a large volume, the middle is read.
    """
    frames = frames_affordable(video)
    length = len(video) if len(video) <= frames else min(frames, RUN)
    starts = np.linspace(0, len(video) - length, min(frames, len(video)) // length).astype(int)
    margins = np.maximum(video.shape - np.multiply(_READ[len(video.shape)], scale.factors), 0) // 2
    box = tuple(map(slice, margins.tolist(), (video.shape - margins).tolist(), strict=True))
    return [np.array([video[start + step][box] for step in range(length)]) for start in starts]


def track_runs(runs: list[np.ndarray], model: Any, voxel: tuple[float, ...]) -> list[Tracks]:
    """Each run's tracks. An empty run is no cause for a warning."""
    deep = {"z": "all", "pixel_size": 1, "voxel_depth": voxel[0]} if len(voxel) == 3 else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RangeWarning)
        return [model.track(run, **deep) for run in runs]


def cut_clips(
    runs: list[np.ndarray], tracks: list[Tracks] | None, scale: Scale, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """Small normalised clips, each with the points of `tracks` that lie in it, if there are tracks."""
    if min(runs[0].shape[-2:]) < MIN_SIDE * scale.reduction:
        raise InputError(
            f"the video is too small to train on; sides must be {MIN_SIDE * scale.reduction} or more"
        )
    length, rank = min(_LENGTH, *map(len, runs)), len(scale.factors)
    windows = sum(len(run) // length for run in runs)
    clips = []
    for number, run in enumerate(runs):
        for start in range(0, len(run) - length + 1, length):
            window, units = map(np.array, zip(*map(scale.shown, run[start : start + length]), strict=True))
            objects = (
                objects_in(tracks[number], range(start, start + length), scale, units) if tracks else None
            )
            size = np.minimum(window.shape[1:], _SIDE[rank])
            for centre in _centres(window[0], math.ceil(_CLIPS[rank] / windows), rng):
                corner = np.clip(centre - rng.integers(size), 0, window.shape[1:] - size)
                clip = window[(slice(None), *map(slice, corner, corner + size, strict=True), None)].copy()
                clips.append((clip, None if objects is None else _cropped(objects, corner, size)))
    return [clips[index] for index in rng.permutation(len(clips))]


def _centres(frame: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Pixels drawn mostly where there is something, so that sparse videos don't give empty clips."""
    weight = (np.abs(ndimage.gaussian_filter(frame, 1.5)) > 1).ravel() + 1e-3
    drawn = rng.choice(len(weight), count, p=weight / weight.sum())
    return np.transpose(np.unravel_index(drawn, frame.shape))


def objects_in(tracks: Tracks, frames: range, scale: Scale, units: np.ndarray) -> np.ndarray:
    """Some frames' objects, as `samples` describes them, where `units` are those of the normalised pixels."""
    table = tracks.take(np.flatnonzero(np.isin(tracks.columns["frame"], frames))).columns
    unknown, time = np.full(len(table["y"]), np.nan), table["frame"] - frames.start
    position = (np.transpose([table[axis] for axis in "zyx"[4 - units.ndim :]]) + 0.5) / scale.factors - 0.5
    size = table.get("diameter", unknown) / (DIAMETERS_A_SIZE * scale.reduction)
    pixel = np.clip(position, 0, np.subtract(units.shape[1:], 1)).astype(int)
    particles, row = np.unique(table["particle"], return_inverse=True)
    objects = np.full((len(frames), len(particles), units.ndim + 1), np.nan, "float32")
    objects[time, row] = np.c_[position, size, table.get("contrast", unknown) / units[(time, *pixel.T)]]
    return objects


def _cropped(objects: np.ndarray, corner: np.ndarray, size: np.ndarray) -> np.ndarray:
    moved = objects - np.array([*corner, 0, 0], "float32")
    inside = ((moved[..., :-2] > -1.5) & (moved[..., :-2] < size + 0.5)).all(axis=-1)
    moved[~inside] = np.nan
    return np.pad(moved[:, inside.any(axis=0)], [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)
