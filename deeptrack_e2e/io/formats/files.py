"""Chooses the format, and guards what is already on disk."""

import re
from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError, check_choice
from deeptrack_e2e.io.atomic import atomic, check_output, check_place
from deeptrack_e2e.io.formats import record
from deeptrack_e2e.io.formats.table import checked
from deeptrack_e2e.io.optional import require
from deeptrack_e2e.io.placing import with_calibration
from deeptrack_e2e.io.stack import parsing
from deeptrack_e2e.io.suffixes import ARRAYS, FORMATS, IMAGES, TABLES, TIFFS

Name = str | PathLike[str]

# The first ending that fits decides.
_ENDINGS = {
    ".csv": ("csv",),
    ".parquet": ("parquet",),
    ".geff": ("geff",),
    "_res": ("ctc",),
    ".ctc": ("ctc",),
    ".isbi.xml": ("isbi", "trackmate"),
    ".xml": ("trackmate", "isbi"),
    ".mots.txt": ("mots", "mot", "csv"),
    ".txt": ("mot", "mots", "csv"),
}
_LIBRARIES = {"geff": "geff", "mots": "pycocotools"}
_WITH_SIDECAR = ("csv", "mot", "mots")
# What an earlier result must hold, and what it may. No other folder with files in it is replaced.
_FOLDERS = {
    "ctc": ("res_track.txt", r"mask\d+\.tif|tracks\.csv(\.json)?"),
    "geff": ("nodes", r"edges|\.zattrs|\.zgroup|zarr\.json"),
}
_LITTER = r"\.DS_Store|Thumbs\.db"


def suffix_of(format: str | None) -> str:
    """How a file or folder of this format ends unless the user names it."""
    return FORMATS[_known(format or "csv")]


def save_tracks(tracks: TrackGraph, path: Name, format: str | None = None) -> None:
    """Write tracks, whole or not at all, in the format that is named or that the name's ending calls for."""
    path = Path(path)
    source = tracks.settings.get("source")
    check_tracks_output(path, [Path(source)] if isinstance(source, str) else [], format)
    format = _output_format(path, format)
    with atomic(path, [record.sidecar(path).name] if format in _WITH_SIDECAR else []) as scratch:
        _module(format).write(tracks, scratch)


def check_tracks_output(path: Name, inputs: Iterable[Path] = (), format: str | None = None) -> None:
    """Refuse, before any work is done, a place where tracks can't be saved."""
    path, inputs = Path(path), list(inputs)
    check_place(path, inputs)
    format = _output_format(path, format)
    if format in _LIBRARIES:
        require(_LIBRARIES[format], format, f"writing {format.upper()}")
    if format in _FOLDERS:
        if path.exists() and not _is_result(path, format) and (path.is_file() or any(path.iterdir())):
            raise InputError(f"{path} holds something other than an earlier result; choose another name")
        return
    check_output(path)
    if format in _WITH_SIDECAR:
        sidecar = record.sidecar(path)
        check_output(sidecar, inputs)
        if sidecar.exists() and not record.is_ours(sidecar):
            raise InputError(f"{sidecar} is another program's file; choose another output name")


def holds_masks(path: Path, format: str | None = None) -> bool:
    """Whether tracks that are saved here take their masks with them."""
    return (format or next(iter(_formats_by_ending(path)), None)) in ("ctc", "mots")


def is_tracks_folder(path: Path, format: str | None = None) -> bool:
    """Whether a folder is itself a result, or is named as one, and so not a place to put results in."""
    formats = [name for name in _FOLDERS if format in (None, name)]
    named = any(name in formats for name in _formats_by_ending(path))
    return named or (any(_is_result(path, name) for name in formats))


