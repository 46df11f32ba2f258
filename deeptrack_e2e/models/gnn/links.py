"""What the graph network makes of supernodes in different frames."""

from typing import Any

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.layers.attention import TimeAttention
from deeptrack_e2e.layers.blocks import Tensor, dense, length, ops, register, unit_vectors

# The step, in pixels, at which the distance term starts out as one.
_STEP = 4.0


@register
class TimeBlocks(keras.layers.Layer):
    """The time attention of every block, on a stream of its own, so that no position is smoothed over time.

    Jägenstedt (2023), section 3.1.2. Each block adds what its supernodes saw and attends through time,
    with a fitted multiple of the distance, and the log of the source's certainty, added to the logits.
    As published, the last block only compares: it gives the keys of `LinkHead`.

    Input: the supernodes after each block (S, blocks, D), their certainty (S,), places (S, 3: frame, y, x),
        and pairs (Q, 2: source, target).
    Output: keys (S, heads, D / heads), of unit length.

    Args:
        blocks: With the output block.
        width: D.
        heads: As for `TimeAttention`, like `temperature` and `window`.
    """

    def __init__(
        self,
        blocks: int = 4,
        width: int = 32,
        heads: int = 4,
        temperature: float = 4.0,
        window: int = 2,
        **kwargs: Any,
    ):
        super().__init__(**kwargs)
        self.width, self.heads = width, heads
        self.entries = [dense(width, width, gain=0.5) for _ in range(blocks)]
        self.attentions = [TimeAttention(width, heads, temperature, window) for _ in range(blocks - 1)]
        self.log_slopes = self.add_weight(shape=(blocks,), initializer="zeros", name="log_slopes")
        self.to_keys = dense(2 * width, width)
        self.built = True

    def call(self, supernodes: Tensor, certainty: Tensor, places: Tensor, pairs: Tensor) -> Tensor:
        distance = _steps(places, pairs) / _STEP
        presence = ops.log(ops.take(certainty, pairs[:, 0]) + 1e-6)
        stream = own = self.entries[0](supernodes[:, 0])
        for block, attention in enumerate(self.attentions, 1):
            bias = presence - ops.exp(self.log_slopes[block]) * distance
            seen = self.entries[block](supernodes[:, block])
            stream, own = attention.over_pairs(stream, pairs, bias) + seen, own + seen
        keys = self.to_keys(ops.concatenate([own, stream], axis=1))
        return unit_vectors(ops.reshape(keys, (-1, self.heads, self.width // self.heads)))


@register
class LinkHead(keras.layers.Layer):
    """The log odds that two supernodes are one object.

    Jägenstedt (2023), section 3.1.3: a dense layer on the heads' attention logits, less a fitted function of
    the distance.

    Input: keys (S, heads, K), places (S, 3: frame, y, x), and pairs (Q, 2).
    Output: logits (Q,).
    """

    def __init__(self, heads: int = 4, temperature: float = 4.0, **kwargs: Any):
        super().__init__(**kwargs)
        self.temperature = temperature
        self.of_cosines, self.of_distance = dense(heads, 1, gain=0.1), dense(2, 1, gain=0.1)
        self.built = True

    def call(self, keys: Tensor, places: Tensor, pairs: Tensor) -> Tensor:
        first, second = (ops.take(keys, pairs[:, end], axis=0) for end in (0, 1))
        logits = self.temperature * ops.sum(first * second, axis=-1)
        distance = _steps(places, pairs)[:, None] / _STEP
        shapes = ops.concatenate([distance, ops.log(1 + distance)], axis=1)
        return (self.of_cosines(logits) + self.of_distance(shapes) - distance)[:, 0] + ops.mean(
            logits, axis=1
        )


def _steps(places: Tensor, pairs: Tensor) -> Tensor:
    """Each pair's distance over the root of the frames between them."""
    apart = ops.take(places, pairs[:, 0], axis=0) - ops.take(places, pairs[:, 1], axis=0)
    return length(apart[:, 1:]) * ops.rsqrt(ops.maximum(ops.abs(apart[:, 0]), 1.0))
