"""PNG, JPEG, BMP and GIF files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from deeptrack_e2e.io.stack import MAX_SIDE, Stack, parsing

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM")
_GREY = ("1", "L", "I", "I;16", "I;16B", "F")
# The orientations, as Exif numbers them, that swap the axes.
_SIDEWAYS = (5, 6, 7, 8)
# Where a PNG's header has its bit depth.
_PNG_DEPTH = 24


class ImageStack(Stack):
    """One image, or the frames of an animated one. An animation's pace says nothing of the recording's."""

    def __init__(self, path: Path):
        self._path = path
        with parsing(path, "an image"), _within_our_limit():
            self._image = image = Image.open(path, formats=_FORMATS)
            try:
                # A camera's JPEG may hold previews as further frames.
                count = getattr(image, "n_frames", 1) if image.format in ("GIF", "PNG") else 1
                colours = 1 if image.mode in _GREY and (count == 1 or image.format == "PNG") else 3
                is_photo = image.format in ("JPEG", "MPO")
                self._turn = image.getexif().get(ExifTags.Base.Orientation, 1) if is_photo else 1
                shape = image.size if self._turn in _SIDEWAYS else image.size[::-1]
                super().__init__(str(path), "T", [count], shape, colours)
                if image.format == "GIF" and not path.read_bytes().rstrip(b"\0").endswith(b"\0;"):
                    raise EOFError("its end is missing")
            except BaseException:
                image.close()
                raise

    def close(self) -> None:
        self._image.close()

    def read(self, index: tuple[int, ...]) -> np.ndarray:
        if self.colours > 1 and self._is_deep_png():
            import imagecodecs  # Pillow keeps only 8 bits of 16-bit colours.

            return imagecodecs.png_decode(self._path.read_bytes())
        with _within_our_limit():
            self._image.seek(index[0])
            image = self._image if self._turn == 1 else ImageOps.exif_transpose(self._image)
            return np.asarray(image if self.colours == 1 else image.convert("RGBA"))

    def read_labels(self, index: tuple[int, ...]) -> np.ndarray:
        return np.asarray(self._image) if self._image.mode == "P" and self.sizes == (1,) else self.read(index)

    def _is_deep_png(self) -> bool:
        if self._image.format != "PNG" or self.sizes != (1,):
            return False
        with self._path.open("rb") as file:
            return file.read(_PNG_DEPTH + 1)[_PNG_DEPTH] == 16


@contextmanager
def _within_our_limit() -> Iterator[None]:
    """Pillow's limit on an image's size is lower than ours."""
    theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_SIDE**2
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = theirs
