"""Choosing the cells that hold objects."""

from typing import Any

import numpy as np

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.layers.blocks import (
    Tensor,
    gather_cells,
    gather_windows,
    kl_divergence,
    ops,
    planes_of,
    register,
    where_true,
)
from deeptrack_e2e.models.mvae.encoder import STRIDE, cell_centres

# Training calibrates a cell's KL divergence so that, less this, it is the log odds of an object.
EVEN_ODDS_KL = 9.0
_EARLIER_NEIGHBOURS = np.arange(9)[:, None] < 4


def cell_divergence(posterior: Tensor) -> Tensor:
    """Each cell's KL divergence from the prior."""
    mean, log_variance = ops.split(posterior, 2, axis=-1)
    return kl_divergence(mean, ops.minimum(log_variance, 8.0))


@register
class TopKL(keras.layers.Layer):
    """Selects the cells whose posterior is furthest from the prior.

    Jägenstedt (2023), sections 3.2.1 and 3.2.4. Each cell points at an object. Of neighbouring cells
    that point within `combine_radius` of each other, only the one with the highest KL divergence stays.

    Input: posterior (F, h, w, 2 latent_dim), and `limit`, the most cells to keep in a frame (None: all).
    Output: cells (M, 3: frame, row, column) in order of frame, and votes (F, h, w, 3: y, x, KL), which
        are zero wherever a cell was not kept.

    Args:
        combine_radius: In pixels.
        min_kl: Cells below this are never kept.
    """

    def __init__(self, combine_radius: float = 2.0, min_kl: float = 7.0, **kwargs: Any):
        super().__init__(**kwargs)
        self.combine_radius, self.min_kl = combine_radius, min_kl

    def call(self, posterior: Tensor, limit: int | None = None) -> tuple[Tensor, Tensor]:
        posterior = ops.stop_gradient(posterior)
        divergence = cell_divergence(posterior)
        cells = where_true(divergence > self.min_kl)
        grid = ops.concatenate([posterior[..., :2], ops.expand_dims(divergence, -1)], axis=-1)
        cells = ops.take(cells, where_true(self._strongest(grid, cells))[:, 0], axis=0)
        votes = _votes(grid, cells)
        if limit is None:
            return cells, votes
        kept = ops.reshape(votes[..., 2], (ops.shape(votes)[0], -1))
        weakest = ops.top_k(ops.pad(kept, [(0, 0), (0, limit)]), limit)[0][:, -1, None, None]
        top = (votes[..., 2] >= weakest) & (votes[..., 2] > 0)
        return where_true(top), votes * ops.cast(top[..., None], "float32")

    def among(self, posterior: Tensor, cells: Tensor, shape: tuple) -> tuple[Tensor, Tensor]:
        """The kept rows and the votes, if in a grid of `shape` only `cells` (G, 3) have a posterior."""
        divergence = cell_divergence(posterior)
        grid = ops.scatter(
            cells, ops.concatenate([posterior[:, :2], divergence[:, None]], axis=1), (*shape, 3)
        )
        rows = where_true(divergence > self.min_kl)[:, 0]
        rows = ops.take(rows, where_true(self._strongest(grid, ops.take(cells, rows, axis=0)))[:, 0])
        return rows, _votes(grid, ops.take(cells, rows, axis=0))

    def _strongest(self, grid: Tensor, cells: Tensor) -> Tensor:
        around = gather_windows(grid, cells, 1)
        y, x, theirs = planes_of(around)
        rows, columns = np.indices((3, 3), "float32").reshape(2, -1, 1) - 1
        apart = ops.square(y + rows - y[4:5]) + ops.square(x + columns - x[4:5])
        same, ours = apart < (self.combine_radius / STRIDE) ** 2, theirs[4:5]
        stronger = (theirs > ours) | (ops.equal(theirs, ours) & _EARLIER_NEIGHBOURS)
        return ops.sum(ops.cast(same & stronger, "float32"), axis=0) < 0.5


def _votes(grid: Tensor, cells: Tensor) -> Tensor:
    own = gather_cells(grid, cells)
    found = ops.concatenate([cell_centres(cells[:, 1:]) + own[:, :2] * STRIDE, own[:, 2:]], axis=1)
    return ops.scatter(cells, found, ops.shape(grid))
