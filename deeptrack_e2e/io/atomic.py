"""Outputs appear whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from deeptrack_e2e.errors import InputError


def check_output(path: Path, inputs: Iterable[Path] = (), suffix: str = "") -> None:
    """Refuse, before any work is done, an output that can't be written or is one of the inputs."""
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder; give a file name")
    check_place(path, inputs)
    if not path.name.lower().endswith(suffix):
        raise InputError(f"{path} must end in {suffix}, the format that is written")


def check_place(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a place where a file or a folder can't be put, or would take that of an input."""
    try:
        if path.exists():
            for source in filter(os.path.exists, inputs):
                if any(path.samefile(place) for place in (source, *Path(source).resolve().parents)):
                    role = "is" if path.samefile(source) else "holds"
                    raise InputError(f"{path} {role} an input; choose another output name")
            if not os.access(path, os.W_OK):
                raise InputError(f"can't write {path}: it is read-only")
        with TemporaryFile(dir=path.parent, buffering=0) as probe:
            probe.write(b"\0")  # An empty file fits on a full disk.
    except OSError as error:
        raise InputError(f"can't write {path}: {error.strerror}") from error


@contextmanager
def atomic(path: Path, companions: Iterable[str] = ()) -> Iterator[Path]:
    """Yield a scratch path with the same name, which replaces `path` if the block succeeds.

    Args:
        companions: The names of further files that the block writes beside it.
    """
    try:
        with _staging(path.parent) as folder:
            scratch = folder / path.name
            yield scratch
            _replace(scratch, path)
            for name in companions:
                os.replace(scratch.with_name(name), path.with_name(name))
    except OSError as error:
        if error.filename and ".partial-" not in str(error.filename):
            raise
        # The scratch name means nothing to the user, and a full disk's error has no name at all.
        raise OSError(f"can't write {path}: {error.strerror or error}") from error


@contextmanager
def _staging(parent: Path) -> Iterator[Path]:
    """Not `tempfile`'s folder, which is its owner's alone: on Windows, files keep that when they move out."""
    folder = parent / f".partial-{os.urandom(6).hex()}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _replace(scratch: Path, path: Path) -> None:
    if not (scratch.is_dir() and path.is_dir()):
        os.replace(scratch, path)
        return
    # A folder can't take the place of one with files in it, so the earlier result steps aside first.
    earlier = scratch.with_name("earlier" if scratch.name != "earlier" else "former")
    try:
        os.replace(path, earlier)
        os.replace(scratch, path)
    finally:
        if not path.exists():
            os.replace(earlier, path)
