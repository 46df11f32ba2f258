"""Folders and globs of images."""

import glob
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.readers.images import ImageStack
from deeptrack_e2e.io.readers.names import arrange
from deeptrack_e2e.io.readers.tiff import open_tiff
from deeptrack_e2e.io.stack import Stack, parsing
from deeptrack_e2e.io.suffixes import IMAGES, TIFFS


class FolderStack(Stack):
    """Image files along `axes`. Each may have channels or depth of its own."""

    def __init__(self, paths: Sequence[Path] | np.ndarray, name: str, axes: str = "T"):
        self._paths = np.asarray(paths, object)
        self._path = self._paths.flat[0]
        self._open = self._first = first = _open_image(self._path)
        first.close()
        self._path = None
        self._inner = [n for n, size in enumerate(first.sizes) if size > 1]
        inner = "".join(first.axes[n] for n in self._inner)
        if set(inner) & set(f"T?{axes}"):
            raise InputError(
                f"{first.name} is a stack of {max(first.sizes)} frames; give the file, not its folder"
            )
        sizes = (*self._paths.shape, *(first.sizes[n] for n in self._inner))
        super().__init__(name, axes + inner, sizes, first.shape, first.colours)
        self.calibration, self.channel_names = first.calibration, first.channel_names

    def close(self) -> None:
        self._open.close()

    def read(self, index: tuple[int, ...]) -> np.ndarray:
        return self._plane(index, labels=False)

    def read_labels(self, index: tuple[int, ...]) -> np.ndarray:
        return self._plane(index, labels=True)

    def _plane(self, index: tuple[int, ...], labels: bool) -> np.ndarray:
        path = self._paths[index[: self._paths.ndim]]
        if path != self._path:
            self.close()
            self._path = None
            self._open, self._path = _open_image(path), path
        if [size for size in self._open.sizes if size > 1] != list(self.sizes[self._paths.ndim :]):
            raise InputError(f"{path} doesn't have the same number of planes as {self._first.name}")
        within = iter(index[self._paths.ndim :])
        place = tuple(next(within) if size > 1 else 0 for size in self._open.sizes)
        with parsing(path, "an image"):
            return self._open.read_labels(place) if labels else self._open.read(place)


def open_folder(source: Path) -> Stack:
    """The images in a folder, or those that match a pattern, arranged by their names."""
    paths, axes, channel_names = arrange(images_in(source), str(source), chosen=not source.is_dir())
    stack = FolderStack(paths, str(source), axes)
    stack.channel_names = channel_names or stack.channel_names
    return stack


def images_in(source: Path) -> list[Path]:
    """The images of the commonest type in a folder or a glob."""
    files = source.iterdir() if source.is_dir() else map(Path, glob.glob(str(source), recursive=True))
    images = [p for p in files if p.suffix.lower() in (*IMAGES, *TIFFS) and not p.name.startswith(".")]
    if not images:
        problem = "holds no images" if source.is_dir() else "does not exist, and matches no images"
        raise InputError(f"{source} {problem} (TIFF, PNG, JPEG, BMP, GIF or PGM)")
    # Between equal numbers, TIFFs are the data and the others their previews.
    counts = Counter(path.suffix.lower() for path in images)
    suffix = max(counts, key=lambda kind: (counts[kind], kind in TIFFS, kind))
    return [path for path in images if path.suffix.lower() == suffix]


def _open_image(path: Path) -> Stack:
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    return open_tiff(path) if path.suffix.lower() in TIFFS else ImageStack(path)
