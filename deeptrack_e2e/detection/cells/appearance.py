"""Describes another detector's objects for the local tracker."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.data.protocols import Detector, DetectorSettings
from deeptrack_e2e.data.spec import CellSpec
from deeptrack_e2e.data.video import Frames, Video
from deeptrack_e2e.detection.cells.detector import CellDetector, CellSettings
from deeptrack_e2e.detection.cells.segmentation import Maps
from deeptrack_e2e.detection.masks import detections_of
from deeptrack_e2e.preprocessing.rescaling import planes_in, typical_diameter
from deeptrack_e2e.runtime.network import Network

# One of the model's own cells stands for a missed one if at most this share of it is under given masks.
_COVERED = 0.3
# Few, since a segmenter may take minutes for each.
_SIZED_FRAMES = 4


@dataclass(frozen=True, kw_only=True)
class AppearanceSettings(CellSettings):
    """The model's settings, and those of the `inner` detector."""

    inner: DetectorSettings = field(repr=False)

    def record(self) -> dict[str, Any]:
        return self.inner.record() | super().record()


@dataclass(frozen=True)
class WithAppearance:
    """Keeps the objects of `inner`. The model's own cells only guide local tracks where a mask is missing."""

    inner: Detector
    network: Network[CellSpec]

    def fit(self, video: Video) -> AppearanceSettings:
        inner = self.inner.fit(video)
        ours = CellDetector(self.network, inner.diameter or self._diameter(video, inner)).fit(video)
        return AppearanceSettings(**vars(ours) | {"warnings": inner.warnings}, inner=inner)

    def detect(self, frames: Frames, settings: AppearanceSettings) -> Detections:
        theirs, ours, pieces = self.inner.detect(frames, settings.inner), CellDetector(self.network), []
        theirs.check(frames.indices)
        for (index, image), planes in zip(frames, planes_in(frames, self.network.spec.channels), strict=True):
            found, maps = theirs[(theirs.frame == index) & (theirs.part_of < 0)], ours.maps(planes, settings)
            if found.masks is not None:
                found = Detections.concatenate([found, self._missed(found, maps, index, image.shape)])
            pieces.append(ours.described(found, maps, image.shape))
        return Detections.concatenate(pieces)

    def _diameter(self, video: Video, settings: DetectorSettings) -> float | None:
        frames = (video.read(range(i, i + 1), settings.all_channels) for i in video.spread(_SIZED_FRAMES))
        areas = np.concatenate(
            [self.inner.detect(each, settings).measurements.get("area", []) for each in frames]
        )
        return typical_diameter(areas) if len(areas) else None

    def _missed(self, found: Detections, maps: Maps, index: int, shape: tuple[int, ...]) -> Detections:
        """With a score of 0, and blanks for what else `found` has."""
        assert found.masks is not None
        taken = Masks(shape, map(Mask.unpack, found.masks)).paint(
            range(len(found)), [True] * len(found), bool
        )
        labels, score = maps.cells(shape, self.network.spec)
        covered = np.bincount(labels.ravel(), taken.ravel()) / np.maximum(np.bincount(labels.ravel()), 1)
        missed = np.append(False, (covered[1:] < _COVERED) & (score > 0.5))
        cells = detections_of(np.where(taken, 0, (np.cumsum(missed) * missed)[labels]), index)
        measurements, features = (
            {name: np.zeros((len(cells), *values.shape[1:]), values.dtype) for name, values in arrays.items()}
            for arrays in (found.measurements, found.features)
        )
        zeros = np.zeros(len(cells))
        return replace(cells, score=zeros, measurements=measurements, uncertainty=zeros, features=features)
