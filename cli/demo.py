"""`e2e-track demo`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click

from deeptrack_e2e.cli.results import Result
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.atomic import atomic, check_output

if TYPE_CHECKING:
    import numpy as np

log = logging.getLogger("deeptrack_e2e")


@click.command()
@click.option("-o", "--output", type=click.Path(path_type=Path), default=".", help="The folder to write to.")
def demo(output: Path) -> None:
    """Simulate a video and track it. Writes demo.tif, demo.tracks.csv and demo.png."""
    from deeptrack_e2e.api.tracking import track
    from deeptrack_e2e.metrics import gated_metrics
    from deeptrack_e2e.report.picture import save_overlay
    from deeptrack_e2e.simulate import SpotVideo

    output.mkdir(parents=True, exist_ok=True)
    table, picture = output / "demo.tracks.csv", output / "demo.png"
    for path in (table, picture):
        check_output(path)
    video, truth = SpotVideo(speed=0.8, seed=0).resolve()
    _write_video(video, output / "demo.tif")
    tracks = track(output / "demo.tif", progress=True)
    Result(table).write(tracks, None)
    save_overlay(video[-1], len(video) - 1, tracks, picture)
    scores = gated_metrics(tracks, truth)
    log.info("Wrote %s. Link F1 against the simulation's truth: %.3f", picture, scores["link_f1"])


def _write_video(video: np.ndarray, path: Path) -> None:
    """Write the video, unless that would replace one of the user's own."""
    import tifffile

    with atomic(path) as scratch:
        tifffile.imwrite(scratch, video, imagej=True, metadata={"axes": "TYX"})
        if path.exists() and path.read_bytes() != scratch.read_bytes():
            raise InputError(f"{path} is another video; give -o another folder")
