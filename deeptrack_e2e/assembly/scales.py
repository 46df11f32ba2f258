"""When a result is implausible, another scale may give a better one."""

from dataclasses import replace

import numpy as np

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.video import Video
from deeptrack_e2e.detection.particles.detector import ParticleDetector
from deeptrack_e2e.detection.particles.size import reductions_for
from deeptrack_e2e.pipeline import Pipeline
from deeptrack_e2e.runtime.batches import Workers, detect_batch

_FRAMES, _FEWEST_FRAMES, _FEWEST_POINTS = 8, 5, 20
# Shares of the points that are linked to another.
_IMPLAUSIBLE, _CONVINCING = 0.5, 0.8


def at_a_plausible_scale(pipeline: Pipeline, video: Video, workers: Workers) -> TrackGraph:
    """The pipeline's tracks or, with a warning, those at another scale if most of its points stand alone."""
    tracks, detector = pipeline.run(video, workers), pipeline.detector
    if (
        not isinstance(detector, ParticleDetector)
        or detector.diameter
        or detector.network.spec.reduction
        or len(video) < _FEWEST_FRAMES
        or (share := _linked_share(tracks)) >= _IMPLAUSIBLE
        or len(tracks) < _FEWEST_POINTS
    ):
        return tracks
    others = [n for n in reductions_for(video.shape) if n != tracks.settings["reduction"]]
    tried = [replace(pipeline, detector=replace(detector, reduction=n)) for n in others]
    shares = [_linked_share(_some_frames(each, video)) for each in tried]
    problem = f"{1 - share:.0%} of the points found in {video.name} were in one frame only"
    if max(shares, default=0) < _CONVINCING:
        remedy = "no other scale did better; unless the objects blink, look at --preview, and give --diameter"
    else:
        best = int(np.argmax(shares))
        tracks = tried[best].run(video, workers)
        remedy = f"it was tracked again with frames reduced {others[best]} times; look at --preview"
    tracks.settings["warnings"].append(f"{problem}, and {remedy}")
    return tracks


def _some_frames(pipeline: Pipeline, video: Video) -> TrackGraph:
    settings, start = pipeline.detector.fit(video), max(len(video) - _FRAMES, 0) // 2
    frames = video.read(range(len(video))[start : start + _FRAMES])
    return pipeline.link([detect_batch(pipeline.detector, settings, frames)], settings, video)


def _linked_share(tracks: TrackGraph) -> float:
    lengths = np.unique(tracks.columns["particle"], return_counts=True)[1]
    return float(lengths[lengths > 1].sum() / (lengths.sum() + 1))
