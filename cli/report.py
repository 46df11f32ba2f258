"""`e2e-track report`."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from deeptrack_e2e.cli.extras import Extras, extra_option
from deeptrack_e2e.cli.options import selection_options
from deeptrack_e2e.io.atomic import check_output
from deeptrack_e2e.report.names import beside

masks_option = click.option(
    "--masks",
    type=click.Path(path_type=Path),
    show_default="those of the run",
    help="A label stack whose labels are the tracks' ids. Repainted masks are measured again.",
)


@click.command()
@click.argument("files", metavar="[VIDEO] TRACKS", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), show_default="NAME.report.html", help="The page."
)
@masks_option
@selection_options
@extra_option("summary")
@extra_option("overlay")
def report(files: tuple[Path, ...], output: Path | None, masks: Path | None, **options: Any) -> None:
    """Write a page for viewing, checking and correcting tracks. It works offline.

    Without VIDEO, it shows the one that was tracked. --frames and --roi limit the pictures, not the tracks.
    """
    from deeptrack_e2e.analysis.summary import Results
    from deeptrack_e2e.analysis.units import Units, with_interval
    from deeptrack_e2e.data.calibration import Calibration
    from deeptrack_e2e.io.lengths import in_pixels
    from deeptrack_e2e.report.html import save_report
    from deeptrack_e2e.report.sources import gather

    if len(files) > 2:
        raise click.UsageError(f"give one video and one file of tracks; got {len(files)} files")
    extras, path = Extras.take(options), files[-1]
    output = output or beside(path.absolute().name, "report")
    check_output(output, files, ".html")
    sources = gather(path, masks, files[0] if len(files) == 2 else None)
    extras.check(output, sources.files)
    interval = Calibration().overridden(None, options.pop("fps"), options.pop("interval")).frame_interval
    pixel_size = options.pop("pixel_size")
    if pixel_size and pixel_size > 0:
        sources = replace(sources, tracks=in_pixels(sources.tracks, pixel_size))
    if interval:
        sources = replace(sources, tracks=with_interval(sources.tracks, interval))
    depth = options.pop("voxel_depth")
    units = Units.of(sources.tracks, pixel_size, voxel_depth=depth)
    given = {option: value for option, value in options.items() if value is not None}
    settings = sources.tracks.settings | {
        "pixel_size": units.pixel if units.has_length else None,
        **({"voxel_depth": depth} if depth else {}),
        "frame_interval": units.frame if units.has_time else None,
        "selection": (sources.tracks.settings.get("selection") or {}) | given,
    }
    results = Results(replace(sources.tracks, settings=settings), extras.drift)
    save_report(results, sources.video, output, path.absolute().name)
    logging.getLogger("deeptrack_e2e").info("Wrote the report to %s", output)
    extras.write_results(results, output, sources.video)
