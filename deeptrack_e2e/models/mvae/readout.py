"""The per-object part of the encoder: from a selected cell to what is there.

Both layers take frames (F, H, W, 1), the encoder's features and posterior as grids or as a row for each
cell, and the selection's votes and cells (M, 3). They give three hypotheses of each cell: one object, and the
two members of a pair.

    count: (M, 3) logits of no object, one object and two objects.
    mean, log_variance: (M, 3, latent_dim), starting with the position (y, x) in pixels.
    profile: (M, 3, 3) log size, log contrast and the logit of being bright.
"""

from typing import Any

import numpy as np

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.layers.blocks import (
    Tensor,
    compress,
    dense,
    gather_cells,
    gather_windows,
    ops,
    planes_of,
    register,
)
from deeptrack_e2e.models.mvae.encoder import STRIDE
from deeptrack_e2e.models.mvae.selection import EVEN_ODDS_KL

HYPOTHESES = 3
_RIVAL_KNOTS = np.arange(-7.5, 8, 2.5, dtype="float32")


@register
class CellReadout(keras.layers.Layer):
    """Takes each selected cell's posterior as it stands, as published. It never reads a pair."""

    def __init__(self, channels: int = 32, **kwargs: Any):
        super().__init__(**kwargs)
        # Saved files find these weights by this name.
        self.looks = dense(channels, 3, gain=0.1)
        self.built = True

    def call(self, frames: Tensor, features: Tensor, posterior: Tensor, votes: Tensor, cells: Tensor) -> dict:
        mean, log_variance = ops.split(_own(posterior, cells), 2, axis=-1)
        vote = gather_cells(votes, cells)
        # The vote's value with the offset's gradient.
        position = vote[:, :2] + STRIDE * (mean[:, :2] - ops.stop_gradient(mean[:, :2]))
        odds = vote[:, 2] - EVEN_ODDS_KL
        single = {
            "mean": ops.concatenate([position, mean[:, 2:]], axis=1),
            "log_variance": log_variance,
            "profile": self.looks(_own(features, cells)),
        }
        count = ops.stack([odds * 0, odds, odds * 0 - 30], axis=1)
        return {name: ops.stack([value] * HYPOTHESES, axis=1) for name, value in single.items()} | {
            "count": count
        }


@register
class GlimpseReadout(keras.layers.Layer):
    """Looks again at the pixels around each selected cell, which is where the precision comes from.

    A residual network of gated dense layers sees the glimpse, the cell's features, and where the
    other selected cells point, so that it doesn't claim their objects.

    Args:
        latent_dim: The latent dimensions of an object.
        channels: The width of the encoder's features.
        radius: The glimpse's radius in pixels.
        width: The width of the dense layers.
        depth: The number of residual blocks.
    """

    def __init__(
        self,
        latent_dim: int = 12,
        channels: int = 32,
        radius: int = 9,
        width: int = 128,
        depth: int = 3,
        **kwargs: Any,
    ):
        super().__init__(**kwargs)
        self.latent_dim, self.radius = latent_dim, radius
        squared = np.square(np.indices((2 * radius + 1,) * 2) - radius).sum(0).reshape(-1, 1)
        weights = np.exp(-squared / 18)
        self.centre_weights = (weights / weights.sum()).astype("float32")
        # The centre matters most, and is a small share of the pixels.
        self.emphasis = (0.4 + weights[:, 0]).astype("float32")
        self.project = dense(len(squared) + channels + len(_RIVAL_KNOTS) ** 2 + 9, width)
        self.expand = [dense(width, 2 * width) for _ in range(depth)]
        self.contract = [dense(width, width, gain=0.3) for _ in range(depth)]
        self.head = dense(width, 3 + HYPOTHESES * (2 * latent_dim + 3), gain=0.05)
        self.built = True

    def call(self, frames: Tensor, features: Tensor, posterior: Tensor, votes: Tensor, cells: Tensor) -> dict:
        vote = gather_cells(votes, cells)
        last = ops.cast(ops.stack(ops.shape(frames)[1:3]), "float32") - 1
        centre = ops.minimum(ops.maximum(ops.round(vote[:, :2]), 0.0), last)
        pixels = ops.concatenate([cells[:, :1], ops.cast(centre, "int32")], axis=1)
        glimpse = ops.reshape(gather_windows(frames, pixels, self.radius), (-1, len(self.emphasis)))
        level = ops.mean(glimpse, axis=1, keepdims=True)
        glimpse = glimpse - level
        scale = ops.sqrt(ops.matmul(ops.square(glimpse), self.centre_weights) + 0.5)
        log_scale = ops.log(scale)
        clues = [
            compress(glimpse / scale, 6.0) * self.emphasis,
            compress(_own(features, cells), 1.0) * 0.5,
            self._rivals(votes, cells, centre),
            log_scale - 1.0,
            compress(level / scale, 1.0),
            ops.tanh(vote[:, :2] - centre),
            ops.log(vote[:, 2:] / EVEN_ODDS_KL),
            ops.exp(ops.concatenate([centre, last - centre], axis=1) * -0.25) * 2,
        ]
        hidden = self.project(ops.concatenate(clues, axis=1))
        for expand, contract in zip(self.expand, self.contract, strict=True):
            gate, value = ops.split(expand(unit_rms(hidden)), 2, axis=-1)
            hidden = hidden + contract(ops.silu(gate) * value)
        output = self.head(hidden)
        return hypotheses_of(output[:, 3:], centre, log_scale) | {"count": output[:, :3] * 2}

    def _rivals(self, votes: Tensor, cells: Tensor, centre: Tensor) -> Tensor:
        """A coarse picture, around each centre, of where the other selected cells point."""
        *places, kl = planes_of(gather_windows(votes, cells, 2))
        others = (np.arange(25) != 12).astype("float32")[:, None]
        strength = ops.sigmoid(kl - EVEN_ODDS_KL + 2) * ops.sign(kl) * others
        rows, columns = (
            ops.exp(-0.2 * ops.square(place - centre[:, axis] - _RIVAL_KNOTS[:, None, None]))
            for axis, place in enumerate(places)
        )
        picture = ops.matmul(ops.transpose(rows * strength, (2, 0, 1)), ops.transpose(columns, (2, 1, 0)))
        return 2 * ops.reshape(picture, (-1, len(_RIVAL_KNOTS) ** 2))


def hypotheses_of(output: Tensor, centre: Tensor, log_scale: Tensor) -> dict:
    """All but the count, from a head's output for glimpses of this centre and contrast."""
    latent, rank = (output.shape[-1] // HYPOTHESES - 3) // 2, centre.shape[-1]
    hypotheses = ops.reshape(output, (-1, HYPOTHESES, 2 * latent + 3))
    # The first appearance dimension is the decoder's log gain, and starts from the glimpse's.
    start = ops.pad(ops.concatenate([centre, log_scale], axis=1), [(0, 0), (0, latent - rank - 1)])
    return {
        "mean": hypotheses[:, :, :latent] + start[:, None],
        "log_variance": 6 * ops.tanh(hypotheses[:, :, latent : 2 * latent] * 0.3 - 0.2) - 3,
        "profile": hypotheses[:, :, 2 * latent :] + ops.pad(log_scale, [(0, 0), (1, 1)])[:, None],
    }


def _own(values: Tensor, cells: Tensor) -> Tensor:
    return values if len(values.shape) == 2 else gather_cells(values, cells)


def unit_rms(values: Tensor) -> Tensor:
    """Each row at a root mean square of one."""
    return values * ops.rsqrt(ops.mean(ops.square(values), axis=-1, keepdims=True) + 1e-4)
