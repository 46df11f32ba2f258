"""Small pieces that several layers use."""

from functools import partial
from typing import Any

import numpy as np

from deeptrack_e2e._tensorflow import keras, tf
from deeptrack_e2e.layers.toroidal import on_torus, wrapped

ops = keras.ops
type Tensor = Any
register = keras.saving.register_keras_serializable("deeptrack_e2e")
# TensorFlow has operations of its own that train and export better. Long recipes may run on another backend.
_ON_TENSORFLOW = keras.backend.backend() == "tensorflow"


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


def padded_to(frames: Tensor, multiple: int, padding: str = "zero", rank: int = 2) -> Tensor:
    """Frames (F, H, W, ...) in whole coarse cells: "same" padding would shift the grid with their size."""
    extra = [(0, multiple - 1 - (side - 1) % multiple) for side in ops.shape(frames)[1 : 1 + rank]]
    if padding == "toroidal":
        return wrapped(frames, extra)
    return ops.pad(frames, [(0, 0), *extra, *[(0, 0)] * (len(frames.shape) - 1 - rank)])


def doubled(grid: Tensor) -> Tensor:
    """A grid (F, [d,] h, w, C) with each cell repeated twice each way."""
    if len(grid.shape) == 5:
        count, depth, height, width, channels = ops.shape(grid)
        planes = doubled(ops.reshape(grid, (-1, height, width, channels)))
        return ops.reshape(
            ops.stack([planes, planes], axis=1), (count, 2 * depth, 2 * height, 2 * width, channels)
        )
    if _ON_TENSORFLOW:
        return tf.raw_ops.ResizeNearestNeighbor(images=grid, size=2 * tf.shape(grid)[1:3])
    return ops.repeat(ops.repeat(grid, 2, axis=1), 2, axis=2)


def planes_of(windows: Tensor) -> list[Tensor]:
    """Each channel of windows (M, P, C), as (P, M): ONNX Runtime is slow along short axes."""
    _, pixels, channels = windows.shape
    # Between reshapes, or tf2onnx would move the transposition past broadcasts, which it gets wrong.
    columns = ops.transpose(ops.reshape(windows, (-1, pixels * channels)))
    return ops.unstack(ops.reshape(columns, (pixels, channels, ops.shape(windows)[0])), axis=1)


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


def rows_of(table: Tensor, index: Tensor) -> Tensor:
    """Rows by indices that are never negative, for which `ops.take` would test each one."""
    return tf.gather(table, index) if _ON_TENSORFLOW else ops.take(table, index, axis=0)


def gather_cells(grid: Tensor, cells: Tensor) -> Tensor:
    """Rows of `grid` (F, [D,] H, W, C) at `cells` (M, 3 or 4: the frame, then the place), as (M, C)."""
    return rows_of(ops.reshape(grid, (-1, grid.shape[-1])), flat_index(grid, cells))


def gather_windows(grid: Tensor, cells: Tensor, radius: int, extra: int = 0) -> Tensor:
    """The square or cube of `grid` around each of `cells`, zero beyond its edge, as (M, side^rank, C).

    Its side is 2 `radius` + 1, and `extra` more at the far ends.
    """
    rank = len(grid.shape) - 2
    padded = ops.pad(grid, [(0, 0), *[(radius, radius + extra)] * rank, (0, 0)])
    steps = np.indices((2 * radius + 1 + extra,) * rank, "int32").reshape(rank, -1)
    index = ops.expand_dims(flat_index(padded, cells), 1) + _in_rows(steps, ops.shape(padded)[2:-1])
    return rows_of(ops.reshape(padded, (-1, grid.shape[-1])), index)


def flat_index(grid: Tensor, cells: Tensor) -> Tensor:
    """The row of each of `cells` once all axes of `grid` but the last are flattened."""
    return _in_rows(ops.unstack(cells, axis=-1), ops.shape(grid)[1:-1])


