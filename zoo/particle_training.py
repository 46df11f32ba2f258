"""Teaches the layers of a pyramid MVAE where the objects are."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import loky
import numpy as np

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.io.atomic import atomic
from deeptrack_e2e.layers.blocks import Tensor, count, ops, where_true
from deeptrack_e2e.models.mvae.decoders import Aggregation, redrawing_layers
from deeptrack_e2e.models.mvae.finder import PyramidFinder
from deeptrack_e2e.models.mvae.losses import matched, object_losses, peak_loss, vae_loss
from deeptrack_e2e.training.generator import ONE_THREAD
from deeptrack_e2e.zoo.particle_samples import LENGTH

type Batch = dict[str, Tensor]
# The decoders are only kept ready for later training without labels, on this many frames of a batch.
_REDRAWN = 1
_STEPS_AN_EPOCH, _AHEAD, _AVERAGED = 100, 40, 8
_TERMS = ("peaks", "count", "position", "profile", "identity", "vae")


@dataclass(frozen=True)
class Course:
    """How long and on how much a model is trained.

    Attributes:
        uses: How many steps there are for each new batch. The others repeat one of the last `kept`, mirrored.
        fall: The share of the way to zero that its rate falls.
        themes: How often it draws each of the simulator's `THEMES`. None: always "any".
        change: The share of its change in the weights that is kept. The rest holds what it would forget.
        slim: Whether it trains a slim finder in place of the other layers.
        edges: Whether it trains only the weights that act where a glimpse reaches beyond the frame.
    """

    shape: tuple[int, ...]
    batch_size: int
    epochs: int
    uses: int
    kept: int
    learning_rate: float
    fall: float
    seed: int
    themes: dict[str, float] | None = None
    change: float = 1
    slim: bool = False
    edges: bool = False

    @property
    def steps(self) -> int:
        return self.epochs * _STEPS_AN_EPOCH

    def rate(self, epoch: int, _: float = 0) -> float:
        """It rises for three epochs. After a pause it falls in a straight line."""
        falling = (1 - self.fall * (epoch + 0.5) / self.epochs) / 0.9
        return self.learning_rate * min((epoch + 1) / 3, 1, falling)


class Trainer(keras.Model):
    """The layers that have weights, for the keywords of an `MVAETracker`. It gives the losses.

    Where there is a slim finder, only that learns.
    """

    def __init__(self, keywords: dict[str, Any]):
        super().__init__()
        self.finder = PyramidFinder(keywords)
        self.attention, self.object_decoder, self.scene_decoder = redrawing_layers(keywords)
        self.aggregation, self.beta = Aggregation(), keywords["beta"]
        self.slim_finder = None
        if keywords["slim"]:
            for layer in self.layers:
                layer.trainable = False
            self.slim_finder = PyramidFinder(keywords, slim=True)
        self.means = [keras.metrics.Mean(name) for name in _TERMS]
        self.built = True

    def call(self, batch: Batch) -> Batch:
        frames, context, objects = _mirrored(batch)
        clip = ops.arange(ops.shape(objects)[0], dtype="int32") // LENGTH
        slim = self.slim_finder
        found = (slim or self.finder)(frames, clip, None if slim else context, unaided_every=6)
        losses = {"peaks": peak_loss(found.pop("logits"), objects)}
        if not slim:
            losses["vae"] = 0.2 * self._redrawn(found, frames[:_REDRAWN], objects)
        return losses | object_losses(found, objects, LENGTH, self.attention)

    def compute_loss(self, x: Any = None, y: Any = None, y_pred: Any = None, *_: Any, **__: Any) -> Tensor:
        return sum(y_pred.values())

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> dict[str, Tensor]:
        for mean in self.means:
            mean.update_state(y_pred.get(mean.name, 0))
        return self.get_metrics_result()

    def _redrawn(self, found: Batch, frames: Tensor, objects: Tensor) -> Tensor:
        rows = where_true(found["frame"] < _REDRAWN)[:, 0]
        found = {name: ops.take(values, rows, axis=0) for name, values in found.items()}
        used, rank = ops.reshape(matched(found, objects)[2], (-1,)), self.finder.encoder.rank
        rows = where_true(used)[:, 0]
        mean, log_variance = (
            ops.take(ops.reshape(found[name], (-1, found[name].shape[-1])), rows, axis=0)
            for name in ("mean", "log_variance")
        )
        weight = ops.cast(ops.take(used, rows), "float32")[:, None]
        # The labels alone say where an object is.
        patches, pixels = self.object_decoder(ops.stop_gradient(mean[:, :rank]), mean[:, rank:])
        canvas = self.aggregation(
            patches * weight[..., None], pixels, ops.take(found["frame"], rows // 3), frames
        )
        prior = weight * (
            self.beta * ops.square(mean[:, rank:]) + 1e-3 * ops.square(log_variance[:, rank:] + 6)
        )
        return vae_loss(frames, self.scene_decoder(canvas), weight, 0.0)[0] + ops.sum(prior) / count(weight)


def _mirrored(batch: dict[str, Tensor]) -> tuple[Tensor, Tensor | None, Tensor]:
    """A batch with the axes flipped that its `mirror` names, and with y and x swapped if that ends in 1."""
    images = [ops.cast(batch[name], "float32") for name in ("frames", "context") if name in batch]
    *places, size, contrast = ops.unstack(batch["objects"], axis=-1)
    rank, mirror = len(places), batch["mirror"][0] > 0
    for axis in range(rank):
        places[axis] = ops.where(mirror[axis], images[0].shape[1 + axis] - 1 - places[axis], places[axis])
        images = [ops.where(mirror[axis], ops.flip(each, 1 + axis), each) for each in images]
    images = [ops.where(mirror[-1], ops.swapaxes(each, rank - 1, rank), each) for each in images]
    places[-2:] = [ops.where(mirror[-1], *pair) for pair in (places[:-3:-1], places[-2:])]
    return images[0], images[1] if rank == 2 else None, ops.stack([*places, size, contrast], axis=-1)


def weights_of(model: Any) -> list:
    """Those that a `Trainer` and an `MVAETracker` share, in one order."""
    parts = model.finder, model.attention, model.object_decoder, model.scene_decoder, model.slim_finder
    return [weight for part in parts if part for weight in part.weights]


def taught(
    trainer: Trainer, course: Course, make_batch: Callable[[int], Batch], checkpoint: Path
) -> list[np.ndarray]:
    """Train on the batches of each number, which other cores make, from the checkpoint if there is one.

    Returns the mean of the last epochs' weights, which has less of the single steps' noise.
    """
    for weight in trainer.trainable_weights if course.edges else ():
        weight.trainable = weight is trainer.finder.readout.edges.kernel
    optimizer = keras.optimizers.Muon(weight_decay=0.03, adam_weight_decay=None, global_clipnorm=10.0)
    trainer.compile(optimizer, jit_compile=False)
    optimizer.build(trainer.trainable_weights)
    if checkpoint.exists():
        trainer.load_weights(checkpoint)
    done, latest = int(optimizer.iterations.numpy()), deque[list[np.ndarray]](maxlen=_AVERAGED)

    def save(*_: Any) -> None:
        with atomic(checkpoint) as scratch:
            trainer.save_weights(scratch)
        latest.append([weight.numpy() for weight in weights_of(trainer)])

    listeners = [
        keras.callbacks.LearningRateScheduler(course.rate),
        keras.callbacks.LambdaCallback(on_epoch_end=save),
    ]
    epochs = {
        "initial_epoch": done // _STEPS_AN_EPOCH,
        "epochs": course.epochs,
        "steps_per_epoch": _STEPS_AN_EPOCH,
    }
    with loky.ProcessPoolExecutor(max(loky.cpu_count() - 1, 1), env=ONE_THREAD) as pool:
        batches = _batches(partial(pool.submit, make_batch), course, done)
        trainer.fit(batches, **epochs, verbose=2, shuffle=False, callbacks=listeners)
        pool.shutdown(kill_workers=True)
    return [np.mean(values, axis=0) for values in zip(*latest or [weights_of(trainer)], strict=True)]


def _batches(submit: Callable[[int], Future], course: Course, first: int) -> Iterator[tuple[Batch]]:
    """A step's batch depends on its number alone, so a resumed training goes on as it would have."""
    choices = itertools.product((0.0, 1.0), repeat=len(course.shape) + 1)
    mirrors = [
        ops.convert_to_tensor(np.array([each] * course.batch_size * LENGTH, "float32")) for each in choices
    ]
    jobs: dict[int, Future] = {}

    @lru_cache(2 * course.kept)
    def stored(number: int) -> Batch:
        return {name: ops.convert_to_tensor(values) for name, values in jobs[number].result().items()}

    for step in itertools.count(first):
        end, rng = step // course.uses + course.kept // 4, np.random.default_rng([course.seed, step])
        oldest = max(end - course.kept, 0)
        if end + _AHEAD - 1 not in jobs:
            jobs = {number: jobs.get(number) or submit(number) for number in range(oldest, end + _AHEAD)}
        yield (stored(int(rng.integers(oldest, end))) | {"mirror": mirrors[rng.integers(len(mirrors))]},)
