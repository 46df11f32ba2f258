"""Zeiss's CZI files."""

from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e.data.calibration import Calibration, microns, seconds
from deeptrack_e2e.io.optional import require
from deeptrack_e2e.io.stack import Stack, parsing


class ZeissStack(Stack):
    """One scene. Scenes are positions, and the tiles of one are put together."""

    axes_are_certain = True

    def __init__(self, path: Path, position: int):
        czifile = require("czifile", "czi", f"reading {path}")
        with ExitStack() as on_failure, parsing(path, "a CZI file"):
            self._file = on_failure.enter_context(czifile.CziFile(path))
            scenes = list(self._file.scenes.values())
            self._image = image = scenes[min(position, len(scenes) - 1)]
            self._first = {a: at for a, at in zip(image.dims, image.start, strict=True) if a not in "YXS"}
            axes = "".join(axis if axis in "TZC" else "?" for axis in self._first)
            size = image.sizes
            sizes = [len(scenes), *(size[axis] for axis in self._first)]
            super().__init__(str(path), "P" + axes, sizes, (size["Y"], size["X"]), size.get("S", 1))
            self._tiles = self._tiles_by_plane()
            self._describe()
            on_failure.pop_all()

    def close(self) -> None:
        self._file.close()

    def read(self, index: tuple[int, ...]) -> np.ndarray:
        place = self._place(index)
        tiles = self._tiles.get(tuple(place.values()))
        if not tiles:
            raise EOFError("the frame is missing; leave it out with --frames")
        if len(tiles) == 1 and (plane := tiles[0].asimage(self._file)).bbox == self._image.bbox:
            return plane.asarray()
        return self._image(roi=self._image.bbox, **place).asarray()

    def stamp(self, index: tuple[int, ...]) -> float:
        time, stamps = self._place(index).get("T", 0), self._file.timestamps
        return stamps[time] if time < len(stamps) else np.nan

    def _place(self, index: tuple[int, ...]) -> dict[str, int]:
        return {axis: first + n for (axis, first), n in zip(self._first.items(), index[1:], strict=True)}

    def _tiles_by_plane(self) -> dict[tuple[int, ...], list[Any]]:
        """czifile would search all of them for each plane."""
        tiles = defaultdict(list)
        for entry in self._image.directory_entries:
            tiles[tuple(entry.start[entry.dims.index(axis)] for axis in self._first)].append(entry)
        return tiles

    def _describe(self) -> None:
        scales, source = self._image.coord_scales, "CZI metadata"
        depth, height, width = (microns(scales.get(axis), "m") for axis in "ZYX")
        self.calibration = Calibration.stated(source, height, width, seconds(scales.get("T"), "s"), depth)
        self.channel_names = list(self._image.channels)
        self.stamp_source = "" if self._file.timestamps is None else source
