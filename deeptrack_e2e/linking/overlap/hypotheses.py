"""What each cell may have become in the next frame, and how probably."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import cKDTree

from deeptrack_e2e.linking.overlap.outlines import Outlines, coordinates

_TARGETS, _DIVISIONS = 8, 5
# Daughters have between these shares of their mother's area together, and differ at most by this factor.
_LEAST, _MOST, _UNEQUAL = 0.3, 3.0, 5.0
_SWEEPS, _LARGEST_LOGIT = 20, 20.0


@dataclass(frozen=True)
class Hypotheses:
    """A `source` becomes the targets `first` and `second`, which are the same unless it divides."""

    source: np.ndarray
    first: np.ndarray
    second: np.ndarray

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(self.source[chosen], self.first[chosen], self.second[chosen])

    @property
    def divides(self) -> np.ndarray:
        return self.first != self.second

    @classmethod
    def near(cls, sources: Outlines, expected: np.ndarray, targets: Outlines, suggested: np.ndarray) -> Self:
        """Steps to the nearest targets and any `suggested` one, and the likeliest pairs of those."""
        count = min(_TARGETS, len(targets))
        near = cKDTree(coordinates(targets.centre)).query(coordinates(expected), range(1, count + 1))[1]
        lacking = (suggested >= 0) & (near != suggested[:, None]).all(axis=1)
        near[lacking, -1] = suggested[lacking]
        first, second = (near[:, ranks] for ranks in np.triu_indices(count, 1))
        area, centre = joined(targets, first, second)
        ratio, unequal = area / sources.area[:, None], abs(np.log(targets.area[first] / targets.area[second]))
        apart = abs(targets.centre[first] - targets.centre[second])
        misfit = (abs(centre - expected[:, None]) + apart / 4) / sources.radius[:, None]
        misfit += 2 * abs(np.log(ratio)) + unequal
        misfit[(ratio < _LEAST) | (ratio > _MOST) | (unequal > np.log(_UNEQUAL))] = np.inf
        best = np.argsort(misfit, axis=1)[:, :_DIVISIONS]
        mother, rank = np.nonzero(np.isfinite(np.take_along_axis(misfit, best, 1)))
        pair = mother, best[mother, rank]
        source = np.r_[np.arange(len(near)).repeat(count), mother]
        every = cls(source, np.r_[near.ravel(), first[pair]], np.r_[near.ravel(), second[pair]])
        # A bud or a chip that comes off a cell is not that cell, unless the linker knows better.
        whole = (targets.area[every.first] >= _LEAST * sources.area[source]) | targets.cut[every.first]
        return every[every.divides | whole | (every.first == suggested[source])]

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """By belief propagation, given that a source has one fate and a target one origin, or none."""
        if not len(self):
            return np.empty(0)
        # Larger odds would lose their digits. A source's are lowered together, to keep their ratios.
        excess = np.zeros(self.source.max() + 1)
        np.maximum.at(excess, self.source, logits - _LARGEST_LOGIT)
        odds, two = np.exp(logits - excess[self.source]), np.flatnonzero(self.divides)
        owner, target = np.r_[np.arange(len(self)), two], np.r_[self.first, self.second[two]]
        width = target.max() + 1
        pairs, pair = np.unique(self.source[owner] * width + target, return_inverse=True)
        (source, target), free = np.divmod(pairs, width), np.ones(len(pairs))
        for _ in range(_SWEEPS):
            weight = odds * free[pair[: len(self)]]
            weight[two] *= free[pair[len(self) :]]
            total, using = 1 + np.bincount(self.source, weight), np.bincount(pair, weight[owner])
            claim = using / free / np.maximum(total[source] - using, 1)
            rest = np.maximum(np.bincount(target, claim)[target] - claim, 0)
            free = free**0.25 / (1 + rest) ** 0.75
        return weight / total[self.source]

    def chosen(self, probability: np.ndarray, least: float) -> np.ndarray:
        """The indices of the probable ones, less those that a likelier one is in the way of."""
        order = np.argsort(-probability, kind="stable")[: np.count_nonzero(probability > least)]
        taken: set[int] = set()
        kept = []
        for index, *ends in np.c_[order, ~self.source[order], self.first[order], self.second[order]].tolist():
            if taken.isdisjoint(ends):
                taken.update(ends)
                kept.append(index)
        return np.array(kept, int)


def joined(cells: Outlines, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The area and centroid of pairs of cells. A cell that is paired with itself counts once."""
    one, other = cells.area[first], cells.area[second] * (first != second)
    return one + other, (one * cells.centre[first] + other * cells.centre[second]) / (one + other)
