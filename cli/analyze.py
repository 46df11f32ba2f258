"""`e2e-track analyze`."""

import logging
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deeptrack_e2e.cli.extras import drift_option
from deeptrack_e2e.cli.results import overwrite_option
from deeptrack_e2e.errors import InputError

if TYPE_CHECKING:
    from deeptrack_e2e.experiment.inputs import Input
    from deeptrack_e2e.experiment.run import Results
    from deeptrack_e2e.experiment.sample import Options

_PATH, _FILE = click.Path(path_type=Path), click.Path(exists=True, path_type=Path)
_POSITIVE = click.FloatRange(0, min_open=True)


@click.command()
@click.argument("tracks", nargs=-1, type=_PATH)
@click.option("-o", "--output", type=_PATH, default="analysis", help="The folder.")
@click.option("--conditions", type=_FILE, show_default="by folder", help="A table of file and condition.")
@click.option("--add", metavar="NAME", multiple=True, help="An analysis, beside those that fit the data.")
@click.option("--only", metavar="NAME", multiple=True, help="An analysis, in place of those that fit.")
@click.option("--pixel-size", type=float, show_default="the file's", help="A pixel's side in µm.")
@click.option(
    "--voxel-depth", type=float, show_default="the file's", help="The distance between slices in µm."
)
@click.option("--fps", type=float, show_default="the file's", help="Frames a second.")
@click.option("--interval", metavar="TIME", help="The time between frames, such as 50ms or 10min.")
@click.option("--min-length", type=int, help="Keep tracks with this many points.")
@click.option("--min-size", type=float, help="Keep tracks with this size in pixels or voxels, or more.")
@click.option("--max-size", type=float, help="The same, or less.")
@click.option("--min-score", type=float, help="Keep tracks with this mean score.")
@click.option("--roi", metavar="Y0:Y1,X0:X1|MASK", help="Keep tracks in a box, or an image of a region.")
@click.option("--margin", type=float, help="Keep tracks that stay this many pixels from the border.")
@drift_option
@click.option("--fiducials", metavar="auto|ID,ID", help="Remove the drift of these stuck objects.")
@click.option("--depth-of-field", type=_POSITIVE, help="The thickness in µm in which molecules are detected.")
@click.option("--states", type=int, show_default="from the data", help="The number of diffusive states.")
@click.option("--bleach-time", type=_POSITIVE, help="The mean time to bleaching in seconds, or else frames.")
@click.option(
    "--video", type=_PATH, multiple=True, help="The video for intensities, once for each of TRACKS."
)
@click.option("--aperture", type=float, show_default="from the spots", help="Its radius in pixels.")
@click.option("--toward", type=float, default=0.0, help="The angle for directedness: 0 is right, 90 is up.")
@click.option("--bead-radius", type=_POSITIVE, help="In µm, for the moduli.")
@click.option("--temperature", type=float, default=25.0, help="In °C, for the moduli.")
@click.option("--position-noise", type=float, default=0.0, help="That of a stuck bead in µm, for the moduli.")
@click.option("--partner", type=_FILE, multiple=True, help="The other colour, once for each of TRACKS.")
@click.option("--beads", type=_FILE, nargs=2, help="The tracks of beads in this colour and in the other.")
@click.option(
    "--distance", type=_POSITIVE, show_default="2 px", help="Between partners, in µm or else pixels."
)
@click.option("--nucleus", type=int, metavar="CHANNEL", help="The channel that marks nuclei within cells.")
@overwrite_option
def analyze(
    tracks: tuple[Path, ...], output: Path, conditions: Path | None, overwrite: bool, **given: Any
) -> None:
    """Make tables, figures and a page from tracks, and compare conditions.

    TRACKS are files from this or another tracker, or folders of them. The analyses are diffusion, drift,
    moduli, jumps, states, residence, photometry, together, growth, cycles, pedigree, intensities, runs,
    directions and summary.
    """
    from deeptrack_e2e.experiment import folder, run
    from deeptrack_e2e.experiment.inputs import find_inputs
    from deeptrack_e2e.experiment.page import PAGE

    others = [*given["partner"], *(given["beads"] or ())]
    inputs = find_inputs(tracks, conditions, others)
    for name in ("video", "partner"):
        inputs = _paired(inputs, tracks, name, given.pop(name))
    folder.check_folder(output, inputs, overwrite)
    results = run.analyze(inputs, _options(given))
    files = [conditions, *others, *(each.partner for each in inputs)]
    files += [file for sample in results.samples for file in sample.files]
    folder.write_folder(output, results, list(filter(None, files)), overwrite)
    _say(results)
    logging.getLogger("deeptrack_e2e").info("Wrote the tables, the figures and %s to %s", PAGE, output)


def _paired(inputs: list[Input], tracks: tuple[Path, ...], name: str, paths: tuple[Path, ...]) -> list[Input]:
    """With a file for each, in the order of the command line."""
    if not paths:
        return inputs
    order = [path.resolve() for path in tracks] if len(inputs) > 1 else [inputs[0].path.resolve()]
    if len(paths) != len(inputs) or {each.path.resolve() for each in inputs} != set(order):
        raise InputError(f"give --{name} once for each file of tracks, or as a column of --conditions")
    own: list[dict[str, Any]] = [{name: paths[order.index(each.path.resolve())]} for each in inputs]
    return [replace(each, **more) for each, more in zip(inputs, own, strict=True)]


def _options(given: dict[str, Any]) -> Options:
    from deeptrack_e2e.analysis.filters import Filters
    from deeptrack_e2e.experiment.sample import Options

    filters = Filters(**{field.name: given.pop(field.name) for field in fields(Filters)})
    calibration = {
        name: value
        for name in ("pixel_size", "voxel_depth", "fps", "interval")
        if (value := given.pop(name)) is not None
    }
    return Options(filters=filters, calibration=calibration, **given)


def _say(results: Results) -> None:
    """With many videos, their own remarks are left to the page, but for those that were left out."""
    from deeptrack_e2e.experiment.page import replication, stated

    for section in results.sections:
        for video, note in section.notes:
            if len(results.samples) == 1:
                click.echo(f"{section.analysis.title}: {note}")
            elif note.startswith("Left out"):
                click.echo(f"{section.analysis.title} of {video}: {note}")
    click.echo(replication(results))
    if len(results.conditions):
        click.echo(stated(results.conditions).to_string(index=False))
