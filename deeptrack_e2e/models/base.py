"""What every tracker can do: train on a pipeline, track, and be saved."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from deeptrack_e2e import zoo
from deeptrack_e2e._tensorflow import keras, tf
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.inference.detector import Detector, load_detector
from deeptrack_e2e.inference.survey import DIAMETERS_A_SIZE, survey_video
from deeptrack_e2e.inference.tracking import detect, track
from deeptrack_e2e.io.atomic import atomic, check_output
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.layers.blocks import Tensor
from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.tracks import Tracks
from deeptrack_e2e.training.callbacks import Progress, Schedule
from deeptrack_e2e.training.feed import Feed, Samples
from deeptrack_e2e.training.loop import run_epochs
from deeptrack_e2e.training.samples import prepare
from deeptrack_e2e.training.video_samples import cut_clips, read_runs, track_runs

STEPS_PER_EPOCH = 10
FRAMES = tf.TensorSpec((None, None, None, 1), name="frames")
_CLIPS_MEASURED = 64


class Tracker(keras.Model):
    """A compiled functional graph. A subclass wires it, and supplies `detect` and `losses_of`.

    Args:
        inputs: The graph's input.
        outputs: The graph's output.
        keywords: The subclass's arguments, which are saved as its configuration.
        reduction: The factor by which frames are reduced first. None: whatever suits each video.
        diameter_range: The objects that the model knows, in reduced pixels. `fit` measures it, unless
            `reduction` is None.
        name: Keras's name for the model.
    """

    def __init__(
        self,
        inputs: Tensor,
        outputs: Tensor,
        keywords: dict[str, Any],
        reduction: int | None = 1,
        diameter_range: Sequence[float] | None = None,
        name: str | None = None,
    ):
        super().__init__(inputs=inputs, outputs=outputs, name=name)
        self.keywords, self.reduction = keywords, reduction
        self.diameter_range = (diameter_range[0], diameter_range[1]) if diameter_range else None
        self.steps_trained = self.add_weight(
            shape=(), initializer="zeros", trainable=False, name="steps_trained"
        )
        self.loss_mean, self.residual_mean = keras.metrics.Mean("loss"), keras.metrics.Mean("residual")
        self._run: Callable[[np.ndarray], dict[str, np.ndarray]] | None = None
        self.labels_are_its_own = False
        self.compile()

    def detect(self, frames: Tensor) -> dict[str, Tensor]:
        """Everything found in normalised frames (F, H, W, 1). This is the graph that is exported.

        For M candidates: `frame` (M,), and `count` (M, 3), the probabilities of no object, one and two.
        For each of the three readings (the one, and the two): `position` (M, 3, 2); `uncertainty`, `size`,
        `contrast` and `polarity` (M, 3); and, with attention, `key` (M, 3, D), whose dot products are the
        link scores.
        """
        raise NotImplementedError

    def losses_of(self, clips: Tensor, objects: Tensor | None) -> tuple[dict[str, Tensor], Tensor]:
        """The named terms of a batch's loss, and the mean squared error of its reconstruction."""
        raise NotImplementedError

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
        clips, objects, _ = keras.utils.unpack_x_y_sample_weight(data)
        with tf.GradientTape() as tape:
            losses, residual = self.losses_of(clips, objects)
            loss = sum(losses.values())
        pairs = zip(tape.gradient(loss, self.trainable_weights), self.trainable_weights, strict=True)
        # Some configurations leave a head unused.
        self.optimizer.apply_gradients([(tf.convert_to_tensor(g), w) for g, w in pairs if g is not None])
        self.steps_trained.assign_add(1)
        self.loss_mean.update_state(loss)
        self.residual_mean.update_state(residual)
        return {"loss": self.loss_mean.result(), "residual": self.residual_mean.result()} | losses

    def fit(
        self,
        x: Any,
        y: Any = None,
        *,
        epochs: int = 100,
        batch_size: int = 20,
        steps_per_epoch: int = STEPS_PER_EPOCH,
        generator_kwargs: dict[str, Any] | None = None,
        seed: int | None = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        verbose: bool | int = True,
        initial_epoch: int = 0,
    ) -> keras.callbacks.History:
        """Train, without labels unless some are given.

        Args:
            x: A DeepTrack feature that resolves to clips or images; clips (B, T, H, W, 1); or one video
                in any form that `track` takes.
            y: For clips, their objects' positions (B, T, K, 2), NaN where absent. For a feature, give
                `label_function` in `generator_kwargs` instead.
            epochs: The epoch to stop at. The learning rate falls to zero there.
            batch_size: Clips in a step.
            steps_per_epoch: Steps in an epoch.
            generator_kwargs: Arguments of the `ContinuousGenerator` that resolves a feature.
            seed: Seeds the data. `keras.utils.set_random_seed`, before the model is made, seeds everything.
            callbacks: Keras callbacks.
            verbose: Whether to show a progress bar.
            initial_epoch: The epoch to start at, when resuming.
        """
        seeds = [np.random.randint(2**31) if seed is None else seed, initial_epoch]
        source = self._training_source(x, y, np.random.default_rng(seeds))
        listeners = [Schedule(), *([Progress()] if verbose else []), *callbacks]
        with Feed(source, batch_size, seeds, generator_kwargs or {}) as feed:
            history = run_epochs(
                self, feed.batches(), range(initial_epoch, epochs), steps_per_epoch, listeners
            )
        if self.reduction is not None:
            self.diameter_range = self._measure_diameters(feed.samples)
        return history

    def _training_source(self, x: Any, y: Any, rng: np.random.Generator) -> Any:
        self.labels_are_its_own = False
        if isinstance(x, np.ndarray | list) and np.ndim(x[0]) == 4:
            return [prepare(*sample) for sample in zip(x, [None] * len(x) if y is None else y, strict=True)]
        if y is not None:
            raise InputError("y goes with clips (B, T, H, W, 1); for a pipeline, give a label_function")
        if isinstance(x, dt.Feature):
            return x
        with open_video(x) as video:
            # A model that knows no sizes yet takes on the scale that the default model would choose.
            knows_sizes = self.diameter_range is not None
            survey = survey_video(video, self.detector() if knows_sizes else load_detector(zoo.DEFAULT))
            runs = read_runs(video)
        self.reduction = survey.reduction
        tracks = track_runs(runs, self) if knows_sizes else None
        if tracks and not sum(map(len, tracks)):
            raise InputError(f"the model finds no objects in {video.name}, so it has nothing to learn from")
        self.labels_are_its_own = knows_sizes
        return cut_clips(runs, tracks, survey, rng)

    def _measure_diameters(self, samples: Samples) -> tuple[float, float] | None:
        found = [self.detector().run(clip) for clip, _ in islice(samples, _CLIPS_MEASURED)]
        sizes = np.concatenate([objects["size"][objects["count"][:, 1] > 0.5, 0] for objects in found])
        if not len(sizes):
            return None
        low, high = np.quantile(sizes, (0.02, 0.98)) * DIAMETERS_A_SIZE * (0.8, 1.25)
        return round(float(low), 1), round(float(high), 1)

    def detector(self) -> Detector:
        """The model as the tracking road takes it."""
        if self._run is None:
            graph = tf.function(self.detect, autograph=False).get_concrete_function(FRAMES)
            self._run = partial(_run_graph, graph)
        return Detector(self._run, self.reduction, self.diameter_range)

    def track(self, video: Any, **options: Any) -> Tracks:
        """Track a video. The options are those of `deeptrack_e2e.track`."""
        return track(video, self, **options)

    def predict_and_detect(self, images: Any, **options: Any) -> list[np.ndarray]:
        """The positions (n, 2: y, x) in each of the images (N, H, W[, 1]), each judged by itself."""
        return detect(images, self, **options)

    def get_config(self) -> dict[str, Any]:
        scale = {"reduction": self.reduction, "diameter_range": self.diameter_range}
        return {**self.keywords, **scale, "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return cls(**config)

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


def _run_graph(graph: Callable[[Tensor], dict[str, Tensor]], frames: np.ndarray) -> dict[str, np.ndarray]:
    # On several threads, oneDNN convolves a lone frame a hundred times more slowly than it does two.
    found = graph(tf.constant(np.concatenate([frames, frames]) if len(frames) == 1 else frames))
    wanted = found["frame"].numpy() < len(frames)
    return {name: values.numpy()[wanted] for name, values in found.items()}
