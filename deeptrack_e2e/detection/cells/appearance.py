"""Runs the local tracker on another segmenter's masks."""

from typing import Any

import numpy as np

from deeptrack_e2e.detection.cells.detector import Cells
from deeptrack_e2e.detection.cells.segmentation import Maps
from deeptrack_e2e.detection.masks import objects_in
from deeptrack_e2e.io.frames import Video
from deeptrack_e2e.linking.gathering import Columns
from deeptrack_e2e.options import Options
from deeptrack_e2e.preprocessing.rescaling import cell_diameter
from deeptrack_e2e.runtime.network import Network

# One of the model's own cells stands for a missed one if at most this share of it is under given masks.
_COVERED = 0.3


class GivenMasks(Cells):
    """Every given mask is kept. The model's own cells only guide local tracks where a mask is missing."""

    def __init__(self, video: Video, labels: Video, network: Network, options: Options):
        diameter = cell_diameter(objects_in(labels[index], labels.name)[0] for index in labels.spread(8))
        super().__init__(video, network, options, diameter)
        self._labels, self.warnings = labels, []

    def read(self, video: Video, index: int) -> Any:
        return *super().read(video, index), *objects_in(self._labels[index], self._labels.name)

    def instances(self, maps: Maps, *given: Any) -> tuple[np.ndarray, np.ndarray, Columns]:
        theirs, names = given
        ours, score, _ = super().instances(maps)
        covered = np.bincount(ours.ravel(), theirs.ravel() > 0) / np.maximum(np.bincount(ours.ravel()), 1)
        missed = np.append(False, (covered[1:] < _COVERED) & (score > 0.5))
        labels = np.where(theirs > 0, theirs, ((np.cumsum(missed) + len(names)) * missed)[ours])
        more = (0, int(missed.sum()))
        return labels, np.pad(np.ones(len(names)), more), {"label": np.pad(names, more)}
