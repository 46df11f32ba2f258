"""Opens a video with the reader that its name calls for. Only that reader's library is imported."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.frames import ArrayVideo, Video, unreadable
from deeptrack_e2e.io.suffixes import ARRAYS, IMAGES, MOVIES, TIFFS


def open_video(source: Any) -> Video:
    """Open a TIFF stack, a folder of images, a movie, a NumPy file, an array or a list of frames."""
    if not isinstance(source, str | PathLike):
        return ArrayVideo(source)
    path = Path(source)
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_dir() or suffix in IMAGES:
        from deeptrack_e2e.io.images import ImagesVideo, images_in

        return ImagesVideo(images_in(path) if path.is_dir() else [path], str(path))
    if suffix in TIFFS:
        from deeptrack_e2e.io.tiff import TiffVideo

        return TiffVideo(path)
    if suffix in MOVIES:
        from deeptrack_e2e.io.movie import MovieVideo

        return MovieVideo(path)
    if suffix in ARRAYS:
        try:
            frames = np.lib.format.open_memmap(path, mode="r")
        except (ValueError, EOFError) as error:
            raise unreadable(str(path), "a NumPy array", error) from error
        return ArrayVideo(frames, str(path))
    raise InputError(
        f"{path} is not a video; give a folder of images or {', '.join((*TIFFS, *MOVIES, *ARRAYS))}"
    )
