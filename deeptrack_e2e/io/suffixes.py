"""The file types that are read and written, and what results are named after."""

import os
import re
from pathlib import Path

TIFFS = (".tif", ".tiff", ".btf", ".tf8")
COMPANIONS = (".ome",)
IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm")
MOVIES = (".mp4", ".avi", ".mov", ".m4v")
ARRAYS = (".npy",)
NIKON = (".nd2",)
ZEISS = (".czi",)
LEICA = (".lif",)
PRINCETON = (".spe",)
TABLES = (".csv", ".tsv", ".txt")
# The formats of tracks, and how their names end unless the user names them.
FORMATS = {
    "csv": ".csv",
    "parquet": ".parquet",
    "ctc": "_RES",
    "geff": ".geff",
    "trackmate": ".xml",
    "isbi": ".isbi.xml",
    "mot": ".mot.txt",
    "mots": ".mots.txt",
}


def is_glob(path: Path) -> bool:
    """Whether this is a pattern of names. A file may have such characters in its own name."""
    return bool(re.search(r"[*?]|\[.+\]", str(path))) and not path.exists()


def stem_of(source: str | os.PathLike[str]) -> str:
    """The name of a file without its type, of a folder, or of the fixed part of a pattern."""
    path = Path(os.path.abspath(source))
    if is_glob(path):
        fixed = re.sub(r"[*?]|\[.+?\]", "", path.stem).strip("._- ")
        return fixed or stem_of(path.parent)
    name = path.name if path.is_dir() and path.suffix.lower() != ".zarr" else path.stem
    return re.sub(r"(?i)(?<=.)\.(ome|companion)$", "", name)
