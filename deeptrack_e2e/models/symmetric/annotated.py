"""Training samples from a user's annotated video. The memory is bounded, whatever the video's size."""

import math
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from deeptrack_e2e.data.spec import LARGEST_ZOOM
from deeptrack_e2e.data.video import Video
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.annotated import Labels, open_annotated
from deeptrack_e2e.models.symmetric.samples import Sample, centroids, rescaled
from deeptrack_e2e.preprocessing.rescaling import cell_diameter, read_planes

# Of the rescaled frames.
_PIXELS = 100 * 2**20
_RUN = 40


def read_annotated(data: Any, labels: Any, diameter: float, channels: int) -> list[Sample]:
    """Runs of successive annotated frames. A frame without any label counts as not annotated."""
    if isinstance(labels, Labels):
        return _samples(data, labels, diameter, channels)
    with open_annotated(data, labels) as (video, annotations):
        return _samples(video, annotations, diameter, channels)


def _samples(video: Video, labels: Labels, diameter: float, channels: int) -> list[Sample]:
    annotated = np.flatnonzero([(frame > 0).any() for frame in labels])
    if not len(annotated):
        raise InputError(f"{labels.name} has no labelled object")
    found = cell_diameter(labels[index] for index in annotated[:: len(annotated) // 8 + 1].tolist())
    zoom = min(diameter / (found or diameter), LARGEST_ZOOM)
    room = max(3, int(_PIXELS / (math.prod(video.shape) * zoom**2)))
    length = min(_RUN, room)
    stretches = np.split(annotated, np.flatnonzero(np.diff(annotated) > 1) + 1)
    runs = [
        run.tolist()
        for frames in stretches
        for run in np.array_split(frames, math.ceil(len(frames) / length))
    ]
    samples = [
        rescaled((read_planes(video, i, channels) for i in run), (labels[i] for i in run), zoom, channels)
        for run in runs[:: math.ceil(len(annotated) / room)]
    ]
    _check_tracked(samples, diameter, labels.name)
    # Each run is drawn as often as it has frames.
    return [sample for sample in samples for _ in sample.frames]


def _check_tracked(samples: list[Sample], diameter: float, name: str) -> None:
    """Labels that are numbered anew in each frame would teach the tracker to jump between cells."""
    swapped = pairs = 0
    for ids in (sample.labels for sample in samples):
        for time in range(0, len(ids) - 1, 4):
            (names, before, *_), (later, after, *_) = map(centroids, ids[time : time + 2])
            near = cKDTree(after[later > 0]).query(before[names > 0], distance_upper_bound=diameter / 4)[1]
            successor = np.append(later[later > 0], 0)[near]
            swapped += int(np.sum((successor > 0) & (successor != names[names > 0])))
            pairs += len(near)
    if swapped > 0.3 * pairs + 2:
        raise InputError(
            f"the labels in {name} change from frame to frame, and must be track ids; "
            "`e2e-track link MASKS --masks tracked.tif` makes them so"
        )
