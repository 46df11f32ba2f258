"""Unseen objects go on with their neighbours, where the tracks show that those move together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from deeptrack_e2e.data.edges import successive_rows
from deeptrack_e2e.linking.motion.deformation import Deformation, explained, squares

# The steps on which the shared motion is tested.
_SAMPLE = 4000


@dataclass(frozen=True)
class SharedMotion:
    """The motion that the neighbours in a linked table share.

    Attributes:
        variance: What it leaves unexplained of a typical step, along one axis.
        spacing: The side of the square or cube that a typical object has to itself.
        explained: The share of the steps that it explains beyond a steady drift. Negative if it adds noise.
    """

    deformation: Deformation
    variance: float
    spacing: float
    explained: float

    @classmethod
    def of(cls, frame: np.ndarray, particle: np.ndarray, position: np.ndarray) -> Self | None:
        """None if points have too few neighbours."""
        source, target = successive_rows(particle)
        order = np.argsort(source)
        order = order[frame[target[order]] == frame[source[order]] + 1]
        if not len(order):
            return None
        source, step = source[order], position[target[order]] - position[source[order]]
        tissue = Deformation.of_steps(frame[source], position[source], step)
        rows = np.arange(0, len(step), len(step) // _SAMPLE + 1)
        near, drift = tissue.neighbours_of(rows), step.mean(axis=0)
        flow, crowded = tissue.flow(tissue.position[rows], near), near[:, 5] < len(step)
        if not crowded.any():
            return None
        axes = position.shape[1]
        # A ball that reaches the sixth neighbour holds about six objects.
        radius = np.sqrt(
            np.median(squares(tissue.position[near[crowded, 5]] - tissue.position[rows[crowded]]))
        )
        spacing = radius * (np.pi * (axes + 1) / 3 / 6) ** (1 / axes)
        # The median of chi squared is about two thirds below its mean.
        variance = np.median(squares(step[rows] - flow)) / (axes - 2 / 3)
        share = explained((flow - drift)[crowded], (step[rows] - drift)[crowded])
        return cls(tissue, float(variance), float(spacing), share)

    def carried(self, frame: np.ndarray, position: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """Where some points are in each of their next `frames` frames, or earlier ones if that is negative.

        The rows are by point, and then away from its own frame.
        """
        count, back = np.abs(frames), frames < 0
        first, places, position = (
            np.cumsum(count) - count,
            np.empty((count.sum(), position.shape[1])),
            position.copy(),
        )
        for ahead in range(count.max(initial=0)):
            rows = np.flatnonzero(count > ahead)
            onward, backward = rows[~back[rows]], rows[back[rows]]
            position[onward] += self.deformation.at(frame[onward] + ahead, position[onward])
            earlier, here = frame[backward] - ahead - 1, position[backward]
            position[backward] -= self.deformation.at(earlier, here - self.deformation.at(earlier, here))
            places[first[rows] + ahead] = position[rows]
        return places


def counted(count: np.ndarray) -> np.ndarray:
    """1 to `count[0]`, then 1 to `count[1]`, and so on."""
    return np.arange(count.sum()) - (np.cumsum(count) - count).repeat(count) + 1
