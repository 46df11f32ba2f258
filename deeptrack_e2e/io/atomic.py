"""Outputs appear whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from deeptrack_e2e.errors import InputError


def check_output(path: Path, inputs: Iterable[Path] = (), suffix: str = "") -> None:
    """Refuse, before any work is done, an output that can't be written or is one of the inputs."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file name")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input; choose another output name")
    if not path.name.lower().endswith(suffix):
        raise InputError(f"{path} must end in {suffix}, the format that is written")
    try:
        TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"can't write {path}: {error.strerror}") from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same file name, which replaces `path` if the block succeeds."""
    with TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        scratch = Path(folder) / path.name
        yield scratch
        os.replace(scratch, path)
