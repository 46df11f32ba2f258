"""Batches from a DeepTrack pipeline, without waiting for it."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, Self

import loky
import numpy as np

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.training import worker

_SAMPLES_A_JOB = 8
_JOBS_AHEAD = 16
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")


class ContinuousGenerator:
    """An endless iterator of batches, drawn from a pool that a background process keeps renewing.

    Samples enter the pool on a fixed schedule, so one seed gives the same batches on any machine,
    however fast. An error in the pipeline is raised by `next`. Use it in a `with` block.

    Args:
        feature: A DeepTrack feature.
        label_function: From what the feature resolves to, to its label. Without it, batches are
            inputs alone; with it, (inputs, labels). Labels of unequal shape are padded with NaN.
        batch_function: From what the feature resolves to, to the model's input.
        augmentation: From (input, label) to the pair that enters the pool. The label may be None.
        min_data_size: The samples in the pool before the first batch.
        max_data_size: The samples in the pool before the oldest are dropped.
        batch_size: The samples in a batch.
        max_epochs_per_sample: How many samples are drawn for each new one that is made.
        seed: Seeds both the pipeline and the draws.
    """

    def __init__(
        self,
        feature: Any,
        label_function: Callable[[Any], Any] | None = None,
        batch_function: Callable[[Any], Any] = np.asarray,
        augmentation: Callable[[Any, Any], tuple[Any, Any]] | None = None,
        min_data_size: int = 100,
        max_data_size: int = 512,
        batch_size: int = 8,
        max_epochs_per_sample: float = 100,
        seed: int | Sequence[int] | None = None,
    ):
        if not 0 < min_data_size <= max_data_size:
            raise InputError("min_data_size must be at least 1 and at most max_data_size")

        def make_sample() -> tuple[Any, Any]:
            resolved = feature.update()()
            sample = batch_function(resolved), label_function(resolved) if label_function else None
            return augmentation(*sample) if augmentation else sample

        self.min_data_size, self.batch_size = min_data_size, batch_size
        self.max_epochs_per_sample = max_epochs_per_sample
        self.data: deque[tuple[Any, Any]] = deque(maxlen=max_data_size)
        self._sample_seeds, self._draws = np.random.default_rng(seed).spawn(2)
        self._made = self._drawn = 0
        self._executor = loky.ProcessPoolExecutor(
            1, initializer=worker.start, initargs=(worker.pack(make_sample),), env=ONE_THREAD
        )
        self._jobs: deque[Future] = deque(self._submit() for _ in range(_JOBS_AHEAD))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for job in self._jobs:
            job.cancel()
        self._executor.shutdown()

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return stack(self.draw())

    def draw(self) -> list[Any]:
        """A batch's samples, as they are in the pool."""
        while self._made < self.min_data_size + self._drawn / self.max_epochs_per_sample:
            self.data.extend(self._jobs.popleft().result())
            self._jobs.append(self._submit())
            self._made += _SAMPLES_A_JOB
        self._drawn += self.batch_size
        return draw(self.data, self.batch_size, self._draws)

    def _submit(self) -> Future:
        seeds = self._sample_seeds.integers(2**32, size=_SAMPLES_A_JOB).tolist()
        return self._executor.submit(worker.make_samples, seeds)


def draw(samples: Sequence[Any], size: int, rng: np.random.Generator) -> list[Any]:
    """Some samples, at random."""
    return [samples[index] for index in rng.integers(len(samples), size=size)]


def stack(samples: Sequence[tuple[Any, Any]]) -> Any:
    """Stack (input, label) samples into inputs, or (inputs, labels) if they have labels."""
    inputs, labels = zip(*samples, strict=True)
    if len({np.shape(value) for value in inputs}) > 1:
        raise InputError("the clips differ in shape; give them all one length and frame size")
    if labels[0] is None:
        return np.array(inputs)
    padded = np.full(
        (len(samples), *np.max([np.shape(label) for label in labels], axis=0).astype(int)), np.nan, "float32"
    )
    for row, label in enumerate(labels):
        padded[(slice(row, row + 1), *(slice(side) for side in np.shape(label)))] = label
    return np.array(inputs), padded
