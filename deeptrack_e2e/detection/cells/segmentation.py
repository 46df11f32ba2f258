"""From the segmenter's maps to separate cells."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.special import expit
from skimage.segmentation import watershed

from deeptrack_e2e.data.spec import CellSpec
from deeptrack_e2e.preprocessing.rescaling import maximum_by, resize
from deeptrack_e2e.runtime.network import Network
from deeptrack_e2e.runtime.tiles import tiles

# Logits of the depth: all that is deeper than the first is a core, and so is a peak above the second.
_CORE, _PEAK = 0.85, -1.4
# The logit of an outline. A little below 0, since a faint cell is sooner drawn too small than too large.
_INSIDE = -0.3
# In rescaled pixels.
_SMOOTHING = 0.7
_SMALLEST_AREA = 12
_GROWN = np.log(300)


@dataclass(frozen=True)
class Maps:
    """The segmenter's output for one frame: `maps` (H, W, 2 or 3), and the rest at half that size."""

    maps: np.ndarray
    features: np.ndarray
    offsets: np.ndarray
    sizes: np.ndarray | None = None

    @classmethod
    def of(cls, frame: np.ndarray, network: Network) -> Maps:
        """Of a normalised frame (H, W, C), a tile at a time."""
        whole: dict[str, np.ndarray] = {}
        for box, own in tiles(frame.shape[:2], network.spec.tile_scale):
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
        return cls(**whole)

    def cells(self, shape: tuple[int, ...], spec: CellSpec) -> tuple[np.ndarray, np.ndarray]:
        """Labels from 1 in a frame of `shape`, and the probability that each is a cell."""
        regions = Regions(self, shape)
        labels = regions.joined(spec.join_weights)
        return labels, expit(_weighed(regions.cell_features(labels), spec.region_weights))


