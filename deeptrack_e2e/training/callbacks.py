"""Keras callbacks for the trackers' training."""

from pathlib import Path
from time import monotonic
from typing import Any

from tqdm import tqdm

from deeptrack_e2e._tensorflow import keras

_RAMP_STEPS = 60
_DECAY_SHARE = 0.7


class Schedule(keras.callbacks.Callback):
    """Ramps the learning rate up, holds it, then lowers it to zero at the last step.

    Between epochs the optimiser holds its own rate again, so a checkpoint resumes on the same course.
    """

    def __init__(self, pace: float = 1.0):
        super().__init__()
        self.pace = pace

    def on_train_begin(self, logs: Any = None) -> None:
        self.rate = float(self.model.optimizer.learning_rate)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.first_step = epoch * self.params["steps"]

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        step, last = self.first_step + batch, self.params["epochs"] * self.params["steps"]
        share = min(1, (step + 1) / _RAMP_STEPS, (1 - step / last) / _DECAY_SHARE)
        self.model.optimizer.learning_rate = self.rate * self.pace * share

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.model.optimizer.learning_rate = self.rate


class Checkpoint(keras.callbacks.Callback):
    """Saves the model and its optimiser after an epoch, at most every `seconds` or once training stops."""

    def __init__(self, path: Path, seconds: float = 30):
        super().__init__()
        self.path, self.seconds, self.saved_at = path, seconds, monotonic()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.model.stop_training or monotonic() - self.saved_at >= self.seconds:
            self.model.save(self.path)
            self.saved_at = monotonic()


class Progress(keras.callbacks.Callback):
    """One bar for the whole training."""

    def on_train_begin(self, logs: Any = None) -> None:
        self.bar: tqdm | None = None

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self.bar is None:
            self.bar = tqdm(
                desc="Training",
                total=self.params["epochs"],
                initial=epoch,
                unit="epoch",
                mininterval=2,
                disable=None,
            )

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.bar is not None:
            means = (f"{name} {logs[name]:.3f}" for name in ("loss", "residual") if name in logs)
            self.bar.set_postfix_str(", ".join(means), refresh=False)
            self.bar.update()

    def on_train_end(self, logs: Any = None) -> None:
        if self.bar is not None:
            self.bar.close()
