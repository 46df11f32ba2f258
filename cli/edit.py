"""`e2e-track edit`."""

from pathlib import Path
from typing import Any

import click

from deeptrack_e2e.cli.extras import Extras, extra_options
from deeptrack_e2e.cli.options import format_option
from deeptrack_e2e.cli.report import masks_option
from deeptrack_e2e.cli.results import Result, overwrite_option
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.suffixes import FORMATS
from deeptrack_e2e.report.names import beside


@click.command()
@click.argument("path", metavar="TRACKS", type=click.Path(path_type=Path))
@click.argument("corrections", required=False, type=click.Path(path_type=Path))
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
    help="For --report, --overlay and the intensities of repainted masks.",
)
@extra_options
@overwrite_option
def edit(
    path: Path,
    corrections: Path | None,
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
      swap 12 31 at 40
      delete 7 [from 10] [to 20]
      set-parent 15 to 12|none

    With repainted --masks, CORRECTIONS may be left out.
    """
    from deeptrack_e2e.analysis import editing
    from deeptrack_e2e.analysis.corrections import Corrections, read_corrections
    from deeptrack_e2e.io.formats import format_of
    from deeptrack_e2e.report.sources import gather
    from deeptrack_e2e.tracks import Tracks

    if output is None:
        format = format or (kept if (kept := format_of(path)) in FORMATS else "csv")
        output = Path(f"{beside(path.absolute().name, 'edited')}{FORMATS[format]}")
    extras = Extras.take(options)
    sources = gather(path, masks, video, wants_video=extras.with_existing(output).need_video)
    if corrections is None and "painted_over" not in sources.tracks.settings:
        raise InputError("there is nothing to change; give a file of corrections, or repainted --masks")
    masks = None if sources.tracks.masks is None else beside(output, "masks")
    result = Result(output, format, masks, extras, options["overwrite"])
    result.check([*sources.files, *filter(None, [corrections])])
    steps = read_corrections(corrections) if corrections else Corrections((), None, "")
    result.save(Tracks.of(editing.edit(sources.tracks, steps)), sources.video)