def _in_rows(places: Tensor, sides: tuple) -> Tensor:
    index = ops.convert_to_tensor(places[0])
    for place, side in zip(places[1:], sides, strict=True):
        index = index * side + place
    return index


def where_true(mask: Tensor) -> Tensor:
    """The indices of the true entries, as (M, rank)."""
    return ops.stack(ops.nonzero(mask), axis=1)


@register
class Convolution(keras.layers.Layer):
    """A padded convolution whose kernel is stored as a matrix, the only shape that Muon updates.

    The sides of volumes must be multiples of the stride.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int = 3,
        stride: int = 1,
        gain: float = 1.4,
        padding: str = "zero",
        rank: int = 2,
        **kwargs: Any,
    ):
        super().__init__(**kwargs)
        self.kernel_shape, self.stride = (*[size] * rank, inputs, outputs), stride
        self.wraps = padding == "toroidal" and size > 1
        initializer = keras.initializers.VarianceScaling(gain**2)
        self.kernel = self.add_weight(
            shape=(size**rank * inputs, outputs), initializer=initializer, name="kernel"
        )
        self.bias = self.add_weight(shape=(outputs,), initializer="zeros", name="bias")

    def call(self, images: Tensor) -> Tensor:
        convolve, rank = (
            self._of_planes if len(images.shape) == 4 else self._of_volumes,
            len(images.shape) - 2,
        )
        convolve = partial(convolve, kernel=ops.reshape(self.matrix(), self.kernel_shape))
        if self.wraps:
            return on_torus(convolve, images, [self.kernel_shape[0] // 2] * rank, [self.stride] * rank)
        return convolve(images)

    def _of_planes(self, planes: Tensor, kernel: Tensor) -> Tensor:
        sums = ops.conv(planes, kernel, self.stride, "same")
        return tf.nn.bias_add(sums, self.bias) if _ON_TENSORFLOW else sums + self.bias

    def _of_volumes(self, volumes: Tensor, kernel: Tensor) -> Tensor:
        """With neighbouring slices as channels, since 3D convolutions are far slower on most processors."""
        count, depth, height, width, channels = ops.shape(volumes)
        size, stride = self.kernel_shape[0], self.stride
        starts = ops.arange(depth // stride, dtype="int32")[:, None] * stride - max(size - stride, 0) // 2
        taken = starts + np.arange(size, dtype="int32")
        # Whole slices are gathered, with one of zeros first for those beyond the ends.
        rows = 1 + ops.arange(count, dtype="int32")[:, None, None] * depth + taken
        rows = ops.reshape(ops.where((taken >= 0) & (taken < depth), rows, 0), (-1, size))
        slices = ops.reshape(volumes, (-1, height * width * channels))
        slices = ops.take(ops.concatenate([0 * slices[:1], slices]), rows, axis=0)
        if channels == 1:
            planes = ops.transpose(ops.reshape(slices, (-1, size, height, width)), (0, 2, 3, 1))
        else:
            planes = ops.transpose(ops.reshape(slices, (-1, size, height * width, channels)), (0, 2, 1, 3))
            planes = ops.reshape(planes, (-1, height, width, size * channels))
        flat = ops.reshape(ops.transpose(kernel, (1, 2, 0, 3, 4)), (size, size, size * channels, -1))
        shape = count, depth // stride, height // stride, width // stride, self.kernel_shape[-1]
        return ops.reshape(self._of_planes(planes, flat), shape)

    def matrix(self) -> Tensor:
        """The kernel that is applied."""
        return self.kernel

    def at(self, images: Tensor, cells: Tensor) -> Tensor:
        """The zero-padded result at `cells` (M, 3) alone, as (M, outputs), for a stride of 1."""
        windows = gather_windows(images, cells, self.kernel_shape[0] // 2)
        return ops.matmul(ops.reshape(windows, (-1, self.kernel.shape[0])), self.kernel) + self.bias
