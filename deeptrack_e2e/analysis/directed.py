"""Tests for motion that keeps its direction, which no diffusion constant describes."""

import numpy as np
from scipy import special

from deeptrack_e2e.analysis.paths import Paths, ratio, squared_norms

_RARE = 1e-4
_BLURRED = 0.25  # the most that an exposure correlates successive steps
_LEAST_ALIGNED = 0.1  # the mean cosine that is worth a word
_BALLISTIC = 0.5  # the share of the squared displacement over a few frames that makes a D meaningless
_FEW_FRAMES, _BLOCKS = 4, 8


def cosines(paths: Paths, apart: int) -> tuple[np.ndarray, ...]:
    """The first points of two steps that start `apart` strides from each other, and their cosine."""
    earlier, later = paths.pairs(1)
    step, heading = paths.steps(earlier, later), np.full(paths.position.shape, np.nan)
    heading[earlier] = ratio(step, np.sqrt(squared_norms(step))[:, None])
    earlier, later = paths.pairs(apart)
    cosine = np.einsum("nk,nk->n", heading.take(earlier, axis=0), heading.take(later, axis=0))
    return tuple(each[np.isfinite(cosine)] for each in (earlier, later, cosine))


def persistent(paths: Paths) -> bool:
    """Whether the tracks' steps, taken together, keep their direction."""
    return bool(_aligned(paths, np.zeros_like(paths.track), 1)[0])


def directed(paths: Paths, diffusion: np.ndarray) -> np.ndarray:
    """For each track, whether its steps keep their direction or add up to more than its `diffusion` can."""
    return _aligned(paths, paths.track, len(paths.ids)) | _heads_somewhere(paths, diffusion)


def _aligned(paths: Paths, group: np.ndarray, groups: int) -> np.ndarray:
    """Noise and motion blur tie a diffusing object's step to the next, but not to the one after that."""
    found = np.zeros(groups, bool)
    for apart, allowed in ((1, _BLURRED), (2, 0)):
        points, _, cosine = cosines(paths, apart)
        count = np.bincount(group[points], minlength=groups)
        excess = ratio(np.bincount(group[points], cosine, groups), count) - allowed
        found |= (excess > _LEAST_ALIGNED) & (
            excess * np.sqrt(count * paths.dimensions) > -special.ndtri(_RARE)
        )
    return found


def _heads_somewhere(paths: Paths, diffusion: np.ndarray) -> np.ndarray:
    """An F test of the mean velocity against the scatter of a few long steps, which noise hardly touches."""
    place = np.arange(len(paths.track)) - paths.starts[paths.track]
    ends = paths.take(place % np.maximum(paths.points // _BLOCKS, 1)[paths.track] == 0)
    within = np.flatnonzero((np.diff(ends.track) == 0) & (np.diff(ends.clock) > 0))
    track, step, wait = (
        ends.track[within],
        np.diff(ends.position, axis=0)[within],
        np.diff(ends.clock)[within],
    )
    time, freedom = paths.total(track, wait), paths.dimensions * (paths.total(track) - 1)
    velocity = np.column_stack([ratio(paths.total(track, along), time) for along in step.T])
    scatter = paths.total(track, np.square(step - velocity[track] * wait[:, None]).sum(axis=1) / wait)
    squared = np.square(velocity).sum(axis=1)
    limit = special.fdtri(paths.dimensions, np.arange(freedom.max(initial=0) + 1), 1 - _RARE)[
        freedom.clip(min=0).astype(int)
    ]
    clear = squared * time / paths.dimensions > limit * ratio(scatter, freedom) + 1e-12
    return clear & ~(squared * _FEW_FRAMES < _BALLISTIC * 2 * paths.dimensions * diffusion)
