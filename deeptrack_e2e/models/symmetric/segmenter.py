"""The dense part of the time-symmetric tracker."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.layers.blocks import Convolution, Tensor, compress, doubled, ops, padded_to, register

LEARNED_FEATURES = 6
# Offsets are given in units of this many pixels.
OFFSET_UNIT = 8.0
_BOTTOM_LAYERS = 3


@register
class Segmenter(keras.layers.Layer):
    """A light U-Net that says where cells are, and whose features the local tracker shares.

    Ronneberger et al. (2015). Touching cells part along the valley in the depth, and the offsets join
    the pieces of one cell (Neven et al., 2019).

    Input: frames (F, H, W, C), normalised.
    Output: maps (F, H, W, 2), the logits of being in a cell and of the depth in it, from 0 on its
        outline to 1 in its middle. Features at half the resolution (F, h, w, 9 + C): the offset (y, x)
        to the cell's centroid, the logit of being in a cell, the frame itself, and learned ones,
        of which the first two point from a bud to its mother.

    Args:
        channels: C.
        widths: The channels at strides 2, 4, 8 and so on.
        padding: "zero" or "toroidal".
    """

    def __init__(
        self, channels: int = 1, widths: Sequence[int] = (32, 48, 80), padding: str = "zero", **kwargs: Any
    ):
        super().__init__(**kwargs)
        self.padding, convolution = padding, partial(Convolution, padding=padding)
        self.multiple = 2 ** len(widths)
        self.down = [convolution(channels, widths[0], 4, 2)]
        self.down += [convolution(a, b, 3, 2) for a, b in pairwise(widths)]
        self.across = [convolution(width, width, gain=0.7) for width in widths[:-1]]
        self.bottom = [convolution(widths[-1], widths[-1], gain=0.7) for _ in range(_BOTTOM_LAYERS)]
        self.narrow = [convolution(b, a, 1, gain=0.7) for a, b in pairwise(widths)]
        self.up = [convolution(width, width) for width in widths[:-1]]
        self.head = convolution(widths[0], 8 + 2 + LEARNED_FEATURES, 1, gain=0.1)
        self.built = True

    def call(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        pixels = compress(padded_to(frames, self.multiple, self.padding), 3.0)
        hidden, skips = ops.relu(self.down[0](pixels)), []
        for across, down in zip(self.across, self.down[1:], strict=True):
            skips.append(ops.relu(hidden + across(hidden)))
            hidden = ops.relu(down(skips[-1]))
        for layer in self.bottom:
            hidden = ops.relu(hidden + layer(hidden))
        for skip, narrow, up in reversed(list(zip(skips, self.narrow, self.up, strict=True))):
            hidden = ops.relu(up(skip + doubled(narrow(hidden))))
        corners, offset, learned = ops.split(self.head(hidden), [8, 10], axis=-1)
        count, height, width, _ = ops.shape(corners)
        maps = ops.transpose(ops.reshape(2 * corners, (count, height, width, 2, 4)), (0, 1, 3, 2, 4))
        maps = ops.reshape(maps, (count, 2 * height, 2 * width, 2))
        inside = ops.stop_gradient(corners[..., :1] + corners[..., 6:7])
        features = ops.concatenate([offset, inside, ops.average_pool(pixels, 2), learned], axis=-1)
        return maps[:, : ops.shape(frames)[1], : ops.shape(frames)[2]], features
