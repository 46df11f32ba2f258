"""From a stream of frames to entities."""

import math
import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from tqdm import tqdm

from deeptrack_e2e.inference.detector import Detector
from deeptrack_e2e.inference.normalise import without_holes
from deeptrack_e2e.inference.photometry import measure_intensity
from deeptrack_e2e.inference.survey import DIAMETERS_A_SIZE, Survey
from deeptrack_e2e.io.frames import Video
from deeptrack_e2e.tracks import Entities

# Weak candidates go to the linker too, which keeps those that continue a track.
_MIN_SCORE, _MIN_PAIR_SCORE = 0.05, 0.02
_COINCIDING_PAIR_SCORE = 0.3
_PIXELS_A_BATCH = 512**2
_MAX_THREADS = 8


def detect_entities(video: Video, detector: Detector, survey: Survey, progress: bool = False) -> Entities:
    """Every candidate that the model finds, with its measurements and its `key` for link scores."""
    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    pieces: list[Entities] = []
    running: deque[Future[Entities]] = deque()
    bar = tqdm(
        desc=video.name, total=len(video), unit="frame", disable=not progress, delay=1, mininterval=0.5
    )
    with bar, ThreadPoolExecutor(threads) as pool:
        for first, frames in _batches(video):
            running.append(pool.submit(_detect, frames, first, detector, survey))
            if len(running) > threads:
                pieces.append(running.popleft().result())
            bar.update(len(frames))
        pieces += [batch.result() for batch in running]
    return Entities.concatenate(pieces)


def _batches(video: Video) -> Iterator[tuple[int, list[np.ndarray]]]:
    size = max(1, _PIXELS_A_BATCH // math.prod(video.shape))
    for first in range(0, len(video), size):
        yield first, [video[index] for index in range(first, min(first + size, len(video)))]


def _detect(frames: list[np.ndarray], first: int, detector: Detector, survey: Survey) -> Entities:
    raw = np.array([without_holes(frame) for frame in frames])
    found = detector.run(np.array([survey.normalise(frame) for frame in raw])[..., None])
    scale = survey.reduction
    position = (found["position"].astype(float) + 0.5) * scale - 0.5
    inside = (np.abs(position - (np.array(raw.shape[1:]) - 1) / 2) <= np.array(raw.shape[1:]) / 2 + 0.5).all(
        axis=-1
    )
    score = _scores(found)
    whole = (score[:, 0] > _MIN_SCORE) & inside[:, 0]
    pair = whole & (score[:, 1] > _MIN_PAIR_SCORE) & inside.all(axis=1)
    chosen = cell, reading = np.nonzero(np.stack([whole, pair, pair], axis=1))
    frame = found["frame"][cell].astype(int)
    measurements = {
        "uncertainty": found["uncertainty"][chosen] * scale,
        "diameter": np.minimum(found["size"][chosen], 1e6) * (DIAMETERS_A_SIZE * scale),
        "contrast": np.minimum(found["contrast"][chosen], 1e6) * survey.noise,
        "polarity": found["polarity"][chosen],
    }
    measurements |= measure_intensity(raw, frame, position[chosen], survey.diameter or 5.0 * scale)
    if "key" in found:
        measurements["key"] = found["key"][chosen]
    part_of = np.where(reading == 0, -1, np.arange(len(cell)) - reading)
    return Entities(first + frame, position[chosen], score[chosen], part_of, measurements)


def _scores(found: dict[str, np.ndarray]) -> np.ndarray:
    """For each reading (M, 3), the probability of at least one object, or of two."""
    count, position = found["count"], found["position"]
    # Two objects in one place look like a brighter one, so only their tracks may tell them apart.
    coincide = np.linalg.norm(position[:, 1] - position[:, 2], axis=1) < found["size"][:, 0] / 2
    two = np.minimum(count[:, 2], np.where(coincide, _COINCIDING_PAIR_SCORE, 1))
    return np.stack([1 - count[:, 0], two, two], axis=1)
