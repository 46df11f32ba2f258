"""The dream phase: the decoders paint what was found in real frames at new, known places.

Reconstruction alone leaves the cells that were not selected free to drift. A dream has an answer for
every cell, and needs no labels.
"""

import numpy as np

from deeptrack_e2e._tensorflow import keras, tf
from deeptrack_e2e.layers.blocks import Tensor, gather_windows, ops, where_true

LENGTH = 2
# By rank, how many clips there are, and their side.
_CLIPS = {2: 14, 3: 4}
_SIDE = {2: 40, 3: 24}
_SLOTS = 16
_FOURIER = {
    2: (tf.signal.rfft2d, tf.signal.irfft2d, (64, 64)),
    3: (tf.signal.rfft3d, tf.signal.irfft3d, (32, 32, 32)),
}
# Noise alone rarely paints more energy than this, in units of its variance.
_MIN_ENERGY = 22.0


class SyntheticClips:
    """Paints clips of `LENGTH` frames from one step's explanation of real frames."""

    def __init__(self, model: keras.Model, seeds: keras.random.SeedGenerator):
        self.model, self.seeds, self.rank = model, seeds, model.rank
        self.clips, self.side = _CLIPS[self.rank], _SIDE[self.rank]

    def __call__(self, real: dict) -> tuple[Tensor, Tensor]:
        """Frames (F, [D,] H, W, 1) and their objects (F, K, rank + 2)."""
        residual = real["frames"] - real["painted"]
        appearance, cast = self._cast(real, residual)
        side = self.side - ops.cast(self._uniform((self.rank,), -10, 8, floor=0), "int32")
        places = self._places(ops.cast(side, "float32"))
        slots = where_true(ops.repeat(cast, LENGTH, axis=0))
        position = tf.gather_nd(places, slots)
        appearance = tf.gather_nd(ops.repeat(appearance, LENGTH, axis=0), slots)
        appearance += _as_gain(self._normal((ops.shape(slots)[0],), 0.03), appearance)
        patches, pixels = self.model.object_decoder(position, appearance)
        blank = ops.zeros((self.clips * LENGTH, *ops.unstack(side), 1))
        light = self.model.scene_decoder(self.model.aggregation(patches, pixels, slots[:, 0], blank))

        alone = self._alone(patches)
        across = (ops.cast(pixels, "float32") - position[:, None])[..., -2:]
        squared_distance = ops.sum(ops.square(across), axis=-1)
        energy = ops.sum(alone**2, axis=1) + 1e-6
        size = ops.sqrt(ops.sum(alone**2 * squared_distance, axis=1) / energy)
        highest, lowest = ops.max(alone, axis=1), ops.min(alone, axis=1)
        labels = ops.concatenate(
            [position, ops.stack([size, ops.where(highest > -lowest, highest, lowest)], 1)], 1
        )
        seen = ops.all((position > -1.5) & (position < ops.cast(side, "float32") + 0.5), axis=1) & (
            energy > 9
        )
        objects = ops.scatter_update(
            ops.full((self.clips * LENGTH, _SLOTS, self.rank + 2), np.nan),
            slots,
            ops.where(seen[:, None], labels, np.nan),
        )
        return light + self._noise(light, residual, real["painted"]), objects

    def _cast(self, real: dict, residual: Tensor) -> tuple[Tensor, Tensor]:
        """Appearances (clips, slots, D) drawn from well explained real objects, and the slots in use."""
        alone = self._alone(real["patches"])
        energy = ops.sum(alone**2, axis=1)
        last = ops.stack(ops.shape(residual)[1:-1]) - 1
        pixel = ops.minimum(ops.maximum(ops.cast(ops.round(real["position"]), "int32"), 0), last)
        left = gather_windows(
            residual, ops.concatenate([real["frame"][:, None], pixel], axis=1), 8 - 2 * self.rank
        )[..., 0]
        misfit = ops.relu(ops.sum(left**2 - 1.3, axis=1)) / (energy + 1)
        merit = 2 * ops.log(real["alone"] + 1e-4) - 4 * ops.minimum(misfit, 2.0)
        # A stand-in that is drawn only when nothing real was found, and is then left out.
        merit = ops.pad(ops.where(energy > _MIN_ENERGY, merit, -200.0), [(1, 0)], constant_values=-100.0)
        drawn = ops.reshape(
            keras.random.categorical(merit[None], self.clips * _SLOTS, seed=self.seeds), (self.clips, _SLOTS)
        )
        appearance = ops.take(ops.pad(real["appearance"], [(1, 0), (0, 0)]), drawn, axis=0)
        appearance += self._normal(ops.shape(appearance), 0.05)
        dimming = self._uniform((self.clips, 1), -10, 2, floor=0)
        appearance += _as_gain(self._normal((self.clips, 1), 0.15) - dimming, appearance)
        density = ops.cast(ops.size(energy), "float32") / ops.cast(ops.size(residual), "float32")
        share = self._uniform((self.clips, 1), 0.1, 1) * (2 * density * self.side**self.rank + 5) / _SLOTS
        return appearance, (drawn > 0) & (ops.arange(_SLOTS, dtype="float32") < share * _SLOTS - 0.5)

    def _places(self, side: Tensor) -> Tensor:
        """Anywhere up to and across the edges, with more near misses than chance would give."""
        shape = (self.clips * LENGTH, _SLOTS)
        places = self._uniform((*shape, self.rank), 0, 1) * (side + 4) - 2.5
        beside = ops.roll(places, 1, axis=1) + self._normal((*shape, self.rank), 2.5)
        return ops.where(self._uniform((*shape, 1), 0, 1) < 0.1, beside, places)

    def _noise(self, light: Tensor, residual: Tensor, painted: Tensor) -> Tensor:
        """Noise with the spectrum of what the real frames hold away from their objects."""
        free = ops.cast(ops.abs(painted[..., 0]) < 1.5, "float32")
        rest, axes = residual[..., 0] * free, tuple(range(1, 1 + self.rank))
        limit = 4 * ops.sum(ops.abs(rest), axes, keepdims=True) / (ops.sum(free, axes, keepdims=True) + 1)
        rest = ops.clip(rest, -limit, limit) * ops.rsqrt(ops.mean(free, axes, keepdims=True) + 0.01)
        rest = ops.take(rest, ops.arange(self.clips * LENGTH) % ops.shape(rest)[0], axis=0)
        there, back, box = _FOURIER[self.rank]
        used = ops.minimum(ops.stack(ops.shape(rest)[1:]), box[0])
        spectrum = ops.abs(there(rest, box)) * ops.rsqrt(ops.cast(ops.prod(used), "float32"))
        white = there(self._normal((self.clips * LENGTH, *box), 1.0))
        count, *sides, _ = ops.shape(light)
        camera = back(white * tf.cast(spectrum, "complex64"))[(slice(None), *map(slice, sides), None)]
        each = (count, *[1] * (self.rank + 1))
        # Shot noise, and an allowance for what the decoders get wrong.
        shot, misfit = (
            self._uniform(each, -0.3, 0.3, floor=0),
            self._uniform(each, 0, 0.03),
        )
        return camera + self._normal(ops.shape(light), 1.0) * ops.sqrt(
            shot * ops.abs(light) + (misfit * light) ** 2
        )

    def _alone(self, patches: Tensor) -> Tensor:
        return self.model.scene_decoder(patches[:, None])[:, 0, :, 0]

    def _normal(self, shape: tuple, deviation: float) -> Tensor:
        return keras.random.normal(shape, stddev=deviation, seed=self.seeds)

    def _uniform(self, shape: tuple, low: float, high: float, floor: float = -np.inf) -> Tensor:
        return ops.maximum(keras.random.uniform(shape, low, high, seed=self.seeds), floor)


def _as_gain(change: Tensor, appearance: Tensor) -> Tensor:
    return change[..., None] * np.eye(appearance.shape[-1], dtype="float32")[0]
