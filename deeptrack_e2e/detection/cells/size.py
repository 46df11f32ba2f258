"""Finds the size of a video's cells, by trying the segmenter at several scales."""

from collections.abc import Sequence

import numpy as np

from deeptrack_e2e.data.spec import CellSpec
from deeptrack_e2e.detection.cells.segmentation import Maps
from deeptrack_e2e.preprocessing.normalisation import reduce, without_holes
from deeptrack_e2e.preprocessing.rescaling import (
    contrast_above_noise,
    flat_planes,
    in_contrast_units,
    typical_diameter,
)
from deeptrack_e2e.runtime.network import Network
from deeptrack_e2e.runtime.parallel import on_threads

ZOOMS = (1 / 8, 1 / 4, 1 / 2, 1, 2)
_PATCH, _SMALLEST_SIDE = 1024, 24
_REFINEMENTS = 3
# Noise that is enlarged this much may pass for cells.
_ENLARGED = 1.5


def find_cell_diameter(frames: Sequence[np.ndarray], network: Network[CellSpec]) -> float | None:
    """The typical diameter in pixels of the cells in some frames (C, H, W), or None if they have none."""
    patches, wanted = [_busiest_patch(planes) for planes in frames], network.spec.diameter
    best, diameter = 0.0, None
    for zoom in ZOOMS:
        too_small = zoom < 1 and min(patches[0].shape[1:]) * zoom < _SMALLEST_SIDE
        if too_small or (zoom > 1 and diameter is not None and diameter > 1.3 * wanted):
            continue
        areas, score = _cells(patches, network, zoom)
        widths = 2 * np.sqrt(areas / np.pi)
        # By width, so that many cells outweigh their colony seen as one, and one cell its granules.
        fitting = widths * np.exp(-2 * np.log(widths * zoom / wanted) ** 2)
        # Noise that is enlarged gives many doubtful cells, so doubt counts against a scale.
        evidence = (fitting @ score**6) ** 3 / (fitting.sum() + 1e-9) ** 2
        if evidence > best and (score > 0.5).any():
            best, diameter = evidence, typical_diameter(areas[score > 0.5])
    for _ in range(_REFINEMENTS):
        if diameter is None:
            break
        areas, score = _cells(patches, network, network.spec.zoom_for(diameter))
        if diameter < wanted / _ENLARGED and (score - network.spec.credible_score)[score > 0.5].sum() <= 0:
            return None
        earlier, diameter = (
            diameter,
            typical_diameter(areas[score > 0.5]) if (score > 0.5).any() else diameter,
        )
        if abs(diameter / earlier - 1) < 0.1:
            break
    return diameter


def _cells(
    patches: Sequence[np.ndarray], network: Network[CellSpec], zoom: float
) -> tuple[np.ndarray, np.ndarray]:
    flat = [flat_planes(planes, zoom) for planes in patches]
    contrast = contrast_above_noise(flat, zoom)

    def segmented(frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels, score = Maps.of(in_contrast_units(frame, contrast), network).cells(
            frame.shape[:2], network.spec
        )
        return np.bincount(labels.ravel())[1:] / zoom**2, score

    areas, scores = zip(*on_threads(segmented, flat), strict=True)
    return np.concatenate(areas), np.concatenate(scores)


def _busiest_patch(planes: np.ndarray) -> np.ndarray:
    if max(planes.shape[1:]) <= _PATCH:
        return planes
    block, coarse = _PATCH // 16, reduce(without_holes(planes[0]), 4)
    detail = reduce(np.abs(np.gradient(coarse)).sum(axis=0), block)
    centre = (np.array(np.unravel_index(detail.argmax(), detail.shape)) + 0.5) * 4 * block
    top, left = np.clip(centre - _PATCH / 2, 0, np.maximum(np.subtract(planes.shape[1:], _PATCH), 0)).astype(
        int
    )
    return planes[:, top : top + _PATCH, left : left + _PATCH]
