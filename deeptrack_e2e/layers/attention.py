"""Attention between objects in different frames."""

from typing import Any

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.layers.blocks import Tensor, dense, ops, register, sum_by, unit_vectors, where_true

_OWN_COSINE = 0.7


@register
class TimeAttention(keras.layers.Layer):
    """Masked multi-head cosine attention through time.

    Jägenstedt (2023), equations 3.3 to 3.5, with the temperature as a factor:

        a_ij = softmax_j(temperature * cos(k_i, k_j) + m_ij),    z_i <- dense((z_i + sum_j a_ij z_j) / 2)

    m_ij is 0 for objects of one clip that are 1 to `window` frames apart, and minus infinity
    otherwise. An object that is like no other attends to itself, so nothing is forced to link.
    Positions never pass through this layer: mixing them over time would bias diffusion.

    Input: appearance (K, D), and the clip (K,) and time (K,) of each object.
    Output: appearance (K, D).

    Args:
        dimensions: D.
        heads: Each head compares its own projection of the appearance.
        temperature: Higher is sharper.
        window: How many frames an object looks forward and back.
    """

    def __init__(
        self, dimensions: int = 10, heads: int = 1, temperature: float = 10.0, window: int = 2, **kwargs: Any
    ):
        super().__init__(**kwargs)
        self.dimensions, self.heads, self.temperature, self.window = dimensions, heads, temperature, window
        self.to_keys = dense(dimensions, heads * dimensions)
        self.to_output = dense(heads * dimensions, dimensions, gain=0.05)
        self.built = True

    def keys(self, appearance: Tensor) -> Tensor:
        """Vectors (K, heads D) whose dot products are the link scores: the logits' mean over the heads."""
        keys = unit_vectors(ops.reshape(self.to_keys(appearance), (-1, self.heads, self.dimensions)))
        return ops.reshape(keys, (-1, self.heads * self.dimensions)) * (self.temperature / self.heads) ** 0.5

    def call(self, appearance: Tensor, clip: Tensor, time: Tensor) -> Tensor:
        apart = ops.abs(time[:, None] - time)
        allowed = ops.equal(clip[:, None], clip) & (apart > 0) & (apart <= self.window)
        return self.over_pairs(appearance, where_true(allowed))

    def over_pairs(self, appearance: Tensor, pairs: Tensor, bias: Tensor = None) -> Tensor:
        """The same where only `pairs` (Q, 2: j, i) are unmasked, with `bias` (Q,) as their m_ij."""
        source, target = pairs[:, 0], pairs[:, 1]
        keys = ops.reshape(self.keys(appearance), (-1, self.heads, self.dimensions))
        logits = self.heads * ops.sum(
            ops.take(keys, source, axis=0) * ops.take(keys, target, axis=0), axis=-1
        )
        logits = logits if bias is None else logits + bias[:, None]
        # Against the weight of attending to oneself, which also keeps them within single precision.
        weights = ops.exp(ops.minimum(logits - _OWN_COSINE * self.temperature, 60.0))
        offered = weights[..., None] * ops.take(appearance, source, axis=0)[:, None]
        received = sum_by(ops.reshape(offered, (-1, self.heads * self.dimensions)), target, appearance)
        own, total = appearance[:, None], 1 + sum_by(weights, target, appearance)[..., None]
        mixed = (own + (own + ops.reshape(received, (-1, self.heads, self.dimensions))) / total) / 2
        return ops.mean(mixed, axis=1) + self.to_output(
            ops.reshape(mixed, (-1, self.heads * self.dimensions))
        )
