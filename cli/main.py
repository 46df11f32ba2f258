"""The `e2e-track` entry point."""

import logging
import os
import sys
import warnings
from typing import Any

import click

from deeptrack_e2e._version import __version__
from deeptrack_e2e.cli.bias import bias
from deeptrack_e2e.cli.demo import demo
from deeptrack_e2e.cli.edit import edit
from deeptrack_e2e.cli.evaluate import evaluate
from deeptrack_e2e.cli.link import link
from deeptrack_e2e.cli.predict import predict
from deeptrack_e2e.cli.report import report
from deeptrack_e2e.cli.simulate import simulate
from deeptrack_e2e.cli.train import train
from deeptrack_e2e.cli.zoo import zoo
from deeptrack_e2e.errors import InputError, RangeWarning


class Commands(click.Group):
    """Turns what a user can put right into one line and a non-zero exit."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__)
def main() -> None:
    """Microscopy video in, tracks out, with nothing to tune."""
    # Frames and windows already run on every core, and these libraries' own threads would only compete.
    for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")
    log = logging.getLogger("deeptrack_e2e")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stderr)], False
    log.setLevel(logging.INFO)
    warnings.simplefilter("always", RangeWarning)
    warnings.showwarning = lambda message, *_, **__: log.warning("Warning: %s", message)


for command in (predict, train, link, evaluate, report, edit, simulate, bias, zoo, demo):
    main.add_command(command)
