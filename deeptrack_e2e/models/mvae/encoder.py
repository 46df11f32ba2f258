"""The dense part of the MVAE: every pixel is looked at once, cheaply."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.layers.blocks import Convolution, Tensor, compress, doubled, ops, padded_to, register

STRIDE = 4


def cell_centres(cells: Tensor) -> Tensor:
    """The pixel coordinates of grid rows and columns."""
    return ops.cast(cells, "float32") * STRIDE + (STRIDE - 1) / 2


@register
class GridEncoder(keras.layers.Layer):
    """Encodes frames into a grid of Gaussian posteriors, one for each cell of 4 x 4 pixels.

    Nash et al. (2018), "The multi-entity variational autoencoder". The first two latent dimensions
    are the offset (y, x) from the cell's centre to the object, in cells.

    Input: frames (F, H, W, 1), in units of the noise.
    Output: features (F, h, w, C) and posterior (F, h, w, 2 latent_dim), means before log variances.

    Args:
        latent_dim: The latent dimensions of an object.
        widths: Channels at strides 2 and 4, then of each layer of context at stride 8.
        padding: "zero" or "toroidal".
    """

    def __init__(
        self,
        latent_dim: int = 12,
        widths: Sequence[int] = (16, 32, 32, 32),
        padding: str = "zero",
        **kwargs: Any,
    ):
        super().__init__(**kwargs)
        self.padding, convolution = padding, partial(Convolution, padding=padding)
        stem, self.channels, *context = widths
        self.stem = [convolution(1, stem, 4, 2), convolution(stem, self.channels, 3, 2)]
        self.context = [
            convolution(inputs, outputs, stride=1 if depth else 2)
            for depth, (inputs, outputs) in enumerate(zip(widths[1:-1], context, strict=True))
        ]
        self.context_out = convolution(widths[-1], self.channels, gain=0.5)
        self.mix = convolution(self.channels, self.channels)
        self.head = convolution(self.channels, 2 * latent_dim, 1, gain=0.3)
        self.built = True

    def call(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        return self.finish(self.begin(frames))

    def finish(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The last two layers."""
        features = ops.relu(self.mix(hidden))
        return features, self.head(features)

    def finish_at(self, hidden: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        """The same for `cells` (M, 3) alone, with a row for each."""
        features = ops.relu(self.mix.at(hidden, cells))
        return features, ops.matmul(features, self.head.kernel) + self.head.bias

    def begin(self, frames: Tensor) -> Tensor:
        """The layers before those, (F, h, w, C)."""
        # Without the channel axis, over which ONNX Runtime would broadcast one pixel at a time.
        pixels = compress(ops.squeeze(frames, -1) * 0.4, 1.5)
        fine = ops.expand_dims(padded_to(pixels, 2 * STRIDE, self.padding), -1)
        for layer in self.stem:
            fine = ops.relu(layer(fine))
        coarse = fine
        for layer in self.context:
            coarse = ops.relu(layer(coarse))
        return ops.relu(fine + doubled(self.context_out(coarse)))


@register
class Screen(keras.layers.Layer):
    """Guesses which cells could be selected, so that tracking runs the encoder's dearest layer only there.

    Input: what `GridEncoder.begin` gives, (F, h, w, C). No gradient flows back.
    Output: logits (F, h, w). A cell passes above 0.
    """

    def __init__(self, channels: int = 32, width: int = 8, **kwargs: Any):
        super().__init__(**kwargs)
        self.narrow, self.judge = Convolution(channels, width, 1), Convolution(width, 1)
        self.built = True

    def call(self, hidden: Tensor) -> Tensor:
        return 4 * ops.squeeze(self.judge(ops.relu(self.narrow(ops.stop_gradient(hidden)))), -1)
