"""The options that `predict` and `link` share."""

from pathlib import Path

import click

from deeptrack_e2e.cli.extras import extra_options
from deeptrack_e2e.cli.options import Command, format_option, selection_options

lineage_option = click.option(
    "--lineage",
    type=click.Choice(["none", "division", "budding"]),
    help="Find each cell's parent.  [default: the model's in predict, else none]",
)
tracking_range_option = click.option(
    "--tracking-range",
    type=int,
    show_default="the model's",
    help="Frames that a cell's local track reaches each way.",
)
_SHARED = (
    click.option(
        "--masks", type=click.Path(path_type=Path), help="Write the cells' masks, labelled by id, here."
    ),
    click.option(
        "--search-range",
        type=float,
        show_default="estimated",
        help="The longest step, in pixels or a table's own unit.",
    ),
    click.option(
        "--memory", type=int, show_default="estimated", help="The most frames an object may go unseen."
    ),
    lineage_option,
    click.option(
        "--similarity",
        type=click.Choice(["ts+motion", "ts", "ts-l2", "ts-shape", "kalman"]),
        show_default="ts+motion",
        help="How cells' local tracks are compared.",
    ),
    tracking_range_option,
    click.option(
        "--fill-gaps/--no-fill-gaps",
        default=None,
        show_default="only after the local tracker",
        help="Add interpolated rows for missed frames.",
    ),
    selection_options,
    format_option,
    extra_options,
)


def linking_options(command: Command) -> Command:
    """Add the options for linking, selecting and writing."""
    for option in reversed(_SHARED):
        command = option(command)
    return command
