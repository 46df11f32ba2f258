"""The part of the road from video to tracks that differs between kinds of model."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.io.frames import Video
from deeptrack_e2e.linking.windows import DetectionStore
from deeptrack_e2e.options import Options
from deeptrack_e2e.runtime.network import Network


class Kind(ABC):
    """A network that has surveyed a video. It holds no file, so it can be sent to other machines.

    Attributes:
        warnings: What the user should hear, each with its remedy.
        diameter: The objects' typical width in pixels, if the survey found any.
    """

    diameter: float | None

    def __init__(self, video: Video, network: Network, options: Options):
        self.network, self.options = network, options
        self.shape, self.pixels, self.region = video.shape, video.pixels, video.region
        self.warnings: list[str] = []

    def read(self, video: Video, index: int) -> Any:
        """What `find` needs of a frame."""
        return video[index]

    @abstractmethod
    def find(self, frames: list[Any], first: int) -> Detections:
        """The candidates in successive frames. Each frame is judged alone, on any thread or machine."""

    @abstractmethod
    def alone(self, detections: Detections) -> np.ndarray:
        """The rows that pass on their own frame's evidence."""

    @abstractmethod
    def link(self, store: DetectionStore, threads: int | None) -> TrackGraph:
        """The tracks of all the video's candidates, with the settings that were used."""


def survey(video: Video, network: Network, options: Options) -> Kind:
    """The kind that a network's card names, set up for a video."""
    if network.card["kind"] != "graph":
        options.refuse("apr_error", kind=f"{network.card['kind']} that is no graph network")
    if network.card["kind"] == "cells":
        from deeptrack_e2e.detection.cells.detector import Cells

        return Cells(video, network, options)
    if network.card["kind"] == "graph":
        from deeptrack_e2e.detection.graph.detector import GraphParticles

        return GraphParticles(video, network, options)
    from deeptrack_e2e.detection.particles.detector import Particles

    return Particles(video, network, options)
