"""The local tracker: a marked object's mask, and where that object is in the next frame."""

from typing import Any

import numpy as np

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.layers.blocks import Tensor, compress, dense, gather_windows, ops, register
from deeptrack_e2e.linking.symmetric.local_tracks import STATE, WINDOW_RADIUS
from deeptrack_e2e.models.symmetric.segmenter import LEARNED_FEATURES, OFFSET_UNIT

_SIDE = 2 * WINDOW_RADIUS + 1
_GRID = (np.indices((_SIDE, _SIDE), "float32").reshape(2, -1).T - WINDOW_RADIUS) * (2 / OFFSET_UNIT)
_VIEWS, _VIEW_WIDTH, _MEASURES = 4, 24, 8
# Position and neck, the steps forward and back that its appearance suggests, measures, and views.
_PARTS = np.cumsum([4, 4, _MEASURES]).tolist()
EMBEDDING = _PARTS[-1] + _VIEWS * _VIEW_WIDTH


@register
class MarkedObject(keras.layers.Layer):
    """Draws the mask of the object under each marker, and describes what it drew.

    Szabó's result 1b. A window of the segmenter's features takes the place of a pass over the whole frame.

    Input: features (F, h, w, 9 + C), and markers (M, 3: frame, y, x) in pixels.
    Output: logits (M, S, S) at every second pixel around the marker, and embeddings (M, EMBEDDING),
        which start with the position (y, x) and the direction of a bud's neck.

    Args:
        channels: C.
        width: The width of the dense layers.
    """

    def __init__(self, channels: int = 1, width: int = 96, **kwargs: Any):
        super().__init__(**kwargs)
        self.channels = channels
        self.pixel_hidden = dense(LEARNED_FEATURES + 3, 12, "relu")
        self.pixel_out = dense(12, 1, gain=0.3)
        self.views = [dense(_SIDE**2 * depth, _VIEW_WIDTH) for depth in (1, channels, channels)]
        self.summarise = dense(3 * _VIEW_WIDTH + _MEASURES + LEARNED_FEATURES + channels, 2 * width)
        self.conclude = dense(width, _VIEW_WIDTH + 4, gain=0.5)
        self.built = True

    def call(self, features: Tensor, markers: Tensor) -> tuple[Tensor, Tensor]:
        window = _windows(features, markers)
        offset, inside, image, learned = ops.split(window, [2, 3, 3 + self.channels], axis=-1)
        miss = ops.sqrt(ops.sum(ops.square(offset + _GRID), axis=-1, keepdims=True) + 0.01)
        away = ops.broadcast_to(np.hypot(*_GRID.T)[:, None], ops.shape(miss))
        hidden = self.pixel_hidden(ops.concatenate([miss, away, ops.tanh(inside), learned], axis=-1))
        logits = ops.minimum(inside - 0.01, 5 - 8 * miss) + 2 * self.pixel_out(hidden)
        embedding = self._describe(ops.stop_gradient(ops.sigmoid(logits)), ops.stop_gradient(image), learned)
        return ops.reshape(logits, (-1, _SIDE, _SIDE)), ops.concatenate([markers[:, 1:], embedding], axis=1)

    def _describe(self, mask: Tensor, image: Tensor, learned: Tensor) -> Tensor:
        area = ops.sum(mask, axis=1) + 0.5
        weights = ops.transpose(mask, (0, 2, 1)) / area[:, None]
        level, pooled = (ops.matmul(weights, values)[:, 0] for values in (image, learned))
        y, x = _GRID.T
        moments = ops.matmul(weights[:, 0], np.c_[y * y + x * x, y * y - x * x, 2 * y * x].astype("float32"))
        detail = mask * (image - level[:, None])
        roughness = ops.sqrt(ops.sum(ops.square(detail), axis=(1, 2))[:, None] / area + 1e-4)
        skew = ops.matmul(weights[:, 0], _GRID * (y * y + x * x)[:, None])
        brightness = ops.mean(level, axis=1, keepdims=True)
        measures = [ops.log(area) - 4, brightness, roughness, moments, skew]
        seen = (2 * mask, 3 * detail, image)
        views = [
            view(ops.reshape(x, (-1, view.kernel.shape[0]))) for view, x in zip(self.views, seen, strict=True)
        ]
        gate, value = ops.split(
            self.summarise(ops.concatenate([*views, *measures, pooled, level], axis=1)), 2, 1
        )
        steps, summary = ops.split(self.conclude(ops.silu(gate) * value), [4], axis=1)
        return ops.concatenate([pooled[:, :2], steps * OFFSET_UNIT, *measures, *views, summary], axis=1)


