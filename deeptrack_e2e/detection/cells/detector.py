"""Segments cells with a network, and describes them for its local tracker."""

import math
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.protocols import DetectorSettings
from deeptrack_e2e.data.regions import in_region
from deeptrack_e2e.data.spec import LARGEST_ZOOM, CellSpec
from deeptrack_e2e.data.video import Frames, Video
from deeptrack_e2e.detection.cells.segmentation import Maps
from deeptrack_e2e.detection.cells.size import find_cell_diameter
from deeptrack_e2e.detection.masks import detections_of
from deeptrack_e2e.linking.lineage import NECK
from deeptrack_e2e.preprocessing.rescaling import (
    contrast_above_noise,
    flat_planes,
    in_contrast_units,
    planes_in,
    read_planes,
)
from deeptrack_e2e.runtime.network import Network

_SAMPLED_PIXELS = 3 * 512**2
_MARKERS_A_BATCH = 128


@dataclass(frozen=True, kw_only=True)
class CellSettings(DetectorSettings):
    """Frames are rescaled by `zoom`, and their intensities divided by `contrast`."""

    all_channels: ClassVar[bool] = True
    contrast: float
    zoom: float = field(repr=False)


@dataclass(frozen=True)
class CellDetector:
    """Masks with a score. `diameter` is as for `track`."""

    network: Network[CellSpec]
    diameter: float | None = None

    def fit(self, video: Video) -> CellSettings:
        count, spec = int(np.clip(_SAMPLED_PIXELS // math.prod(video.shape), 2, 6)), self.network.spec
        frames = [read_planes(video, index, spec.channels) for index in video.spread(count + 1)[-count:]]
        diameter = self.diameter or find_cell_diameter(frames, self.network)
        zoom, warnings = spec.zoom_for(diameter), []
        if diameter and diameter * zoom < spec.diameter / 1.3:
            warnings.append(
                f"the cells are about {diameter:.1f} px wide, and this model needs "
                f"{spec.diameter / LARGEST_ZOOM:.0f} px: magnify more, or use --model particles"
            )
        contrast = contrast_above_noise([flat_planes(planes, zoom) for planes in frames], zoom)
        return CellSettings(diameter=diameter, warnings=tuple(warnings), contrast=contrast, zoom=zoom)

    def detect(self, frames: Frames, settings: CellSettings) -> Detections:
        pieces = []
        for (index, image), planes in zip(frames, planes_in(frames, self.network.spec.channels), strict=True):
            maps = self.maps(planes, settings)
            labels, score = maps.cells(image.shape, self.network.spec)
            found = detections_of(labels, index, frames)
            # Only the local tracker sees a score of 0.
            found = replace(found, score=score * in_region(frames.region, found.position))
            pieces.append(self.described(found, maps, image.shape))
        return Detections.concatenate(pieces)

    def maps(self, planes: np.ndarray, settings: CellSettings) -> Maps:
        """The segmenter's output for a raw frame (C, H, W)."""
        return Maps.of(in_contrast_units(flat_planes(planes, settings.zoom), settings.contrast), self.network)

    def described(self, found: Detections, maps: Maps, shape: tuple[int, ...]) -> Detections:
        """With each object's `embedding`, its neck, and its `window`: a mask with a row in each number."""
        rescaled = (found.position + 0.5) * np.divide(maps.maps.shape[:2], shape) - 0.5
        # One idle marker, since the graph needs some.
        markers = np.pad(rescaled, [(0, 1), (1, 0)]).astype("float32")
        batches = np.array_split(markers, len(markers) // _MARKERS_A_BATCH + 1)
        drawn = [self.network.graphs["draw"](maps.features[None], batch) for batch in batches]
        masks, embedding = (
            np.concatenate([each[name] for each in drawn])[:-1] for name in ("masks", "embedding")
        )
        window = ((masks > 0) @ 2 ** np.arange(masks.shape[-1])).astype("int32")
        return replace(
            found,
            measurements=found.measurements | dict(zip(NECK, embedding[:, 2:4].T, strict=True)),
            features=found.features | {"embedding": embedding, "window": window},
        )
