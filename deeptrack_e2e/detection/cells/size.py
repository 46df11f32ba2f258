"""Finds the size of a video's cells, by trying the segmenter at several scales."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from deeptrack_e2e.data.spec import CellSpec
from deeptrack_e2e.detection.cells.segmentation import Maps, means_by
from deeptrack_e2e.preprocessing.holes import filled
from deeptrack_e2e.preprocessing.normalisation import reduce
from deeptrack_e2e.preprocessing.rescaling import (
    cell_areas,
    contrast_above_noise,
    flat_planes,
    in_contrast_units,
    typical_diameter,
)
from deeptrack_e2e.runtime.network import Network
from deeptrack_e2e.runtime.parallel import on_threads

ZOOMS = (1 / 8, 1 / 4, 1 / 2, 1, 2)
# The sizes that a segmenter tells apart, as powers of two of its own.
OCTAVES = np.linspace(-2, 2, 9)
_PATCH, _SMALLEST_SIDE = 1024, 24
_REFINEMENTS = 3
# Among several scales, noise gets many chances to look like a cell. So a scale needs one of this score.
_SURE = 0.85
# Every field has a speck or two that look like cells when they are enlarged.
_FEWEST_ENLARGED = 4


class _Trial(NamedTuple):
    """The cells found at one zoom, with their areas in the frames' own pixels.

    `fit` is how well the zoom suits each by its area, and `approval` how well by the network's `sizes`.
    """

    areas: np.ndarray
    scores: np.ndarray
    fit: np.ndarray
    approval: np.ndarray

    def evidence(self) -> float:
        """Many cells outweigh their colony seen as one, and a few sure ones many doubtful granules."""
        weights = np.sqrt(self.fit) * self.areas**0.4
        approval = np.average(self.approval, weights=self.areas * self.scores)
        return float((weights @ self.scores**4) ** 2 / (weights.sum() + 1e-9) * approval**4)

    def diameter(self) -> float | None:
        return typical_diameter(self.areas[self.scores > 0.25]) if (self.scores > _SURE).any() else None


def find_cell_diameter(frames: Sequence[np.ndarray], network: Network[CellSpec]) -> float | None:
    """The typical diameter in pixels of the cells in some frames (C, H, W), or None if they have none."""
    patches, best, diameter = [_busiest_patch(planes) for planes in frames], 0.0, None
    for zoom in ZOOMS:
        if zoom < 1 and min(patches[0].shape[1:]) * zoom < _SMALLEST_SIDE:
            continue
        trial = _trial(patches, network, zoom)
        if np.sum(trial.scores > _SURE) >= (_FEWEST_ENLARGED if zoom > 1 else 1) and trial.evidence() > best:
            best, diameter = trial.evidence(), trial.diameter()
    for _ in range(_REFINEMENTS):
        if diameter is None:
            break
        earlier, diameter = diameter, _trial(patches, network, network.spec.zoom_for(diameter)).diameter()
        if diameter and abs(diameter / earlier - 1) < 0.1:
            break
    return diameter


def _trial(patches: Sequence[np.ndarray], network: Network[CellSpec], zoom: float) -> _Trial:
    flat = [flat_planes(planes, zoom) for planes in patches]
    contrast = contrast_above_noise(flat, zoom)

    def segmented(frame: np.ndarray) -> _Trial:
        maps = Maps.of(in_contrast_units(frame, contrast), network)
        labels, scores = maps.cells(frame.shape[:2], network.spec)
        areas = cell_areas(labels)
        fit = _suits(np.log2(2 * np.sqrt(areas / np.pi) / network.spec.diameter))
        return _Trial(areas / zoom**2, scores, fit, _approval(maps, labels))

    return _Trial(*map(np.concatenate, zip(*on_threads(segmented, flat), strict=True)))


def _approval(maps: Maps, labels: np.ndarray) -> np.ndarray:
    if maps.sizes is None:
        return np.ones(labels.max())
    owner = labels[::2, ::2]
    said = softmax(maps.sizes[: owner.shape[0], : owner.shape[1]][owner > 0], axis=1) @ _suits(OCTAVES)
    return means_by(owner[owner > 0] - 1, said[:, None], labels.max())[:, 0]


def _suits(octaves: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * np.square(octaves / 0.5))


def _busiest_patch(planes: np.ndarray) -> np.ndarray:
    if max(planes.shape[1:]) <= _PATCH:
        return planes
    block, coarse = _PATCH // 16, reduce(filled(planes[0]), 4)
    detail = reduce(np.abs(np.gradient(coarse)).sum(axis=0), block)
    centre = (np.array(np.unravel_index(detail.argmax(), detail.shape)) + 0.5) * 4 * block
    top, left = np.clip(centre - _PATCH / 2, 0, np.maximum(np.subtract(planes.shape[1:], _PATCH), 0)).astype(
        int
    )
    return planes[:, top : top + _PATCH, left : left + _PATCH]
