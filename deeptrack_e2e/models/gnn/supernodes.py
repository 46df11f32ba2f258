"""Supernodes: how they gather from the nodes, and what is read from them."""

from typing import Any

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.layers.blocks import Tensor, dense, ops, register, softmax_by, sum_by, unit_vectors

_SHARPEST = 8.0


@register
class SupernodeAttention(keras.layers.Layer):
    """Multi-head cosine attention of each supernode over the nodes that it is joined to.

    Jägenstedt (2023), equations 3.1 and 3.2, with the spoke's encoding e_ij added:

        a_ij = softmax_i(temperature * cos(k_i, q_j) / (1 + d_i) + dense(e_ij))
        s_j <- s_j + mlp(s_j, sum_i a_ij e_ij * v_i)

    d_i is the distance from node i to its nearest supernode.

    Input: nodes (N, D), supernodes (S, D), spokes (P, 2: node, supernode), their encodings (P, D), and
        d (N, 1).
    Output: supernodes (S, D), and the attention (P, heads).

    Args:
        width: D.
        heads: They share D between them.
        temperature: Higher is sharper.
    """

    def __init__(self, width: int = 32, heads: int = 4, temperature: float = 4.0, **kwargs: Any):
        super().__init__(**kwargs)
        self.width, self.heads, self.temperature = width, heads, temperature
        self.to_keys, self.to_queries, self.to_values = (dense(width, width) for _ in range(3))
        self.to_bias = dense(width, heads, gain=0.3)
        self.to_hidden = dense(2 * width, 4 * width, "relu", gain=1.4)
        self.to_change = dense(4 * width, width, gain=0.5)
        self.built = True

    def call(
        self, nodes: Tensor, supernodes: Tensor, spokes: Tensor, encodings: Tensor, nearest: Tensor
    ) -> tuple[Tensor, Tensor]:
        node, owner = spokes[:, 0], spokes[:, 1]
        keys = unit_vectors(self._split(self.to_keys(nodes))) * (self.temperature / (1 + nearest))[:, None]
        queries = unit_vectors(self._split(self.to_queries(supernodes)))
        logits = ops.sum(ops.take(keys, node, axis=0) * ops.take(queries, owner, axis=0), axis=-1)
        logits += _SHARPEST * ops.tanh(self.to_bias(encodings) / _SHARPEST)
        attention = softmax_by(logits, owner, supernodes)
        values = self._split(ops.take(self.to_values(nodes), node, axis=0) * encodings)
        gathered = sum_by(ops.reshape(values * attention[..., None], (-1, self.width)), owner, supernodes)
        change = self.to_change(self.to_hidden(ops.concatenate([supernodes, gathered], axis=1)))
        return supernodes + change, attention

    def _split(self, features: Tensor) -> Tensor:
        return ops.reshape(features, (-1, self.heads, self.width // self.heads))


@register
class SupernodeHeads(keras.layers.Layer):
    """Each supernode's position, and how sure it is of being an object.

    Jägenstedt (2023), section 3.1.3. Three dense layers give the position, and one the certainty.

    Input: supernodes (S, D), the last attention (P, heads), and nodes (N, 4), spokes (P, 2) and shape
        (1, 2) as `GraphEncoder` takes them.
    Output: `position` (S, 2), and `log_sigma` and `logit` (S,): the position's error, and the certainty.

    Args:
        width: D.
        relative: Whether the layers give an offset from the attention-weighted mean of the nodes'
            coordinates. Otherwise they give the coordinates, as published.
    """

    def __init__(self, width: int = 32, relative: bool = True, **kwargs: Any):
        super().__init__(**kwargs)
        self.width, self.relative = width, relative
        self.first, self.second = dense(width, width, "relu", 1.4), dense(width, width // 2, "relu", 1.4)
        self.to_position, self.to_certainty = dense(width // 2, 2, gain=0.3), dense(width, 1, gain=0.3)
        self.to_error = dense(width, 1, gain=0.1)
        self.built = True

    def call(
        self, supernodes: Tensor, attention: Tensor, nodes: Tensor, spokes: Tensor, shape: Tensor
    ) -> dict[str, Tensor]:
        position = self.to_position(self.second(self.first(supernodes)))
        if self.relative:
            places = ops.take(nodes[:, :2], spokes[:, 0], axis=0)
            # Summed about the plain mean, or single precision would lose hundredths of a pixel.
            share = softmax_by(0 * places[:, :1], spokes[:, 1], supernodes)
            middle = sum_by(share * places, spokes[:, 1], supernodes)
            offsets = places - ops.take(middle, spokes[:, 1], axis=0)
            position += middle + sum_by(attention[:, :1] * offsets, spokes[:, 1], supernodes)
        else:
            position = (position + 2) * shape / 4
        return {
            "position": position,
            "log_sigma": self.to_error(ops.stop_gradient(supernodes))[:, 0] - 2,
            "logit": self.to_certainty(supernodes)[:, 0],
        }
