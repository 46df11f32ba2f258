"""Finds each bud's mother, from contact, size, age and growth."""

import numpy as np
from scipy.sparse import coo_array
from scipy.special import expit

from deeptrack_e2e.data.edges import successive_rows
from deeptrack_e2e.data.neighbours import nearest
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.linking.lineage import NECK
from deeptrack_e2e.linking.stage import stage_offsets

CANDIDATES = 7
# A bud is followed through up to this many of its first frames.
WATCHED = 12
# Areas, as shares of a grown cell's: a larger newcomer is no bud, and a bud this large may leave.
LARGEST_BUD, RIPE = 0.5, 0.55
# The log odds of a candidate against no mother, for each of `cues`. Fitted by `benchmarks/calibration.py`.
WEIGHTS = np.array([0.9, -6.42, -9.42, -7.7, 5.42, 2.03, -2.93, -3.95, -2.2, 3.61, -2.25, 4.43])
# The log odds that a small newcomer is a cell and no gap between cells, for each of `cell_cues`. Likewise.
CELL_WEIGHTS = np.array([2.68, -1.86, 0.88, -5.4, -2.74, -1.62])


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
    real = expit(cells.cell_cues(bud) @ CELL_WEIGHTS)
    # A gap must not keep a mother from her real bud either.
    odds = np.exp(cues @ WEIGHTS) * (real > 0.5)
    chance = real * _shared_out(odds, bud, cells.track[candidate], cells.frame[bud], nursed_until)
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
        ellipse = np.pi / 4 * columns.get("major_axis", np.nan) * columns.get("minor_axis", np.nan)
        # A mask's own ellipse has its area, unless it has corners or bays.
        self.ragged = np.nan_to_num(ellipse / self.area - 1).clip(0, 0.3)
        self.stage = stage_offsets(columns, len(self.area))
        self.neck = np.stack([columns.get(name, np.zeros_like(self.area)) for name in NECK], axis=-1)
        _, self.first, self.track = np.unique(columns["particle"], return_index=True, return_inverse=True)
        self.grown = np.quantile(self.area, 0.5, weights=self.area, method="inverted_cdf")
        self._keys = self.track * (np.ptp(self.frame) + 2 * WATCHED) + self.frame - self.frame[0]
        self._order = np.argsort(self._keys)

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The first row of each small newcomer, beside each older neighbour, or grown one at the start."""
        new = self.first[self.area[self.first] < LARGEST_BUD * self.grown]
        new = new[~self._brought_into_view(new)]
        near = nearest(self.frame, self.position, self.frame[new], self.position[new], CANDIDATES + 1)
        index, rank = np.nonzero(near < len(self.frame))
        bud, other = new[index], near[index, rank]
        older = self.frame[self.first[self.track[other]]] < self.frame[bud]
        older |= (self.frame[bud] == self.frame[0]) & (self.area[other] > RIPE * self.grown)
        return bud[older], other[older]

    def cell_cues(self, new: np.ndarray) -> np.ndarray:
        """A bud is round, grows steadily and stays. A gap has corners, wavers, and closes again."""
        later = self._later(new)
        seen, growth = later >= 0, np.log(self.area[later] / self.area[new, None])
        count, could = seen.sum(axis=1), np.minimum(self.frame[-1] - self.frame[new] + 1, WATCHED)
        shrinking = np.maximum(-np.diff(growth), 0) * seen[:, 1:] * seen[:, :-1]
        cues = [
            np.ones(len(new)),
            10 * (self.ragged[later] * seen).sum(axis=1) / count,
            np.clip(5 * self._outgrowth(new), -1, 1),
            1 - count / could,
            np.minimum(10 * shrinking.sum(axis=1) / count, 1),
            (np.log(self.stretch[later]) * seen).sum(axis=1) / count,
        ]
        return np.column_stack(cues)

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

    def _outgrowth(self, new: np.ndarray) -> np.ndarray:
        """How much more each track grew than the colony did meanwhile, as a log, whatever the time step."""
        source, target = successive_rows(self.track)
        time = np.unique(self.frame, return_inverse=True)[1]
        before, after = (
            np.bincount(time[target], self.area[r], time[-1] + 1) + 1e-9 for r in (source, target)
        )
        relative = np.log(self.area) - np.log(after / before).cumsum()[time]
        usual = np.bincount(self.track, relative) / np.bincount(self.track)
        return usual[self.track[new]] - relative[new]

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

    def _brought_into_view(self, rows: np.ndarray) -> np.ndarray:
        """Whether they were out of sight, or cut by the edge, until the stage jumped."""
        before = np.maximum(np.searchsorted(self.frame, self.frame[rows]) - 1, 0)
        jump = self.stage[rows] - self.stage[before]
        return jump.any(axis=1) & (self._at_edge(rows, jump) > 0)

    def _at_edge(self, rows: np.ndarray, jump: np.ndarray | float = 0.0) -> np.ndarray:
        """A grown cell that drifts into view is small and growing too."""
        if self.frame_shape is None:
            return np.zeros(len(rows))
        position = self.position[rows] - jump
        margin = np.minimum(position, np.subtract(self.frame_shape, 1) - position)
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
