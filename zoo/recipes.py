"""How each zoo model is trained.

    python -m deeptrack_e2e.zoo.recipes NAME [--resume]

writes NAME.keras in the current folder, and `python -m deeptrack_e2e.zoo.publish NAME` puts it in the zoo.
"""

from operator import itemgetter
from pathlib import Path
from typing import Any

import click

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.models import MVAETracker, SymmetricTracker
from deeptrack_e2e.models.loading import load
from deeptrack_e2e.simulate import ParticleScenes, varied_cells, varied_yeast
from deeptrack_e2e.training.jobs.particles import train_gnn, train_mvae
from deeptrack_e2e.training.jobs.running import checkpoint_of, train

_SUPERVISED: dict[str, Any] = {
    "batch_size": 48,
    "generator_kwargs": {
        "batch_function": itemgetter(0),
        "label_function": itemgetter(1),
        "min_data_size": 1000,
        "max_data_size": 20_000,
        "max_epochs_per_sample": 5,
    },
}
_VARIED: dict[str, Any] = {
    "generator_kwargs": {"min_data_size": 200, "max_data_size": 4000, "max_epochs_per_sample": 8}
}


def mvae_mie(output: Path, resume: bool) -> None:
    """What `e2e-track train mvae --epochs 500 --seed 0` does: no labels, from scratch."""
    train_mvae(output, epochs=500, seed=0, resume=resume)


def gnn_mie(output: Path, resume: bool) -> None:
    """What `e2e-track train gnn --seed 0` does: known positions, from scratch."""
    train_gnn(output, epochs=300, seed=0, resume=resume)


def particles(output: Path, resume: bool) -> None:
    """A wider readout, taught known positions: first of round objects, then with rods and texture too."""
    first_stage = output.with_suffix(".round.keras")
    if not (resume and first_stage.exists()):
        keras.utils.set_random_seed(0)
        model = MVAETracker(
            readout_width=160,
            readout_depth=4,
            decoder_coordinates="elliptic",
            learning_rate=3e-3,
            reduction=None,
            diameter_range=(2.5, 12.0),
        )
        train(
            model, ParticleScenes(rods=0, texture=0), first_stage, resume, epochs=1300, seed=0, **_SUPERVISED
        )
    keras.utils.set_random_seed(1)
    model = load(first_stage)
    model.optimizer.learning_rate = 1e-3
    train(
        model,
        ParticleScenes(),
        output,
        resume and checkpoint_of(output).exists(),
        epochs=400,
        seed=1,
        **_SUPERVISED,
    )


def yeast(output: Path, resume: bool) -> None:
    """From scratch, on simulated colonies alone."""
    keras.utils.set_random_seed(0)
    train(SymmetricTracker(lineage="budding"), varied_yeast(), output, resume, 1000, seed=0, **_VARIED)


def cells(output: Path, resume: bool) -> None:
    """From scratch, on simulated nuclei, compact cells and rods alone."""
    keras.utils.set_random_seed(0)
    train(SymmetricTracker(lineage="division"), varied_cells(), output, resume, 1000, seed=0, **_VARIED)


RECIPES = {"mvae-mie": mvae_mie, "gnn-mie": gnn_mie, "particles": particles, "yeast": yeast, "cells": cells}


@click.command()
@click.argument("name", type=click.Choice(list(RECIPES)))
@click.option("--resume", is_flag=True)
def main(name: str, resume: bool) -> None:
    """Train a zoo model."""
    RECIPES[name](Path(f"{name}.keras"), resume)


if __name__ == "__main__":
    main()
