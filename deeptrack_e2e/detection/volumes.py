"""Finds cells in 3D with a segmenter of images."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.protocols import Detector, DetectorSettings
from deeptrack_e2e.data.video import Frames, Video
from deeptrack_e2e.detection.cells.detector import CellDetector
from deeptrack_e2e.detection.joining import joined
from deeptrack_e2e.detection.masks import objects_in
from deeptrack_e2e.detection.slices import slice_frames
from deeptrack_e2e.preprocessing.holes import filled
from deeptrack_e2e.preprocessing.normalisation import reduce

_SAMPLED_FRAMES, _SAMPLED_SLICES, _CHOSEN_SLICES = 3, 12, 2
# Less sure sections are noise, or a nucleus far out of focus.
_LEAST_SCORE = 0.1


@dataclass(frozen=True)
class SliceDetector:
    """Runs `inner`, which gives masks and intensities, on each slice, and joins what it finds.

    Attributes:
        trim: As for `joined`.
    """

    inner: Detector
    trim: bool = False

    def fit(self, video: Video) -> DetectorSettings:
        return self.inner.fit(_BusiestSlices(video))

    def detect(self, frames: Frames, settings: DetectorSettings) -> Detections:
        pieces = []
        for index, volume in frames:
            # A cell is in the region or not as a whole.
            slices = slice_frames(replace(frames, region=None), index)
            sections = Detections.concatenate([self.inner.detect(each, settings) for each in slices])
            cells = joined(sections[sections.score > _LEAST_SCORE], volume.shape, self.trim)
            found = objects_in(cells.planes(), index, frames)
            pieces.append(replace(found, score=cells.score[found.measurements.pop("label")]))
        return Detections.concatenate(pieces)


class SectionDetector(CellDetector):
    """A model's cells, without what its local tracker would need of them."""

    def described(self, found: Detections, *_: Any, **__: Any) -> Detections:
        return found


class _BusiestSlices(Video):
    """Those of a few volumes, as a video to estimate settings from. Empty ones would make noise of cells."""

    def __init__(self, video: Video):
        self._video, self._places = video, []
        depths = np.unique(np.linspace(0, video.shape[0] - 1, _SAMPLED_SLICES).round().astype(int))
        for index in video.spread(_SAMPLED_FRAMES):
            contrast = [reduce(filled(video[index][z]), 4).std() for z in depths]
            self._places += [(index, z) for z in depths[np.argsort(contrast)[-_CHOSEN_SLICES:]]]
        super().__init__(range(len(self._places)))
        self.name, self.shape, self.calibration = video.name, video.shape[1:], video.calibration

    def __getitem__(self, index: int) -> np.ndarray:
        time, z = self._places[index]
        return self._video[time][z]

    def channels(self, index: int) -> np.ndarray:
        time, z = self._places[index]
        return np.stack([volume[z] for volume in self._video.channels(time)])

    @property
    def coloured(self) -> bool:
        return self._video.coloured

    def close(self) -> None:
        """The file is the other video's."""
