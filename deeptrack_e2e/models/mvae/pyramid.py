"""The dense part of the zoo's MVAE, for frames or volumes: it only proposes where to look."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.layers.blocks import Convolution, Tensor, doubled, ops, register, where_true

_HEAD_WIDTH = 16
# Most pixels hold no object.
_PRIOR_LOGIT = -5.0
# The logit that a shoulder needs.
_SHOULDER = -1.5


class _Contrast(Convolution):
    """Its kernels sum to zero, so a spot gives the same on any level of background."""

    def matrix(self) -> Tensor:
        return self.kernel - ops.mean(self.kernel, axis=0, keepdims=True)


@register
class PyramidEncoder(keras.layers.Layer):
    """A small U-Net that gives the odds of an object's centre in each block of 2 x 2 (x 2) pixels.

    Input: frames (F, [D,] H, W, 1) in units of the noise, in whole `multiple`s, and their context: the
        mean of the neighbouring frames at half the resolution, or zeros. Volumes have no context.
    Output: features at an eighth of the resolution, and logits (F, [d,] h, w, 1) at half.

    Args:
        widths: The channels at strides 4, 8 and any beyond.
        rank: 2 for frames, 3 for volumes.
        padding: "zero" or "toroidal".
    """

    def __init__(
        self, widths: Sequence[int] = (32, 32, 48), rank: int = 2, padding: str = "zero", **kwargs: Any
    ):
        super().__init__(**kwargs)
        self.rank, self.padding, self.multiple = rank, padding, 2 ** (len(widths) + 1)
        convolution, stem = partial(Convolution, padding=padding, rank=rank), 8 if rank == 2 else 6
        self.brightness = convolution(1, widths[0], stem, 4, gain=1.0)
        self.contrast = _Contrast(1, widths[0], stem, 4, 0.15, padding, rank)
        self.neighbours = _Contrast(1, widths[0], 4, 2, 0.15, padding) if rank == 2 else None
        self.down = [convolution(a, b, 3, 2) for a, b in pairwise(widths)]
        self.across = [convolution(width, width, gain=0.6) for width in widths[1:]]
        self.bottom = [convolution(widths[-1], widths[-1], gain=0.6) for _ in widths[2:]]
        self.narrow = [convolution(b, a, 1, gain=0.7) for a, b in pairwise(widths[1:])]
        self.up = [convolution(width, width) for width in widths[1:-1]]
        self.own, self.around = (convolution(width, _HEAD_WIDTH, 1, gain=1.0) for width in widths[:2])
        self.mix = convolution(_HEAD_WIDTH, _HEAD_WIDTH)
        self.head = convolution(_HEAD_WIDTH, 2**rank, 1, gain=0.1)
        self.built = True

    def call(self, frames: Tensor, context: Tensor | None = None) -> tuple[Tensor, Tensor]:
        # Without the channel axis, over which ONNX Runtime would broadcast one pixel at a time.
        pixels = ops.squeeze(frames, -1)
        root = ops.sqrt(4.0 + ops.abs(pixels))
        compressed = ops.expand_dims(pixels / (root * ops.sqrt(root)), -1)
        faint = self.contrast(frames)
        faint = faint if self.neighbours is None else self.neighbours(context) + faint
        hidden = fine = ops.relu(self.brightness(compressed) + ops.tanh(faint))
        skips = []
        for down, across in zip(self.down, self.across, strict=True):
            hidden = ops.relu(down(hidden))
            skips.append(hidden := ops.relu(across(hidden) + hidden))
        for layer in self.bottom:
            hidden = ops.relu(layer(hidden) + hidden)
        for skip, narrow, up in reversed(list(zip(skips, self.narrow, self.up, strict=False))):
            hidden = ops.relu(up(doubled(narrow(hidden)) + skip))
        logits = self.head(ops.relu(self.mix(ops.relu(self.own(fine) + doubled(self.around(hidden))))))
        return hidden, _block_logits(logits, self.rank)


@register
class SlimEncoder(keras.layers.Layer):
    """Stands in for a `PyramidEncoder` of frames at a twentieth of the work, where objects are clear spots.

    It looks at 12 x 12 pixels, at half the resolution. It takes no context, and gives no features.

    Args:
        padding: "zero" or "toroidal".
    """

    def __init__(self, padding: str = "zero", **kwargs: Any):
        super().__init__(**kwargs)
        self.rank, self.padding, self.multiple = 2, padding, 4
        self.stem = Convolution(1, _HEAD_WIDTH, 6, 2, padding=padding)
        self.mix, self.head = (
            Convolution(_HEAD_WIDTH, _HEAD_WIDTH, 1),
            Convolution(_HEAD_WIDTH, 4, 1, gain=0.1),
        )
        self.built = True

    def call(self, frames: Tensor, context: None = None) -> tuple[None, Tensor]:
        pixels = ops.squeeze(ops.average_pool(frames, 2, 2), -1)
        hidden = ops.relu(self.stem(ops.expand_dims(pixels / ops.sqrt(4.0 + ops.abs(pixels)), -1)))
        return None, _block_logits(self.head(ops.relu(self.mix(hidden))), 2)


def _block_logits(grid: Tensor, rank: int) -> Tensor:
    """A head's 2^rank channels as the cells of a grid that is twice as fine."""
    count, *sides, _ = ops.shape(grid)
    order = [0, *(axis for place in range(1, rank + 1) for axis in (place, place + rank))]
    apart = ops.transpose(ops.reshape(grid, (count, *sides, *[2] * rank)), order)
    return ops.expand_dims(ops.reshape(apart, (count, *(2 * side for side in sides))) * 3 + _PRIOR_LOGIT, -1)


@register
class Peaks(keras.layers.Layer):
    """Selects the blocks whose odds are higher than those of all that touch them, and then the same among
    the likely blocks that touch none of those: in a clump, an object is often only the shoulder of a peak.

    Input: logits (F, [d,] h, w, 1).
    Output: blocks (M, 1 + rank: the frame, then the place) in order of frame, and each block's strength,
        like the logits in shape, which is positive at the peaks and zero elsewhere.

    Args:
        least: The logit that a peak needs.
    """

    def __init__(self, least: float = -3.6, **kwargs: Any):
        super().__init__(**kwargs)
        self.least = least

    def call(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        logits = ops.squeeze(ops.stop_gradient(logits), -1)
        is_peak = logits >= ops.maximum(_highest_around(logits), self.least)
        rest = logits - 100 * _highest_around(ops.cast(is_peak, "float32"))
        is_peak |= rest >= ops.maximum(_highest_around(rest), _SHOULDER)
        strength = ops.cast(is_peak, "float32") * ops.sigmoid(logits + 2)
        return where_true(is_peak), ops.expand_dims(strength, -1)


def _highest_around(grid: Tensor) -> Tensor:
    return ops.squeeze(ops.max_pool(ops.expand_dims(grid, -1), 3, 1, "same"), -1)


def block_centres(places: Tensor) -> Tensor:
    """The pixel coordinates of the blocks at these places."""
    return ops.cast(places, "float32") * 2 + 0.5
