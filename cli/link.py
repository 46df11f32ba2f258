"""`e2e-track link`."""

from pathlib import Path
from typing import Any

import click

from deeptrack_e2e.cli.extras import Extras
from deeptrack_e2e.cli.linking_options import linking_options
from deeptrack_e2e.cli.results import Result, overwrite_option
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.suffixes import TABLES, stem_of


@click.command()
@click.argument("source", metavar="POINTS.csv|MASKS.tif", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), show_default="NAME.tracks.csv", help="The tracks."
)
@click.option(
    "--images", type=click.Path(path_type=Path), help="The masks' video, to follow cells in and measure."
)
@click.option("--model", metavar="NAME|FILE", show_default="cells", help="Whose local tracker follows them.")
@click.option("--keep-ids", is_flag=True, help="Measure curated masks or tracks without relinking them.")
@linking_options
@overwrite_option
def link(source: Path, output: Path | None, format: str | None, masks: Path | None, **options: Any) -> None:
    """Join a table of points or a stack of label masks into tracks."""
    from deeptrack_e2e.api import linking
    from deeptrack_e2e.io.formats import suffix_of

    if masks and source.suffix.lower() in TABLES:
        raise InputError(f"{source} is a table, so there are no masks to write")
    output = output or Path(f"{stem_of(source)}.tracks{suffix_of(format)}")
    result = Result(output, format, masks, Extras.take(options), options.pop("overwrite"))
    result.check([source, *(Path(options[name]) for name in ("images", "roi", "model") if options[name])])
    result.guard_input(source, options)
    result.write(linking.link(source, progress=True, **options), options["images"])
