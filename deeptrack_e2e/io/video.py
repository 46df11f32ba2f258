"""Opens a video with the reader that its name calls for. Only that reader's library is imported."""

import math
import os
from contextlib import suppress
from copy import copy
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e.data.video import Video
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.axes import WHOLE_DEPTH, Choice, lay_out
from deeptrack_e2e.io.frames import LabelVideo, StackVideo
from deeptrack_e2e.io.readers.arrays import NpyStack, stack_of
from deeptrack_e2e.io.selection import is_mask_file
from deeptrack_e2e.io.stack import Stack
from deeptrack_e2e.io.suffixes import (
    ARRAYS,
    COMPANIONS,
    IMAGES,
    LEICA,
    MOVIES,
    NIKON,
    PRINCETON,
    TIFFS,
    ZEISS,
    is_glob,
)

_ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")


def open_video(
    source: Any,
    *,
    channel: Choice = None,
    z: Choice = None,
    position: Choice = None,
    frames: Any = None,
    roi: Any = None,
    pixel_size: float | None = None,
    fps: float | None = None,
    interval: float | str | None = None,
    voxel_depth: float | None = None,
) -> StackVideo:
    """Open a video, and select from it. Numbers count from 0.

    Args:
        source: A TIFF, ND2, CZI, LIF, SPE, movie or `.npy` file, an OME-Zarr, a folder, glob or list of
            images, an array (NumPy, dask, zarr, xarray), a pims reader or a list of frames.
        channel: The channel to track, by number or name, or "red", "green" or "blue".
        z: A depth, or "max" or "mean" for a projection. Otherwise frames with depth are volumes, and
            "all" makes one volume of a lone stack.
        position: A stage position.
        frames: "START:STOP:STEP", a slice or a range.
        roi: A box, as "Y0:Y1,X0:X1" or two slices; or a mask, as an image file or an array.
        pixel_size: In µm, in place of the file's.
        fps: Frames a second, in place of the file's.
        interval: The time between frames in place of `fps`: seconds, or with a unit as in "10min".
        voxel_depth: The distance between slices in µm, in place of the file's.
    """
    given = {"channel": channel, "z": z, "position": position, "frames": frames, "roi": roi}
    given = {option: value for option, value in given.items() if value is not None}
    if isinstance(source, StackVideo) and not given:
        borrowed = copy(source)
        borrowed.owns_file = False
        borrowed.calibration = source.calibration.overridden(pixel_size, fps, interval, voxel_depth)
        return borrowed
    stack = _open_stack(source, int(str(position)) if str(position).isdecimal() else 0)
    try:
        layout = lay_out(stack, channel, z, position)
        video = StackVideo(stack, layout, frames, _read_mask(roi) if is_mask_file(roi) else roi)
        stated = (
            stack.calibration if layout.time is None else stack.calibration_along(layout.index, layout.time)
        )
        video.calibration = stated.overridden(pixel_size, fps, interval, voxel_depth)
        if voxel_depth and z is None and not video.deep:
            raise InputError(f"--voxel-depth is for volumes; if {video.name} is one, give --z all")
    except BaseException:
        stack.close()
        raise
    video.selection = _recorded(given, video)
    video.source = os.fspath(source) if isinstance(source, str | PathLike) else None
    if video.source or _is_zarr(source):
        stored = os.path.abspath(video.source) if video.source else source
        video.reopen = partial(open_video, stored, **video.selection)
    return video


def flat[V: Video](video: V) -> V:
    """The same video, for what can't work in 3D. One that has depth is closed and refused."""
    if video.deep:
        video.close()
        raise InputError(f"{video.name} has depth ({video.shape[0]}), and this takes images; choose with --z")
    return video


def open_labels(source: Any, **selection: Any) -> LabelVideo:
    """Open a stack of label masks, and keep its numbers exactly. The keywords are those of `open_video`."""
    return LabelVideo(open_video(source, **selection))


