"""How each zoo model is trained.

    python -m deeptrack_e2e.zoo.recipes NAME [--resume] [--stills FOLDER]

writes NAME.keras in the current folder, and `python -m deeptrack_e2e.zoo.publish NAME` puts it in the zoo.
"""

from pathlib import Path

import click

from deeptrack_e2e.models.gnn.job import train_gnn
from deeptrack_e2e.models.mvae.job import train_mvae
from deeptrack_e2e.zoo import cell_recipes, particle_recipes


def mvae_mie(output: Path, resume: bool) -> None:
    """What `e2e-track train mvae --epochs 500 --seed 0` does: no labels, from scratch."""
    train_mvae(output, epochs=500, seed=0, resume=resume)


def gnn_mie(output: Path, resume: bool) -> None:
    """What `e2e-track train gnn --seed 0` does: known positions, from scratch."""
    train_gnn(output, epochs=300, seed=0, resume=resume)


RECIPES = {"mvae-mie": mvae_mie, "gnn-mie": gnn_mie, "particles-3d": particle_recipes.volumes}
REAL_IMAGE_RECIPES = {
    "particles": particle_recipes.particles,
    "yeast": cell_recipes.yeast,
    "cells": cell_recipes.cells,
}


@click.command()
@click.argument("name", type=click.Choice([*RECIPES, *REAL_IMAGE_RECIPES]))
@click.option("--resume", is_flag=True)
@click.option("--stills", type=click.Path(exists=True, path_type=Path), help="The sets of annotated images.")
def main(name: str, resume: bool, stills: Path | None) -> None:
    """Train a zoo model."""
    if name in RECIPES:
        RECIPES[name](Path(f"{name}.keras"), resume)
    elif stills:
        REAL_IMAGE_RECIPES[name](Path(f"{name}.keras"), resume, stills)
    else:
        raise click.UsageError(f"{name} learns from real images too; give their folder with --stills")


if __name__ == "__main__":
    main()
