"""From the measured features of nodes and edges to their encodings."""

from itertools import pairwise
from typing import Any

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.layers.blocks import Tensor, compress, dense, length, ops, register

# Background cells are all alike to the network, however large.
_COARSEST = 4.0


@register
class GraphEncoder(keras.layers.Layer):
    """Three dense GELU layers each for nodes, edges and spokes, which double in width up to D.

    Jägenstedt (2023), section 3.1.1. Supernodes go through the nodes' encoder.

    Input: nodes (N, 4), edges (E, 2), supernodes (S, 4), spokes (P, 2) and shape (1, 2), as
        `Wiring.inputs` makes them.
    Output: the encodings of the first four, each of width D.

    Args:
        width: D.
        relative: Whether places enter as offsets on the edges, so that the same object gives the same result
            anywhere. Otherwise nodes carry their coordinates, and edges only their length, as published.
    """

    def __init__(self, width: int = 32, relative: bool = True, **kwargs: Any):
        super().__init__(**kwargs)
        self.width, self.relative = width, relative
        self.of_nodes, self.of_edges, self.of_spokes = (
            [dense(*sizes, gain=1.6) for sizes in pairwise((inputs, width // 4, width // 2, width))]
            for inputs in ((2, 3, 3) if relative else (4, 1, 1))
        )
        self.built = True

    def call(
        self, nodes: Tensor, edges: Tensor, supernodes: Tensor, spokes: Tensor, shape: Tensor
    ) -> tuple[Tensor, ...]:
        return (
            self._points(nodes, shape),
            self._joins(nodes, nodes, edges, self.of_edges, 1.0),
            self._points(supernodes, shape),
            self._joins(nodes, supernodes, spokes, self.of_spokes, 2.0),
        )

    def _points(self, points: Tensor, shape: Tensor) -> Tensor:
        features = [compress(points[:, 2:3], 8.0) / 8, ops.minimum(points[:, 3:], _COARSEST) / 2]
        return _through(self.of_nodes, features + ([] if self.relative else [4 * points[:, :2] / shape - 2]))

    def _joins(self, sources: Tensor, targets: Tensor, joins: Tensor, encoder: list, unit: float) -> Tensor:
        start, end = (ops.take(ends[:, :2], joins[:, k], axis=0) for k, ends in enumerate((sources, targets)))
        offset = (start - end) / unit
        distance = length(offset)[:, None]
        return _through(encoder, [ops.log(1 + distance)] + [offset * ops.rsqrt(distance)] * self.relative)


def _through(layers: list, features: list[Tensor]) -> Tensor:
    values = ops.concatenate(features, axis=1)
    for layer in layers:
        values = layer(values)
        # GELU in its sigmoid form, which exports.
        values *= ops.sigmoid(1.702 * values)
    return values
