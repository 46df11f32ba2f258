"""`e2e-track link`."""

import logging
from pathlib import Path

import click


@click.command()
@click.argument("source", metavar="POINTS.csv|MASKS.tif", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), show_default="NAME.tracks.csv", help="The tracks."
)
@click.option(
    "--lineage",
    type=click.Choice(["none", "division"]),
    default="none",
    help="Find cells that divide in two.",
)
@click.option(
    "--search-range", type=float, show_default="estimated", help="The longest link, in the input's unit."
)
@click.option("--memory", type=int, show_default="estimated", help="The most frames an object may go unseen.")
def link(
    source: Path, output: Path | None, lineage: str, search_range: float | None, memory: int | None
) -> None:
    """Join a table of points or a stack of label masks into tracks."""
    from deeptrack_e2e.linking import tables
    from deeptrack_e2e.tracks import check_tracks_output

    output = output or Path(f"{source.absolute().stem}.tracks.csv")
    check_tracks_output(output, [source])
    tracks = tables.link(source, lineage=lineage, search_range=search_range, memory=memory)
    tracks.save(output)
    logging.getLogger("deeptrack_e2e").info(
        "Wrote %d tracks of %d points to %s", tracks.count, len(tracks), output
    )
