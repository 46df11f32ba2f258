"""`e2e-track train`."""

from pathlib import Path
from typing import Any

import click

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.atomic import check_output


@click.group()
def train() -> None:
    """Train a tracker."""


@train.command()
@click.option(
    "--data", type=click.Path(path_type=Path), help="Learn from this video, starting from `particles`."
)
@click.option("--pipeline", metavar="FILE.py:NAME", help="Learn from this DeepTrack feature, from scratch.")
@click.option(
    "--epochs", type=click.IntRange(1), show_default="500, or 50 with --data", help="Of 10 steps each."
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Seeds the weights and the data.")
@click.option("-o", "--output", type=click.Path(path_type=Path), default="model.keras", help="The model.")
@click.option("--resume", is_flag=True, help="Go on from the checkpoint of the same command.")
def mvae(data: Path | None, pipeline: str | None, output: Path, **options: Any) -> None:
    """Train the MVAE without labels, by default from scratch on simulated Mie spheres.

    Ctrl-C keeps the work so far, in NAME.checkpoint.keras.
    """
    if data and pipeline:
        raise InputError("give --data or --pipeline, not both")
    check_output(output, [data] if data else [], ".keras")
    if data and not data.exists():
        raise InputError(f"{data} does not exist")
    from deeptrack_e2e.training.jobs import train_mvae

    train_mvae(output, video=data, pipeline=pipeline, **options)
