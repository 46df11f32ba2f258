"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from deeptrack_e2e.io.suffixes import FORMATS

type Command = Callable[..., Any]

_SELECTION = (
    click.option("--channel", metavar="N|NAME", help="The channel or colour to track, counted from 0."),
    click.option(
        "--z", metavar="N|max|mean|all", help="One slice, counted from 0, a projection, or all as a volume."
    ),
    click.option("--position", type=int, metavar="N", help="The stage position, counted from 0."),
    click.option("--frames", metavar="START:STOP[:STEP]", help="The frames, counted from 0, without STOP."),
    click.option("--roi", metavar="Y0:Y1,X0:X1|MASK", help="A box in pixels, or an image of the region."),
    click.option("--pixel-size", type=float, show_default="the file's", help="A pixel's side in µm."),
    click.option(
        "--voxel-depth", type=float, show_default="the file's", help="The distance between slices in µm."
    ),
    click.option("--fps", type=float, show_default="the file's", help="Frames a second."),
    click.option("--interval", metavar="TIME", help="The time between frames, such as 50ms or 10min."),
)

format_option = click.option(
    "--format",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    show_default="by the output's extension",
    help="The format of the tracks.",
)


def selection_options(command: Command) -> Command:
    """Add the options that become the keywords of `open_video`."""
    for option in reversed(_SELECTION):
        command = option(command)
    return command
