"""`e2e-track evaluate`."""

import json
import math
from pathlib import Path
from typing import Any

import click

from deeptrack_e2e.io.atomic import atomic, check_output

_TITLES = {
    "compared": "Compared",
    "points": "Points, paired within the gate",
    "thesis": "Points, each with its nearest (Jägenstedt, 2023)",
    "masks": "Masks, paired above an IoU of 0.5 (time-symmetric tracking)",
    "hota": "HOTA, out of 100",
    "ctc": "Cell Tracking Challenge",
}
_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("tracks", type=_PATH)
@click.argument("truth", type=_PATH)
@click.option("--masks", type=_PATH, help="The label stack that goes with a table of TRACKS.")
@click.option("--true-masks", type=_PATH, help="The label stack that goes with a table of TRUTH.")
@click.option(
    "--gate", type=float, show_default="3, or a cell's radius", help="How near points pair, in pixels."
)
@click.option(
    "--pixel-size",
    type=float,
    show_default="the other side's",
    help="In µm, for a side with a unit of length.",
)
@click.option(
    "--voxel-depth", type=float, show_default="either side's", help="The distance between slices in µm."
)
@click.option("--border/--no-border", default=True, help="Count the masks of tracks that reach the edge.")
@click.option("--boxes", is_flag=True, help="Compute HOTA from the overlap of bounding boxes.")
@click.option("--ctc/--no-ctc", default=True, help="Compute the Cell Tracking Challenge's measures.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@click.option("-o", "--output", type=_PATH, help="Also write the scores to this .json file.")
def evaluate(tracks: Path, truth: Path, as_json: bool, output: Path | None, **options: Any) -> None:
    """Score TRACKS against the TRUTH, each in any format or a stack of label masks."""
    from deeptrack_e2e import metrics

    if output:
        check_output(output, [tracks, truth, Path(f"{tracks}.json"), Path(f"{truth}.json")], ".json")
    scores = metrics.evaluate(tracks, truth, **options)
    if output:
        with atomic(output) as scratch:
            scratch.write_text(_json(scores) + "\n", encoding="ascii")
    click.echo(_json(scores) if as_json else _table(scores))


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _json(scores: dict[str, dict[str, Any]]) -> str:
    strict = {
        group: {name: None if _is_nan(value) else value for name, value in values.items()}
        for group, values in scores.items()
    }
    return json.dumps(strict, indent=2)


def _table(scores: dict[str, dict[str, Any]]) -> str:
    lines = []
    for group, values in scores.items():
        lines.append(_TITLES[group])
        for name, value in values.items():
            shown = "-" if _is_nan(value) else f"{value:.4f}" if isinstance(value, float) else value
            lines.append(f"  {name:<16}{shown:>10}")
    return "\n".join(lines)
