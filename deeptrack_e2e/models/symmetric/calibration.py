"""Fits the two logistic regressions that turn a segmenter's maps into cells."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from deeptrack_e2e.data.spec import CellSpec
from deeptrack_e2e.detection.cells.segmentation import Maps, Regions
from deeptrack_e2e.models.symmetric.samples import Sample
from deeptrack_e2e.runtime.network import Network

# A wrong join spoils two cells. A wrong cut spoils at most one, and its pieces have other borders to join at.
_COST_OF_A_CUT = 0.3
_FIRMNESS = 0.02


def fitted_weights(
    network: Network[CellSpec], samples: Sequence[Sample], cost_of_a_miss: float = 1
) -> dict[str, list[float]]:
    """`join_weights` and `region_weights`, from the first frames of samples near the model's scale."""
    cases = [
        (Regions(Maps.of(frames[0].astype("float32"), network), labels[0].shape), labels[0].clip(0))
        for frames, labels, _, diameter, _ in samples
        if abs(np.log2(diameter / network.spec.diameter)) < 0.5
    ]
    join = _logistic([_pairs(*case) for case in cases], _COST_OF_A_CUT)
    return {
        "join_weights": join,
        "region_weights": _logistic([_cells(*case, join) for case in cases], cost_of_a_miss),
    }


def _pairs(regions: Regions, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pairs, features = regions.pair_features()
    first, second = _overlaps(regions.pieces, truth).argmax(axis=1)[pairs].T
    real = (first > 0) & (second > 0)
    return features[real], (first == second)[real]


def _cells(regions: Regions, truth: np.ndarray, join: list[float]) -> tuple[np.ndarray, np.ndarray]:
    labels = regions.joined(join)
    shared = _overlaps(labels, truth)
    iou = shared / np.maximum(shared.sum(axis=0) + shared.sum(axis=1)[:, None] - shared, 1)
    return regions.cell_features(labels), (iou[1:, 1:] > 0.5).any(axis=1)


def _overlaps(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return sparse.coo_array((np.ones(found.size), (found.ravel(), truth.ravel()))).toarray()


def _logistic(cases: list[tuple[np.ndarray, np.ndarray]], cost_of_a_miss: float) -> list[float]:
    features, right = (np.concatenate(part) for part in zip(*cases, strict=True))
    # Or a few crowded images would decide for all.
    weight = np.concatenate([np.full(len(rows), (len(rows) + 10) ** -0.5) for _, rows in cases])
    weight *= np.where(right, cost_of_a_miss, 1)

    scale = np.sqrt(np.mean(features**2, axis=0)) + 1e-6
    features = features / scale

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = features @ weights
        value = weight @ (np.logaddexp(0, logits) - right * logits) + _FIRMNESS * weights @ weights
        return value, (weight * (expit(logits) - right)) @ features + 2 * _FIRMNESS * weights

    return (minimize(loss, np.zeros(features.shape[1]), jac=True).x / scale).round(6).tolist()
