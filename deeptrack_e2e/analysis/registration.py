"""The affine map from one colour's pixels to another's, from beads that both see."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from deeptrack_e2e.analysis.columns import numbers, pixel_in
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError

_MOST_VOTERS = 300
_FOR_AFFINE = 6
_TOLERANCE = 3.0  # pixels within which the first guess must bring some beads together
_ROUNDS = 20


@dataclass(frozen=True)
class Registration:
    """A map of (y, x) in pixels.

    Attributes:
        matrix: (2, 3), which multiplies (y, x, 1).
        error: The root mean square miss of a bead that is left out of the fit, in pixels.
        beads: One row a pair: its `y, x`, and the other colour's offset `dy, dx` and `residual`.
        depth: How far the other colour lies along z, in slices.
    """

    matrix: np.ndarray
    error: float
    beads: pd.DataFrame
    depth: float = 0.0

    def apply[T: TrackGraph](self, tracks: T) -> T:
        """The other colour's tracks in the first one's pixels."""
        y, x = self.matrix @ np.stack([tracks.columns["y"], tracks.columns["x"], np.ones(len(tracks))])
        columns = {name: values for name, values in tracks.columns.items() if name not in ("y_um", "x_um")}
        if self.depth and "z" in columns:
            columns["z"] = columns["z"] - self.depth
            columns.pop("z_um", None)
        settings = tracks.settings | {"registration": self.matrix.tolist()}
        return replace(tracks, columns=columns | {"y": y, "x": x}, settings=settings, masks=None)

    def __repr__(self) -> str:
        return f"Registered on {len(self.beads)} beads, with an error of {self.error:.2g} px."


def register(beads: TrackGraph, other: TrackGraph) -> Registration:
    """See `Tracks.register`."""
    axes = list("zyx" if all(numbers(each, "z") is not None for each in (beads, other)) else "yx")
    ours, theirs = (
        each.to_dataframe().groupby("particle")[axes].mean().to_numpy() for each in (beads, other)
    )
    fixed, moving = ours[:, -2:], theirs[:, -2:]
    if min(len(fixed), len(moving)) < 3:
        raise InputError("registration takes three beads or more in each colour")
    design, tree, tolerance = np.c_[moving, np.ones(len(moving))], KDTree(fixed), _TOLERANCE * pixel_in(beads)
    matrix = np.c_[np.eye(2), _commonest_shift(fixed, moving, tolerance)]
    for turn in range(_ROUNDS):
        mapped = design @ matrix.T
        distance, nearest = tree.query(mapped)
        mutual = KDTree(mapped).query(fixed)[1][nearest] == np.arange(len(moving))
        paired = mutual & (distance <= tolerance)
        if turn >= _ROUNDS // 2 and paired.any():
            paired &= distance <= 4 * np.median(distance[paired]) + 1e-9
        if paired.sum() < 3:
            break
        matrix, leverage = _fit(design[paired], fixed[nearest[paired]])
    if paired.sum() < max(3, 0.4 * min(len(fixed), len(moving))):
        raise InputError("the two colours' beads don't match; are they of one field, and neither mirrored?")
    place = fixed[nearest[paired]]
    miss = np.linalg.norm(design[paired] @ matrix.T - place, axis=1)
    table = pd.DataFrame(
        np.c_[place, moving[paired] - place, miss], columns=["y", "x", "dy", "dx", "residual"]
    )
    depth = float(np.median(theirs[paired, 0] - ours[nearest[paired], 0])) if "z" in axes else 0.0
    return Registration(matrix, float(np.sqrt(np.mean((miss / (1 - leverage)) ** 2))), table, depth)


def _commonest_shift(fixed: np.ndarray, moving: np.ndarray, tolerance: float) -> np.ndarray:
    """Among the beads nearest the middle, where rotation and scale do least."""
    near = [
        each[np.argsort(np.linalg.norm(each - each.mean(axis=0), axis=1))[:_MOST_VOTERS]]
        for each in (fixed, moving)
    ]
    shifts = (near[0][:, None] - near[1]).reshape(-1, 2)
    votes = KDTree(shifts).query_ball_point(shifts, tolerance, return_length=True)
    return shifts[votes.argmax()]


def _fit(design: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and each bead's leverage. Few beads, or beads in a line, give only a shift."""
    spread = np.linalg.svd(design[:, :2] - design[:, :2].mean(axis=0), compute_uv=False)
    if len(design) < _FOR_AFFINE or spread[1] < 0.05 * spread[0]:
        return np.c_[np.eye(2), (target - design[:, :2]).mean(axis=0)], np.full(len(design), 1 / len(design))
    inverse = np.linalg.pinv(design)
    return (inverse @ target).T, (design * inverse.T).sum(axis=1).clip(max=0.99)
