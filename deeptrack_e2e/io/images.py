"""Folders of images, one a frame."""

from collections import Counter
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from natsort import natsorted, ns

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.frames import Video, unreadable
from deeptrack_e2e.io.suffixes import IMAGES, TIFFS
from deeptrack_e2e.io.tiff import TiffVideo


class ImagesVideo(Video):
    """Image files in the given order."""

    def __init__(self, paths: list[Path], name: str):
        self._paths = paths
        super().__init__(name, len(paths), self._read(0).shape[:2])

    def _read(self, index: int) -> np.ndarray:
        path = self._paths[index]
        if path.suffix.lower() in TIFFS:
            with TiffVideo(path) as stack:
                if len(stack) > 1:
                    raise InputError(
                        f"{path} is a stack of {len(stack)} frames; give the file and not its folder"
                    )
                return stack[0]
        try:
            return iio.imread(path, plugin="pillow", index=0)
        except OSError as error:
            raise unreadable(str(path), "an image", error) from error


def images_in(folder: Path) -> list[Path]:
    """A folder's images of its commonest type, in natural order: f2 before f10."""
    images = [
        p for p in folder.iterdir() if p.suffix.lower() in (*IMAGES, *TIFFS) and not p.name.startswith(".")
    ]
    if not images:
        raise InputError(f"{folder} holds no images ({', '.join((*TIFFS, *IMAGES))})")
    suffix = Counter(sorted(path.suffix.lower() for path in images)).most_common(1)[0][0]
    return natsorted(
        (p for p in images if p.suffix.lower() == suffix), key=lambda p: p.name, alg=ns.IGNORECASE
    )
