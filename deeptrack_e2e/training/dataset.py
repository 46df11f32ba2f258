"""One stream of batches, whatever `fit` was given."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Self

import numpy as np

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.training.generator import ContinuousGenerator, draw

_STEPS_A_RENEWAL = 200


@dataclass(frozen=True)
class Dataset:
    """What a model trains on.

    Attributes:
        source: A DeepTrack feature, or prepared samples.
        prepare: From a feature's (input, label) to a sample. It runs in another process.
        batch: From samples and a random generator to what `losses_of` takes.
        batch_size: The usual number of samples in a batch.
        generator_kwargs: The model's own defaults for the `ContinuousGenerator`.
        renewed: Prepares the samples again, where they depend on the model.
        pace: A factor on the learning rate.
    """

    source: Any
    prepare: Callable[[Any, Any], Any]
    batch: Callable[[Sequence[Any], np.random.Generator], Any]
    batch_size: int
    generator_kwargs: dict[str, Any] = field(default_factory=dict)
    renewed: Callable[[], Sequence[Any]] | None = None
    pace: float = 1.0


class BatchStream:
    """A dataset's batches. Each is made while the one before it is learned."""

    def __init__(
        self, dataset: Dataset, batch_size: int, seed: Sequence[int], generator_kwargs: dict[str, Any]
    ):
        self._rng, self._batch = np.random.default_rng([*seed, 1]), dataset.batch
        self._resources, self._renewed = ExitStack(), dataset.renewed
        if isinstance(dataset.source, Sequence):
            if generator_kwargs:
                raise InputError("generator_kwargs apply only to a DeepTrack pipeline")
            self.samples: Sequence[Any] = dataset.source
            self._draw = lambda: draw(self.samples, batch_size, self._rng)
        else:
            theirs, prepare = (
                generator_kwargs.get("augmentation") or (lambda *sample: sample),
                dataset.prepare,
            )
            settings = {
                "batch_size": batch_size,
                "seed": seed,
                **dataset.generator_kwargs,
                **generator_kwargs,
            }
            settings["augmentation"] = lambda *sample: prepare(*theirs(*sample))
            generator = self._resources.enter_context(ContinuousGenerator(dataset.source, **settings))
            self.samples, self._draw = generator.data, generator.draw
        self._maker = self._resources.enter_context(ThreadPoolExecutor(1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def batches(self) -> Iterator[Any]:
        batch = self._make()
        for step in count(1):
            coming = self._maker.submit(self._make)
            yield batch
            batch = coming.result()
            if self._renewed and step % _STEPS_A_RENEWAL == 0:
                self.samples = self._renewed()

    def _make(self) -> Any:
        return self._batch(self._draw(), self._rng)
