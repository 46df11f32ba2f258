"""TIFF stacks."""

import json
import logging
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from logging.handlers import BufferingHandler
from math import prod
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from deeptrack_e2e.io.readers import ome, tiff_tags
from deeptrack_e2e.io.readers.arrays import ArrayStack
from deeptrack_e2e.io.stack import MIN_SIDE, Stack, check_size, parsing
from deeptrack_e2e.io.suffixes import COMPANIONS

# tifffile's letters. Micro-Manager's positions are its R.
_AXES = {"T": "T", "Z": "Z", "C": "C", "E": "C", "S": "C", "R": "P", "M": "P", "P": "P"}


def open_tiff(path: Path, position: int = 0) -> Stack:
    """Of OME's positions, only the given one can then be read."""
    name = str(path)
    with ExitStack() as on_failure:
        with _complaints(name):
            path = ome.first_file(path) if path.suffix.lower() in COMPANIONS else path
            file = on_failure.enter_context(tifffile.TiffFile(path))
            # tifffile finds the files and positions of Micro-Manager's stacks from their own index.
            image = None if file.is_mmstack else ome.described_image(file, path, position)
            if image and not image.is_as_stored:
                file.close()
                xml = ElementTree.tostring(image.root, "unicode")
                file = on_failure.enter_context(tifffile.TiffFile(path, omexml=xml))
            sideways = file.is_shaped and file.pages.first.imagewidth < MIN_SIDE and file.series[0].ndim > 2
            stack = _RowPages(file, name) if sideways else TiffStack(file, name, image)
            names = image.files if image else tiff_tags.stack_files(file, path)
            stack.files = frozenset(path.parent / name for name in names)
        on_failure.pop_all()
    return stack


class _RowPages(ArrayStack):
    """An array with its channels last, which tifffile saves as one page for each row of pixels."""

    def __init__(self, file: tifffile.TiffFile, name: str):
        self._file = file
        super().__init__(file.series[0], name)

    def close(self) -> None:
        self._file.close()

    def read_block(self, index: tuple[int, ...], axis: int, block: tuple[slice, ...]) -> None:
        return None

    def _fetch(self, index: Sequence[Any]) -> np.ndarray:
        *outer, height, width, last = self._array.shape
        first = int(np.ravel_multi_index((0, *index[: len(outer)]), (1, *outer))) * height
        plane = self._file.asarray(range(first, first + height), series=0).reshape(height, width, last)
        return plane[..., index[-1]] if len(index) > len(outer) else plane


