"""First guesses at where objects are, for an encoder that knows nothing yet."""

import numpy as np

from deeptrack_e2e.layers.blocks import Tensor, gather_windows, ops, where_true

_RADIUS = 8
_MOST_A_FRAME = 64
# Noise gives each ring an energy of about one.
_MIN_ENERGY = 45.0


def contrast_peaks(frames: Tensor) -> Tensor:
    """Objects (F, K, 4) at the peaks of round local contrast in frames (F, H, W, 1), with unknown profile.

    Round contrast is the energy that a freely shaped round object explains. Unlike plain brightness, it
    peaks at the centre of a ring, whichever its sign.
    """
    energy = ops.sum(ops.square(ops.conv(frames, _rings(), padding="same")), axis=-1, keepdims=True)
    near, far = (_local_maximum(energy, side) for side in (5, 2 * _RADIUS + 1))
    peaks = ops.where((energy >= near) & (energy > 0.4 * far) & (energy > _MIN_ENERGY), energy, 0.0)
    count, _, width, _ = ops.shape(frames)
    strength, index = ops.top_k(ops.reshape(peaks, (count, -1)), _MOST_A_FRAME)
    slots = where_true(strength >= 0)
    index = ops.reshape(index, (-1,))
    pixels = ops.stack([slots[:, 0], index // width, index % width], axis=1)
    around = ops.log(gather_windows(energy, pixels, 1)[..., 0] + 1)
    before, centre, after = ops.take(around, [1, 3], axis=1), around[:, 4:5], ops.take(around, [7, 5], axis=1)
    shift = ops.clip((after - before) / (2 * (2 * centre - before - after) + 1e-6), -0.5, 0.5)
    places = ops.reshape(ops.cast(pixels[:, 1:], "float32") + shift, (count, _MOST_A_FRAME, 2))
    return ops.where(strength[..., None] > 0, ops.concatenate([places, places * np.nan], axis=-1), np.nan)


def _rings() -> np.ndarray:
    distance = np.hypot(*(np.indices((2 * _RADIUS + 1,) * 2) - _RADIUS))
    rings = np.maximum(0, 1 - np.abs(distance[..., None] - np.arange(_RADIUS)))
    return (rings / np.sqrt(np.square(rings).sum(axis=(0, 1))))[:, :, None].astype("float32")


def _local_maximum(images: Tensor, side: int) -> Tensor:
    return ops.max_pool(ops.max_pool(images, (side, 1), 1, "same"), (1, side), 1, "same")
