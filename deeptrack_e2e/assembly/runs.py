"""Runs a network's pipeline on what the user names."""

from dataclasses import replace
from typing import Any

import numpy as np

from deeptrack_e2e.assembly.options import Options
from deeptrack_e2e.assembly.parts import network_for, pipeline_for
from deeptrack_e2e.assembly.scales import at_a_plausible_scale
from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.errors import warn
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.runtime.batches import Workers, detect_all
from deeptrack_e2e.runtime.network import Network
from deeptrack_e2e.tracks import Tracks


def track_with(
    source: Any,
    network: Network,
    name: str | None,
    options: Options,
    selection: dict[str, Any],
    workers: Workers,
) -> Tracks:
    """As `track`, but warnings are only listed in the record, so that it can run on another machine."""
    with open_video(source, **selection) as video:
        network, name = network_for(video, network, name, options)
        tracks = at_a_plausible_scale(pipeline_for(network, options, video.deep), video, workers)
    if not len(tracks):
        remedy = (
            ""
            if options.detector or options.segmenter
            else "; if it has some, give --diameter or lower --threshold"
        )
        tracks.settings["warnings"].append(f"no objects were found in {video.name}{remedy}")
    return Tracks(tracks.columns, {"model": name} | tracks.settings, tracks.masks)


def detect_with(
    images: Any,
    network: Network,
    *,
    diameter: float | None = None,
    polarity: str | None = None,
    threshold: float = 0.5,
) -> list[np.ndarray]:
    """The positions (n, 2 or 3) in each image, from its own evidence alone. Arguments are as for `track`."""
    options = Options(diameter, polarity, threshold=threshold)
    with open_video(images) as video:
        detector = pipeline_for(network_for(video, network, None, options)[0], options, video.deep).detector
        settings = replace(detector.fit(video), neighbours=0)
        found = Detections.concatenate(list(detect_all(video, detector, settings, Workers())))
    warn(settings.warnings)
    kept = found.likelier(threshold)
    return np.split(found.position[kept], np.searchsorted(found.frame[kept], np.arange(1, len(video))))
