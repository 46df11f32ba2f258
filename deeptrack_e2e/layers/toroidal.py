"""Toroidal padding: a convolution sees the opposite edge in place of zeros (Szabó's dissertation, 2b)."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.errors import InputError

ops = keras.ops
PADDINGS = ("zero", "toroidal")
_ZERO_PADDING = (keras.layers.ZeroPadding1D, keras.layers.ZeroPadding2D, keras.layers.ZeroPadding3D)
_TRANSPOSED = (keras.layers.Conv1DTranspose, keras.layers.Conv2DTranspose, keras.layers.Conv3DTranspose)


def wrapped(images: Any, margins: Sequence[Sequence[Any]], first_axis: int = 1) -> Any:
    """Images that go on periodically, by (before, after) pixels along each axis from the `first_axis`."""
    for axis, (before, after) in enumerate(margins, first_axis):
        side = ops.shape(images)[axis]
        images = ops.take(images, ops.mod(ops.arange(-before, side + after), side), axis=axis)
    return images


def on_torus(
    function: Callable[[Any], Any],
    images: Any,
    reach: Sequence[int],
    strides: Sequence[int],
    first_axis: int = 1,
    transposed: bool = False,
) -> Any:
    """Run a "same" convolution, which looks `reach` pixels beyond an edge, as if the edges were joined."""
    # In whole strides, which leaves the grid where it was.
    cells = [math.ceil(pixels / stride) for pixels, stride in zip(reach, strides, strict=True)]
    pixels = [count * stride for count, stride in zip(cells, strides, strict=True)]
    added, cut = (cells, pixels) if transposed else (pixels, cells)
    result = function(wrapped(images, [(margin, margin) for margin in added], first_axis))
    return result[(slice(None),) * first_axis + tuple(slice(margin, -margin or None) for margin in cut)]


@keras.saving.register_keras_serializable("deeptrack_e2e")
class Toroidal(keras.layers.Wrapper):
    """A Keras layer that pads with zeros, made to pad with the opposite edge.

    Args:
        layer: A convolution or pooling with `padding="same"`, or a `ZeroPadding` layer.
    """

    def call(self, images: Any) -> Any:
        layer = self.layer
        first_axis = 2 if layer.data_format == "channels_first" else 1
        if isinstance(layer, _ZERO_PADDING):
            return wrapped(images, [layer.padding] if images.ndim == 3 else layer.padding, first_axis)
        sizes = getattr(layer, "kernel_size", None) or layer.pool_size
        rates = getattr(layer, "dilation_rate", [1] * len(sizes))
        reach = [(size - 1) * rate for size, rate in zip(sizes, rates, strict=True)]
        return on_torus(layer, images, reach, layer.strides, first_axis, isinstance(layer, _TRANSPOSED))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return self.layer.compute_output_shape(input_shape)


def to_toroidal(model: keras.Model) -> keras.Model:
    """A copy of a Sequential or functional Keras CNN, with its weights, that pads toroidally throughout."""
    if hasattr(model, "changed"):
        return model.changed(padding="toroidal")

    def converted(layer: keras.Layer) -> keras.Layer:
        if not isinstance(layer, keras.Layer):
            # A bare operation, such as `a + b`.
            if getattr(layer, "padding", None) == "same" or hasattr(layer, "pad_width"):
                raise InputError(f"{layer.name} pads outside a layer; use a Keras layer for that")
            return layer
        if isinstance(layer, Toroidal):
            return Toroidal.from_config(layer.get_config())
        if isinstance(layer, keras.Sequential) or type(layer).__name__ == "Functional":
            return keras.models.clone_model(layer, clone_function=converted)
        # What a layer or model of the user's own does inside can't be rewired.
        for inner in layer._flatten_layers(include_self=False):
            if _pads(inner):
                raise InputError(
                    f"{layer.name} calls {inner.name} in its own code; wrap that in layers.Toroidal there"
                )
        twin = type(layer).from_config(layer.get_config())
        return Toroidal(twin, name=f"{layer.name}_toroidal") if _pads(layer) else twin

    twin = converted(model)
    twin.set_weights(model.get_weights())
    return twin


def _pads(layer: keras.Layer) -> bool:
    slides = hasattr(layer, "kernel_size") or hasattr(layer, "pool_size")
    return isinstance(layer, _ZERO_PADDING) or (slides and getattr(layer, "padding", None) == "same")
