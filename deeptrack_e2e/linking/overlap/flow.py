"""How the cells around each one moved and grew between two frames."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from deeptrack_e2e.linking.overlap.outlines import Outlines, coordinates

_NEIGHBOURS = 12
# How many cells the earlier frames count for, and the first guess at the `usual` values.
_EARLIER_CELLS = 4.0
FIRST_GUESS = np.array([0.3, 0.0, 0.1])


@dataclass(frozen=True)
class Flow:
    """What the neighbours' links predict. No cell's own link counts, or it would confirm itself.

    Attributes:
        step: Each cell's expected displacement, and `scatter`, how far its neighbours were off theirs.
        crowding: The share of its surroundings that cells cover, roughly.
        usual: The mean error of the steps in radii, the mean log growth, and the mean deviation from that.
    """

    step: np.ndarray
    scatter: np.ndarray
    crowding: np.ndarray
    usual: np.ndarray

    @classmethod
    def fit(
        cls, cells: Outlines, step: np.ndarray, growth: np.ndarray, weight: np.ndarray, earlier: np.ndarray
    ) -> Flow:
        """From each cell's believed step and log growth, and the `usual` values of earlier frames."""
        places, radius = coordinates(cells.centre), float(np.median(cells.radius))
        distance, near = cKDTree(places).query(places, range(2, _NEIGHBOURS + 2))
        real, near = near < len(cells), np.minimum(near, len(cells) - 1)
        distance = np.where(real, distance, 20 * radius) + 1e-3
        reach = np.maximum(distance[:, [3]].clip(max=6 * radius), radius)
        kernel = real / (1 + (distance / reach) ** 4)
        apart, trust = (cells.centre[near] - cells.centre[:, None]) / reach, weight
        for _ in range(2):
            flow = _affine(apart, step[near], kernel * trust[near])
            # Cells that move on their own say nothing of their neighbours.
            flow *= np.clip(trust @ (flow * step.conj()).real / (trust @ abs(flow) ** 2 + 1e-9), 0, 1)
            error = abs(step - flow) / radius
            typical = _pooled(error, weight, earlier[0]) + 0.02
            trust = weight / (1 + (error / (2 * typical)) ** 2)
        grown = _pooled(growth.clip(-0.3, 0.5), weight, earlier[1])
        usual = np.array([typical, grown, _pooled(abs(growth - grown).clip(max=0.4), weight, earlier[2])])
        around = kernel * weight[near]
        scatter = ((around * error[near]).sum(axis=1) + typical) / (around.sum(axis=1) + 1)
        return cls(flow, radius * (scatter + 0.02), 4 * (radius / distance[:, :4].mean(axis=1)) ** 2, usual)


def _pooled(values: np.ndarray, weight: np.ndarray, earlier: float) -> float:
    return float((weight @ values + _EARLIER_CELLS * earlier) / (weight.sum() + _EARLIER_CELLS))


def _affine(apart: np.ndarray, steps: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Ridge regression of the neighbours' steps on their places, at the cell's own: colonies expand."""
    design = np.stack([np.ones(apart.shape), apart.real, apart.imag], axis=1)
    weighted = design * weight[:, None]
    normal = weighted @ design.mT + np.diag([0.1, 0.3, 0.3])
    return np.linalg.solve(normal, weighted @ steps[..., None])[:, 0, 0]