class TiffStack(Stack):
    """One series, or several that were appended to one file."""

    def __init__(self, file: tifffile.TiffFile, name: str, image: ome.OmeImage | None):
        self._file, self.name, self._image = file, name, image
        first = file.pages.first
        claimed = [image.planes] if image else tiff_tags.claimed_sizes(file)
        check_size(name, claimed, (first.imagelength, first.imagewidth))
        if _is_appended_by_frame(file):
            # As series of their own, the frames take quadratic time to survey.
            file.is_shaped = False  # type: ignore[attr-defined]
        # Series of other shapes are thumbnails and previews.
        series = [s for s in file.series if _image_shape(s) == _image_shape(file.series[0])]
        positions = image.positions if image and series[0].kind == "ome" else 1
        self._series, key = series, series[0].keyframe
        self._offsets = [
            s.dataoffset if s.keyframe.parent is file and not s.is_multifile else None for s in series
        ]
        self._samples_are_colours = _has_colours(series[0], alone=len(series) == 1)
        # In ImageJ's files a palette is only a way to show the intensities.
        has_palette = key.photometric == tifffile.PHOTOMETRIC.PALETTE and not file.is_imagej
        self._palette = np.asarray(key.colormap) if has_palette else None
        colours = 3 if has_palette else key.samplesperpixel if self._samples_are_colours else 1
        axes, sizes = self._outer_axes()
        super().__init__(name, "P" + axes, [positions, *sizes], _image_shape(series[0]), colours)
        past_end = (
            self._offsets[-1] is not None and self._offsets[-1] + series[-1].nbytes > file.filehandle.size
        )
        if past_end or _is_cut_after_one_directory(file):
            raise EOFError("its last frames are missing")
        self._describe()

    def close(self) -> None:
        self._file.close()

    def read(self, index: tuple[int, ...]) -> np.ndarray:
        plane = self.read_labels(index)
        return (
            np.moveaxis(self._palette[:, plane.astype(np.intp)], 0, -1)
            if self._palette is not None
            else plane
        )

    def read_labels(self, index: tuple[int, ...]) -> np.ndarray:
        which, page, plane = self._locate(index)
        series = self._series[which]
        key = series.keyframe
        # Planar samples, depth, H, W, interleaved samples.
        image: np.ndarray = self._page(series, self._offsets[which], page).reshape(key.shaped)
        if self._samples_are_colours:
            image = np.moveaxis(image[:, plane], 0, -1).reshape(*image.shape[2:4], -1)
            return image[..., 0] if image.shape[-1] == 1 else image
        outer, sample = divmod(plane, image.shape[-1])
        return image.reshape(-1, *image.shape[2:])[outer, ..., sample]

    def read_block(self, index: tuple[int, ...], axis: int, block: tuple[slice, ...]) -> np.ndarray | None:
        """Of an uncompressed file, only the block's rows are read."""
        series, offset, (depths, rows, columns) = self._series[0], self._offsets[0], block
        if offset is None or len(self._series) > 1 or self.colours > 1 or series.keyframe.shape != self.shape:
            return None
        handle, width = self._file.filehandle, self.shape[1]
        voxels = np.empty([side.stop - side.start for side in block], series.dtype)
        for plane, place in zip(voxels, list(self.along(index, axis))[depths], strict=True):
            handle.seek(
                offset + (self._locate(place)[1] * self.shape[0] + rows.start) * width * voxels.itemsize
            )
            band = handle.read_array(self._file.byteorder + series.dtype.char, len(plane) * width)
            plane[:] = band.reshape(-1, width)[:, columns]
        return voxels

    def stamp(self, index: tuple[int, ...]) -> float:
        if self.stamp_source == ome.SOURCE and self._image:
            at = dict(zip(self.axes, index, strict=True))
            place = tuple(at.get(axis, 0) for axis in "TZC")
            return self._image.stamps.get(place, self._image.stamps.get(place[:1], np.nan))
        which, number, _ = self._locate(index)
        with self._opened(self._series[which], number) as page:
            return tiff_tags.elapsed(page.aspage())

    def _describe(self) -> None:
        file, image = self._file, self._image
        self.calibration = image.calibration if image else tiff_tags.stated_calibration(file)
        self.channel_names = image.channel_names if image else tiff_tags.summary(file).get("ChNames", ())
        is_timed = np.isfinite(tiff_tags.elapsed(file.pages.first))
        if is_timed and (file.pages.first.is_micromanager or prod(self.sizes) == 1):
            self.stamp_source = tiff_tags.MICRO_MANAGER
        elif image and image.stamps and "?" not in self.axes:
            self.stamp_source = ome.SOURCE
        if saved := tiff_tags.excerpt(file, prod(self.sizes)):
            self.numbers, self.calibration = saved
            self.axes_are_certain = tiff_tags.saved_depth(file) > 1

    def _locate(self, index: tuple[int, ...]) -> tuple[int, int, int]:
        """A plane's series, its page in that, and its place in the page."""
        number = 0
        for place, size in zip(index[1:], self.sizes[1:], strict=True):
            number = number * size + place
        which = bisect_right(self._starts, number) - 1
        series, start, stop = self._series[which], *self._starts[which : which + 2]
        return which, *divmod(number - start, (stop - start) * series.keyframe.size // series.size)

    def _outer_axes(self) -> tuple[str, list[int]]:
        """The axes besides a plane's. Appended series follow each other in time."""
        inner = "YXS" if self._samples_are_colours else "YX"
        layouts = [self._long_axes(series, inner) for series in self._series]
        self._starts = [0, *accumulate(prod(size for _, size in layout) for layout in layouts)]
        layout = layouts[0]
        if len(layouts) > 1:
            rest = layout[1:] if layout and layout[0][0] in "T?" else layout
            if any(
                other[len(other) - len(rest) :] != rest or len(other) > len(rest) + 1 for other in layouts
            ):
                raise ValueError("its stacks have different axes")
            layout = [("T", self._starts[-1] // prod(size for _, size in rest)), *rest]
        return "".join(axis for axis, _ in layout), [size for _, size in layout]

    def _long_axes(self, series: tifffile.TiffPageSeries, inner: str) -> list[tuple[str, int]]:
        axes = list(zip(series.axes, series.shape, strict=True))
        if self._samples_are_colours and "S" not in series.axes:
            # Colours that the metadata calls channels.
            del axes[-3 if series.keyframe.axes == "SYX" else -1]
        long = [(_AXES.get(axis, "?"), size) for axis, size in axes if axis not in inner and size > 1]
        if series.axes == "SYX" and series.keyframe.photometric == tifffile.PHOTOMETRIC.RGB:
            return [("?", size) for _, size in long]  # Three or four frames, as tifffile saves them.
        return [(a if [b for b, _ in long].count(a) == 1 else "?", size) for a, size in long]

    def _page(self, series: tifffile.TiffPageSeries, offset: int | None, number: int) -> np.ndarray:
        key = series.keyframe
        if offset is not None:
            # Also the only way into ImageJ's large files, which describe their first frame alone.
            self._file.filehandle.seek(offset + number * key.nbytes)
            return self._file.filehandle.read_array(self._file.byteorder + series.dtype.char, key.size)
        with self._opened(series, number) as page:
            return page.asarray()

    @contextmanager
    def _opened(self, series: tifffile.TiffPageSeries, number: int) -> Iterator[Any]:
        """A page, which may be in another file."""
        with _complaints(self.name), ExitStack() as other_file:
            page = series[number]
            if page is None:
                raise EOFError(f"plane {number} is missing")
            if (handle := page.parent.filehandle) is not self._file.filehandle:
                handle.open()
                other_file.enter_context(handle)
            yield page


def _is_appended_by_frame(file: tifffile.TiffFile) -> bool:
    first = file.pages.first
    if not (file.is_shaped and file.pages.is_multipage and (first.shaped_description or "").startswith("{")):
        return False
    return prod(json.loads(first.shaped_description or "")["shape"]) == first.size


def _is_cut_after_one_directory(file: tifffile.TiffFile) -> bool:
    """Of such an ImageJ file, tifffile gives the first frame alone, with only a warning."""
    first, images = file.pages.first, (file.imagej_metadata or {}).get("images", 1)
    lone = first.is_final and not file.pages.is_multipage
    return (
        lone
        and first.dataoffsets[0] + images * first.nbytes > file.filehandle.size
        and file.series[0].kind != "imagej"
    )


def _has_colours(series: tifffile.TiffPageSeries, alone: bool) -> bool:
    """Whether a pixel's samples are its colours, and not channels or frames."""
    key = series.keyframe
    if key.photometric not in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR):
        alpha = key.samplesperpixel == 2 and key.extrasamples[0] != tifffile.EXTRASAMPLE.UNSPECIFIED
        return key.samplesperpixel == 1 or alpha
    if key.axes != "SYX":
        return True
    # tifffile saves three or four grey frames, or channels, as the planes of one colour image.
    by_tifffile = series.kind == "shaped" or key.software.startswith("tifffile")
    return "S" in series.axes and not (alone and by_tifffile and series.size == key.size)


def _image_shape(series: tifffile.TiffPageSeries) -> tuple[int, int]:
    return series.keyframe.imagelength, series.keyframe.imagewidth


@contextmanager
def _complaints(name: str) -> Iterator[None]:
    """tifffile logs a broken chain of frames and carries on with fewer. For us that is an error."""
    logger, heard = logging.getLogger("tifffile"), BufferingHandler(capacity=10**6)
    logger.addHandler(heard)
    try:
        with parsing(name, "a TIFF file"):
            yield
            for record in heard.buffer:
                if record.levelno >= logging.ERROR and "TiffTag" not in record.getMessage():
                    raise EOFError(record.getMessage().rpartition("> ")[2])
    finally:
        logger.removeHandler(heard)
