"""Finds each bud's mother, from contact, size, age and growth."""

import numpy as np
from scipy.sparse import coo_array

from deeptrack_e2e.data.neighbours import nearest
from deeptrack_e2e.errors import InputError

# Columns that a model of yeast may lend: the direction in which it sees each cell's neck.
NECK = ("neck_y", "neck_x")
CANDIDATES = 7
# A bud is followed through up to this many of its first frames.
WATCHED = 12
# Areas, as shares of a grown cell's: a larger newcomer is no bud, and a bud this large may leave.
LARGEST_BUD, RIPE = 0.5, 0.55
# The log odds of a candidate against no mother, for each of `cues`. Fitted by `benchmarks/calibration.py`.
WEIGHTS = np.array([0.9, -6.42, -9.42, -7.7, 5.42, 2.03, -2.93, -3.95, -2.2, 3.61, -2.25, 4.43])


def mothers(
    columns: dict[str, np.ndarray], frame_shape: tuple[int, ...] | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first row of each bud, its mother's row in that frame, and the probability that she is right."""
    if "area" not in columns:
        raise InputError(
            "buds are told by their size, so --lineage budding needs masks or a column named area"
        )
    cells = Cells(columns, frame_shape)
    bud, candidate = cells.pairs()
    cues, nursed_until = cells.cues(bud, candidate)
    chance = _shared_out(np.exp(cues @ WEIGHTS), bud, cells.track[candidate], cells.frame[bud], nursed_until)
    order = np.lexsort((-chance, bud))
    best = order[np.diff(bud[order], prepend=-1) > 0]
    best = best[np.bincount(bud, chance)[bud[best]] > 0.5]
    return bud[best], candidate[best], chance[best]


class Cells:
    """A table of cells in order of frame, as ellipses. Without axes, they are discs."""

    def __init__(self, columns: dict[str, np.ndarray], frame_shape: tuple[int, ...] | None):
        self.frame, self.area = columns["frame"], np.maximum(columns["area"].astype(float), 1e-9)
        self.position, self.frame_shape = np.c_[columns["y"], columns["x"]], frame_shape
        self.radius = np.sqrt(self.area / np.pi)
        self.stretch = np.sqrt((columns.get("major_axis", 1) + 1) / (columns.get("minor_axis", 1) + 1))
        self.stretch = np.broadcast_to(self.stretch, self.area.shape)
        self.angle = columns.get("orientation", np.zeros_like(self.area))
        self.neck = np.stack([columns.get(name, np.zeros_like(self.area)) for name in NECK], axis=-1)
        _, self.first, self.track = np.unique(columns["particle"], return_index=True, return_inverse=True)
        self.grown = np.quantile(self.area, 0.5, weights=self.area, method="inverted_cdf")
        self._keys = self.track * (np.ptp(self.frame) + 2 * WATCHED) + self.frame - self.frame[0]
        self._order = np.argsort(self._keys)

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The first row of each small newcomer, beside each older neighbour."""
        new = self.first[self.frame[self.first] > self.frame[0]]
        new = new[self.area[new] < LARGEST_BUD * self.grown]
        near = nearest(self.frame, self.position, self.frame[new], self.position[new], CANDIDATES + 1)
        index, rank = np.nonzero(near < len(self.frame))
        bud, other = new[index], near[index, rank]
        older = self.frame[self.first[self.track[other]]] < self.frame[bud]
        return bud[older], other[older]

    def cues(self, bud: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What speaks for and against each pair, and the last frame in which the bud is still small."""
        buds, others = self._later(bud), self._later(other)
        small = (buds >= 0) & (self.area[buds] < RIPE * self.grown)
        weight = small * (others >= 0) * 0.9 ** np.arange(WATCHED)
        weight /= weight.sum(axis=1, keepdims=True)

        def mean(values: np.ndarray) -> np.ndarray:
            return (weight * values).sum(axis=1)

        apart = self.position[buds] - self.position[others]
        bearing, unit = np.arctan2(apart[..., 0], apart[..., 1]), np.sqrt(self.grown / np.pi)
        gap = np.linalg.norm(apart, axis=-1) - self._rim(buds, bearing) - self._rim(others, bearing)
        gap = np.minimum(gap / unit, 3)
        size = np.log(self.area[other] / self.grown)
        growth = np.log(np.where(buds >= 0, self.area[buds], 0).max(axis=1) / self.area[bud])
        cues = [
            np.ones(len(bud)),
            mean(np.maximum(gap, 0)),
            mean(np.minimum(gap, 0)),
            np.sqrt(mean((gap - mean(gap)[:, None]) ** 2)),
            mean(np.log(self.stretch[buds]) * np.cos(2 * (self.angle[buds] - bearing))),
            np.minimum(size + 0.3, 0),
            np.maximum(np.log(self.area[bud] / self.area[other]) + 1.2, 0),
            1 - np.abs(mean(np.exp(1j * bearing))),
            self._at_edge(bud),
            np.minimum(growth, 0.3) * (buds[:, 1] >= 0),
            np.maximum(gap[:, 0] - 0.3, 0),
            mean(-(self.neck[buds] * apart).sum(axis=-1) / (np.linalg.norm(apart, axis=-1) + 1e-9)),
        ]
        return np.column_stack(cues), self.frame[bud] + (small * np.arange(WATCHED)).max(axis=1)

    def _later(self, rows: np.ndarray) -> np.ndarray:
        """The rows (n, WATCHED) of the same cells from these frames on, or -1."""
        wanted = self._keys[rows, None] + np.arange(WATCHED)
        found = self._order[
            np.searchsorted(self._keys, wanted, sorter=self._order).clip(max=len(self._keys) - 1)
        ]
        return np.where(self._keys[found] == wanted, found, -1)

    def _rim(self, rows: np.ndarray, bearing: np.ndarray) -> np.ndarray:
        turned, stretch = bearing - self.angle[rows], self.stretch[rows]
        return self.radius[rows] / np.hypot(np.cos(turned) / stretch, np.sin(turned) * stretch)

    def _at_edge(self, rows: np.ndarray) -> np.ndarray:
        """A grown cell that drifts into view is small and growing too."""
        if self.frame_shape is None:
            return np.zeros(len(rows))
        margin = np.minimum(self.position[rows], np.subtract(self.frame_shape, 1) - self.position[rows])
        return margin.min(axis=1) < self.radius[rows]


def _shared_out(
    odds: np.ndarray, bud: np.ndarray, mother: np.ndarray, born: np.ndarray, nursed_until: np.ndarray
) -> np.ndarray:
    """Each pair's probability, given that a bud has one mother and she has one bud at a time."""
    order = np.lexsort((born, mother))
    first, second = np.repeat(order, CANDIDATES), np.arange(len(order))[:, None] + 1 + np.arange(CANDIDATES)
    first, second = first[second.ravel() < len(order)], order[second[second < len(order)]]
    clash = (mother[first] == mother[second]) & (born[second] <= nursed_until[first])
    rivals = coo_array((np.ones(clash.sum()), (first[clash], second[clash])), shape=(len(odds),) * 2).tocsr()
    claim = np.zeros(len(odds))
    for _ in range(20):
        free = odds / (1 + np.minimum(rivals @ claim + rivals.T @ claim, 200))
        claim = (claim + odds / (1 + np.bincount(bud, free)[bud] - free)) / 2
    return free / (1 + np.bincount(bud, free)[bud])
