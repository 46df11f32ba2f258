"""What each cell in a volume may have become in the next, and the odds against an end and a start."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import gammaln

from deeptrack_e2e.linking.bodies.bodies import Bodies
from deeptrack_e2e.linking.overlap.hypotheses import Hypotheses

_TARGETS, _NEIGHBOURS = 6, 10
# The chances that a cell divides, and that a track ends or starts: inside, and where it has a reason to.
_DIVIDES, _TURNOVER, _EXCUSED = 0.02, 0.02, 0.3
# Sisters lie this many of their mother's radii apart, and their middle this far from where she was.
_APART, _OFF_CENTRE = 1.9, 0.25
# The widths of the logs of: that distance, their volume over hers, the one's over the other's, a newcomer's
# over the typical cell's, and the change in a cell that the edge cuts.
_APART_WIDTH, _SUM_WIDTH, _UNEQUAL_WIDTH, _NEW_WIDTH, _CUT_WIDTH = 0.35, 0.25, 0.25, 0.6, 0.3
# What an IoU of 1 above the usual, and the linker's sure word, add to the log odds.
_OVERLAP, _SUGGESTED = 4.0, 1.5
_FREEDOM = 4
# How many cells the earlier frames count for, and the first guess at the `usual` values.
_EARLIER_CELLS = 4.0
FIRST_GUESS = np.array([0.3, 0.1, 0.5])


@dataclass(frozen=True)
class VolumePair:
    """The cells of two successive frames.

    Attributes:
        earlier_volume: Each source's in the frame before, which a mask that was poor for once returns to.
        merged: Whether a source is known to be two cells.
        suggested: The target that the linker gave each source or -1, and `score`, how surely.
        returns: Whether the linker saw a source again after a gap, and `returned`, a target before one.
        shift: The stage's jump.
    """

    sources: Bodies
    targets: Bodies
    earlier_volume: np.ndarray
    merged: np.ndarray
    suggested: np.ndarray
    score: np.ndarray
    returns: np.ndarray
    returned: np.ndarray
    shift: np.ndarray

    def fit(
        self, source: np.ndarray, target: np.ndarray, earlier: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """From some believed steps: where each source is expected, and the `usual` values.

        Those are the error along an axis in radii, the deviation of the log volume, and the IoU.
        """
        cells, after = self.sources, self.targets
        growth = np.log(after.volume[target] / cells.volume[source])
        # The linker takes a daughter for her mother, and that step is no flow.
        source, target, growth = (values[abs(growth) < 0.35] for values in (source, target, growth))
        step = after.centre[target] - cells.centre[source] - self.shift
        expected = cells.centre + self.shift + _flow(cells.centre, source, step)
        if not len(source):
            return expected, earlier
        error = np.linalg.norm(after.centre[target] - expected[source], axis=1) / np.median(cells.radius)
        shared = cells.shared(source, expected[source], after, target)
        overlap = shared / (cells.volume[source] + after.volume[target] - shared)
        seen = np.median([error / 1.6, abs(growth) / 0.7, overlap], axis=1)
        return expected, (len(source) * seen + _EARLIER_CELLS * earlier) / (len(source) + _EARLIER_CELLS)

    def hypotheses(self, expected: np.ndarray) -> Hypotheses:
        """Steps to the nearest targets and any suggested one, and divisions into any two of those."""
        count = min(_TARGETS, len(self.targets))
        near = cKDTree(self.targets.centre).query(expected, range(1, count + 1))[1]
        lacking = (self.suggested >= 0) & (near != self.suggested[:, None]).all(axis=1)
        near[lacking, -1] = self.suggested[lacking]
        first, second = (near[:, ranks] for ranks in np.triu_indices(count))
        return Hypotheses(np.arange(len(near)).repeat(first.shape[1]), first.ravel(), second.ravel())

    def logits(self, hypotheses: Hypotheses, expected: np.ndarray, usual: np.ndarray) -> np.ndarray:
        source, first, second, two = (
            hypotheses.source,
            hypotheses.first,
            hypotheses.second,
            hypotheses.divides,
        )
        cells, after = self.sources, self.targets
        one, other = after.volume[first], after.volume[second] * two
        centre = (one[:, None] * after.centre[first] + other[:, None] * after.centre[second]) / (one + other)[
            :, None
        ]
        cut, radius = cells.cut[source] | after.cut[first] | after.cut[second], cells.radius[source]
        scatter = np.hypot((usual[0] + 0.05) * np.median(cells.radius), _OFF_CENTRE * radius * (two | cut))
        logits = _student(np.linalg.norm(centre - expected[source], axis=1), scatter, 3)
        logits += self._of_volume(source, one + other, two, np.hypot(usual[1] + 0.04, _CUT_WIDTH * cut))
        logits += np.where(two, self._of_sisters(hypotheses, cut), 0)
        # Overlap can only decide among the hypotheses that have a chance.
        logits -= np.log(np.where(cells.cut | self.returns, _EXCUSED, _TURNOVER))[source]
        newcomer = self._as_newcomers()
        logits -= newcomer[first] + newcomer[second] * two
        live = np.flatnonzero(logits > -10)
        shared = sum(
            cells.shared(source[live], expected[source[live]], after, target[live]) * counts
            for target, counts in ((first, 1), (second, two[live]))
        )
        overlap = shared / np.maximum((cells.volume[source] + one + other)[live] - shared, shared)
        # Daughters part, and so cover less of their mother than she would herself.
        logits[live] += _OVERLAP * (overlap - usual[2] / (1 + two[live])) / (1 + two[live])
        suggested = (self.suggested[source] == first) | (self.suggested[source] == second)
        return logits + _SUGGESTED * suggested * self.score[source]

    def _of_volume(
        self, source: np.ndarray, volume: np.ndarray, two: np.ndarray, width: np.ndarray
    ) -> np.ndarray:
        """A mask that has just swollen took in something else, so it doesn't divide, and may shrink back."""
        now, before = self.sources.volume[source], self.earlier_volume[source]
        keeps = np.maximum(*(_student(np.log(volume / own), width) for own in (now, before)))
        splits = _student(np.log(volume / np.minimum(now, 1.2 * before)), np.hypot(width, _SUM_WIDTH))
        return np.where(two, splits, keeps)

    def _of_sisters(self, hypotheses: Hypotheses, cut: np.ndarray) -> np.ndarray:
        cells, first, second = self.targets, hypotheses.first, hypotheses.second
        radius = self.sources.radius[hypotheses.source]
        apart = np.maximum(np.linalg.norm(cells.centre[first] - cells.centre[second], axis=1), radius / 2)
        placed = _student(np.log(apart / (_APART * radius)), _APART_WIDTH) - np.log(2 * np.pi * apart**3)
        unequal = np.log(cells.volume[first] / cells.volume[second])
        rate = np.where(self.merged, _EXCUSED, _DIVIDES)[hypotheses.source]
        return np.log(rate) + placed + _student(unequal, np.hypot(_UNEQUAL_WIDTH, _CUT_WIDTH * cut))

    def _as_newcomers(self) -> np.ndarray:
        """The log density of each target's place and volume, if it starts a track."""
        cells, radius = self.targets, np.median(self.sources.radius)
        reach = cKDTree(cells.centre).query(cells.centre, [5])[0][:, 0].clip(2 * radius, 10 * radius)
        rate = np.where(cells.cut | self.returned, _EXCUSED, _TURNOVER)
        size = _student(np.log(cells.volume / np.median(self.sources.volume)), _NEW_WIDTH * (1 + cells.cut))
        return np.log(rate / reach**3) + size


def _flow(centre: np.ndarray, source: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The median step of each cell's neighbours, as far as such medians predict the steps."""
    if len(source) < 2:
        return np.zeros_like(centre)
    near = cKDTree(centre[source]).query(centre, range(1, min(_NEIGHBOURS + 1, len(source)) + 1))[1]
    # No cell's own link counts, or it would confirm itself.
    is_linked = np.isin(np.arange(len(centre)), source)[:, None]
    flow = np.median(step[np.where(is_linked, near[:, 1:], near[:, :-1])], axis=1)
    return flow * np.clip((flow[source] * step).sum() / (np.square(flow[source]).sum() + 1e-9), 0, 1)


def _student(distance: np.ndarray, width: np.ndarray | float, axes: int = 1) -> np.ndarray:
    """The log density of Student's t, whose tails forgive a poor mask."""
    power = (_FREEDOM + axes) / 2
    scale = gammaln(power) - gammaln(_FREEDOM / 2) - axes * np.log(np.sqrt(_FREEDOM * np.pi) * width)
    return scale - power * np.log1p((distance / width) ** 2 / _FREEDOM)
