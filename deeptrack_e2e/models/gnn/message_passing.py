"""Message passing between the cells of an adaptive particle representation."""

from typing import Any

from spektral.layers import MessagePassing

from deeptrack_e2e._tensorflow import tf
from deeptrack_e2e.layers.blocks import Tensor, dense, ops, register


@register
class EdgeGatedConvolution(MessagePassing):
    """Messages that the edge's encoding filters, channel by channel.

    Jägenstedt (2023), section 3.1.2, which leaves the form of the message open:

        x_i <- x_i + dense(relu(dense([x_i, sum_j e_ji * dense(x_j)])))

    With offsets on the edges, a channel can listen in one direction, as a separable convolution does.

    Input: nodes (N, D), edges (E, 2: source, target), and the edges' encodings (E, D).
    Output: nodes (N, D).

    Args:
        width: D.
    """

    def __init__(self, width: int = 32, **kwargs: Any):
        super().__init__(aggregate="sum", **kwargs)
        self.width = width
        self.to_message = dense(width, width)
        self.to_hidden = dense(2 * width, width, "relu", gain=1.4)
        self.to_change = dense(width, width, gain=0.3)
        self.built = True

    def call(self, nodes: Tensor, edges: Tensor, encodings: Tensor) -> Tensor:
        count = tf.shape(nodes, tf.int64)[0]
        adjacency = tf.SparseTensor(tf.cast(edges, tf.int64), encodings[:, 0], [count, count])
        received = self.propagate(self.to_message(nodes), adjacency, encodings)
        return nodes + self.to_change(self.to_hidden(ops.concatenate([nodes, received], axis=1)))

    def message(self, x: Tensor, e: Tensor = None) -> Tensor:
        return self.get_sources(x) * e

    def get_config(self) -> dict[str, Any]:
        return {"width": self.width, "name": self.name}
