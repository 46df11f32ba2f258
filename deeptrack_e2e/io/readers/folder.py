"""Folders, globs and lists of image files."""

import glob
import logging
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np

from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.axes import MOST_CHANNELS
from deeptrack_e2e.io.readers.images import ImageStack
from deeptrack_e2e.io.readers.names import arrange, counts_time
from deeptrack_e2e.io.readers.numbering import timed_by_names
from deeptrack_e2e.io.readers.parts import JoinedStack
from deeptrack_e2e.io.readers.tiff import open_tiff
from deeptrack_e2e.io.stack import Stack, parsing
from deeptrack_e2e.io.suffixes import IMAGES, TIFFS

log = logging.getLogger("deeptrack_e2e")

_TYPES = dict.fromkeys(TIFFS, ".tif") | {".jpeg": ".jpg"}
_PART = re.compile(r"(?i)(?<![a-z])(part|chunk)[-_ ]?\d")


class FolderStack(Stack):
    """Image files along `axes`. Each may have other axes of its own."""

    def __init__(self, paths: Sequence[Path] | np.ndarray, name: str, axes: str):
        self._paths = np.asarray(paths, object)
        self._open = self._first = first = _open_image(self._paths.flat[0])
        self.close()
        inner = [n for n, size in enumerate(first.sizes) if size > 1]
        letters = axes + "".join(first.axes[n] for n in inner)
        if set(letters[len(axes) :]) & set(axes) - {"?"}:
            raise InputError(f"{first.name} is a stack of {max(first.sizes)} frames; give that file alone")
        sizes = (*self._paths.shape, *(first.sizes[n] for n in inner))
        super().__init__(name, letters, sizes, first.shape, first.colours)
        self.calibration, self.channel_names = first.calibration, first.channel_names
        self.stamp_source = first.stamp_source

    def close(self) -> None:
        self._open.close()
        self._path: Path | None = None

    def read(self, index: tuple[int, ...]) -> np.ndarray:
        image, place = self._locate(index)
        with parsing(image.name, "an image"):
            return image.read(place)

    def read_labels(self, index: tuple[int, ...]) -> np.ndarray:
        image, place = self._locate(index)
        with parsing(image.name, "an image"):
            return image.read_labels(place)

    def read_block(self, index: tuple[int, ...], axis: int, block: tuple[slice, ...]) -> np.ndarray | None:
        if axis < self._paths.ndim:
            return None
        image, place = self._locate(index)
        inner = [n for n, size in enumerate(image.sizes) if size > 1][axis - self._paths.ndim]
        with parsing(image.name, "an image"):
            return image.read_block(place, inner, block) if image.shape == self.shape else None

    def stamp(self, index: tuple[int, ...]) -> float:
        image, place = self._locate(index)
        return image.stamp(place) if image.stamp_source else np.nan

    def _locate(self, index: tuple[int, ...]) -> tuple[Stack, tuple[int, ...]]:
        path = self._paths[index[: self._paths.ndim]]
        if path != self._path:
            self.close()
            self._open, self._path = _open_image(path), path
        if [size for size in self._open.sizes if size > 1] != list(self.sizes[self._paths.ndim :]):
            raise InputError(f"{path} doesn't have the same number of planes as {self._first.name}")
        within = iter(index[self._paths.ndim :])
        return self._open, tuple(next(within) if size > 1 else 0 for size in self._open.sizes)


class _NumberedFiles(FolderStack):
    """Files that were ordered by their names, which also tell their times unless they have stamps."""

    def calibration_along(self, index: tuple[int, ...], axis: int) -> Calibration:
        stamped = super().calibration_along(index, axis)
        if stamped is not self.calibration or axis >= self._paths.ndim:
            return stamped
        paths = (self._paths[place[: self._paths.ndim]] for place in self.along(index, axis))
        return timed_by_names(stamped, [str(path.with_suffix("")) for path in paths])


def open_folder(source: Path, position: int = 0) -> Stack:
    """The images in a folder, or those that match a pattern, arranged by their names."""
    images, name = images_in(source), str(source)
    typical = _typical(images, position)
    if _is_whole_set(typical, images, name):
        return typical
    movies = _is_movie(typical)
    paths, axes, channel_names = arrange(images, name, not source.is_dir(), movies)
    stack = _as_one_movie(paths, name, axes) if movies and axes[0] == "T" else None
    stack = stack or _NumberedFiles(paths, name, axes)
    stack.channel_names = channel_names or stack.channel_names
    return stack


def open_list(paths: list[Path], position: int = 0) -> Stack:
    """Images, or the parts of a movie, in the order given."""
    name, typical = "the list of images", _typical(paths, position)
    if _is_whole_set(typical, paths, name):
        return typical
    return (
        _joined(np.array(paths, object), name, "T") if _is_movie(typical) else FolderStack(paths, name, "T")
    )


