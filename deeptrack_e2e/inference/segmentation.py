"""From the segmenter's maps to separate cells."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree
from scipy.special import expit
from skimage.segmentation import watershed

from deeptrack_e2e.inference.network import Graph
from deeptrack_e2e.inference.rescale import resize
from deeptrack_e2e.inference.tiles import tiles
from deeptrack_e2e.linking.assignment import components

# Logits of the depth: all that is deeper than the first is a core, and so is a peak above the second.
_CORE, _PEAK = 0.4, -1.1
# Cores whose offsets point within this many rescaled pixels of each other are one cell.
_SAME_CENTRE = 5.0
# In rescaled pixels.
_SMALLEST_AREA = 12


@dataclass(frozen=True)
class Maps:
    """The segmenter's output for one frame: `inside` and `depth` (H, W), and the rest at half that size."""

    inside: np.ndarray
    depth: np.ndarray
    features: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, frame: np.ndarray, segment: Graph) -> "Maps":
        """Of a normalised frame (H, W, C), a tile at a time."""
        whole: dict[str, np.ndarray] = {}
        for box, own in tiles(frame.shape):
            for name, (tile, *_) in segment(np.ascontiguousarray(frame[box])[None]).items():
                stride = 1 if name == "maps" else 2
                if name not in whole:
                    size = [-(-side // stride) for side in frame.shape[:2]]
                    whole[name] = np.empty((*size, tile.shape[-1]), "float32")
                part = whole[name][
                    tuple(slice(side.start // stride, -(-side.stop // stride)) for side in own)
                ]
                top, left = (
                    (inner.start - outer.start) // stride for inner, outer in zip(own, box, strict=True)
                )
                part[:] = tile[top : top + part.shape[0], left : left + part.shape[1]]
        inside, depth = cv2.split(whole.pop("maps"))
        return cls(inside, depth, **whole)

    def cells(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Labels from 1 in a frame of `shape`, and the probability that each is a cell."""
        inside, depth = resize(self.inside, shape), resize(self.depth, shape)
        cores = cv2.resize(self._cores(), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        labels = watershed(-depth, cores, mask=inside > 0)
        within = labels > 0
        index = labels[within]
        area = np.bincount(index, minlength=1)
        sure = np.bincount(index, expit(inside[within]), 1) / np.maximum(area, 1)
        deepest = np.full(len(area), -np.inf, "float32")
        np.maximum.at(deepest, index, depth[within])
        kept = area * self.inside.size / inside.size >= _SMALLEST_AREA
        score = np.clip(2.5 * sure - 1.35, 0.05, 1) * np.minimum(expit(deepest) / 0.8, 1)
        return (np.cumsum(kept) * kept).astype("int32")[labels], score[kept]

    def _cores(self) -> np.ndarray:
        peak = (self.depth == cv2.dilate(self.depth, np.ones((5, 5), "uint8"))) & (self.depth > _PEAK)
        cores, count = ndimage.label(((self.depth > _CORE) | peak) & (self.inside > 0))
        y, x = np.nonzero(cores)
        index, votes = cores[y, x] - 1, np.c_[y, x] + self.offsets[y // 2, x // 2]
        centres = np.column_stack([np.bincount(index, axis, count) for axis in votes.T])
        centres = np.nan_to_num(centres / np.bincount(index, minlength=count)[:, None]).clip(-1e6, 1e6)
        pairs = cKDTree(centres).query_pairs(_SAME_CENTRE, output_type="ndarray")
        return np.append(0, components(pairs[:, 0], pairs[:, 1], count) + 1).astype("int32")[cores]
