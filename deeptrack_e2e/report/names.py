"""The names of the files that go with a file of tracks."""

import re
from os import PathLike
from pathlib import Path

ENDINGS = {
    "summary": ".summary.csv",
    "report": ".report.html",
    "overlay": ".overlay.mp4",
    "corrections": ".corrections.txt",
    "masks": ".masks.tif",
    "edited": ".edited.tracks",
}


def beside(tracks: str | PathLike[str], kind: str) -> Path:
    """For NAME.tracks.csv or NAME.csv, the file in the same folder that is NAME and the kind's ending."""
    path = Path(tracks)
    stem = re.sub(r"(?<=.)\.(report\.html|isbi\.xml|mots?\.txt|[^.]*)$", "", path.absolute().name)
    return path.parent / f"{stem.removesuffix('.tracks')}{ENDINGS[kind]}"
