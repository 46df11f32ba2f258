"""How the zoo's models of cells are trained, given the folder of annotated stills."""

from pathlib import Path
from typing import Any

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.api.networks import load_network
from deeptrack_e2e.models.base import Tracker
from deeptrack_e2e.models.jobs import checkpoint_of, train
from deeptrack_e2e.models.loading import load
from deeptrack_e2e.models.symmetric.calibration import fitted_weights
from deeptrack_e2e.models.symmetric.model import SymmetricTracker
from deeptrack_e2e.zoo.cell_samples import (
    DIAMETER,
    DIRTY_YEAST,
    EVERY_KIND,
    GRANULES,
    HARD_CASES,
    TRAPPED_YEAST,
    YEAST,
    samples,
)

_BATCH, _CALIBRATION_SAMPLES = 10, 700


class _HalfPrecision(keras.callbacks.Callback):
    """Convolves in bfloat16, which on recent processors is half as fast again. The weights stay float32."""

    def on_train_begin(self, logs: Any = None) -> None:
        self.model.segmenter.compute_in("mixed_bfloat16")

    def on_train_end(self, logs: Any = None) -> None:
        self.model.segmenter.compute_in("float32")


def cells(output: Path, resume: bool, stills: Path) -> None:
    """From scratch on every kind of cell, and then with more of the hard cases."""
    general, hardened, last = (
        output.with_suffix(f".{name}.keras") for name in ("general", "hardened", "last")
    )
    keras.utils.set_random_seed(0)
    model = SymmetricTracker(
        segmenter="full",
        conv_layers_dimensions=(32, 64, 96, 128),
        diameter=DIAMETER,
        lineage="division",
        learning_rate=3e-3,
    )
    _stage(model, stills, EVERY_KIND, 1100, 0, general, resume)
    _stage(load(general).changed(learning_rate=1.5e-3), stills, HARD_CASES, 650, 1, hardened, resume)
    _stage(load(hardened).changed(learning_rate=6e-4), stills, GRANULES, 130, 3, last, resume)
    # A cell that is lost breaks a track, which costs more than a poor outline does.
    _calibrate(last, stills, HARD_CASES, output, cost_of_a_miss=1.6)


def yeast(output: Path, resume: bool, stills: Path) -> None:
    """The zoo's `cells`, fine-tuned on yeast, then with more dirt, and last with more traps."""
    start: str | Path = "cells"
    stages = (
        ("tuned", YEAST, 170, 1.2e-3, 2),
        ("dirty", DIRTY_YEAST, 70, 7e-4, 4),
        ("trapped", TRAPPED_YEAST, 40, 5e-4, 5),
    )
    for name, counts, epochs, rate, seed in stages:
        model = load(start).changed(learning_rate=rate, lineage="budding")
        _stage(model, stills, counts, epochs, seed, start := output.with_suffix(f".{name}.keras"), resume)
    # The last stage forgets some of the dirt, and the mean of two stages' weights keeps both.
    before, model = (load(output.with_suffix(f".{name}.keras")) for name in ("dirty", "trapped"))
    model.set_weights([(a + b) / 2 for a, b in zip(before.get_weights(), model.get_weights(), strict=True)])
    model.save(mean := output.with_suffix(".mean.keras"))
    _calibrate(mean, stills, DIRTY_YEAST, output)


def _stage(
    model: Tracker, stills: Path, counts: dict[str, int], epochs: int, seed: int, output: Path, resume: bool
) -> None:
    if not (resume and output.exists()):
        fitting: dict[str, Any] = {"batch_size": _BATCH, "seed": seed, "callbacks": [_HalfPrecision()]}
        train(
            model,
            samples(stills, counts),
            output,
            resume and checkpoint_of(output).exists(),
            epochs,
            **fitting,
        )


def _calibrate(
    trained: Path, stills: Path, counts: dict[str, int], output: Path, cost_of_a_miss: float = 1
) -> None:
    """On samples that training has not seen, though the real ones are cut from the same images."""
    share = _CALIBRATION_SAMPLES / sum(counts.values())
    fresh = samples(stills, {source: round(share * count) for source, count in counts.items()}, seed=1)
    load(trained).changed(calibration=fitted_weights(load_network(trained), fresh, cost_of_a_miss)).save(
        output
    )
