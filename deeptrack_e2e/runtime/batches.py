"""Runs a model over a video's frames, on this machine's cores or on a Dask cluster."""

import math
import os
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
from tqdm import tqdm

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.io.frames import Video
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.kinds import Kind
from deeptrack_e2e.linking.entities import check_crowd
from deeptrack_e2e.runtime.parallel import in_order, on_threads

# Batches are the same wherever they run, so that results are too.
PIXELS_A_BATCH = 4 * 512**2
BATCHES_A_TASK = 32


def find_all(
    video: Video, kind: Kind, progress: bool = False, client: Any = None, threads: int | None = None
) -> Iterator[Detections]:
    """The candidates in each batch of frames, in order."""
    size = max(1, PIXELS_A_BATCH // math.prod(video.shape))
    batches = [range(len(video))[first : first + size] for first in range(0, len(video), size)]
    if client is None:
        pieces = on_threads(lambda job: kind.find(*job), _read(video, kind, batches), threads)
    else:
        ahead = 2 * sum(client.nthreads().values()) + 1
        pieces = chain.from_iterable(in_order(_submitted(video, kind, batches, client), ahead))
    bar = tqdm(
        desc=video.name,
        total=len(video),
        unit="frame",
        disable=None if progress else True,
        delay=1,
        mininterval=0.5,
    )
    with bar:
        for piece, batch in zip(pieces, batches, strict=True):
            check_crowd(int(np.bincount(piece.frame[piece.part_of < 0] - batch.start).max(initial=0)))
            bar.update(len(batch))
            yield piece


def _read(video: Video, kind: Kind, batches: Iterable[range]) -> Iterator[tuple[list[Any], int]]:
    return (([kind.read(video, index) for index in batch], batch.start) for batch in batches)


def _submitted(video: Video, kind: Kind, batches: list[range], client: Any) -> Iterator[Any]:
    """Workers read a file for themselves, and are sent the frames of an array."""
    if video.source is not None:
        source = os.path.abspath(video.source)
        size = min(BATCHES_A_TASK, len(batches) // (2 * sum(client.nthreads().values()) or 1) + 1)
        for first in range(0, len(batches), size):
            chunk = batches[first : first + size]
            yield client.submit(_find_in_file, kind, source, video.selection, chunk, pure=False)
        return
    for job in _read(video, kind, batches):
        with warnings.catch_warnings():
            # Its remedy, scattering, would lose the frames with a worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            future = client.submit(_find_in_frames, kind, *job, pure=False)
        yield future


def _find_in_file(
    kind: Kind, source: str, selection: dict[str, Any], batches: list[range]
) -> list[Detections]:
    with open_video(source, **selection) as video:
        return [kind.find(*job) for job in _read(video, kind, batches)]


def _find_in_frames(kind: Kind, frames: list[Any], first: int) -> list[Detections]:
    return [kind.find(frames, first)]
