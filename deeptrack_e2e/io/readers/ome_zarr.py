"""OME-Zarr images, collections and plates, and plain Zarr arrays."""

from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e.data.calibration import Calibration, microns, seconds
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.optional import require
from deeptrack_e2e.io.readers.arrays import ArrayStack, ChunkedStack, letters_of
from deeptrack_e2e.io.stack import Stack, parsing


class ZarrStack(ChunkedStack):
    """Zarr fills in a chunk that is missing, and also leaves out one that is blank, as masks often are."""

    def __init__(self, array: Any, name: str = "the array", letters: str = ""):
        names = getattr(array.metadata, "dimension_names", ()) or ()
        super().__init__(array, name, letters or letters_of(names))
        self._strict = ArrayStack(array.with_config({"read_missing_chunks": False}), name, self.letters)
        self._lit: dict[tuple[int, ...], np.ndarray] = {}

    def read(self, index: tuple[int, ...]) -> np.ndarray:
        plane = self.read_labels(index)
        blank = self._lit_share(plane) == 0
        if blank.all() or (blank.any() and (blank & self._lit_at_other_times(index)).any()):
            from zarr.errors import ChunkNotFoundError

            try:
                self._strict.read(index[: len(self._outer)])
            except ChunkNotFoundError as error:
                raise EOFError("a chunk is missing; leave the frame out with --frames") from error
        return plane

    def read_labels(self, index: tuple[int, ...]) -> np.ndarray:
        return super().read(index[: len(self._outer)])

    def read_block(self, index: tuple[int, ...], axis: int, block: tuple[slice, ...]) -> np.ndarray | None:
        from zarr.errors import ChunkNotFoundError

        try:
            return self._strict.read_block(index, axis, block)
        except ChunkNotFoundError:
            return None  # Whole planes tell whether it is blank or lost.

    def _lit_share(self, plane: np.ndarray) -> np.ndarray:
        """For each chunk of a plane, the share of its pixels that aren't the fill value."""
        fill = self._array.fill_value or 0
        lit = np.atleast_3d(~np.isnan(plane) if np.isnan(fill) else plane != fill).any(axis=-1)
        rows, columns = (self._array.chunks[self.letters.index(axis)] for axis in "YX")
        bands = np.split(lit, range(rows, len(lit), rows))
        return np.array(
            [t.mean() for b in bands for t in np.split(b, range(columns, b.shape[1], columns), 1)]
        )

    def _lit_at_other_times(self, index: tuple[int, ...]) -> np.ndarray:
        place, axis = index[: len(self._outer)], self._axis
        key = place[:axis] + place[axis + 1 :]
        if key not in self._lit:
            places = list(self.along(place, axis)) if place else [place]
            planes = (ArrayStack.read(self, each) for each in places[:: len(places) // 5 + 1])
            self._lit[key] = np.max([self._lit_share(plane) for plane in planes], axis=0) > 0.9
        return self._lit[key]


class _OnePosition(ZarrStack):
    """An image that is one of several, and was opened for that reason."""

    def __init__(self, array: Any, name: str, letters: str, positions: int):
        super().__init__(array, name, letters)
        self.axes, self.sizes = self.axes + "P", (*self.sizes, positions)


def open_zarr(path: Path, position: int) -> Stack:
    """The finest level of the image at one position."""
    zarr = require("zarr", "zarr", f"reading {path}")
    with parsing(path, "an OME-Zarr"):
        root = zarr.open(path.absolute(), mode="r")
        if isinstance(root, zarr.Array):
            return ZarrStack(root, str(path))
        images = _images(root)
        if not images:
            raise InputError(f"{path} holds no OME-Zarr image; give the folder of one array in it")
        image = images[min(position, len(images) - 1)]
        scales = _ome(image)["multiscales"][0]
        # Before version 0.4 axes were bare names, and before 0.3 always these five.
        axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in scales.get("axes", "tczyx")]
        letters = letters_of([a["type"] if a.get("type") in ("time", "channel") else a["name"] for a in axes])
        stack = _OnePosition(image[scales["datasets"][0]["path"]], str(path), letters, len(images))
        stack.calibration = _calibration(scales, axes, letters)
        names = [channel.get("label") for channel in _ome(image).get("omero", {}).get("channels", [])]
        stack.channel_names = names if all(names) else []
        return stack


def _ome(group: Any) -> dict[str, Any]:
    """Version 0.5 keeps its metadata under one key."""
    attributes = group.attrs.asdict()
    return attributes.get("ome", attributes)


def _images(group: Any) -> list[Any]:
    metadata = _ome(group)
    if "multiscales" in metadata:
        return [group]
    members = metadata.get("plate", {}).get("wells") or metadata.get("well", {}).get("images") or []
    paths = [member["path"] for member in members] or sorted(
        filter(str.isdecimal, group.group_keys()), key=int
    )
    return [image for path in paths for image in _images(group[path])]


def _calibration(scales: dict[str, Any], axes: list[dict[str, Any]], letters: str) -> Calibration:
    steps = [
        step
        for level in (scales["datasets"][0], scales)
        for step in level.get("coordinateTransformations", [])
    ]
    factors = [step["scale"] for step in steps if "scale" in step]
    if not factors:
        return Calibration()
    scale = np.prod(factors, axis=0)
    stated = {
        letter: (size, axis.get("unit")) for letter, size, axis in zip(letters, scale, axes, strict=True)
    }
    depth, height, width = (microns(*stated.get(letter, (None, None))) for letter in "ZYX")
    interval = seconds(*stated.get("T", (None, None)))
    return Calibration.stated("OME-Zarr metadata", height, width, interval, depth)