def open_labels_of(source: Any, selection: dict[str, Any]) -> LabelVideo:
    """Open the labels of a video with that video's selection. Labels that have no depth need no `z`."""
    shared = {option: selection[option] for option in ("frames", "roi") if option in selection}
    if (z := selection.get("z")) != WHOLE_DEPTH:
        labels = open_labels(source, **shared)
        if z is None or not labels.deep:
            return labels
        labels.close()
    return open_labels(source, z=z, **shared)


def read_labels(path: str | PathLike[str]) -> np.ndarray:
    """The labels of one time in a file of their own: an image, or a volume if it has several planes."""
    with suppress(InputError), open_labels(path, z=WHOLE_DEPTH) as volume:
        if len(volume) == 1:
            return np.asarray(volume[0])
    with open_labels(path) as image:
        if len(image) > 1:
            raise InputError(f"{path} has {len(image)} frames, and must be of one time")
        return image[0]


def _recorded(given: dict[str, Any], video: Video) -> dict[str, Any]:
    record = {option: int(str(value)) if str(value).isdecimal() else value for option, value in given.items()}
    if "frames" in given:
        record["frames"] = f"{video.numbers.start}:{video.numbers.stop}:{video.numbers.step}"
    if "roi" in given:
        box = ",".join(f"{side.start}:{side.stop}" for side in video.box[-2:])
        record["roi"] = os.path.abspath(given["roi"]) if is_mask_file(given["roi"]) else box
    return record


def _read_mask(path: str | PathLike[str]) -> np.ndarray:
    with open_labels(path) as mask:
        if len(mask) > 1 or mask.deep:
            raise InputError(
                f"the --roi mask must be one image, but {path} has {math.prod([len(mask), *mask.shape[:-2]])}"
            )
        return mask[0]


def _is_zarr(source: Any) -> bool:
    return type(source).__module__.startswith("zarr.") and hasattr(source, "shape")


def _open_stack(source: Any, position: int) -> Stack:
    if isinstance(source, str | PathLike):
        return _open_path(Path(source), position)
    if isinstance(source, list | tuple) and source and isinstance(source[0], str | PathLike):
        from deeptrack_e2e.io.readers.folder import open_list

        return open_list([Path(path) for path in source], position)
    if _is_zarr(source):
        from deeptrack_e2e.io.readers.ome_zarr import ZarrStack

        return ZarrStack(source)
    return stack_of(source)


def _open_path(path: Path, position: int) -> Stack:
    if not path.exists() and not is_glob(path):
        raise InputError(f"{path} does not exist")
    if any((path / mark).is_file() for mark in _ZARR_MARKS):
        from deeptrack_e2e.io.readers.ome_zarr import open_zarr

        return open_zarr(path, position)
    if not path.is_file():
        from deeptrack_e2e.io.readers.folder import open_folder

        return open_folder(path, position)
    return _open_file(path, position)


def _open_file(path: Path, position: int) -> Stack:
    suffix = path.suffix.lower()
    if suffix in (*TIFFS, *COMPANIONS):
        from deeptrack_e2e.io.readers.tiff import open_tiff

        return open_tiff(path, position)
    if suffix in IMAGES:
        from deeptrack_e2e.io.readers.images import ImageStack

        return ImageStack(path)
    if suffix in MOVIES:
        from deeptrack_e2e.io.readers.movie import MovieStack

        return MovieStack(path)
    if suffix in NIKON:
        from deeptrack_e2e.io.readers.nikon import NikonStack

        return NikonStack(path)
    if suffix in ZEISS:
        from deeptrack_e2e.io.readers.zeiss import ZeissStack

        return ZeissStack(path, position)
    if suffix in LEICA:
        from deeptrack_e2e.io.readers.leica import LeicaStack

        return LeicaStack(path, position)
    if suffix in PRINCETON:
        from deeptrack_e2e.io.readers.princeton import PrincetonStack

        return PrincetonStack(path, position)
    if suffix in ARRAYS:
        return NpyStack(path)
    kinds = ", ".join((".tif", *MOVIES, ".gif", *NIKON, *ZEISS, *LEICA, *PRINCETON, *ARRAYS))
    raise InputError(f"{path} is not a video; give a folder of images, an OME-Zarr, or {kinds}")
