"""`e2e-track predict`."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deeptrack_e2e import zoo
from deeptrack_e2e.errors import InputError

if TYPE_CHECKING:
    from deeptrack_e2e.tracks import Tracks

log = logging.getLogger("deeptrack_e2e")


@click.command()
@click.argument("videos", metavar="VIDEO...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    show_default="NAME.tracks.csv",
    help="The tracks, or a folder for them.",
)
@click.option("--model", default=zoo.DEFAULT, metavar="NAME|FILE", help="A zoo name or a .keras file.")
@click.option("--diameter", type=float, show_default="estimated", help="The objects' width in pixels.")
@click.option(
    "--polarity",
    type=click.Choice(["bright", "dark", "both"]),
    show_default="estimated",
    help="The objects' sign.",
)
@click.option("--search-range", type=float, show_default="estimated", help="The longest step in pixels.")
@click.option("--memory", type=int, show_default="estimated", help="The most frames an object may go unseen.")
@click.option("--threshold", type=float, default=0.5, help="How probable a point must be to be kept.")
def predict(videos: tuple[Path, ...], output: Path | None, model: str, **options: Any) -> None:
    """Track the objects in TIFF stacks, image folders or movies."""
    from deeptrack_e2e.inference.tracking import track
    from deeptrack_e2e.tracks import check_tracks_output

    zoo.locate(model)
    outputs = _outputs(videos, output)
    for path in outputs:
        check_tracks_output(path, videos)
    failures = 0
    for video, path in zip(videos, outputs, strict=True):
        try:
            save(track(video, model, progress=True, **options), path)
        except (InputError, OSError) as error:
            click.ClickException(str(error)).show()
            failures += 1
    if failures:
        raise click.exceptions.Exit(1)


def save(tracks: "Tracks", path: Path) -> None:
    """Write the table, and say what was estimated in the options' terms."""
    tracks.save(path)
    used = tracks.settings
    if len(tracks):
        diameter = f"--diameter {used['diameter']:.1f} " if used["diameter"] else ""
        log.info(
            f"Used {diameter}--polarity {used['polarity']} --search-range {used['search_range']:.1f} "
            f"--memory {used['memory']} --threshold {used['threshold']:g} "
            f"(noise {used['noise']:.3g}, step {used['step']:.2g} px a frame)"
        )
    log.info("Wrote %d tracks of %d points to %s", tracks.count, len(tracks), path)


def _outputs(videos: tuple[Path, ...], output: Path | None) -> list[Path]:
    if output and len(videos) == 1 and not output.is_dir():
        return [output]
    folder = output or Path()
    names = [Path(os.path.abspath(video)) for video in videos]
    paths = [folder / f"{name.name if name.is_dir() else name.stem}.tracks.csv" for name in names]
    if len({str(path).casefold() for path in paths}) < len(paths):
        raise InputError(
            "two videos have one name, so their tracks would overwrite each other; run them apart"
        )
    if folder.suffix.lower() == ".csv" or folder.is_file():
        raise InputError(f"with several videos, -o is a folder; got {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    return paths
