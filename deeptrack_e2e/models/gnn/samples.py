"""Clips with known positions, as the graph network trains on them."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from deeptrack_e2e.detection.graph.supernodes import Wiring
from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.simulate.positions import positioned
from deeptrack_e2e.training.samples import augmented_batch


def with_labels(pipeline: dt.Feature, generator_kwargs: dict[str, Any]) -> tuple[dt.Feature, dict[str, Any]]:
    """A pipeline and the generator's arguments, such that the samples have positions."""
    if "label_function" in generator_kwargs:
        return pipeline, generator_kwargs
    resolved = pipeline.update()()
    if not (isinstance(resolved, tuple | list) and len(resolved) == 2 and np.ndim(resolved[1][0]) == 2):
        pipeline = positioned(pipeline)
    return pipeline, {"batch_function": itemgetter(0), "label_function": itemgetter(1)} | generator_kwargs


def graph_batch(samples: Sequence[Any], rng: np.random.Generator, wiring: Wiring) -> dict[str, np.ndarray]:
    """The model's inputs for some prepared samples, and their `objects` (F, K, 2)."""
    clips, objects = augmented_batch(samples, rng)
    batch = wiring.inputs(clips.reshape(-1, *clips.shape[2:4]), rng)
    frame = batch["frame"][:, 0]
    # Clips are set further apart in time than the attention reaches.
    time = frame + frame // clips.shape[1] * wiring.time_window
    return batch | {
        "pairs": wiring.pairs(batch["supernodes"], time),
        "objects": objects[..., :2].reshape(-1, objects.shape[2], 2),
    }
