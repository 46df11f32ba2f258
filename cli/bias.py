"""`e2e-track bias`."""

import logging
from pathlib import Path
from typing import Any

import click

from deeptrack_e2e.cli.options import selection_options
from deeptrack_e2e.io.atomic import check_output

log = logging.getLogger("deeptrack_e2e")
_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("model")
@click.option("--video", type=_PATH, show_default="a simulation", help="Measure on this video's objects.")
@click.option("-o", "--output", type=_PATH, show_default="MODEL.bias.png", help="The picture.")
@selection_options
def bias(model: str, video: Path | None, output: Path | None, **selection: Any) -> None:
    """Measure whether MODEL, a zoo name or a .keras file, does as well near the edge as in the centre."""
    output = output or Path(f"{Path(model).stem}.bias.png")
    check_output(output, [video] if video else [], ".png")
    from deeptrack_e2e.bias import measure_bias

    result = measure_bias(model, video, **selection)
    click.echo("Band        Objects  Recall  Error, px")
    for row in result.bands().itertuples():
        band = f"{row.Index:.1f} to {row.Index + 0.1:.1f}"
        click.echo(f"{band}  {row.objects:7}  {row.recall:6.3f}  {row.error:9.3f}")
    result.save(output)
    log.info("Wrote %s", output)
