"""The `e2e-track` entry point."""

import atexit
import codecs
import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import click

from deeptrack_e2e._version import __version__
from deeptrack_e2e.cli.analyze import analyze
from deeptrack_e2e.cli.batch import expanded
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

_SHELL_EXPANDS = os.name != "nt"
_IN_ASCII = {"µ": "u", "²": "^2", "³": "^3", "±": "+/-", "×": "x", "α": "alpha"}  # noqa: RUF001


class Commands(click.Group):
    """Turns what a user can put right into one line and a non-zero exit."""

    def main(self, args: Sequence[str] | None = None, *others: Any, **keywords: Any) -> Any:
        codecs.register_error("spelled", _spelled)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="spelled")
        # On Windows, Click would expand every pattern, also one that names the frames of one video.
        keywords.setdefault("windows_expand_args", False)
        return super().main(args, *others, **keywords)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, words = super().resolve_command(ctx, args)
        if command and not _SHELL_EXPANDS:
            words = list(map(os.path.expanduser, words))
            if any(parameter.nargs == -1 for parameter in command.params):
                words = [path for word in words for path in expanded(word)]
        return name, command, words

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error


def _spelled(error: UnicodeError) -> tuple[str, int]:
    """What is printed for characters that the console doesn't have."""
    assert isinstance(error, UnicodeEncodeError)
    missing = error.object[error.start : error.end]
    return "".join(_IN_ASCII.get(letter, ascii(letter)[1:-1]) for letter in missing), error.end


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__)
def main() -> None:
    """Microscopy video in, tracks out, with nothing to tune."""
    # Frames and windows already run on every core, and these libraries' own threads would only compete.
    for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")
    # Looking for cycles among the libraries' objects, as they load and at exit, takes a tenth of a short run.
    gc.set_threshold(30_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("deeptrack_e2e")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stderr)], False
    log.setLevel(logging.INFO)
    click.get_current_context().call_on_close(log.handlers.clear)
    warnings.simplefilter("always", RangeWarning)
    warnings.showwarning = lambda message, *_, **__: log.warning("Warning: %s", message)


for command in (predict, train, link, analyze, evaluate, report, edit, simulate, bias, zoo, demo):
    main.add_command(command)
