"""Runs a detector over a video's frames, on this machine's cores or on a Dask cluster."""

import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import batched, chain
from typing import Any

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.protocols import Detector, DetectorSettings
from deeptrack_e2e.data.regions import in_region
from deeptrack_e2e.data.video import Frames, Timeline
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.runtime.parallel import in_order, on_threads
from deeptrack_e2e.runtime.progress import progress_bar

BATCHES_A_TASK = 32
# So that neighbouring frames, which two batches read, are not most of the work.
_FRAMES_A_NEIGHBOUR = 4


@dataclass(frozen=True)
class Workers:
    """Where work runs: on a Dask `client` or else on `threads`, by default one a core."""

    client: Any = None
    threads: int | None = None
    progress: bool | Callable[[int, int], None] = False

    @property
    def slots(self) -> int:
        """How many tasks the cluster runs at once."""
        return sum(self.client.nthreads().values())


def detect_all(
    video: Timeline, detector: Detector, settings: DetectorSettings, workers: Workers
) -> Iterator[Detections]:
    """The candidates in each batch of frames, in order."""
    batches = video.batches(_FRAMES_A_NEIGHBOUR * settings.neighbours)
    read = (_read(video, batch, settings) for batch in batches)
    if workers.client is None:
        pieces = on_threads(lambda frames: detect_batch(detector, settings, frames), read, workers.threads)
    elif video.source is None:
        pieces = in_order(
            (_sent(workers.client, detector, settings, frames) for frames in read), 2 * workers.slots + 1
        )
    else:
        # Workers read a file for themselves.
        job = detector, settings, os.path.abspath(video.source), video.selection
        chunks = batched(
            batches, min(BATCHES_A_TASK, len(batches) // (2 * workers.slots or 1) + 1), strict=False
        )
        futures = (workers.client.submit(_detect_in_file, *job, chunk, pure=False) for chunk in chunks)
        pieces = chain.from_iterable(in_order(futures, 2 * workers.slots + 1))
    with progress_bar(video.name, len(video), "frame", workers.progress is True) as advance:
        for piece, batch in zip(pieces, batches, strict=True):
            advance(len(batch))
            if callable(workers.progress):
                workers.progress(batch.stop, len(video))
            yield piece


def detect_batch(detector: Detector, settings: DetectorSettings, frames: Frames) -> Detections:
    """A detector's candidates in the wanted region of some frames."""
    found = detector.detect(frames, settings)
    found.check(frames.indices)
    if frames.images and frames.images[0].ndim > found.position.shape[1]:
        if len(found):
            raise InputError("in a video with depth, a detector must give (z, y, x); or choose with --z")
        found = replace(found, position=np.empty((0, 3)))
    if frames.region is None:
        return found
    # What has no score is never kept, and may still guide a linker.
    return found[in_region(frames.region, found.position[:, -2:]) | (found.score == 0)]


def _read(video: Timeline, batch: range, settings: DetectorSettings) -> Frames:
    if not (count := settings.neighbours):
        return video.read(batch, settings.all_channels)
    before = video.read(range(max(batch.start - count, 0), batch.start)).images
    frames = video.read(batch, settings.all_channels)
    return replace(frames, before=before, after=video.read(range(len(video))[batch.stop :][:count]).images)


def _sent(client: Any, *job: Any) -> Any:
    with warnings.catch_warnings():
        # Its remedy, scattering, would lose the frames with a worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(detect_batch, *job, pure=False)


def _detect_in_file(
    detector: Detector,
    settings: DetectorSettings,
    source: str,
    selection: dict[str, Any],
    batches: tuple[range, ...],
) -> list[Detections]:
    with open_video(source, **selection) as video:
        return [detect_batch(detector, settings, _read(video, batch, settings)) for batch in batches]
