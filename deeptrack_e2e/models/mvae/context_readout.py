"""The per-object part of the zoo's MVAE, which knows the video's other objects and frames."""

from typing import Any

import numpy as np

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.data.spec import TRAITS
from deeptrack_e2e.layers.blocks import Tensor, compress, dense, gather_cells, gather_windows, ops, register
from deeptrack_e2e.models.mvae.pyramid import block_centres
from deeptrack_e2e.models.mvae.readout import HYPOTHESES, hypotheses_of, unit_rms

# By rank, the radii of the glimpses: at full and at half resolution, and of the peaks or the context.
_RADII = {2: (6, 7, 3), 3: (3, 3, 2)}
_SLIM_RADII = 5, 4, 2


@register
class ContextReadout(keras.layers.Layer):
    """Looks at the pixels around each peak, at two scales, in a residual network of gated dense layers.

    Positions and looks come from the object's own frame and from the `population`, the mean `traits` of the
    video's objects, which tells a rod from a pair and an object from dirt. Only the last block, which counts,
    also sees the encoder's features and the neighbouring frames.

    Input: `clues` of M peaks, and a population (1 or M, TRAITS + 1), which is zero where it is unknown.
    Output: as `readout` describes, and `traits` (M, TRAITS).

    Args:
        latent_dim: The latent dimensions of an object.
        channels: The width of the encoder's features.
        width: The width of the dense layers.
        depth: The number of residual blocks.
        rank: 2 for frames, 3 for volumes.
        slim: Whether it takes smaller glimpses, and neither features nor the neighbouring frames.
    """

    def __init__(
        self,
        latent_dim: int = 12,
        channels: int = 32,
        width: int = 192,
        depth: int = 4,
        rank: int = 2,
        slim: bool = False,
        **kwargs: Any,
    ):
        super().__init__(**kwargs)
        self.latent_dim, self.rank, self.radii = latent_dim, rank, _SLIM_RADII if slim else _RADII[rank]
        self.sees_context = rank == 2 and not slim
        fine, coarse, small = (2 * radius + 1 for radius in self.radii)
        self.project = dense((fine + 1) ** rank + coarse**rank + small**rank + 4, width)
        around = (channels + 4 * rank) * (not slim) + (small**rank + 2) * self.sees_context
        self.surroundings = dense(around + 1, width, gain=0.5)
        self.conditions = [dense(TRAITS + 1, 2 * width, gain=0.5) for _ in range(depth)]
        self.expand = [dense(width, 2 * width) for _ in range(depth)]
        self.contract = [dense(width, width, gain=0.3) for _ in range(depth)]
        self.head = dense(width, HYPOTHESES * (2 * latent_dim + 3), gain=0.05)
        self.judge, self.describe = dense(width, 3, gain=0.2), dense(width, TRAITS, gain=0.7)
        self.edges = dense(rank * (fine + 1 + coarse), width, gain=0.05)
        self.built = True

    def clues(
        self, frames: Tensor, context: Tensor, features: Tensor, strength: Tensor, blocks: Tensor
    ) -> dict:
        """What the readout takes from the images, whatever the population."""
        fine, coarse, small = self.radii
        step = np.array([1] + [2] * self.rank, "int32")
        windows = (
            gather_windows(frames, blocks * step, fine, 1),
            gather_windows(ops.average_pool(frames, 2, 2), blocks, coarse),
        )
        (near, near_level, near_scale), (far, far_level, far_scale) = map(self._glimpse, windows)
        blank = ops.concatenate([self._blank(each) for each in windows], axis=1)
        peaks = ops.squeeze(gather_windows(strength, blocks, small), -1)
        is_own = np.arange(peaks.shape[1]) == peaks.shape[1] // 2
        levels = [compress(near_level / near_scale, 1.0), compress(far_level / far_scale, 1.0)]
        own = [
            near,
            far,
            peaks * (2 * ~is_own).astype("float32"),
            ops.log(near_scale) - 1,
            ops.log(far_scale) - 1,
        ]
        around = [4 * gather_cells(strength, blocks) - 2]
        if features is not None:
            # They are those of a cell of 4 x 4 blocks, so they need to know which one this is.
            cell = compress(ops.cast(gather_cells(features, blocks // (step**2)), "float32"), 1.0)
            around = [cell, ops.reshape(ops.one_hot(blocks[:, 1:] % 4, 4), (-1, 4 * self.rank)), *around]
        if self.sees_context:
            seen, _, scale = self._glimpse(gather_windows(context, blocks, small))
            around += [seen, ops.log(scale), ops.tanh(ops.sum(ops.abs(seen), axis=1, keepdims=True))]
        return {
            "own": self.project(ops.concatenate(own + levels, axis=1)) + self.edges(blank),
            "around": self.surroundings(ops.concatenate(around, axis=1)),
            "centre": block_centres(blocks[:, 1:]),
            "log_scale": ops.log(ops.maximum(near_scale, far_scale)),
        }

    def call(self, clues: dict, population: Tensor) -> dict:
        hidden = clues["own"]
        for depth in range(len(self.expand) - 1):
            hidden = self._block(depth, hidden, population)
        last = self._block(-1, hidden + clues["around"], population)
        found = hypotheses_of(self.head(hidden), clues["centre"], clues["log_scale"])
        # No gradient flows back from the traits, which saves a third of the work of training.
        traits = ops.tanh(self.describe(unit_rms(ops.stop_gradient(last))))
        return found | {"count": self.judge(last) * 2, "traits": traits}

    def _block(self, depth: int, hidden: Tensor, population: Tensor) -> Tensor:
        gate, value = ops.split(
            self.expand[depth](unit_rms(hidden)) + self.conditions[depth](population), 2, axis=-1
        )
        return hidden + self.contract[depth](ops.silu(gate) * value)

    def _blank(self, windows: Tensor) -> Tensor:
        """Which pixels along each axis through the middle are beyond the frame, where all is exactly zero."""
        side = round(windows.shape[1] ** (1 / self.rank))
        middle = (side - 1) // 2 * side ** np.arange(self.rank)
        cross = (
            middle.sum() - middle[:, None] + side ** np.arange(self.rank)[:, None] * np.arange(side)
        ).ravel()
        return ops.cast(
            ops.equal(ops.take(ops.squeeze(windows, -1), cross.astype("int32"), axis=1), 0), "float32"
        )

    def _glimpse(self, windows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The pixels of each window at unit contrast, and the level and contrast of their middle."""
        side = round(windows.shape[1] ** (1 / self.rank))
        squared = np.square(np.indices((side,) * self.rank) - (side - 1) / 2).sum(axis=0).ravel()
        weights = np.exp(-squared / (2 * (1 + side / 9) ** 2)).astype("float32")
        shares = (weights / weights.sum())[:, None]
        pixels = ops.squeeze(windows, -1)
        level = ops.matmul(pixels, shares)
        pixels = pixels - level
        scale = ops.sqrt(ops.matmul(ops.square(pixels), shares) + 0.03)
        return compress(pixels / scale, 4.0) * (0.4 + weights), level, scale
