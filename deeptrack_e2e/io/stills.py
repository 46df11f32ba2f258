"""Folders of annotated still images."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.suffixes import IMAGES, TIFFS

_MASK_ENDING = re.compile(r"(?i)([-_. ]cp)?[-_. ](masks?|labels?)$")
_MASK_FOLDERS = ("masks", "labels")


def annotated_stills(source: Any) -> list[tuple[Path, Path]]:
    """Each image that has masks, and their file; or nothing if `source` is no folder of stills.

    Masks are named NAME-masks or NAME_label beside the image NAME, or lie in `masks` beside `images`.
    """
    if not isinstance(source, str | PathLike) or not (folder := Path(source)).is_dir():
        return []
    files = image_files(folder)
    masks = [path for path in files if _MASK_ENDING.search(path.stem)]
    images = [path for path in files if not _MASK_ENDING.search(path.stem)]
    if not masks and (images := image_files(folder / "images")):
        masks = [path for name in _MASK_FOLDERS for path in image_files(folder / name)]
    # Of two files with one name, the TIFF is the data and the other its preview.
    by_name = {path.stem: path for path in sorted(images, key=lambda path: path.suffix.lower() in TIFFS)}
    pairs = []
    for path in masks:
        if (name := _MASK_ENDING.sub("", path.stem)) not in by_name:
            raise InputError(f"{path} has no image named {name}")
        pairs.append((by_name[name], path))
    return pairs


def image_files(folder: Path) -> list[Path]:
    """The images of any type in a folder, if there is one."""
    files = sorted(folder.glob("[!.]*"))
    return [path for path in files if path.suffix.lower() in (*IMAGES, *TIFFS)]
