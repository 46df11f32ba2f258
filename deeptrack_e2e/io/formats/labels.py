"""Stacks of label masks in which an object's pixels hold its track's id."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.atomic import atomic, check_output
from deeptrack_e2e.io.formats import record
from deeptrack_e2e.io.formats.table import rows_by_frame
from deeptrack_e2e.io.lengths import with_stated
from deeptrack_e2e.io.suffixes import TIFFS
from deeptrack_e2e.io.video import open_labels

# Labels compress at least this well, and ImageJ's own reader takes no BigTIFF.
_BYTES_FOR_BIGTIFF = 16 * 2**32
_MOTS_IGNORED = 10000


def save_masks(tracks: TrackGraph, path: str | PathLike[str]) -> None:
    """Write a compressed TIFF, T, Y, X or T, Z, Y, X, with a frame for each of `tracks.frames`."""
    import tifffile

    path, frames = Path(path), tracks.label_frames()
    check_output(path, suffix=".tiff" if path.suffix.lower() == ".tiff" else ".tif")
    if tracks.masks is None or not tracks.frames:
        raise InputError("these tracks have no frames to write masks for")
    if tracks.columns["particle"].min(initial=1) < 1:
        raise InputError("the ids must start at 1 to be labels, as 0 is the background")
    shape, largest = (len(tracks.frames), *tracks.masks.shape), tracks.columns["particle"].max(initial=0)
    dtype = np.promote_types(np.uint16, np.min_scalar_type(largest))
    big = bool(np.prod(shape, dtype=float) * dtype.itemsize > _BYTES_FOR_BIGTIFF)
    deep = len(shape) == 4
    metadata: dict[str, Any] = {
        "axes": "TZYX" if deep else "TYX",
        "Info": json.dumps(record.with_lineage(tracks)),
    }
    calibration = Calibration.from_record(tracks.settings)
    size = calibration.spacing
    if "x" in size:
        metadata["unit"] = "um"
    if deep and "z" in size:
        metadata["spacing"] = size["z"]
    if calibration.frame_interval:
        metadata["finterval"] = calibration.frame_interval * tracks.frames.step
    # ImageJ's own layout has no integers wider than 16 bits.
    with (
        atomic(path) as scratch,
        tifffile.TiffWriter(scratch, bigtiff=big, imagej=dtype == np.uint16 and not big, ome=False) as file,
    ):
        file.write(
            chain.from_iterable(frames) if deep else frames,
            shape=shape, dtype=dtype, photometric="minisblack", metadata=metadata,
            compression="zlib", resolution=(1 / size["x"], 1 / size["y"]) if "x" in size else None,
        )  # fmt: skip


def read(path: Path) -> TrackGraph:
    """The tracks in a label stack, or in a folder of MOTS instance images."""
    found = read_record(path)
    with open_labels(path) as stack:
        numbers = stack.numbers
        frames = (with_ignored(frame, path) for frame in stack)
        tracks = tracks_in(zip(numbers, frames, strict=True), stack.shape, str(path))
    tracks.settings["frames"] = [numbers.start, numbers.stop, numbers.step]
    if stack.deep and not found:
        # Distances in 3D mean nothing without the voxel's sides.
        tracks = with_stated(tracks, stack.calibration)
    return record.restored(tracks, found)


def read_record(path: Path) -> record.Record:
    if path.suffix.lower() not in TIFFS or path.is_dir():
        return {}
    import tifffile

    with tifffile.TiffFile(path) as file:
        return record.loads((file.imagej_metadata or (file.shaped_metadata or [{}])[0]).get("Info"))


def tracks_in(frames: Iterable[tuple[int, np.ndarray]], shape: tuple[int, ...], name: str) -> TrackGraph:
    """A row and a mask for each label in each numbered frame."""
    found = ((number, *labelled) for number, frame in frames for labelled in masks_in(frame, name).items())
    return tracks_of(found, shape)


def tracks_of(objects: Iterable[tuple[int, int, Mask]], shape: tuple[int, ...]) -> TrackGraph:
    """Tracks from (frame, id, mask), at the masks' centroids."""
    rows, axes = [], "zyx"[-len(shape) :]

    def measured() -> Iterator[Mask]:
        for frame, particle, mask in objects:
            places = np.nonzero(mask.pixels)
            centre = (start + along.mean() for start, along in zip(mask.corner, places, strict=True))
            rows.append(
                (frame, particle, *centre, np.count_nonzero(mask.from_above().pixels), len(places[0]))
            )
            yield mask

    masks = Masks(shape, measured())
    names = "frame", "particle", *axes, "area", "volume"
    table = np.array(rows, [(name, "f8" if name in axes else "i8") for name in names])
    columns = {name: table[name].copy() for name in names if name != "volume" or "z" in axes}
    return TrackGraph(columns, {"shape": list(shape)}, masks)


