"""TIFF stacks."""

import logging
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from logging.handlers import BufferingHandler
from math import prod
from pathlib import Path

import numpy as np
import tifffile

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.frames import Video, log, unreadable

_AXIS_NAMES = {"T": "time", "Z": "depth", "C": "channels", "S": "colour planes"}


class TiffVideo(Video):
    """A stack with one long axis besides the image's, or several such stacks appended to one file."""

    def __init__(self, path: Path):
        self.name = str(path)
        with _complaints(self.name):
            self._file = tifffile.TiffFile(path)
        try:
            with _complaints(self.name):
                self._stacks = self._find_stacks()
            self._starts = [0, *accumulate(map(self._count_frames, self._stacks))]
            super().__init__(self.name, self._starts[-1], _image_shape(self._stacks[0]))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._file.close()

    def _find_stacks(self) -> list[tifffile.TiffPageSeries]:
        shape = _image_shape(self._file.series[0])
        # Series of another size are thumbnails and previews.
        stacks = [series for series in self._file.series if _image_shape(series) == shape]
        if len(stacks) > 1 and self._file.is_ome:
            raise InputError(f"{self.name} holds {len(stacks)} positions; save each as a file of its own")
        last = stacks[-1]
        if last.dataoffset is not None and last.dataoffset + last.nbytes > self._file.filehandle.size:
            raise EOFError("its last frames are missing")
        return stacks

    def _count_frames(self, stack: tifffile.TiffPageSeries) -> int:
        axes = {
            axis: size
            for axis, size in zip(stack.axes, stack.shape, strict=True)
            if axis not in "YX" and size > 1
        }
        # Three or four grey frames are often saved as the planes of one colour image.
        if "S" in axes and (len(axes) > 1 or stack.axes.endswith("S") or len(self._stacks) > 1):
            del axes["S"]
        described = " and ".join(
            f"{_AXIS_NAMES.get(axis, 'another axis')} ({size})" for axis, size in axes.items()
        )
        if len(axes) > 1:
            raise InputError(f"{self.name} has {described}; save one plane of one channel over time")
        if set(axes) & set("ZCS") and stack is self._stacks[0]:
            log.info("%s has %s and no time axis, so that is read as time.", self.name, described)
        return prod(axes.values())

    def _read(self, index: int) -> np.ndarray:
        number = bisect_right(self._starts, index) - 1
        stack, index = self._stacks[number], index - self._starts[number]
        key = stack.keyframe
        frames_a_page = max(1, (self._starts[number + 1] - self._starts[number]) * key.size // stack.size)
        page, plane = divmod(index, frames_a_page)
        if stack.dataoffset is None:
            image = self._page(stack, page)
        else:
            # Also the only way into ImageJ's large files, which describe their first frame alone.
            self._file.filehandle.seek(stack.dataoffset + page * key.nbytes)
            image = self._file.filehandle.read_array(
                self._file.byteorder + stack.dtype.char, key.size
            ).reshape(key.shape)
        if frames_a_page > 1:
            return image[plane]
        # In ImageJ's files a palette is only a way to show the intensities.
        if key.photometric == tifffile.PHOTOMETRIC.PALETTE and not self._file.is_imagej:
            return np.moveaxis(np.asarray(key.colormap)[:, image], 0, -1)
        return np.moveaxis(image, 0, -1) if key.axes == "SYX" else image

    def _page(self, stack: tifffile.TiffPageSeries, number: int) -> np.ndarray:
        page = stack[number]
        if page is None:
            raise EOFError("the frame is missing")
        with _complaints(self.name):
            return page.asarray()


def _image_shape(series: tifffile.TiffPageSeries) -> tuple[int, int]:
    return series.keyframe.imagelength, series.keyframe.imagewidth


@contextmanager
def _complaints(name: str) -> Iterator[None]:
    """tifffile logs a broken chain of frames and carries on with fewer. For us that is an error."""
    logger, heard = logging.getLogger("tifffile"), BufferingHandler(capacity=10**6)
    logger.addHandler(heard)
    try:
        yield
        for record in heard.buffer:
            if record.levelno >= logging.ERROR and "TiffTag" not in record.getMessage():
                raise EOFError(record.getMessage().rpartition("> ")[2])
    except (InputError, PermissionError):
        raise
    except Exception as error:
        raise unreadable(name, "a TIFF file", error) from error
    finally:
        logger.removeHandler(heard)
