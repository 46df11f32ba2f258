"""The dense part of the time-symmetric tracker."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from deeptrack_e2e._tensorflow import keras, tf
from deeptrack_e2e.detection.cells.size import OCTAVES
from deeptrack_e2e.layers.blocks import Convolution, Tensor, compress, doubled, ops, padded_to, register

LEARNED_FEATURES = 6
# Offsets are given in units of this many pixels.
OFFSET_UNIT = 8.0
SEGMENTERS = ("light", "full")
_BOTTOM_LAYERS = 3


def cropped_to(grid: Tensor, other: Tensor) -> Tensor:
    """The part of a grid (F, H, W, C) that another covers."""
    # The gradient of an indexed slice takes several times as long.
    return tf.slice(grid, [0, 0, 0, 0], [-1, *ops.shape(other)[1:3], grid.shape[-1]])


@register
class Segmenter(keras.layers.Layer):
    """A light U-Net that says where cells are, and whose features the local tracker shares.

    Ronneberger et al. (2015). Touching cells part along the valley in the depth, and the offsets join
    the pieces of one cell (Neven et al., 2019).

    Input: frames (F, H, W, C), normalised.
    Output: `maps` (F, H, W, 2), the logits of being in a cell and of the depth in it, from 0 on its
        outline to 1 in its middle. `features` at half the resolution (F, h, w, 9 + C): the offset (y, x)
        to the cell's centroid, the logit of being in a cell, the frame itself, and learned ones,
        of which the first two point from a bud to its mother.

    Args:
        channels: C.
        widths: The channels at strides 2, 4, 8 and so on.
        padding: "zero" or "toroidal".
        full: Also see the frames' logarithm, in which dim cells look like bright ones; have more layers;
            map where cells touch, as a third channel; and give `sizes` (F, h, w, n), the logits that the
            typical cell is each of `OCTAVES` larger than the model's own.
    """

    def __init__(
        self,
        channels: int = 1,
        widths: Sequence[int] = (32, 48, 80),
        padding: str = "zero",
        full: bool = False,
        **kwargs: Any,
    ):
        super().__init__(**kwargs)
        self.padding, self.full, convolution = padding, full, partial(Convolution, padding=padding)
        self.multiple, self.depth = 2 ** len(widths), 2 + full
        self.down = [convolution(channels * (1 + full), widths[0], 4, 2)]
        self.down += [convolution(a, b, 3, 2) for a, b in pairwise(widths)]
        self.across = [convolution(width, width, gain=0.7) for width in widths[:-1]]
        self.bottom = [convolution(widths[-1], widths[-1], gain=0.7) for _ in range(_BOTTOM_LAYERS)]
        self.narrow = [convolution(b, a, 1, gain=0.7) for a, b in pairwise(widths)]
        self.up = [convolution(width, width) for width in widths[:-1]]
        self.parts = [4 * self.depth, 2, LEARNED_FEATURES, len(OCTAVES) * full]
        self.head = convolution(widths[0], sum(self.parts), 1, gain=0.1)
        if full:
            self.refine = [convolution(width, width, gain=0.5) for width in widths[1:-1]]
        self.built = True

    def compute_in(self, policy: str) -> None:
        """Give the convolutions a Keras dtype policy. It is not saved."""
        for layer in self._flatten_layers(include_self=False):
            layer.dtype_policy = policy

    def call(self, frames: Tensor) -> dict[str, Tensor]:
        frames = padded_to(given := frames, self.multiple, self.padding)
        pixels = seen = compress(frames, 3.0)
        if self.full:
            seen = ops.concatenate([pixels, 0.5 * ops.sign(frames) * ops.log(1 + 8 * ops.abs(frames))], -1)
        heads = ops.cast(self.head(self._hidden(seen)), "float32")
        corners, offset, learned, sizes = ops.split(heads, list(accumulate(self.parts[:-1])), axis=-1)
        count, height, width, _ = ops.shape(corners)
        maps = ops.reshape(2 * corners, (count, height, width, 2, 2 * self.depth))
        maps = ops.reshape(ops.transpose(maps, (0, 1, 3, 2, 4)), (count, 2 * height, 2 * width, self.depth))
        inside = ops.stop_gradient(corners[..., :1] + corners[..., 3 * self.depth : 3 * self.depth + 1])
        return {
            "maps": cropped_to(maps, given),
            "features": ops.concatenate([offset, inside, ops.average_pool(pixels, 2), learned], axis=-1),
        } | ({"sizes": 2 * sizes} if self.full else {})

    def _hidden(self, pixels: Tensor) -> Tensor:
        hidden, skips = ops.relu(self.down[0](pixels)), []
        for across, down in zip(self.across, self.down[1:], strict=True):
            skips.append(ops.relu(hidden + across(hidden)))
            hidden = ops.relu(down(skips[-1]))
        for layer in self.bottom:
            hidden = ops.relu(hidden + layer(hidden))
        for level in reversed(range(len(skips))):
            hidden = ops.relu(self.up[level](skips[level] + doubled(self.narrow[level](hidden))))
            if self.full and level:
                hidden = ops.relu(hidden + self.refine[level - 1](hidden))
        return hidden