def whole_labels(frame: np.ndarray, name: str) -> np.ndarray:
    """A frame of labels as integers, which ImageJ may have saved as floats."""
    frame = np.asarray(frame)
    whole = frame.dtype.kind != "f" or (np.isfinite(frame) & (frame == np.round(frame))).all()
    # In a photograph nearly every pixel is lit, and few are equal to the one beside them.
    lit = frame.ndim == 2 and np.count_nonzero(frame) > frame.size / 2
    if not whole or (lit and np.mean(frame[:, 1:] != frame[:, :-1]) > 0.5):
        raise InputError(f"{name} is not a label mask (0 for background, one whole number for each object)")
    return frame if frame.dtype.kind in "ui" else frame.astype(np.int64)


def numbered(frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A frame's positive labels, and the frame with those renumbered from 1, however large they are."""
    inside, index = frame > 0, np.zeros(frame.shape, np.int32)
    labels = np.unique(frame[inside])
    index[inside] = np.searchsorted(labels, frame[inside]) + 1
    return labels.astype(np.int64), index


def holds_instances(path: Path) -> bool:
    """Whether a folder lies where MOTS keeps its label images."""
    return path.is_dir() and "instances" in path.absolute().parts[-2:]


def with_ignored(frame: np.ndarray, path: Path) -> np.ndarray:
    """A frame of the labels at `path`, with -1 where MOTS marks a region that was not annotated."""
    return np.where(frame == _MOTS_IGNORED, -1, frame.astype(np.int64)) if holds_instances(path) else frame


def masks_in(frame: np.ndarray, name: str) -> dict[int, Mask]:
    """The mask of each positive label."""
    from scipy import ndimage

    labels, index = numbered(frame := whole_labels(frame, name))
    boxes = zip(labels.tolist(), ndimage.find_objects(index), strict=True)
    return {label: Mask.at((side.start for side in box), frame[box] == label) for label, box in boxes}


def masks_for(tracks: TrackGraph, source: Any) -> Masks:
    """The mask of each row, from a stack of the frames that were tracked or of the whole video."""
    columns = tracks.columns
    order: list[int] = []
    fitting: list[bool] = []

    def found() -> Iterator[Mask]:
        for frame, rows in zip(stack, rows_by_frame(tracks, numbers), strict=True):
            masks = masks_in(frame, stack.name) if len(rows) else {}
            for row in rows.tolist():
                mask = masks.get(int(columns["particle"][row])) or Mask.empty(len(stack.shape))
                order.append(row)
                fitting.append(_surrounds(mask, columns["y"][row], columns["x"][row]))
                yield mask

    with open_labels(source) as stack:
        numbers = tracks.frames if len(stack) == len(tracks.frames) else stack.numbers
        if not np.isin(columns["frame"], numbers).all():
            raise InputError(
                f"{stack.name} has {len(stack)} frames, but the tracks reach frame {columns['frame'].max()}"
            )
        masks = Masks(stack.shape, found())
    # A few masks may be hidden under others.
    if sum(fitting) < 0.8 * len(fitting):
        raise InputError(
            f"the labels in {stack.name} are not these tracks' ids; give the masks that were saved with them"
        )
    return masks.take(np.argsort(order).astype(np.intp))


def _surrounds(mask: Mask, y: float, x: float) -> bool:
    return (
        all(side.start - 1 < at < side.stop for side, at in zip(mask.box[-2:], (y, x), strict=True))
        and mask.pixels.size > 0
    )
