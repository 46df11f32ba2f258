"""One stream of batches, whatever `fit` was given."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.training.generator import ContinuousGenerator, draw_batch
from deeptrack_e2e.training.samples import augment, prepare

Samples = Sequence[tuple[np.ndarray, np.ndarray | None]]


class Feed:
    """Augmented batches from a DeepTrack feature or from prepared samples."""

    def __init__(self, source: Any, batch_size: int, seed: Sequence[int], generator_kwargs: dict[str, Any]):
        self._rng = np.random.default_rng([*seed, 1])
        self._resources = ExitStack()
        if isinstance(source, Sequence):
            if generator_kwargs:
                raise InputError("generator_kwargs apply only to a DeepTrack pipeline")
            self.samples: Samples = source
            self._next = lambda: draw_batch(source, batch_size, self._rng)
            return
        theirs = generator_kwargs.get("augmentation") or (lambda *sample: sample)
        settings = {"batch_size": batch_size, "seed": seed, **generator_kwargs}
        settings["augmentation"] = lambda *sample: prepare(*theirs(*sample))
        generator = self._resources.enter_context(ContinuousGenerator(source, **settings))
        self.samples, self._next = generator.data, generator.__next__

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def batches(self) -> Iterator[Any]:
        while True:
            yield augment(self._next(), self._rng)