def load_tracks(path: Name, masks: Any = None) -> TrackGraph:
    """Read tracks in any format that is written, from this program or another, or from a label stack.

    Args:
        masks: A label stack whose labels are the tracks' ids.
    """
    path = Path(path)
    format = format_of(path)
    with parsing(path, f"tracks in {format.upper()} format"):
        tracks = checked(_module(format).read(path), str(path))
    if tracks.settings.keys() & {"stamps", "pixel_height", "voxel_depth"}:
        # Analysis takes these from the columns, which some formats have no room for.
        lost = with_calibration(tracks, Calibration.from_record(tracks.settings)).columns
        tracks = replace(tracks, columns=lost | tracks.columns)
    if masks is None:
        return tracks
    return replace(tracks, masks=_module("labels").masks_for(tracks, masks))


def load_settings(path: Name) -> dict[str, Any]:
    """The record of the run that made a file of tracks, or {} if it has none."""
    path = Path(path)
    if not path.exists():
        return {}
    format = format_of(path)
    with parsing(path, f"tracks in {format.upper()} format"):
        found = record.read_sidecar(path) if format in _WITH_SIDECAR else _module(format).read_record(path)
    return found.get("settings", {})


def was_changed(path: Path) -> bool:
    """Whether another program has saved a result since we wrote it, as far as its format shows."""
    format = format_of(path)
    if format in _WITH_SIDECAR:
        return record.was_changed(path) and not record.was_cut(path)
    if format == "labels":
        import tifffile

        # ImageJ keeps our record when it saves, but not the compression.
        with tifffile.TiffFile(path) as file:
            return file.pages.first.compression == tifffile.COMPRESSION.NONE
    return format in ("ctc", "geff", "isbi", "trackmate") and _module(format).was_changed(path)


def format_of(path: Path) -> str:
    """The format of an existing file or folder, by its content, or "labels" for a stack of masks."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_dir():
        if (path / "nodes").is_dir():
            return "geff"
        return "ctc" if _module("ctc").track_file(path) else "labels"
    if path.suffix.lower() in (*TIFFS, *IMAGES, *ARRAYS):
        return "labels"
    if path.name in ("res_track.txt", "man_track.txt"):
        return "ctc"
    with path.open("rb") as file:
        start = file.read(4096).removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith(b"PAR1"):
        return "parquet"
    if re.match(rb"<(\?xml|TrackMate|root|Tracks)", start):
        return "trackmate" if b"<TrackMate" in start else "isbi"
    if re.match(rb"(\d+ +){5}(?![\d.]+\s)\S+\s*(\n|$)", start):
        return "mots"
    if re.match(rb'("?\d[\d.eE+]*"?[,;\t ]+){2}', start) and b"frame" not in start.lower():
        return "mot"
    if not start:
        if record.sidecar(path).exists() and "columns" not in record.read_sidecar(path):
            return "mot"  # Neither it nor MOTS has a header, so no tracks make an empty file.
        raise InputError(f"{path} is empty")
    if path.suffix.lower() in TABLES or record.sidecar(path).exists():
        return "csv"
    raise InputError(f"{path} is not a file of tracks; the formats are {', '.join(FORMATS)} and label stacks")


def _module(format: str) -> Any:
    return import_module(f"{__package__}.{format}")


def _known(format: str) -> str:
    check_choice("the format", format.lower(), FORMATS)
    return format.lower()


def _formats_by_ending(path: Path) -> tuple[str, ...]:
    return next((formats for ending, formats in _ENDINGS.items() if path.name.lower().endswith(ending)), ())


def _output_format(path: Path, format: str | None) -> str:
    fitting = _formats_by_ending(path)
    if format is None:
        if not fitting:
            raise InputError(f"{path} must end in {', '.join(FORMATS.values())}, or come with --format")
        return fitting[0]
    is_video = path.suffix.lower() in (*TIFFS, *IMAGES, *ARRAYS)
    if is_video or (fitting and _known(format) not in fitting):
        raise InputError(f"{path} is named as another format than {format}; end it in {suffix_of(format)}")
    return _known(format)


def _is_result(folder: Path, format: str) -> bool:
    essential, others = _FOLDERS[format]
    pattern = f"{essential}|{others}|{_LITTER}"
    return (folder / essential).exists() and all(
        re.fullmatch(pattern, entry.name) for entry in folder.iterdir()
    )