def images_in(source: Path) -> list[Path]:
    """The images of the commonest type in a folder or a glob, and others that fill gaps in their series."""
    files = source.iterdir() if source.is_dir() else map(Path, glob.glob(str(source), recursive=True))
    images = [p for p in files if p.suffix.lower() in (*IMAGES, *TIFFS) and not p.name.startswith(".")]
    images.sort(key=lambda path: (_split(path), path))
    if not images:
        problem = "holds no images" if source.is_dir() else "does not exist, and matches no images"
        raise InputError(f"{source} {problem} (TIFF, PNG, JPEG, BMP, GIF or PGM)")
    types = [_TYPES.get(path.suffix.lower(), path.suffix.lower()) for path in images]
    # Between equal numbers, TIFFs are the data and the others their previews.
    counts = Counter(types)
    commonest = max(counts, key=lambda kind: (counts[kind], kind in TIFFS, kind))
    main = [path for path, kind in zip(images, types, strict=True) if kind == commonest]
    if len(counts) == 1:
        return main
    taken = {_split(path) for path in main}
    patterns = {words for words, numbers in taken if numbers}
    others = {key: path for path in images if (key := _split(path)) not in taken and key[0] in patterns}
    return [*main, *others.values()]


def _split(path: Path) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """The words and the numbers of a name."""
    parts = re.split(r"(\d+)", str(path.with_suffix("")))
    return tuple(parts[::2]), tuple(map(int, parts[1::2]))


def _typical(paths: list[Path], position: int) -> Stack:
    """A file that is no stray. It stays open if it has others with it."""
    stack = _open_image(paths[(len(paths) - 1) // 2], position)
    if len(stack.files) < 2:
        stack.close()
    return stack


def _is_whole_set(stack: Stack, paths: list[Path], name: str) -> bool:
    """Whether these files are an OME set, all of which `stack` reads."""
    if len(stack.files) > 1 and {path for path in stack.files if path.exists()} != set(paths):
        stack.close()
        raise InputError(
            f"{name} is not one whole OME or Micro-Manager set; give a file such as {stack.name}, "
            "and choose with --position, --channel or --frames"
        )
    return len(stack.files) > 1


def _is_movie(stack: Stack) -> bool:
    """Whether a file has frames of its own. Its writer may have given them another name, or none."""
    long = {axis: size for axis, size in zip(stack.axes, stack.sizes, strict=True) if size > 1}
    stem = Path(stack.name).stem
    if "T" in long or (len(long) == 1 and _PART.search(stem)):
        return True
    unnamed = long.keys() == {"C"} and long["C"] > MOST_CHANNELS and not stack.channel_names
    return ("?" in long or unnamed) and not counts_time(stem)


def _joined(paths: np.ndarray, name: str, axes: str) -> JoinedStack:
    parts = [FolderStack(paths[n, ...], name, axes[1:]) for n in range(len(paths))]
    own = parts[0].axes[len(axes) - 1 :]
    if not own:
        raise InputError(f"{name} holds both single images and stacks; give one kind as a quoted glob")
    return JoinedStack(parts, name, len(axes) - 1 + max(own.find("T" if "T" in own else "?"), 0))


def _as_one_movie(paths: np.ndarray, name: str, axes: str) -> Stack | None:
    """None if the files are volumes. Videos of their own are refused, and so is a movie that lacks a part."""
    files = [row.flat[0] for row in paths[:, None]]
    words, numbers = zip(*map(_split, files), strict=True)
    with closing(_joined(paths, name, axes)) as stack:
        if not _PART.search(files[-1].stem):
            if stack.repeats():
                return None
            if not (all(numbers[1:]) and len(set(words[1:])) <= 1 and stack.is_continuous()):
                raise InputError(
                    f"{name} holds separate videos, such as {files[0].name} and {files[1].name}; give the "
                    "files themselves, or name them part1, part2, ... if they are one movie"
                )
    if (gap := _first_gap(numbers, stack.lengths)) is not None:
        raise InputError(f"{name} lacks the part of its movie that follows {files[gap].name}")
    if len(files) > 1:
        log.info("%s: %d files are read as one movie of %d frames.", name, len(files), stack.sizes[0])
    return stack


def _first_gap(numbers: Sequence[tuple[int, ...]], lengths: list[int]) -> int | None:
    """The part before a missing one, if they are counted or named after their first frames."""
    steps = np.array([_step(*pair) for pair in pairwise(numbers)])
    if (steps == lengths[:-1]).any():
        skips = steps > lengths[:-1]
    else:
        # Times of day rise by more.
        skips = (steps > 1) & (steps < 40) & (1 in steps or steps.tolist() == [2])
    return int(skips.argmax()) if skips.any() else None


def _step(before: tuple[int, ...], after: tuple[int, ...]) -> int:
    pairs = zip(before, after, strict=True) if len(before) == len(after) else ()
    return next((b - a for a, b in pairs if a != b), 1)


def _open_image(path: Path, position: int = 0) -> Stack:
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    return open_tiff(path, position) if path.suffix.lower() in TIFFS else ImageStack(path)
