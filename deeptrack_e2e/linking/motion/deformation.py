"""The motion that neighbours share, anywhere in a frame, from the steps of the points around."""

from typing import Self

import numpy as np

from deeptrack_e2e.data.neighbours import FrameTree

NEIGHBOURS = 16
# Degrees of freedom of the residuals: single objects do break ranks, and some matches are wrong.
_TAILS = 3
# The weight that holds a local fit's slopes to zero.
_RIDGE = 0.02
# Fewer steps show nothing.
_FEWEST = 100
# Fits are made this many at a time, which keeps their arrays in the processor's cache.
_BATCH = 2048


class Deformation:
    """An affine fit, at any place, to the steps that the nearest points take to the next frame.

    Attributes:
        step: Each point's, and `trust`, its weight in the fits: 0 if it is not known.
        misfit: The square of what its neighbours leave unexplained of its step.
    """

    def __init__(self, frame: np.ndarray, position: np.ndarray) -> None:
        self.frame, self.position, self.tree = frame, position, FrameTree(frame, position)
        self.step, (self.trust, self.misfit) = np.zeros_like(position), np.zeros((2, len(frame)))

    @classmethod
    def of_steps(cls, frame: np.ndarray, position: np.ndarray, step: np.ndarray) -> Self:
        """From steps that are all trusted alike."""
        deformation = cls(frame, position)
        deformation.step, deformation.trust[:] = step, 1
        return deformation

    def neighbours_of(self, rows: np.ndarray) -> np.ndarray:
        """Of some of the points themselves, whose own steps would only confirm themselves."""
        return self.tree.nearest(self.frame[rows], self.position[rows], NEIGHBOURS + 1)[:, 1:]

    def neighbours(self, frame: np.ndarray, at: np.ndarray) -> np.ndarray:
        return self.tree.nearest(frame, at, NEIGHBOURS)

    def at(self, frame: np.ndarray, at: np.ndarray) -> np.ndarray:
        """The step that objects at some places would take."""
        return self.flow(at, self.neighbours(frame, at))

    def flow(self, at: np.ndarray, near: np.ndarray) -> np.ndarray:
        """The same, given their neighbours. It is zero where none has a step."""
        starts = range(0, max(len(at), 1), _BATCH)
        return np.vstack([self._fitted(at[i : i + _BATCH], near[i : i + _BATCH].T) for i in starts])

    def judge(self, flow: np.ndarray, known: np.ndarray, near: np.ndarray) -> None:
        """Trust the `known` steps by how well a flow predicts them and their neighbours'."""
        self.misfit, self.trust = squares(self.step - flow), known * 1.0
        usual = np.median(self.misfit[known]) + 1e-12
        self.trust = known / (self.misfit / usual + _TAILS / 2 * (1 + self.misfit_around(near) / usual))

    def misfit_around(self, near: np.ndarray) -> np.ndarray:
        """The median misfit of the neighbours that have a step."""
        known = self.trust.take(near, mode="clip") * (near < len(self.trust)) > 0
        ranked = np.sort(np.where(known, self.misfit.take(near, mode="clip"), np.inf), axis=1)
        median = ranked[np.arange(len(near)), known.sum(axis=1) // 2]
        return np.where(np.isfinite(median), median, self.misfit[self.trust > 0].mean())

    def spread(self, near: np.ndarray) -> np.ndarray:
        """The variance of steps about the flow among some neighbours, relative to the usual one."""
        return (self.misfit_around(near) / (np.median(self.misfit[self.trust > 0]) + 1e-12) + 1) / 2

    def _fitted(self, at: np.ndarray, near: np.ndarray) -> np.ndarray:
        """Weighted least squares, with the places along the last axis of every array."""
        found, near = near < len(self.trust), np.minimum(near, len(self.trust) - 1)
        offset, step = (
            np.ascontiguousarray(values.transpose(2, 0, 1), np.float32)
            for values in (self.position.take(near, axis=0) - at, self.step.take(near, axis=0))
        )
        distance = np.square(offset).sum(axis=0) * found
        scale = distance.mean(axis=0) + 1e-20
        weight = (found * self.trust[near]).astype(np.float32) * np.exp(-1.5 * distance / scale)
        weight /= weight.sum(axis=0) + 1e-30
        centre = np.einsum("dkn,kn->dn", offset, weight)
        offset -= centre[:, None]
        moments = np.einsum("ikn,jkn->nij", offset * weight, offset)
        moments += _RIDGE * scale[:, None, None] * np.eye(len(offset), dtype=np.float32)
        lever = np.linalg.solve(moments, centre.T[..., None])[..., 0]
        return np.einsum("dkn,kn->nd", step, weight * (1 - np.einsum("dkn,nd->kn", offset, lever))).astype(
            float
        )


def explained(flow: np.ndarray, step: np.ndarray) -> float:
    """The share of some steps' squares that a flow explains. The longest tenth of them are capped."""
    if len(step) < _FEWEST:
        return 0.0
    before, left = squares(step), squares(step - flow)
    most = np.quantile(before, 0.9) + 1e-12
    return float(1 - (np.minimum(left, most).sum() + most) / (np.minimum(before, most).sum() + most))


def squares(vectors: np.ndarray) -> np.ndarray:
    """Their squared lengths."""
    return np.einsum("...d,...d->...", vectors, vectors)
