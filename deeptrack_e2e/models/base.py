"""What every tracker can do: train on a pipeline, track, and be saved."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from deeptrack_e2e._tensorflow import keras, tf
from deeptrack_e2e.assembly.options import Options
from deeptrack_e2e.assembly.runs import detect_with, track_with
from deeptrack_e2e.data.spec import ModelSpec
from deeptrack_e2e.errors import InputError, check_choice, warn
from deeptrack_e2e.io.atomic import atomic, check_output
from deeptrack_e2e.layers.blocks import Tensor
from deeptrack_e2e.models.export import export
from deeptrack_e2e.runtime.batches import Workers
from deeptrack_e2e.runtime.network import Graph, Network
from deeptrack_e2e.tracks import Tracks
from deeptrack_e2e.training.callbacks import Progress, Schedule
from deeptrack_e2e.training.dataset import BatchStream, Dataset
from deeptrack_e2e.training.loop import run_epochs

STEPS_PER_EPOCH = 10
Graphs = dict[str, tuple[Callable[..., dict[str, Tensor]], list[tf.TensorSpec]]]


class Tracker(keras.Model):
    """A compiled functional graph. A subclass wires it and gives `graphs`, `spec`, `dataset` and `losses_of`.

    Args:
        inputs: The graph's input.
        outputs: The graph's output.
        keywords: The subclass's arguments, which are saved as its configuration.
        name: Keras's name for the model.

    Attributes:
        calibration: The values of its `ModelSpec` that were fitted to its weights, and are saved with them.
            The class's stand in until there are any, as in the files of 0.1.0.
    """

    calibration: Mapping[str, Any] = MappingProxyType({})

    def __init__(self, inputs: Any, outputs: Any, keywords: dict[str, Any], name: str | None = None):
        super().__init__(inputs=inputs, outputs=outputs, name=name)
        self.keywords = keywords
        self.steps_trained = self.add_weight(
            shape=(), initializer="zeros", trainable=False, name="steps_trained"
        )
        self.loss_mean = keras.metrics.Mean("loss")
        self._traced: Callable[[], dict[str, Graph]] | None = None
        self.compile()

    def graphs(self) -> Graphs:
        """The functions that tracking runs, by name, each with its inputs. They are what is exported."""
        raise NotImplementedError

    def spec(self) -> ModelSpec:
        """What tracking must know besides."""
        raise NotImplementedError

    def _shared_spec(self) -> dict[str, Any]:
        return {
            **self.calibration,
            "tile_scale": math.inf if self.keywords.get("padding") == "toroidal" else 1.0,
        }

    def dataset(self, x: Any, y: Any, rng: np.random.Generator) -> Dataset:
        """How to make batches from what `fit` was given."""
        raise NotImplementedError

    def losses_of(self, batch: Any) -> dict[str, Tensor]:
        """The named terms of a batch's loss."""
        raise NotImplementedError

    def calibrate(self, samples: Sequence[Any]) -> None:
        """After training, measure on its samples what the spec should say."""

    def compile(self, optimizer: Any = None, **kwargs: Any) -> None:
        """Start afresh with a Keras optimiser, by default Muon. The loss is the model's own."""
        if optimizer is None:
            optimizer = keras.optimizers.Muon(
                self.keywords["learning_rate"],
                weight_decay=0.03,
                adam_weight_decay=None,
                global_clipnorm=10.0,
            )
        super().compile(optimizer, **(kwargs | {"jit_compile": False}))

    def train_step(self, data: Any) -> dict[str, Tensor]:
        with tf.GradientTape() as tape:
            losses = self.losses_of(data)
            loss = sum(losses.values())
        pairs = zip(tape.gradient(loss, self.trainable_weights), self.trainable_weights, strict=True)
        # Some configurations leave a head unused.
        self.optimizer.apply_gradients([(tf.convert_to_tensor(g), w) for g, w in pairs if g is not None])
        self.steps_trained.assign_add(1)
        self.loss_mean.update_state(loss)
        return {metric.name: metric.result() for metric in self.metrics} | losses

    def fit(
        self,
        x: Any,
        y: Any = None,
        *,
        epochs: int = 100,
        batch_size: int | None = None,
        steps_per_epoch: int = STEPS_PER_EPOCH,
        generator_kwargs: dict[str, Any] | None = None,
        seed: int | None = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        verbose: bool | int = True,
        initial_epoch: int = 0,
    ) -> keras.callbacks.History:
        """Train. Each model's `dataset` says what it can learn from.

        Args:
            x: A DeepTrack feature; clips (B, T, H, W, C); or one video in any form that `track` takes.
            y: The labels of the clips or the video. For a feature, give `label_function` in
                `generator_kwargs` instead.
            epochs: The epoch to stop at. The learning rate falls to zero there.
            batch_size: Clips in a step. By default, what suits the model.
            steps_per_epoch: Steps in an epoch.
            generator_kwargs: Arguments of the `ContinuousGenerator` that resolves a feature.
            seed: Seeds the data. `keras.utils.set_random_seed`, before the model is made, seeds everything.
            callbacks: Keras callbacks.
            verbose: Whether to show a progress bar.
            initial_epoch: The epoch to start at, when resuming.
        """
        seeds = [np.random.randint(2**31) if seed is None else seed, initial_epoch]
        dataset = self.dataset(x, y, np.random.default_rng(seeds))
        listeners = [Schedule(dataset.pace), *([Progress()] if verbose else []), *callbacks]
        with BatchStream(dataset, batch_size or dataset.batch_size, seeds, generator_kwargs or {}) as stream:
            history = run_epochs(
                self, stream.batches(), range(initial_epoch, epochs), steps_per_epoch, listeners
            )
        self.calibrate(stream.samples)
        return history

    def network(self) -> Network:
        """The model as a pipeline takes it."""
        if self._traced is None:
            traced = {name: _on_arrays(*graph) for name, graph in self.graphs().items()}
            # Behind a function, where Keras doesn't look for state to save.
            self._traced = lambda: traced
        return Network(self._traced(), self.spec(), partial(export, self))

    def track(self, video: Any, *, progress: bool = False, client: Any = None, **options: Any) -> Tracks:
        """Track a video. The options are those of `deeptrack_e2e.track`."""
        workers = Workers(client, progress=progress)
        tracks = track_with(video, self.network(), None, *Options.split(**options), workers)
        warn(tracks.settings["warnings"])
        return tracks

    def predict_and_detect(self, images: Any, **options: Any) -> list[np.ndarray]:
        """The positions (n, 2: y, x) in each of the images (N, H, W[, 1]), each judged by itself."""
        return detect_with(images, self.network(), **options)

    def get_config(self) -> dict[str, Any]:
        return {**self.keywords, "name": self.name, "calibration": dict(self.calibration)}

    def changed(self, **keywords: Any) -> Self:
        """A copy with the same weights, and other values for keywords that don't shape them."""
        twin = self.from_config(self.get_config() | keywords)
        twin.set_weights(self.get_weights())
        return twin

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        model = cls(**{name: value for name, value in config.items() if name != "calibration"})
        fitted = {
            name: tuple(v) if isinstance(v, list) else v for name, v in config.get("calibration", {}).items()
        }
        model.calibration = MappingProxyType({**cls.calibration, **fitted})
        return model

    def get_compile_config(self) -> Any:
        # Keras expects to find an optimiser's state wherever it finds its settings.
        return super().get_compile_config() if self.optimizer.built else None

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_weights)

    def save(self, filepath: str | PathLike[str], **kwargs: Any) -> None:
        """Write a `.keras` file, whole or not at all."""
        path = Path(filepath)
        check_output(path, suffix=".keras")
        with atomic(path) as scratch:
            super().save(scratch, **kwargs)


def check_keywords(
    keywords: dict[str, Any], choices: dict[str, Sequence[str]], least: dict[str, int]
) -> None:
    """Refuse a model's keywords that are not among their choices, or are below their least values."""
    for name, allowed in choices.items():
        check_choice(name, keywords[name], allowed)
    for name, value in least.items():
        if keywords[name] < value:
            raise InputError(f"{name} must be at least {value}; got {keywords[name]}")


def _on_arrays(function: Callable[..., dict[str, Tensor]], inputs: list[tf.TensorSpec]) -> Graph:
    graph = tf.function(function, autograph=False).get_concrete_function(*inputs)

    def run(*arrays: np.ndarray) -> dict[str, np.ndarray]:
        # On several threads, oneDNN convolves a lone frame a hundred times more slowly than it does two.
        lone = inputs[0].name == "frames" and len(arrays[0]) == 1
        twice = [lone and each.name != "population" for each in inputs]
        given = [
            array.repeat(2, axis=0) if both else array for array, both in zip(arrays, twice, strict=True)
        ]
        found = {name: values.numpy() for name, values in graph(*map(tf.constant, given)).items()}
        return {name: values[: len(values) // 2] for name, values in found.items()} if lone else found

    return run
