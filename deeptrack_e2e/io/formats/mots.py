"""MOTS text: `frame id class height width mask`, with the mask as COCO's run lengths."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats import record
from deeptrack_e2e.io.formats.labels import tracks_in
from deeptrack_e2e.io.formats.painting import painted
from deeptrack_e2e.io.formats.table import check_flat, check_frames_from_zero, ids_from_one
from deeptrack_e2e.io.optional import require
from deeptrack_e2e.io.stack import check_size, parsing

# MOTSChallenge scores pedestrians alone, so that is what every object is called.
_PEDESTRIAN, _IGNORED = 2, 10


def write(tracks: TrackGraph, path: Path) -> None:
    coco = require("pycocotools.mask", "mots", "writing MOTS")
    check_frames_from_zero(tracks, "MOTS")
    check_flat(tracks, "MOTS")
    tracks = ids_from_one(tracks)
    numbers = np.unique(tracks.columns["frame"]).tolist()
    with path.open("w", encoding="ascii") as file:
        for number, frame in zip(numbers, painted(tracks, tracks.columns["particle"], numbers), strict=True):
            height, width = frame.shape
            for label, runs in _run_lengths(frame):
                encoded = coco.frPyObjects({"size": [height, width], "counts": runs}, height, width)
                file.write(
                    f"{number + 1} {label} {_PEDESTRIAN} {height} {width} {encoded['counts'].decode()}\n"
                )
    record.write_sidecar(record.with_lineage(tracks), path)


def read(path: Path) -> TrackGraph:
    record.check_whole(path)
    instances = Instances(path)
    frames = ((number, instances.frame(number)) for number in instances.numbers)
    return record.restored(tracks_in(frames, instances.shape, str(path)), record.read_sidecar(path))


class Instances:
    """A MOTS file's frames, numbered from 0. MOTSChallenge's own count from 1, and KITTI's from 0."""

    def __init__(self, path: Path, first: int | None = None):
        self._objects: dict[int, list[tuple[int, str]]] = defaultdict(list)
        shapes = set()
        for line in filter(str.strip, path.read_text(encoding="utf-8-sig").splitlines()):
            frame, label, kind, height, width, runs = line.split()
            self._objects[int(frame)].append((-1 if int(kind) == _IGNORED else int(label), runs))
            shapes.add((int(height), int(width)))
        if len(shapes) != 1:
            raise InputError(f"{path} must have masks of one size; it has {len(shapes)} sizes")
        self.name, self.shape = str(path), shapes.pop()
        self._first = min(*self._objects, 1) if first is None else first
        self.numbers = [number - self._first for number in sorted(self._objects)]
        check_size(self.name, [max(self.numbers[-1], 0) + 1], self.shape)

    def frame(self, number: int) -> np.ndarray:
        """Each pixel's id, with -1 where objects were not annotated."""
        flat = np.zeros(math.prod(self.shape), np.int64)
        for label, text in self._objects.get(number + self._first, ()):
            with parsing(self.name, "MOTS text"):
                runs = _decoded(text)
                if sum(runs) != len(flat) or min(runs) < 0:
                    raise EOFError(f"a mask in frame {number + self._first} is incomplete")
            edges = list(accumulate(runs))
            for start, stop in zip(edges[::2], edges[1::2], strict=False):
                flat[start:stop] = label
        return np.ascontiguousarray(flat.reshape(self.shape, order="F"))


def _decoded(text: str) -> list[int]:
    """The run lengths in COCO's text. pycocotools gives only pixels, a whole frame of them for each mask.

    A character has five bits of a signed number, lowest first, and a sixth that says that more follow. From
    the fourth on, a number is the difference from the last run of its kind.
    """
    runs: list[int] = []
    value = bits = 0
    for character in text:
        code = ord(character) - ord("0")
        value, bits = value | (code & 31) << bits, bits + 5
        if not code & 32:
            value -= (code & 16) << (bits - 4)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = bits = 0
    return runs


def _run_lengths(frame: np.ndarray) -> Iterator[tuple[int, list[int]]]:
    """Every label's runs down the columns, from one pass over the frame."""
    flat = frame.ravel(order="F")
    edges = np.r_[0, np.flatnonzero(flat[1:] != flat[:-1]) + 1, flat.size]
    values = flat[edges[:-1]]
    order = np.argsort(values, kind="stable")
    labels, firsts = np.unique(values[order], return_index=True)
    for label, runs in zip(labels.tolist(), np.split(order, firsts[1:]), strict=True):
        if label:
            lengths = np.diff(np.r_[0, np.column_stack([edges[runs], edges[runs + 1]]).ravel(), flat.size])
            yield label, (lengths if lengths[-1] else lengths[:-1]).tolist()
