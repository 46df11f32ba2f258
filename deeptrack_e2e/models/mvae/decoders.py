"""From objects back to frames."""

import math
from typing import Any

import numpy as np

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.layers.attention import TimeAttention
from deeptrack_e2e.layers.blocks import Tensor, compress, dense, flat_index, ops, register

CHANNELS = 3
COORDINATES = ("radial", "elliptic", "cartesian")
AGGREGATIONS = ("sum", "max")
_KNOTS_A_PIXEL = 3
_WAVES = np.linspace(0.2, 2.6, 13, dtype="float32")


@register
class ObjectDecoder(keras.layers.Layer):
    """Decodes each object alone into a patch of features, with 1 x 1 convolutions.

    Jägenstedt (2023), section 3.2.1. The first appearance dimension is the log of a gain.

    Input: position (K, rank) and appearance (K, D).
    Output: patches (K, P, 3) and their pixels (K, P, rank), where P = (2 radius + 1)^rank.

    Args:
        dimensions: D.
        radius: How far an object reaches, in pixels.
        width: The width of the hidden layers.
        coordinates: What a pixel knows of its place. "cartesian" is dy, dx and the distance, as published.
            "radial" is the distance alone, which pins the position to the centre and lets the layers
            run on one line instead of a patch. "elliptic" is "radial" after a stretch that the last
            two appearance dimensions set.
        rank: 2, or 3 for volumes, where the third appearance dimension from the end stretches z.
    """

    def __init__(
        self,
        dimensions: int = 10,
        radius: int = 11,
        width: int = 32,
        coordinates: str = "radial",
        rank: int = 2,
        **kwargs: Any,
    ):
        super().__init__(**kwargs)
        self.radius, self.coordinates = radius, coordinates
        self.steps = (np.indices((2 * radius + 1,) * rank, "float32") - radius).reshape(rank, -1).T
        self.from_appearance = dense(dimensions, 2 * width, gain=0.5)
        self.from_place = dense(len(_WAVES) + (3 if coordinates == "cartesian" else 1), width)
        self.hidden = [dense(width, width, "silu", gain=1.4) for _ in range(2)]
        self.head = dense(width, CHANNELS, gain=0.1)
        self.built = True

    def call(self, position: Tensor, appearance: Tensor) -> tuple[Tensor, Tensor]:
        pixels = ops.stop_gradient(ops.round(position))[:, None] + self.steps
        *depth, dy, dx = ops.unstack(pixels - position[:, None], self.steps.shape[1], axis=-1)
        deep = sum(ops.square(dz * ops.exp(1.2 * ops.tanh(appearance[:, -3:-2] * 0.5))) for dz in depth)
        if self.coordinates == "elliptic":
            along, across = ops.split(0.45 * ops.tanh(appearance[:, -2:] * 0.5), 2, axis=-1)
            dy, dx = dy + along * dy + across * dx, dx - along * dx + across * dy
        distance = ops.minimum(ops.sqrt(dy * dy + dx * dx + deep + 1e-4), float(self.radius))
        if self.coordinates == "cartesian":
            patches = self._paint(appearance, distance, [dy / 4, dx / 4])
        else:
            patches = self._paint_profile(appearance, distance)
        return patches, ops.cast(pixels, "int32")

    def _paint(self, appearance: Tensor, distance: Tensor, extra: list[Tensor]) -> Tensor:
        waves = ops.cos(distance[..., None] * _WAVES)
        place = ops.concatenate([waves, ops.stack([distance / 3 - 1, *extra], axis=-1)], axis=-1)
        shift, scale = ops.split(self.from_appearance(appearance)[:, None], 2, axis=-1)
        hidden = ops.silu(self.from_place(place) * (1 + scale) + shift)
        for layer in self.hidden:
            hidden = layer(hidden)
        fade = ops.square(1 - ops.square(distance / self.radius))
        gain = 4 * ops.exp(ops.clip(appearance[:, :1], -4.0, 7.0))
        return self.head(hidden) * (fade * gain)[..., None]

    def _paint_profile(self, appearance: Tensor, distance: Tensor) -> Tensor:
        knots = self.radius * _KNOTS_A_PIXEL + 2
        radii = ops.minimum(ops.arange(knots, dtype="float32") / _KNOTS_A_PIXEL, float(self.radius))
        profiles = self._paint(appearance, radii[None], [])
        segments = ops.concatenate([profiles[:, :-1], profiles[:, 1:] - profiles[:, :-1]], axis=-1)
        exact = distance * _KNOTS_A_PIXEL
        below = ops.stop_gradient(ops.floor(exact))
        index = ops.cast(below, "int32") + ops.arange(ops.shape(distance)[0])[:, None] * (knots - 1)
        start, slope = ops.split(
            ops.take(ops.reshape(segments, (-1, 2 * CHANNELS)), index, axis=0), 2, axis=-1
        )
        return start + slope * (exact - below)[..., None]


