"""A video together with its tracked labels, as users and public benchmarks keep them."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e.data.video import Video
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats.ctc import track_file
from deeptrack_e2e.io.formats.labels import whole_labels, with_ignored
from deeptrack_e2e.io.formats.mots import Instances
from deeptrack_e2e.io.outlines import Outlines
from deeptrack_e2e.io.stack import parsing
from deeptrack_e2e.io.stills import image_files
from deeptrack_e2e.io.suffixes import IMAGES, TIFFS
from deeptrack_e2e.io.video import flat, open_labels, open_video

log = logging.getLogger("deeptrack_e2e")

Reader = Callable[[int], np.ndarray]


class Labels:
    """A label frame for each of a video's: int64 ids, 0 for background, and -1 where nothing is known."""

    def __init__(self, images: Video, read: Reader, name: str):
        self._images, self._read = images, read
        self.name, self.shape = name, images.shape

    def __len__(self) -> int:
        return len(self._images)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> np.ndarray:
        images = self._images
        frame = whole_labels(self._read(images.numbers[index]), self.name)
        if frame.shape != images.whole_shape:
            raise InputError(
                f"the labels in {self.name} have shape {frame.shape}, "
                f"but the frames of {images.name} have {images.whole_shape}"
            )
        frame = frame[images.box].astype(np.int64)
        return frame if images.region is None else np.where(images.region, frame, -1)


@contextmanager
def open_annotated(data: Any, labels: Any = None, **selection: Any) -> Iterator[tuple[Video, Labels]]:
    """Open a video and its labels, which are track ids. The keywords are those of `open_video`.

    Args:
        data: A video. Without `labels`, a sequence of the Cell Tracking Challenge or of MOTS.
        labels: A label stack, a Cell Tracking Challenge folder or a MOTS text file; or the masks of a few
            frames, as a file or a folder of files whose names end in the frame's number.
    """
    if labels is None:
        data, labels = _sequence(data)
    with ExitStack() as files:
        images = files.enter_context(flat(open_video(data, **selection)))
        annotations = Labels(images, *_reader(labels, images, files))
        annotations[0]
        yield images, annotations


def _reader(labels: Any, images: Video, files: ExitStack) -> tuple[Reader, str]:
    path = Path(labels) if isinstance(labels, str | PathLike) else None
    if path and path.is_dir() and (track_file(path) or (path / "SEG").is_dir()):
        return _outlines(path, images), str(path)
    if path and path.suffix.lower() == ".txt" and path.is_file():
        return _instances(path, images), str(path)
    if path and (painted := _painted_frames(path, images)):
        return partial(_painted, painted, images), str(path)
    stack = files.enter_context(_open_stack(labels, images.selection))
    # A stack of the selected frames alone is what `predict --frames --masks` writes.
    numbers = images.numbers if len(stack) == len(images) else range(images.whole_length)
    _check_length(stack.name, len(stack), len(numbers), images)

    def read(number: int) -> np.ndarray:
        frame = stack[numbers.index(number)]
        return with_ignored(frame, path) if path else frame

    return read, stack.name


def _painted_frames(path: Path, images: Video) -> dict[int, Path]:
    """Where there are masks of only some frames, a file for each, by the last number in its name."""
    files = image_files(path) if path.is_dir() else [path] * _is_one_image(path, images)
    if not 0 < len(files) < images.whole_length or len(files) == len(images):
        return {}
    painted: dict[int, Path] = {}
    for file in files:
        if not (numbers := re.findall(r"\d+", file.stem)):
            raise InputError(f"{file} must have the number of its frame in its name, as in mask-12.tif")
        if (number := int(numbers[-1])) >= images.whole_length:
            last = images.whole_length - 1
            raise InputError(f"{file} is named for frame {number}, but {images.name} has frames 0 to {last}")
        if painted.setdefault(number, file) != file:
            raise InputError(f"{painted[number]} and {file} are both named for frame {number}")
    log.info("%s has masks of frames %s, counted from 0.", path, ", ".join(map(str, sorted(painted))))
    return painted


def _is_one_image(path: Path, images: Video) -> bool:
    if path.suffix.lower() not in (*IMAGES, *TIFFS) or not path.is_file():
        return False
    with _open_stack(path, images.selection) as stack:
        return len(stack) == 1


def _painted(files: dict[int, Path], images: Video, number: int) -> np.ndarray:
    if number not in files:
        return np.zeros(images.whole_shape, "uint8")
    with open_labels(files[number]) as mask:
        return mask[0]


def _open_stack(labels: Any, selection: dict[str, Any]) -> Video:
    """Labels may have the video's depths and positions, or only those that were chosen."""
    try:
        return flat(open_labels(labels))
    except InputError:
        return open_labels(labels, z=selection.get("z"), position=selection.get("position"))


def _outlines(path: Path, images: Video) -> Reader:
    with parsing(path, "a Cell Tracking Challenge folder"):
        outlines = Outlines(path)
    _check_length(str(path), len(outlines.numbers), images.whole_length, images)
    if outlines.unoutlined:
        log.info("%s has no outlines in %d frames, so markers stand in for them.", path, outlines.unoutlined)
    return lambda number: outlines.frame(outlines.numbers[number])


def _instances(path: Path, images: Video) -> Reader:
    # The text counts frames as the images' names do.
    folder = Path(images.source or "")
    counts_from_zero = any(re.fullmatch("0+", image.stem) for image in folder.glob("0*"))
    with parsing(path, "MOTS text"):
        instances = Instances(path, 0 if counts_from_zero else None)
    _check_length(str(path), max(instances.numbers[-1] + 1, images.whole_length), images.whole_length, images)
    return instances.frame


def _check_length(name: str, length: int, wanted: int, images: Video) -> None:
    if length != wanted:
        raise InputError(f"{name} has labels for {length} frames, but {images.name} has {wanted}")


def _sequence(data: Any) -> tuple[Path, Path]:
    """The images and the labels of the one annotated sequence at or below a folder."""
    if not isinstance(data, str | PathLike):
        raise InputError("an array comes with no labels; give its tracked masks as labels")
    folder = Path(data)
    if not folder.exists():
        raise InputError(f"{folder} does not exist")
    named = folder.resolve().with_name(re.sub(r"_(GT|ST)$", "", folder.resolve().name) or "_")
    for depth in range(4 if folder.is_dir() else 0):
        folders = sorted(folder.glob("*/" * depth)) if depth else [named]
        found = [(images, labels) for images in folders if (labels := _labels_of(images))]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f"{folder} holds {len(found)} sequences; give one, such as {found[0][0]}")
    raise InputError(
        f"{folder} is not a sequence of the Cell Tracking Challenge or of MOTS, nor a folder of images "
        "beside their NAME-masks files; give its masks with --labels"
    )


def _labels_of(images: Path) -> Path | None:
    """Where the benchmarks keep the labels of a folder of images."""
    if not images.is_dir() or "instances" in images.parts[-2:]:
        return None
    name, above = images.name, images.absolute().parents
    places = [images.with_name(f"{name}_{kind}") for kind in ("GT", "ST")]
    if name in ("img1", "images") and not any(entry.is_dir() for entry in images.iterdir()):
        places += [above[0] / "instances", above[0] / "gt" / "gt.txt"]
    for root in list(above)[1:3]:
        places += [root / "instances" / name, root / "instances_txt" / f"{name}.txt"]
    return next((place for place in places if place.exists()), None)
