"""From the segmenter's maps to separate cells."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree
from scipy.special import expit
from skimage.segmentation import watershed

from deeptrack_e2e.data.edges import components
from deeptrack_e2e.data.spec import CellSpec
from deeptrack_e2e.preprocessing.rescaling import resize
from deeptrack_e2e.runtime.network import Network
from deeptrack_e2e.runtime.tiles import tiles

# Logits of the depth: all that is deeper than the first is a core, and so is a peak above the second.
_CORE, _PEAK = 0.4, -1.1
# Cores whose offsets point within this many rescaled pixels of each other are one cell.
_SAME_CENTRE = 5.0
# In rescaled pixels.
_SMALLEST_AREA = 12
_GROWN = np.log(300)


@dataclass(frozen=True)
class Maps:
    """The segmenter's output for one frame: `inside` and `depth` (H, W), and the rest at half that size."""

    inside: np.ndarray
    depth: np.ndarray
    features: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, frame: np.ndarray, network: Network) -> Maps:
        """Of a normalised frame (H, W, C), a tile at a time."""
        whole: dict[str, np.ndarray] = {}
        for box, own in tiles(frame.shape, network.spec.tile_scale):
            for name, (tile, *_) in network.graphs["segment"](np.ascontiguousarray(frame[box])[None]).items():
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

    def cells(self, shape: tuple[int, ...], spec: CellSpec) -> tuple[np.ndarray, np.ndarray]:
        """Labels from 1 in a frame of `shape`, and the probability that each is a cell."""
        labels, cues = self.regions(shape)
        return labels, expit(cues @ spec.region_weights)

    def regions(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The same labels, and their cues: size, doubt, depth, and how far the offsets miss the centroid."""
        inside, depth = resize(self.inside, shape), resize(self.depth, shape)
        cores = cv2.resize(self._cores(), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        labels = watershed(-depth, cores, mask=inside > 0)
        zoom = np.divide(self.inside.shape, shape)
        kept = np.bincount(labels.ravel()) * zoom.prod() >= _SMALLEST_AREA
        kept[0] = False
        labels = (np.cumsum(kept) * kept).astype("int32")[labels]
        y, x = np.nonzero(labels)
        index, place = labels[y, x] - 1, (np.c_[y, x] + 0.5) * zoom
        pixels = np.bincount(index)

        def mean(values: np.ndarray) -> np.ndarray:
            return np.bincount(index, values) / pixels

        votes = place + self.offsets[tuple((place // 2).astype(int).T)]
        centres = np.column_stack([mean(axis) for axis in place.T])
        size, deepest = np.log(pixels * zoom.prod()), np.zeros(len(pixels), "float32")
        np.maximum.at(deepest, index, expit(depth[y, x]))
        doubt, discord = mean(expit(-inside[y, x])), mean(np.hypot(*(votes - centres[index]).T))
        cues = [size * 0 + 1, np.minimum(size, _GROWN), doubt, deepest, np.log(discord + 0.1) - size / 2]
        return labels, np.nan_to_num(np.column_stack(cues))

    def _cores(self) -> np.ndarray:
        peak = (self.depth == cv2.dilate(self.depth, np.ones((5, 5), "uint8"))) & (self.depth > _PEAK)
        cores, count = ndimage.label(((self.depth > _CORE) | peak) & (self.inside > 0))
        y, x = np.nonzero(cores)
        index, votes = cores[y, x] - 1, np.c_[y, x] + self.offsets[y // 2, x // 2]
        centres = np.column_stack([np.bincount(index, axis, count) for axis in votes.T])
        centres = np.nan_to_num(centres / np.bincount(index, minlength=count)[:, None]).clip(-1e6, 1e6)
        pairs = cKDTree(centres).query_pairs(_SAME_CENTRE, output_type="ndarray")
        return np.append(0, components(pairs[:, 0], pairs[:, 1], count) + 1).astype("int32")[cores]
