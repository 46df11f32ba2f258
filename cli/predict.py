"""`e2e-track predict`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from deeptrack_e2e.cli.batch import check_not_frames, closing_table, paths_in, request_of, without_own_masks
from deeptrack_e2e.cli.extras import Extras, beside
from deeptrack_e2e.cli.linking_options import linking_options
from deeptrack_e2e.cli.results import Result, overwrite_option
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.atomic import check_output
from deeptrack_e2e.runtime import registry

log = logging.getLogger("deeptrack_e2e")
_PATH = click.Path(path_type=Path)
_CONNECTING_SECONDS = 10


@click.command()
@click.argument("videos", metavar="VIDEO...", nargs=-1, required=True, type=_PATH)
@click.option(
    "-o", "--output", type=_PATH, show_default="NAME.tracks.csv", help="The tracks, or a folder for them."
)
@click.option(
    "--model", metavar="NAME|FILE", show_default=registry.DEFAULT, help="A zoo name or a .keras file."
)
@click.option(
    "--segmenter",
    metavar="cellpose|stardist|FILE.py:NAME",
    help="Find the cells with this package, or a function from an image to labels.",
)
@click.option("--segmenter-model", metavar="NAME|PATH", help="Cellpose's or StarDist's model.")
@click.option("--diameter", type=float, show_default="estimated", help="The objects' width in pixels.")
@click.option(
    "--polarity",
    type=click.Choice(["bright", "dark", "both"]),
    show_default="estimated",
    help="The particles' sign.",
)
@click.option("--threshold", type=float, show_default="0.5", help="How probable a point must be to be kept.")
@click.option(
    "--apr-error",
    type=float,
    show_default="the model's",
    help="For a graph network: how far the image may vary within a node, in units of its noise.",
)
@linking_options
@click.option("--no-masks", is_flag=True, help="Don't keep a cell model's masks in NAME.masks.tif.")
@overwrite_option
@click.option(
    "--settings-from", type=_PATH, metavar="RESULT", help="Use the model and estimates of these tracks."
)
@click.option("--preview", is_flag=True, help="Only draw what is found in three frames, in NAME.preview.png.")
@click.option("--redo", is_flag=True, help="In a batch, also track the videos that are finished.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
def predict(
    videos: tuple[Path, ...],
    output: Path | None,
    preview: bool,
    redo: bool,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Track the particles or cells in videos.

    With several, -o and --masks are folders, finished videos are skipped, and a bad one stops no other.
    """
    from deeptrack_e2e.api.tracking import track_many

    extras = Extras.take(options)
    writing = {name: options.pop(name) for name in ("format", "masks", "no_masks", "overwrite")}
    videos = without_own_masks(videos)
    check_not_frames(videos)
    if preview:
        return _preview(videos, output, options)
    results = _results(videos, output, extras, options, **writing)
    requests = {video: request_of(video, options) for video in videos}
    batch = len(videos) > 1 or results[videos[0]].tracks.parent == output
    settings = {
        video: results[video].finished(requests[video]) if batch and not redo else None for video in videos
    }
    waiting = [video for video in videos if not settings[video]]
    for video in waiting:
        results[video].guard_input(video, options)
    if len(waiting) < len(videos):
        log.info(
            "Skipped %d finished of %d videos; --redo tracks them again",
            len(videos) - len(waiting),
            len(videos),
        )
    with _cluster(scheduler) as client:
        for video, outcome in zip(
            waiting, track_many(waiting, progress=True, client=client, **options), strict=True
        ):
            try:
                if isinstance(outcome, Exception):
                    raise outcome
                settings[video] = results[video].write(outcome, video, request=requests[video])
            except (InputError, OSError) as error:
                if len(videos) == 1:
                    raise
                click.ClickException(str(error)).show()
    if len(videos) > 1:
        click.echo(closing_table(settings))
    if not all(settings.values()):
        raise click.exceptions.Exit(1)


def _results(
    videos: tuple[Path, ...],
    output: Path | None,
    extras: Extras,
    options: dict[str, Any],
    *,
    format: str | None,
    masks: Path | None,
    no_masks: bool,
    overwrite: bool,
) -> dict[Path, Result]:
    """Each video's outputs, once they are known to be possible."""
    from deeptrack_e2e.api.networks import chosen_model, load_network
    from deeptrack_e2e.assembly.options import Options
    from deeptrack_e2e.data.spec import CellSpec
    from deeptrack_e2e.io.formats import holds_masks, is_tracks_folder, suffix_of

    model = chosen_model(options["model"], Options.split(**options)[0])
    registry.locate(model)
    has_masks = isinstance(load_network(model).spec, CellSpec)
    if masks and not has_masks:
        raise InputError(f"{model} finds points and no masks; for cells, give --model cells or --model yeast")
    one_file = len(videos) == 1 and output and (not output.is_dir() or is_tracks_folder(output, format))
    paths = (
        [output] if one_file and output else paths_in(output or Path(), videos, f".tracks{suffix_of(format)}")
    )
    stacks: list[Any] = [masks] * len(videos)
    if masks and (len(videos) > 1 or masks.is_dir()):
        stacks = paths_in(masks, videos, ".masks.tif")
    elif has_masks and not (masks or no_masks):
        stacks = [None if holds_masks(path, format) else beside(path, "masks") for path in paths]
    results = {
        video: Result(path, format, stack, extras, overwrite)
        for video, path, stack in zip(videos, paths, stacks, strict=True)
    }
    inputs = [*videos, *(Path(options[name]) for name in ("roi", "model") if options[name])]
    for result in results.values():
        result.check(inputs)
    return results


def _preview(videos: tuple[Path, ...], output: Path | None, options: dict[str, Any]) -> None:
    from deeptrack_e2e.api.preview import preview

    if output and len(videos) == 1 and output.suffix.lower() == ".png":
        paths = [output]
    else:
        folder = output.parent if output and output.suffix and not output.is_dir() else output
        paths = paths_in(folder or Path(), videos, ".preview.png")
    for video, path in zip(videos, paths, strict=True):
        check_output(path, videos)
        for message in preview(video, path, **options):
            log.warning("Warning: %s", message)
        log.info("Wrote %s. Leave out --preview to track the whole video.", path)


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    from deeptrack_e2e.io.optional import require

    distributed = require("distributed", "dask", "--scheduler")
    try:
        client = distributed.Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}") from error
    with client:
        if not client.nthreads():
            log.info("Waiting for a worker to join %s", address)
            client.wait_for_workers(1)
        try:
            yield client
        except (distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
            raise InputError(f"the cluster failed: {str(error).splitlines()[0]}") from error
