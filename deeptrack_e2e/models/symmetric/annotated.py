"""Training samples from a user's annotated video or stills. The memory is bounded, whatever their size."""

import logging
import math
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial import cKDTree

from deeptrack_e2e.data.spec import LARGEST_ZOOM
from deeptrack_e2e.data.video import Video
from deeptrack_e2e.detection.masks import BINARY
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.annotated import Labels, open_annotated
from deeptrack_e2e.io.stills import annotated_stills
from deeptrack_e2e.models.symmetric.samples import Sample, centroids, rescaled
from deeptrack_e2e.preprocessing.rescaling import cell_diameter, read_planes

log = logging.getLogger("deeptrack_e2e")

# Of the rescaled frames.
_PIXELS = 100 * 2**20
_RUN = 40


def read_annotated(data: Any, labels: Any, diameter: float, channels: int, **selection: Any) -> list[Sample]:
    """Stills, or runs of a video's annotated frames. A frame without any label counts as not annotated."""
    if labels is None and (stills := annotated_stills(data)):
        return _stills(stills, diameter, channels, selection)
    with open_annotated(data, labels, **selection) as (video, annotations):
        return _runs(video, annotations, diameter, channels)


def in_colour(data: Any, labels: Any, **selection: Any) -> bool:
    """Whether it is a video in RGB. Stills are learned in grey, unless the model takes colour."""
    if labels is None and annotated_stills(data):
        return False
    with open_annotated(data, labels, **selection) as (video, _):
        return video.coloured


def _stills(
    stills: list[tuple[Path, Path]], diameter: float, channels: int, selection: dict[str, Any]
) -> list[Sample]:
    """Each at its own scale. One whose masks are blank teaches what is no cell."""
    found = [cell_diameter([_still(*pair, channels, selection)[1]]) for pair in stills]
    if not any(found):
        raise InputError(f"the masks in {stills[0][1].parent} have no labelled object")
    usual, samples, pixels = float(np.median(list(filter(None, found)))), [], 0
    for index in np.random.default_rng(0).permutation(len(stills)).tolist():
        (image, masks), own = stills[index], found[index] or usual
        planes, ids = _still(image, masks, channels, selection)
        samples.append(rescaled([planes], [ids], own, min(diameter / own, LARGEST_ZOOM), channels))
        if (pixels := pixels + samples[-1].labels.size) > _PIXELS:
            break
    return samples


def _still(
    image: Path, masks: Path, channels: int, selection: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    with open_annotated(image, masks, **selection) as (video, labels):
        if len(video) > 1:
            raise InputError(f"{image} is a video; give it as --data, and its masks as --labels")
        return read_planes(video, 0, channels), _separate(labels[0])


def _separate(frame: np.ndarray) -> np.ndarray:
    """Where every cell was painted in one colour, each patch is a cell."""
    if (colour := frame.max()) not in BINARY or (frame[frame > 0] != colour).any():
        return frame
    return np.where(frame < 0, -1, cv2.connectedComponents((frame > 0).view("uint8"))[1])


def _runs(video: Video, labels: Labels, diameter: float, channels: int) -> list[Sample]:
    highest = np.array([frame.max() for frame in labels])
    if not len(annotated := np.flatnonzero(highest > 0)):
        raise InputError(f"{labels.name} has no labelled object")
    binary = np.isin(highest[annotated], BINARY).all()

    def ids(index: int) -> np.ndarray:
        return _separate(labels[index]) if binary else labels[index]

    found = cell_diameter(map(ids, annotated[:: len(annotated) // 8 + 1].tolist())) or diameter
    zoom = min(diameter / found, LARGEST_ZOOM)
    room = max(3, int(_PIXELS / (math.prod(video.shape) * zoom**2)))
    stretches = np.split(annotated, np.flatnonzero(np.diff(annotated) > 1) + 1)
    runs = [
        run.tolist()
        for frames in stretches
        for run in np.array_split(frames, math.ceil(len(frames) / min(_RUN, room)))
    ]
    samples = [
        rescaled((read_planes(video, i, channels) for i in run), map(ids, run), found, zoom, channels)
        for run in runs[:: math.ceil(len(annotated) / room)]
    ]
    if _tracked(samples, diameter):
        # Each run is drawn as often as it has frames.
        return [sample for sample in samples for _ in sample.frames]
    log.info("The labels in %s are not track ids, so its frames are learned as stills.", labels.name)
    return [
        Sample(frame[None], names[None], 0, sample.diameter)
        for sample in samples
        for frame, names in zip(sample.frames, sample.labels, strict=True)
    ]


def _tracked(samples: list[Sample], diameter: float) -> bool:
    """Labels that are numbered anew in each frame would teach the tracker to jump between cells."""
    swapped = pairs = 0
    for ids in (sample.labels for sample in samples):
        for time in range(0, len(ids) - 1, 4):
            (names, before, *_), (later, after, *_) = map(centroids, ids[time : time + 2])
            near = cKDTree(after[later > 0]).query(before[names > 0], distance_upper_bound=diameter / 4)[1]
            successor = np.append(later[later > 0], 0)[near]
            swapped += int(np.sum((successor > 0) & (successor != names[names > 0])))
            pairs += len(near)
    return swapped <= 0.3 * pairs + 2
