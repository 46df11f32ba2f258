"""`e2e-track edit`."""

import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from deeptrack_e2e.cli.extras import Extras, extra_options
from deeptrack_e2e.cli.options import format_option
from deeptrack_e2e.cli.report import masks_option
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.atomic import check_output
from deeptrack_e2e.io.suffixes import FORMATS
from deeptrack_e2e.report.names import beside

log = logging.getLogger("deeptrack_e2e")


@click.command()
@click.argument("path", metavar="TRACKS", type=click.Path(path_type=Path))
@click.argument("corrections", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    show_default="NAME.edited.tracks.csv",
    help="The new tracks.",
)
@format_option
@masks_option
@click.option(
    "--video",
    type=click.Path(path_type=Path),
    show_default="that of the run",
    help="For --report and --overlay.",
)
@extra_options
def edit(
    path: Path,
    corrections: Path,
    output: Path | None,
    format: str | None,
    masks: Path | None,
    video: Path | None,
    **options: Any,
) -> None:
    """Apply a file of corrections to tracks, their masks and their lineage. The originals stay as they are.

    \b
    CORRECTIONS has one step a line, and the report can write it:
      join 12 31
      cut 12 at 40
      delete 7 [from 10] [to 20]
      set-parent 15 to 12|none
    """
    from deeptrack_e2e.io.formats import check_tracks_output, format_of
    from deeptrack_e2e.report.sources import gather
    from deeptrack_e2e.tracks import Tracks

    extras = Extras.take(options)
    sources = gather(path, masks, video, wants_video=extras.need_video)
    if output is None:
        format = format or (kept if (kept := format_of(path)) in FORMATS else "csv")
        output = Path(f"{beside(path.absolute().name, 'edited')}{FORMATS[format]}")
    inputs, new_masks = [*sources.files, corrections], beside(output, "masks")
    check_tracks_output(output, inputs, format)
    extras.check(output, inputs)
    tracks = Tracks.of(sources.tracks).edit(corrections)
    tracks = replace(
        tracks, settings={key: value for key, value in tracks.settings.items() if key != "masks"}
    )
    if tracks.masks is not None:
        _check_masks_output(new_masks, inputs)
        tracks.save_masks(new_masks)
        tracks.settings["masks"] = os.path.abspath(new_masks)
        log.info("Wrote the masks to %s", new_masks)
    tracks.save(output, format)
    log.info("Wrote %d tracks of %d points to %s", tracks.count, len(tracks), output)
    extras.write(tracks, output, sources.video)


def _check_masks_output(path: Path, inputs: list[Path]) -> None:
    """The user didn't name this file, so it may only replace the masks of an earlier edit."""
    from deeptrack_e2e.io.formats import load_settings

    check_output(path, inputs)
    if path.exists() and "corrections" not in load_settings(path):
        raise InputError(f"the corrected masks would replace {path}; choose another name with -o")
