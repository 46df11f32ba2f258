"""What `predict`, `link` and `edit` can write beside the tracks."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Any

import click

from deeptrack_e2e.cli.options import Command
from deeptrack_e2e.io.atomic import atomic, check_output
from deeptrack_e2e.io.statistics import write_statistics
from deeptrack_e2e.report.names import ENDINGS, beside

if TYPE_CHECKING:
    from deeptrack_e2e.analysis.summary import Results
    from deeptrack_e2e.tracks import Tracks

log = logging.getLogger("deeptrack_e2e")

_HELP = {
    "summary": "Print the diffusion constant or the growth, and write one row a track to",
    "report": "Write a page for viewing, checking and correcting the tracks to",
    "overlay": "Write the video with the tracks drawn on it to",
}

drift_option = click.option(
    "--drift/--no-drift",
    default=None,
    show_default="only on evidence",
    help="Remove the motion that the objects share from the statistics, or none of it.",
)


def extra_option(name: str) -> Callable[[Command], Command]:
    """Add --report, --overlay, or --summary with its --drift."""
    option = click.option(f"--{name}", is_flag=True, help=f"{_HELP[name]} NAME{ENDINGS[name]}.")
    return (lambda command: option(drift_option(command))) if name == "summary" else option


def extra_options(command: Command) -> Command:
    """Add them all."""
    for name in reversed(_HELP):
        command = extra_option(name)(command)
    return command


@dataclass(frozen=True)
class Extras:
    """The extra outputs that were asked for."""

    wanted: tuple[str, ...] = ()
    drift: bool | None = None

    @classmethod
    def take(cls, options: dict[str, Any]) -> Extras:
        """Remove the keywords of `extra_options` from a command's own."""
        return cls(tuple(name for name in _HELP if options.pop(name, False)), options.pop("drift", None))

    @property
    def need_video(self) -> bool:
        return any(name != "summary" for name in self.wanted)

    def with_existing(self, output: Path) -> Extras:
        """Also those that lie beside the tracks at `output`."""
        return replace(
            self, wanted=tuple(n for n in _HELP if n in self.wanted or beside(output, n).is_file())
        )

    def check(self, output: Path, inputs: Iterable[Path] = ()) -> None:
        """Refuse, before any work, extras that can't be written beside the tracks at `output`."""
        inputs = list(inputs)
        for name in self.wanted:
            check_output(beside(output, name), inputs)

    def write(self, tracks: Tracks, output: Path, video: Path | None) -> None:
        """Write the extras beside the tracks at `output`. `video` is None if there are no images."""
        if self.wanted:
            from deeptrack_e2e.analysis.summary import Results

            self.write_results(Results(tracks, self.drift), output, video)

    def write_results(self, results: Results, output: Path, video: Path | None) -> None:
        """The same, from statistics that may have been worked out already."""
        for name in self.wanted:
            path = beside(output, name)
            if name == "summary":
                _summarise(results, output, path)
            elif name == "report":
                from deeptrack_e2e.report.html import save_report

                save_report(results, video, path, output.name)
            else:
                from deeptrack_e2e.report.movie import save_movie

                save_movie(results.tracks, video, path)
            log.info("Wrote the %s to %s", name, path)


def _summarise(results: Results, output: Path, path: Path) -> None:
    with atomic(path) as scratch:
        write_statistics(results.table, scratch)
    click.echo(f"{output.name}:\n{indent(results.text, '  ')}")
