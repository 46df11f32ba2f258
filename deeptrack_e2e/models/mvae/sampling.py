"""From posteriors to latent values."""

from typing import Any

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.layers.blocks import Tensor, kl_divergence, ops, register, where_true


@register
class Sampling(keras.layers.Layer):
    """Takes the likelier hypothesis of each selected cell, and samples each of its objects' latents.

    z = mean + exp(log_variance / 2) * noise while training, and the mean otherwise.

    Input: a readout's hypotheses, and cells (M, 3).
    Output: for K objects, `frame` (K,), `position` (K, rank), `appearance` (K, latent_dim - rank), `kl` (K,)
        and `alone` (K,), the probability that the object is real and is the only one in its spot.

    Args:
        keep_all: Whether cells that more likely hold nothing are kept, as published.
        rank: How many of the latent dimensions are the position.
    """

    def __init__(self, keep_all: bool = False, rank: int = 2, **kwargs: Any):
        super().__init__(**kwargs)
        self.keep_all, self.rank = keep_all, rank
        self.seed_generator = keras.random.SeedGenerator()

    def call(self, hypotheses: dict, cells: Tensor, training: bool = False) -> dict:
        count = ops.softmax(ops.stop_gradient(hypotheses["count"]))
        pair = count[:, 2] > 0.5
        single = ~pair & ((count[:, 0] < 0.5) | self.keep_all)
        chosen = where_true(ops.stack([single, pair, pair], axis=1))
        mean, log_variance = (
            ops.take(ops.reshape(values, (-1, values.shape[-1])), chosen[:, 0] * 3 + chosen[:, 1], axis=0)
            for values in (hypotheses["mean"], hypotheses["log_variance"])
        )
        latent = mean
        if training:
            latent += ops.exp(log_variance / 2) * keras.random.normal(
                ops.shape(mean), seed=self.seed_generator
            )
        return {
            "frame": ops.take(cells[:, 0], chosen[:, 0]),
            "position": latent[:, : self.rank],
            "appearance": latent[:, self.rank :],
            "kl": kl_divergence(mean[:, self.rank :], log_variance[:, self.rank :]),
            "alone": ops.take(count[:, 1], chosen[:, 0]),
        }
