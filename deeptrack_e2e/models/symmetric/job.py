"""Whole trainings of the time-symmetric tracker."""

from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.annotated import open_annotated
from deeptrack_e2e.io.atomic import check_output
from deeptrack_e2e.models.jobs import load_pipeline, train
from deeptrack_e2e.models.loading import load
from deeptrack_e2e.models.symmetric.model import SymmetricTracker
from deeptrack_e2e.runtime import registry
from deeptrack_e2e.simulate.named import for_training

_EPOCHS, _FEWEST_EPOCHS, _EPOCHS_A_FRAME = 300, 60, 5
# A few frames must not undo what the model knew.
_TUNING_RATE, _GENTLEST_RATE = 2e-3, 4e-4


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
    """Train on an annotated video, a named scene or `FILE.py:NAME`, starting from `model`."""
    keras.utils.set_random_seed(seed)
    changes = {"tracking_range": tracking_range, "lineage": lineage}
    if model is not None:
        check_output(output, [registry.locate(model)])
    if data is None:
        source = for_training(scene) if scene else load_pipeline(pipeline or "")
        coloured = np.shape(source.update()()[0])[3:] == (3,)
        start = _start(model, from_scratch, coloured, changes, _TUNING_RATE)
        return train(start, source, output, resume, epochs or _EPOCHS, seed=seed)
    with open_annotated(data, labels, **selection) as (video, annotations):
        share = min(1, _EPOCHS_A_FRAME * sum((frame > 0).any() for frame in annotations) / _EPOCHS)
        start = _start(
            model, from_scratch, video.coloured, changes, max(share * _TUNING_RATE, _GENTLEST_RATE)
        )
        usual = max(round(share * _EPOCHS), _FEWEST_EPOCHS) if int(start.steps_trained) else _EPOCHS
        train(start, video, output, resume, epochs or usual, y=annotations, seed=seed)


def _start(
    model: str | Path | None, from_scratch: bool, coloured: bool, changes: dict[str, Any], rate: float
) -> SymmetricTracker:
    changes = {name: value for name, value in changes.items() if value is not None}
    if from_scratch or (coloured and model is None):
        return SymmetricTracker(input_shape=(None, None, None, 3 if coloured else 1), **changes)
    known = load("cells" if model is None else model)
    if not isinstance(known, SymmetricTracker):
        raise InputError(f"{model} is a model of particles; start from cells or yeast")
    # That the default model's cells divide says nothing about the user's.
    defaults = {"learning_rate": rate} | ({"lineage": "none"} if model is None else {})
    return known.changed(**defaults | changes)
