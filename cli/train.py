"""`e2e-track train`."""

from pathlib import Path
from typing import Any

import click

from deeptrack_e2e.cli.linking_options import lineage_option, tracking_range_option
from deeptrack_e2e.cli.options import Command, selection_options
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.atomic import check_output
from deeptrack_e2e.io.suffixes import is_glob

_PATH = click.Path(path_type=Path)
_SHARED = (
    click.option("--pipeline", metavar="FILE.py:NAME", help="Learn from this DeepTrack feature."),
    click.option(
        "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Seeds the weights and the data."
    ),
    click.option("-o", "--output", type=_PATH, default="model.keras", help="The model."),
    click.option("--resume", is_flag=True, help="Go on from the checkpoint of the same command."),
    selection_options,
)


def _training_options(command: Command) -> Command:
    for option in reversed(_SHARED):
        command = option(command)
    return command


def _check(output: Path, inputs: list[Path | None], **sources: Any) -> None:
    if len(given := [f"--{name}" for name, value in sources.items() if value]) > 1:
        raise InputError(f"give {given[0]} or {given[1]}, not both")
    check_output(output, filter(None, inputs), ".keras")
    for path in filter(None, inputs):
        if not path.exists() and not is_glob(path):
            raise InputError(f"{path} does not exist")


def _export(model: Path) -> None:
    """While TensorFlow is loaded anyway, so that the first `predict` need not wait for it."""
    from deeptrack_e2e.api.networks import load_network

    load_network(model)


@click.group()
def train() -> None:
    """Train a tracker. Ctrl-C keeps the work so far, in NAME.checkpoint.keras."""


@train.command()
@click.option("--data", type=_PATH, help="Learn from this video, starting from `particles`.")
@click.option(
    "--epochs", type=click.IntRange(1), show_default="500, or 40 with --data", help="Of 10 steps each."
)
@_training_options
def mvae(data: Path | None, output: Path, **options: Any) -> None:
    """Train the MVAE without labels, by default from scratch on simulated Mie spheres."""
    _check(output, [data], data=data, pipeline=options["pipeline"])
    from deeptrack_e2e.models.mvae.job import train_mvae

    train_mvae(output, video=data, **options)
    _export(output)


@train.command()
@click.option("--data", type=_PATH, help="Learn from this video, starting from `gnn-mie`.")
@click.option("--labels", type=_PATH, help="The video's tracks. Frames that have no rows are skipped.")
@click.option(
    "--epochs", type=click.IntRange(1), show_default="300, or 100 with --data", help="Of 10 steps each."
)
@_training_options
def gnn(data: Path | None, labels: Path | None, output: Path, **options: Any) -> None:
    """Train the graph network on known positions, by default from scratch on simulated Mie spheres."""
    _check(output, [data, labels], data=data, pipeline=options["pipeline"])
    if bool(data) != bool(labels):
        raise InputError("the graph network learns from labels: give both --data VIDEO and --labels TRACKS")
    from deeptrack_e2e.models.gnn.job import train_gnn

    train_gnn(output, video=data, tracks=labels, **options)
    _export(output)


@train.command()
@click.option(
    "--data",
    type=_PATH,
    help="A video, a folder of images with their masks, or a Cell Tracking Challenge or MOTS sequence.",
)
@click.option(
    "--labels",
    type=_PATH,
    help="The video's masks: a stack, whose blank frames are skipped, or files named for the painted frames.",
)
@click.option("--scene", metavar="NAME", help="Learn from this scene of `e2e-track simulate`.")
@click.option("--model", metavar="NAME|FILE", show_default="cells", help="The model to start from.")
@click.option(
    "--from-scratch", is_flag=True, help="Start from random weights, as a colour video does by default."
)
@tracking_range_option
@lineage_option
@click.option(
    "--epochs",
    type=click.IntRange(1),
    show_default="200, or fewer for a few frames",
    help="Of 10 steps each.",
)
@_training_options
def symmetric(data: Path | None, labels: Path | None, output: Path, **options: Any) -> None:
    """Train the segmenter and local tracker of cells, on annotated images, a scene or a pipeline."""
    _check(output, [data, labels], data=data, scene=options["scene"], pipeline=options["pipeline"])
    if not (data or options["scene"] or options["pipeline"]) or (labels and not data):
        raise InputError(
            "give --data VIDEO --labels MASKS, --data FOLDER, --scene NAME or --pipeline FILE.py:NAME"
        )
    if options["model"] and options["from_scratch"]:
        raise InputError("give --model or --from-scratch, not both")
    from deeptrack_e2e.models.symmetric.job import train_symmetric

    train_symmetric(output, data=data, labels=labels, **options)
    _export(output)