class Regions:
    """Turns maps into cells in a frame of `shape`: a watershed cuts pieces, and those of one cell are joined.

    Two logistic regressions decide what is joined and what is a cell. Their weights belong to the network's.
    """

    def __init__(self, maps: Maps, shape: tuple[int, ...]):
        inside, depth, *contact = cv2.split(maps.maps)
        depth, inside = cv2.GaussianBlur(depth, (0, 0), _SMOOTHING), inside - _INSIDE
        cores = _cores(inside, depth, shape)
        self._zoom = np.divide(inside.shape, shape)
        inside, self._depth = resize(inside, shape), resize(depth, shape)
        self._contact = resize(contact[0], shape) if contact else np.zeros(shape, "float32")
        self.pieces = watershed(-self._depth, cores, mask=inside > 0)
        self._pixels = y, x = np.nonzero(self.pieces)
        self._inside, self._place = inside[y, x], (np.c_[y, x] + 0.5) * self._zoom
        self._votes = self._place + maps.offsets[tuple((self._place // 2).astype(int).T)]

    def joined(self, weights: Sequence[float]) -> np.ndarray:
        """Labels from 1."""
        pairs, features = self.pair_features()
        cell = _clusters(pairs, _weighed(features, weights), self.pieces.max() + 1)
        area = np.bincount(cell[self.pieces[self._pixels]], minlength=len(cell))
        kept = area * self._zoom.prod() >= _SMALLEST_AREA
        return (np.cumsum(kept) * kept).astype("int32")[cell][self.pieces]

    def pair_features(self) -> tuple[np.ndarray, np.ndarray]:
        """The pieces that touch (n, 2), and what speaks for each pair being one cell."""
        owner, count = self.pieces[self._pixels], self.pieces.max() + 1
        here, there = _borders(self.pieces)
        ends = np.sort([self.pieces.flat[here], self.pieces.flat[there]], axis=0).astype(int)
        keys, border, length = np.unique(ends[0] * count + ends[1], return_inverse=True, return_counts=True)
        pairs, depth = np.column_stack(np.divmod(keys, count)), expit(self._depth[self._pixels])
        vote, centre = (means_by(owner, points, count, depth)[pairs] for points in (self._votes, self._place))
        apart, distance = (np.hypot(*(points[:, 0] - points[:, 1]).T) for points in (vote, centre))
        saddle, contact = (
            expit((image.flat[here] + image.flat[there]) / 2) for image in (self._depth, self._contact)
        )
        mean_saddle, mean_contact = means_by(border, np.c_[saddle, contact], len(keys)).T
        smaller = np.bincount(owner, minlength=count)[pairs].min(axis=1)
        features = [
            np.ones(len(keys)),
            np.minimum(apart, 30),
            np.minimum(apart / (distance + 1), 1.2),
            mean_saddle,
            maximum_by(border, saddle, len(keys)),
            maximum_by(owner, depth, count)[pairs].min(axis=1),
            mean_contact,
            np.log(mean_contact + 0.02),
            np.log(smaller * self._zoom.prod()),
            np.log(length / np.sqrt(smaller)),
        ]
        return pairs, _with_products(np.nan_to_num(np.column_stack(features)))

    def cell_features(self, labels: np.ndarray) -> np.ndarray:
        """What speaks for each of the joined regions being a cell."""
        owner, count = labels[self._pixels], labels.max() + 1
        size = np.log(np.maximum(np.bincount(owner, minlength=count), 1) * self._zoom.prod())
        miss = np.hypot(*(self._votes - means_by(owner, self._place, count)[owner]).T)
        depth, contact = expit(self._depth[self._pixels]), expit(self._contact[self._pixels])
        by_pixel = np.c_[expit(-self._inside), miss, depth, contact * (1 - contact)]
        doubt, discord, mean_depth, unsure_contact = means_by(owner, by_pixel, count).T
        features = [
            np.ones(count),
            np.minimum(size, _GROWN),
            doubt,
            maximum_by(owner, depth, count),
            np.log(discord + 0.1) - size / 2,
            np.log(doubt + 0.01),
            mean_depth,
            unsure_contact,
            np.isin(np.arange(count), np.r_[labels[[0, -1]].ravel(), labels[:, [0, -1]].ravel()]),
        ]
        return np.nan_to_num(np.column_stack(features))[1:]


def _with_products(features: np.ndarray) -> np.ndarray:
    """The features, the first of which is 1, and then their products: rods part unlike nuclei."""
    first, second = np.triu_indices(features.shape[1])
    return features[:, first] * features[:, second]


def _weighed(features: np.ndarray, weights: Sequence[float]) -> np.ndarray:
    """A model may have weights for only the first features."""
    return features[:, : len(weights)] @ weights


def _clusters(pairs: np.ndarray, logits: np.ndarray, count: int) -> np.ndarray:
    """Decides the surest pairs first, so that a doubtful piece can't bridge two cells (Wolf et al., 2018)."""
    groups, apart = DisjointSet(range(count)), defaultdict(set)
    order = np.argsort(-np.abs(logits))
    for (first, second), logit in zip(pairs[order].tolist(), logits[order].tolist(), strict=True):
        one, other = groups[first], groups[second]
        if logit <= 0:
            apart[one].add(second)
            apart[other].add(first)
        elif not any(groups[piece] == other for piece in apart[one]) and groups.merge(one, other):
            apart[groups[one]] = apart[one] | apart[other]
    return np.array([groups[piece] for piece in range(count)])


def _cores(inside: np.ndarray, depth: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    peak = (depth == cv2.dilate(depth, np.ones((5, 5), "uint8"))) & (depth > _PEAK) & (inside > 0)
    cores = cv2.connectedComponents((((depth > _CORE) & (inside > 0)) | peak).view("uint8"))[1]
    resized = cv2.resize(cores, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    # Shrinking would lose a core of one pixel.
    resized[tuple(((np.argwhere(peak) + 0.5) * np.divide(shape, peak.shape)).astype(int).T)] = cores[peak]
    return resized


def _borders(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of neighbouring pixels in different regions."""
    found = []
    for one, other, step in ((labels[:, :-1], labels[:, 1:], 1), (labels[:-1], labels[1:], labels.shape[1])):
        here = np.ravel_multi_index(np.nonzero((one != other) & (one > 0) & (other > 0)), labels.shape)
        found.append([here, here + step])
    first, second = np.hstack(found)
    return first, second


def means_by(
    owner: np.ndarray, values: np.ndarray, count: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """For each of `count` owners, the mean of its rows of `values` (n, D)."""
    sums = [np.bincount(owner, column if weights is None else column * weights, count) for column in values.T]
    return np.column_stack(sums) / (np.bincount(owner, weights, count)[:, None] + 1e-9)