def _windows(features: Tensor, markers: Tensor) -> Tensor:
    """The features around each marker (M, S S, C), interpolated so that the marker is in the middle."""
    place = (markers[:, 1:] - 0.5) / 2
    last = ops.cast(ops.stack(ops.shape(features)[1:3]), "float32") - 1
    corner = ops.minimum(ops.maximum(ops.floor(place), 0.0), last)
    cells = ops.cast(ops.concatenate([markers[:, :1], corner], axis=1), "int32")
    depth = features.shape[-1]
    window = gather_windows(features, cells, WINDOW_RADIUS, extra=1)
    window = ops.reshape(window, (-1, _SIDE + 1, (_SIDE + 1) * depth))
    down, right = ((place - corner)[:, axis, None, None] for axis in (0, 1))
    window = window[:, :-1] * (1 - down) + window[:, 1:] * down
    window = window[:, :, :-depth] * (1 - right) + window[:, :, depth:] * right
    return ops.reshape(window, (-1, _SIDE**2, depth))


def suggested_step(embedding: Tensor, forward: Tensor) -> Tensor:
    """The step (y, x) that an embedding suggests, forward in time where `forward` is 1 and else back."""
    return embedding[..., 4:6] * forward + embedding[..., 6:8] * (1 - forward)


@register
class Follow(keras.layers.Layer):
    """Moves a marker on by a frame, forward or back: one set of weights serves both directions.

    Each place where the object may be is compared with the object as it was marked and as it was last
    seen, and with where its velocity and its embedding would take it.

    Input: the embedding of the marked (L, EMBEDDING) and last seen (L, EMBEDDING) objects and of the places
        (L, K, EMBEDDING), and the state (L, 5) that `local_tracks.states` describes.
    Output: logits (L, K + 1). The last is for none of the places.

    Args:
        width: The width of the dense layers.
    """

    def __init__(self, width: int = 64, **kwargs: Any):
        super().__init__(**kwargs)
        self.project = dense(2 * (2 * _MEASURES + _VIEWS) + 3 * 4 + STATE + 2, width)
        self.expand = [dense(width, 2 * width) for _ in range(2)]
        self.contract = [dense(width, width, gain=0.3) for _ in range(2)]
        self.score = dense(width, 1, gain=0.3)
        self.absent = [dense(STATE + _MEASURES, width, "relu"), dense(width, 1, gain=0.3)]
        self.built = True

    def call(self, marked: Tensor, last: Tensor, places: Tensor, state: Tensor) -> Tensor:
        marked, last, state = marked[:, None], last[:, None], state[:, None]
        velocity, moving, gap, margin = ops.split(state, [2, 3, 4], axis=-1)
        forward, frames = ops.cast(gap > 0, "float32"), ops.abs(gap)
        step = places[..., :2] - last[..., :2]
        misses = [step, step - velocity * frames]
        misses += [
            step - frames * suggested_step(last, forward),
            step + frames * suggested_step(places, 1 - forward),
        ]
        situation = ops.concatenate(
            [ops.log(1 + _length(velocity)), moving, forward, ops.log(frames), ops.log(1 + margin)], axis=-1
        )
        clues = [*_likeness(marked, places), *_likeness(last, places), situation + 0 * step[..., :1]]
        for miss in misses:
            length = _length(miss) / OFFSET_UNIT
            clues += [ops.log(length + 0.2), compress(length, 2.0), ops.exp(-ops.square(length))]
        size = places[..., _PARTS[1] : _PARTS[1] + 1]
        hidden = self.project(ops.concatenate([*clues, size, ops.log(1 + _length(step)) * forward], axis=-1))
        for expand, contract in zip(self.expand, self.contract, strict=True):
            gate, value = ops.split(expand(hidden), 2, axis=-1)
            hidden = hidden + contract(ops.silu(gate) * ops.tanh(value))
        nowhere = ops.concatenate([situation, last[..., _PARTS[1] : _PARTS[2]]], axis=-1)
        return (
            2 * ops.concatenate([self.score(hidden), self.absent[1](self.absent[0](nowhere))], axis=1)[..., 0]
        )


def _length(vectors: Tensor) -> Tensor:
    return ops.sqrt(ops.sum(ops.square(vectors), axis=-1, keepdims=True) + 1e-4)


def _likeness(one: Tensor, others: Tensor) -> list[Tensor]:
    _, _, measures, views = ops.split(others - one, _PARTS, axis=-1)
    views = ops.reshape(ops.square(views), (-1, ops.shape(others)[1], _VIEWS, _VIEW_WIDTH))
    return [
        ops.tanh(2 * measures),
        ops.log(ops.abs(measures) + 0.02) / 2 + 1,
        ops.log(ops.mean(views, -1) + 1e-3) / 2,
    ]
