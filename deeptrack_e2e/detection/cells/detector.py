"""How a model of cells finds and links."""

import math
from typing import Any

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.data.regions import in_region, intensity_columns, measure
from deeptrack_e2e.detection.cells.segmentation import Maps
from deeptrack_e2e.detection.cells.size import LARGEST_ZOOM, find_cell_diameter
from deeptrack_e2e.io.frames import Video
from deeptrack_e2e.kinds import Kind
from deeptrack_e2e.linking.gathering import Columns, gather
from deeptrack_e2e.linking.lineage.budding import NECK
from deeptrack_e2e.linking.symmetric.local_tracks import SymmetricLinker
from deeptrack_e2e.linking.windows import DetectionStore
from deeptrack_e2e.options import Options
from deeptrack_e2e.preprocessing.normalisation import without_holes
from deeptrack_e2e.preprocessing.rescaling import (
    contrast_above_noise,
    flat_planes,
    in_contrast_units,
    read_planes,
)
from deeptrack_e2e.runtime.network import Network

_SURVEY_PIXELS = 3 * 512**2
_MARKERS_A_BATCH = 128
# What the local tracker keeps of each object, which the table doesn't show.
_HIDDEN = ("embedding", "window", "mask")


class Cells(Kind):
    """Masks, linked where their local tracks agree."""

    def __init__(self, video: Video, network: Network, options: Options, diameter: float | None = None):
        super().__init__(video, network, options)
        options.refuse("polarity", "link_by", kind="cells")
        count, wanted = int(np.clip(_SURVEY_PIXELS // math.prod(video.shape), 2, 6)), network.card["diameter"]
        frames = [
            read_planes(video, index, network.card["channels"])[0]
            for index in video.spread(count + 1)[-count:]
        ]
        self.diameter = options.get("diameter") or diameter or find_cell_diameter(frames, network)
        self.zoom = min(wanted / (self.diameter or wanted), LARGEST_ZOOM)
        self.contrast = contrast_above_noise([flat_planes(planes, self.zoom) for planes in frames], self.zoom)
        if self.diameter and self.diameter * self.zoom < wanted / 1.3:
            self.warnings.append(
                f"the cells are about {self.diameter:.1f} px wide, and this model needs "
                f"{wanted / LARGEST_ZOOM:.0f} px: magnify more, or use --model particles"
            )

    def read(self, video: Video, index: int) -> Any:
        return read_planes(video, index, self.network.card["channels"])

    def find(self, frames: list[Any], first: int) -> Detections:
        return Detections.concatenate([self._find(*frame, number=n) for n, frame in enumerate(frames, first)])

    def _find(
        self, planes: np.ndarray, channels: np.ndarray, grey: np.ndarray, *given: Any, number: int
    ) -> Detections:
        frame = in_contrast_units(flat_planes(planes, self.zoom), self.contrast)
        maps = Maps.of(frame, self.network)
        labels, score, extra = self.instances(maps, *given)
        columns = measure(labels) | extra
        position = np.c_[columns.pop("y"), columns.pop("x")]
        real = np.where(np.append(0, score)[labels] > 0, labels, 0)
        columns |= intensity_columns(real, without_holes(grey), channels, position)
        rescaled = (position + 0.5) * np.divide(frame.shape[:2], self.shape) - 0.5
        columns |= self._drawn(maps.features, rescaled)
        count = len(position)
        return Detections(
            np.full(count, number),
            position,
            score * in_region(self.region, position),
            np.full(count, -1),
            columns,
        )

    def instances(self, maps: Maps, *given: Any) -> tuple[np.ndarray, np.ndarray, Columns]:
        """Labels from 1, their scores and any further columns. Only the local tracker sees a score of 0."""
        return *maps.cells(self.shape), {}

    def _drawn(self, features: np.ndarray, markers: np.ndarray) -> Columns:
        """The embedding of each marked object, and its mask with a row of pixels in each number."""
        # One idle marker, since the graph needs some.
        markers = np.pad(markers, [(0, 1), (1, 0)]).astype("float32")
        batches = np.array_split(markers, len(markers) // _MARKERS_A_BATCH + 1)
        drawn = [self.network.graphs["draw"](features[None], batch) for batch in batches]
        masks, embedding = (
            np.concatenate([batch[name] for batch in drawn])[:-1] for name in ("masks", "embedding")
        )
        return {
            "embedding": embedding,
            "window": ((masks > 0) @ 2 ** np.arange(masks.shape[-1])).astype("int32"),
        }

    def alone(self, detections: Detections) -> np.ndarray:
        return detections.likelier(self.options.get("threshold", 0.5))

    def link(self, store: DetectionStore, threads: int | None) -> TrackGraph:
        masks = Masks(self.shape)

        def columns(detections: Detections, rows: np.ndarray) -> Columns:
            masks.extend(map(Mask.unpack, detections.measurements["mask"][rows]))
            measured = {name: v[rows] for name, v in detections.measurements.items() if name not in _HIDDEN}
            measured |= dict(zip(NECK, detections.measurements["embedding"][rows, 2:4].T, strict=True))
            return dict(zip("yx", detections.position[rows].T.round(4), strict=True)) | measured

        linker = SymmetricLinker(self.network, self.options, self.shape, self.zoom, store)
        table = gather(store, linker, columns, threads)
        kept = table.confirmed(linker.threshold)
        table.keep(kept)
        settings = {
            "diameter": self.diameter,
            "contrast": self.contrast,
            "step": table.step,
            **linker.settings(),
        }
        return TrackGraph(table.columns, settings, masks.take(kept))
