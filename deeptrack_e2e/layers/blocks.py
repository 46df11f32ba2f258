"""Small pieces that several layers use."""

from typing import Any

import numpy as np

from deeptrack_e2e._tensorflow import keras, tf
from deeptrack_e2e.layers.toroidal import on_torus, wrapped

ops = keras.ops
type Tensor = Any
register = keras.saving.register_keras_serializable("deeptrack_e2e")


def dense(inputs: int, outputs: int, activation: str | None = None, gain: float = 1.0) -> keras.layers.Dense:
    """A built dense layer. A small `gain` starts it near zero."""
    layer = keras.layers.Dense(
        outputs, activation, kernel_initializer=keras.initializers.VarianceScaling(gain**2)
    )
    layer.build((None, inputs))
    return layer


def compress(values: Tensor, knee: float) -> Tensor:
    """Linear below `knee` and a square root above it, so that one network serves dim and bright."""
    return values * ops.rsqrt(1.0 + ops.abs(values) * (1 / knee))


def padded_to(frames: Tensor, multiple: int, padding: str = "zero") -> Tensor:
    """Frames (F, H, W, ...) in whole coarse cells: "same" padding would shift the grid with their size."""
    extra = [(0, multiple - 1 - (side - 1) % multiple) for side in ops.shape(frames)[1:3]]
    if padding == "toroidal":
        return wrapped(frames, extra)
    return ops.pad(frames, [(0, 0), *extra, *[(0, 0)] * (len(frames.shape) - 3)])


def doubled(grid: Tensor) -> Tensor:
    """A grid (F, h, w, C) with each cell repeated twice each way."""
    return tf.raw_ops.ResizeNearestNeighbor(images=grid, size=2 * tf.shape(grid)[1:3])


def length(vectors: Tensor) -> Tensor:
    """The norm along the last axis, with a finite gradient at zero."""
    return ops.sqrt(ops.sum(ops.square(vectors), axis=-1) + 1e-5)


def unit_vectors(vectors: Tensor) -> Tensor:
    """Scaled to length one along the last axis."""
    return vectors * ops.rsqrt(ops.sum(ops.square(vectors), axis=-1, keepdims=True) + 1e-6)


def count(mask: Tensor) -> Tensor:
    """How many entries are true, or 1 if none is, to divide by."""
    return ops.maximum(ops.sum(ops.cast(mask, "float32")), 1.0)


def sum_by(values: Tensor, owner: Tensor, owners: Tensor) -> Tensor:
    """For each row of `owners`, the sum of the rows of `values` (P, D) whose `owner` (P,) it is."""
    return ops.segment_sum(values, owner, ops.shape(owners)[0])


def softmax_by(logits: Tensor, owner: Tensor, owners: Tensor) -> Tensor:
    """The softmax of each column of (P, D) among the rows of one owner. Logits must lie within about ±80."""
    weights = ops.exp(logits)
    return weights / ops.take(sum_by(weights, owner, owners), owner, axis=0)


def kl_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL(N(mean, variance) || N(0, 1)), summed over the last axis."""
    return 0.5 * ops.sum(ops.square(mean) + ops.exp(log_variance) - log_variance - 1.0, axis=-1)


def gather_cells(grid: Tensor, cells: Tensor) -> Tensor:
    """Rows of `grid` (F, H, W, C) at `cells` (M, 3: frame, row, column), as (M, C)."""
    return ops.take(ops.reshape(grid, (-1, grid.shape[-1])), _flat_index(grid, cells), axis=0)


def gather_windows(grid: Tensor, cells: Tensor, radius: int, extra: int = 0) -> Tensor:
    """The square of `grid` around each of `cells`, zero beyond its edge, as (M, side^2, C).

    Its side is 2 `radius` + 1, and `extra` more at the bottom and the right.
    """
    padded = ops.pad(grid, [(0, 0), (radius, radius + extra), (radius, radius + extra), (0, 0)])
    rows, columns = np.indices((2 * radius + 1 + extra,) * 2, "int32").reshape(2, -1)
    steps = ops.convert_to_tensor(rows) * ops.shape(padded)[2] + columns
    index = ops.expand_dims(_flat_index(padded, cells), 1) + steps
    return ops.take(ops.reshape(padded, (-1, grid.shape[-1])), index, axis=0)


def _flat_index(grid: Tensor, cells: Tensor) -> Tensor:
    _, height, width, _ = ops.shape(grid)
    return (cells[:, 0] * height + cells[:, 1]) * width + cells[:, 2]


def where_true(mask: Tensor) -> Tensor:
    """The indices of the true entries, as (M, rank)."""
    return ops.stack(ops.nonzero(mask), axis=1)


@register
class Convolution(keras.layers.Layer):
    """A padded 2D convolution whose kernel is stored as a matrix, the only shape that Muon updates."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int = 3,
        stride: int = 1,
        gain: float = 1.4,
        padding: str = "zero",
        **kwargs: Any,
    ):
        super().__init__(**kwargs)
        self.kernel_shape, self.stride = (size, size, inputs, outputs), stride
        self.wraps = padding == "toroidal" and size > 1
        initializer = keras.initializers.VarianceScaling(gain**2)
        self.kernel = self.add_weight(
            shape=(size * size * inputs, outputs), initializer=initializer, name="kernel"
        )
        self.bias = self.add_weight(shape=(outputs,), initializer="zeros", name="bias")

    def call(self, images: Tensor) -> Tensor:
        kernel = ops.reshape(self.kernel, self.kernel_shape)

        def convolve(pixels: Tensor) -> Tensor:
            return tf.nn.bias_add(ops.conv(pixels, kernel, self.stride, "same"), self.bias)

        if self.wraps:
            return on_torus(convolve, images, [self.kernel_shape[0] // 2] * 2, [self.stride] * 2)
        return convolve(images)

    def at(self, images: Tensor, cells: Tensor) -> Tensor:
        """The zero-padded result at `cells` (M, 3) alone, as (M, outputs), for a stride of 1."""
        windows = gather_windows(images, cells, self.kernel_shape[0] // 2)
        return ops.matmul(ops.reshape(windows, (-1, self.kernel.shape[0])), self.kernel) + self.bias
