"""Whole trainings of the time-symmetric tracker."""

from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.atomic import check_output
from deeptrack_e2e.models.jobs import load_pipeline, train
from deeptrack_e2e.models.loading import load
from deeptrack_e2e.models.symmetric.annotated import in_colour, read_annotated
from deeptrack_e2e.models.symmetric.model import SymmetricTracker
from deeptrack_e2e.runtime import registry
from deeptrack_e2e.simulate.named import for_training

_EPOCHS, _FEWEST_EPOCHS, _EPOCHS_A_FRAME = 200, 80, 5
# A few frames must not undo what the model knew.
_TUNING_RATE, _GENTLEST_RATE = 2e-3, 6e-4


def train_symmetric(
    output: Path,
    data: Path | None = None,
    labels: Path | None = None,
    scene: str | None = None,
    pipeline: str | None = None,
    model: str | Path | None = None,
    from_scratch: bool = False,
    tracking_range: int | None = None,
    lineage: str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    resume: bool = False,
    **selection: Any,
) -> None:
    """Train on an annotated video or stills, a named scene or `FILE.py:NAME`, starting from `model`."""
    keras.utils.set_random_seed(seed)
    changes = {"tracking_range": tracking_range, "lineage": lineage}
    if model is not None:
        check_output(output, [registry.locate(model)])
    if data is None:
        source = for_training(scene) if scene else load_pipeline(pipeline or "")
        coloured = np.shape(source.update()()[0])[3:] == (3,)
        start = _start(model, from_scratch, coloured, changes)
        return train(start, source, output, resume, epochs or _EPOCHS, seed=seed)
    start = _start(model, from_scratch, in_colour(data, labels, **selection), changes)
    samples = read_annotated(data, labels, start.keywords["diameter"], start.channels, **selection)
    usual = _EPOCHS
    if int(start.steps_trained):
        share = min(1, _EPOCHS_A_FRAME * len(samples) / _EPOCHS)
        usual = max(round(share * _EPOCHS), _FEWEST_EPOCHS)
        start.optimizer.learning_rate = max(share * _TUNING_RATE, _GENTLEST_RATE)
    train(start, samples, output, resume, epochs or usual, seed=seed)


def _start(
    model: str | Path | None, from_scratch: bool, coloured: bool, changes: dict[str, Any]
) -> SymmetricTracker:
    changes = {name: value for name, value in changes.items() if value is not None}
    if from_scratch or (coloured and model is None):
        return SymmetricTracker(input_shape=(None, None, None, 3 if coloured else 1), **changes)
    known = load("cells" if model is None else model)
    if not isinstance(known, SymmetricTracker):
        raise InputError(f"{model} is a model of particles; start from cells or yeast")
    return known.changed(learning_rate=_TUNING_RATE, **changes)
