"""Attention between objects in different frames."""

from typing import Any

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.layers.blocks import Tensor, dense, ops, register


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
        keys = ops.reshape(self.to_keys(appearance), (-1, self.heads, self.dimensions))
        keys *= ops.rsqrt(ops.sum(ops.square(keys), axis=-1, keepdims=True) + 1e-6)
        return ops.reshape(keys, (-1, self.heads * self.dimensions)) * (self.temperature / self.heads) ** 0.5

    def call(self, appearance: Tensor, clip: Tensor, time: Tensor) -> Tensor:
        keys = ops.transpose(ops.reshape(self.keys(appearance), (-1, self.heads, self.dimensions)), (1, 0, 2))
        logits = self.heads * ops.matmul(keys, ops.transpose(keys, (0, 2, 1)))
        apart = ops.abs(time[:, None] - time)
        allowed = ops.equal(clip[:, None], clip) & (apart > 0) & (apart <= self.window)
        row = ops.arange(ops.shape(time)[0])
        fallback = ops.where(ops.equal(row[:, None], row), 0.7 * self.temperature, -1e4)
        attended = ops.matmul(ops.softmax(ops.where(allowed, logits, fallback)), appearance)
        mixed = (appearance + attended) / 2
        joined = ops.reshape(ops.transpose(mixed, (1, 0, 2)), (-1, self.heads * self.dimensions))
        return ops.mean(mixed, axis=0) + self.to_output(joined)