@register
class Aggregation(keras.layers.Layer):
    """Lays the objects' patches onto their frames.

    Input: patches (K, P, 3), their pixels (K, P, rank), frame (K,), and frames (F, [D,] H, W, 1) for
        their shape.
    Output: (F, [D,] H, W, 3).

    Args:
        mode: "max" as published, or "sum", which is how overlapping light behaves.
    """

    def __init__(self, mode: str = "sum", **kwargs: Any):
        super().__init__(**kwargs)
        self.mode = mode

    def call(self, patches: Tensor, pixels: Tensor, frame: Tensor, frames: Tensor) -> Tensor:
        count, *sides, _ = ops.shape(frames)
        inside = ops.all((pixels >= 0) & (pixels < ops.stack(sides)), axis=-1)
        total = math.prod(sides, start=count)
        cells = ops.concatenate([pixels[..., :1] * 0 + frame[:, None, None], pixels], axis=-1)
        index = ops.reshape(ops.where(inside, flat_index(frames, cells), total), (-1,))
        values = ops.reshape(patches, (-1, CHANNELS))
        if self.mode == "sum":
            canvas = ops.segment_sum(values, index, total + 1)
        else:
            canvas = ops.maximum(ops.segment_max(values, index, total + 1), 0.0)
        return ops.reshape(canvas[:-1], (count, *sides, CHANNELS))


@register
class SceneDecoder(keras.layers.Layer):
    """The second decoder: 1 x 1 convolutions from the aggregated features to the frame.

    The first two features are brighter and darker light. The rest is a learned correction, which is
    zero where there is no object and can express interference where there are two.

    Input: (F, H, W, 3). Output: (F, H, W, 1).
    """

    def __init__(self, **kwargs: Any):
        super().__init__(**kwargs)
        self.factors = self.add_weight(shape=(CHANNELS, 8), initializer="glorot_uniform", name="factors")
        self.products = self.add_weight(shape=(4,), initializer="zeros", name="products")

    def call(self, canvas: Tensor) -> Tensor:
        features = ops.reshape(canvas, (-1, CHANNELS))
        first, second = ops.split(ops.matmul(features, self.factors * 0.1), 2, axis=-1)
        light = ops.matmul(features, np.array([[1], [-1], [0]], "float32"))
        light += ops.matmul(first * compress(second, 4.0), self.products[:, None])
        return ops.reshape(light, (*ops.shape(canvas)[:-1], 1))


def redrawing_layers(keywords: dict[str, Any]) -> tuple[TimeAttention | None, ObjectDecoder, SceneDecoder]:
    """The attention and the two decoders, for the keywords of an `MVAETracker`."""
    rank = len(keywords["input_shape"]) - 2
    appearance = keywords["latent_dim"] - rank
    mixing = (keywords[name] for name in ("attention_heads", "softmax_temperature", "time_window"))
    radius, width, coordinates = (keywords[f"decoder_{name}"] for name in ("radius", "width", "coordinates"))
    return (
        TimeAttention(appearance, *mixing) if keywords["use_attention"] else None,
        ObjectDecoder(appearance, radius, width, coordinates, rank),
        SceneDecoder(),
    )
