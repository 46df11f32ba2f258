"""How each zoo model is trained.

    python -m deeptrack_e2e.zoo.recipes NAME [--resume] [--stills FOLDER]

writes NAME.keras in the current folder, and `python -m deeptrack_e2e.zoo.publish NAME` puts it in the zoo.
"""

from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import click

from deeptrack_e2e._tensorflow import keras, tf
from deeptrack_e2e.models import MVAETracker
from deeptrack_e2e.models.gnn.job import train_gnn
from deeptrack_e2e.models.jobs import checkpoint_of, train
from deeptrack_e2e.models.loading import load
from deeptrack_e2e.models.mvae.job import train_mvae
from deeptrack_e2e.models.mvae.losses import screen_loss
from deeptrack_e2e.simulate import ParticleScenes
from deeptrack_e2e.training import ContinuousGenerator
from deeptrack_e2e.training.samples import prepare
from deeptrack_e2e.zoo import cell_recipes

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
_PARTICLES: dict[str, Any] = {
    "readout_width": 160,
    "readout_depth": 4,
    "decoder_coordinates": "elliptic",
    "reduction": None,
    "diameter_range": (2.5, 12.0),
}
# Each stage's name, scenes, epochs and learning rate.
_STAGES: tuple[tuple[str, dict[str, Any], int, float], ...] = (
    ("round", {"rods": 0, "texture": 0, "packed": 0}, 1300, 3e-3),
    ("loose", {"packed": 0}, 400, 1e-3),
    ("packed", {}, 450, 7e-4),
    ("settled", {"packed": 0.03}, 450, 4e-4),
)
_SCREEN_STEPS = 2500


def mvae_mie(output: Path, resume: bool) -> None:
    """What `e2e-track train mvae --epochs 500 --seed 0` does: no labels, from scratch."""
    train_mvae(output, epochs=500, seed=0, resume=resume)


def gnn_mie(output: Path, resume: bool) -> None:
    """What `e2e-track train gnn --seed 0` does: known positions, from scratch."""
    train_gnn(output, epochs=300, seed=0, resume=resume)


def particles(output: Path, resume: bool) -> None:
    """A wider readout, taught known positions in stages of ever more varied scenes. Last it gets a screen."""
    stages = [output.with_suffix(f".{name}.keras") for name, *_ in _STAGES]
    for seed, (stage, (_, scenes, epochs, rate)) in enumerate(zip(stages, _STAGES, strict=True)):
        if resume and any(later.exists() for later in stages[seed:]):
            continue
        keras.utils.set_random_seed(seed)
        model = load(stages[seed - 1]) if seed else MVAETracker(learning_rate=rate, **_PARTICLES)
        model.optimizer.learning_rate = rate
        begun = resume and checkpoint_of(stage).exists()
        train(model, ParticleScenes(**scenes), stage, begun, epochs, seed=seed, **_SUPERVISED)
    _add_screen(stages[-1], output)


def _add_screen(trained: Path, output: Path) -> None:
    """The screen alone learns, so the rest stays as it is."""
    keras.utils.set_random_seed(2)
    known = load(trained)
    model = MVAETracker.from_config(known.get_config() | {"screen": True})
    for ours, theirs in zip(model.layers, known.layers, strict=False):
        ours.set_weights(theirs.get_weights())
    model.steps_trained.assign(known.steps_trained)
    screen: Any = model.screen
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.02, _SCREEN_STEPS))

    @tf.function(autograph=False, reduce_retracing=True)
    def step(frames: Any) -> None:
        hidden = model.encoder.begin(frames)
        posterior = model.encoder.finish(hidden)[1]
        with tf.GradientTape() as tape:
            loss = screen_loss(screen(hidden), posterior, model.selection(posterior)[1])
        optimizer.apply(tape.gradient(loss, screen.weights), screen.weights)

    pool: dict[str, Any] = {"min_data_size": 500, "max_data_size": 5000, "max_epochs_per_sample": 15}
    with ContinuousGenerator(
        ParticleScenes(), None, itemgetter(0), prepare, batch_size=24, seed=2, **pool
    ) as clips:
        for batch in islice(clips, _SCREEN_STEPS):
            step(batch.reshape(-1, *batch.shape[2:]))
    model.save(output)


RECIPES = {"mvae-mie": mvae_mie, "gnn-mie": gnn_mie, "particles": particles}
CELL_RECIPES = {"yeast": cell_recipes.yeast, "cells": cell_recipes.cells}


@click.command()
@click.argument("name", type=click.Choice([*RECIPES, *CELL_RECIPES]))
@click.option("--resume", is_flag=True)
@click.option("--stills", type=click.Path(exists=True, path_type=Path), help="The sets of annotated images.")
def main(name: str, resume: bool, stills: Path | None) -> None:
    """Train a zoo model."""
    if name in RECIPES:
        RECIPES[name](Path(f"{name}.keras"), resume)
    elif stills:
        CELL_RECIPES[name](Path(f"{name}.keras"), resume, stills)
    else:
        raise click.UsageError(f"{name} learns from real images too; give their folder with --stills")


if __name__ == "__main__":
    main()
