"""`e2e-track simulate`."""

import logging
from pathlib import Path
from typing import Any

import click

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.atomic import atomic, check_output

log = logging.getLogger("deeptrack_e2e")
_MOST_PIXELS = 2**30


@click.command()
@click.argument("name", metavar="SCENE")
@click.option("-o", "--output", type=click.Path(path_type=Path), show_default="SCENE.tif", help="The video.")
@click.option("--frames", type=click.IntRange(1), default=100, help="Its length.")
@click.option("--side", type=click.IntRange(32, 8192), default=512, help="Its height and width in pixels.")
@click.option("--slices", type=click.IntRange(2, 1024), help="Makes volumes, of spots or nuclei.")
@click.option(
    "--count", type=click.IntRange(1, 20_000), show_default="the scene's", help="The objects at its start."
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Fixes the video.")
def simulate(name: str, output: Path | None, **changes: Any) -> None:
    """Write a simulated video, its true tracks (NAME.truth.csv) and, for cells, its masks (NAME.truth.tif).

    \b
    Scenes: spots, yeast-phase, yeast-brightfield, nuclei, rods,
    arrows, arrows-tr-1, arrows-tr-2, amoeboids, amoeboids-pc, amoeboids-pcc,
    amoeboids-pcca, amoeboids-rp-1-20, amoeboids-rp-1-5.
    """
    import tifffile

    from deeptrack_e2e.io.formats import check_tracks_output
    from deeptrack_e2e.simulate.named import VOXEL, with_truth

    output = output or Path(f"{name}.tif")
    table, masks = output.with_suffix(".truth.csv"), output.with_suffix(".truth.tif")
    if changes["frames"] * changes["side"] ** 2 * (changes["slices"] or 1) > _MOST_PIXELS:
        raise InputError(
            f"a simulated video has at most {_MOST_PIXELS} pixels; give fewer --frames or a smaller --side"
        )
    check_output(output, suffix=".tif")
    check_tracks_output(table)
    for path in (output, masks):
        if path.exists() and not table.exists():
            raise InputError(f"{path} exists and is not an earlier simulation; give -o another name")
    video, truth = with_truth(name, **{key: value for key, value in changes.items() if value is not None})
    truth.save(table)
    with atomic(output) as scratch:
        if changes["slices"]:
            stated = {"axes": "TZYX", "unit": "um", "spacing": VOXEL.voxel_depth}
            resolution = 1 / VOXEL.spacing["x"], 1 / VOXEL.spacing["y"]
            tifffile.imwrite(scratch, video, imagej=True, metadata=stated, resolution=resolution)
        else:
            tifffile.imwrite(scratch, video, imagej=True, metadata={"axes": "TYX"})
    if truth.masks is not None:
        truth.save_masks(masks)
    log.info("Wrote %s, and its %d true tracks to %s", output, truth.count, table)
