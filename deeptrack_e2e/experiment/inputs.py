"""The files of an experiment, and the condition of each."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from natsort import natsorted

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats import is_tracks_folder
from deeptrack_e2e.io.spreadsheets import from_spreadsheet_text
from deeptrack_e2e.io.suffixes import stem_of
from deeptrack_e2e.report.names import ENDINGS, beside

RECORD = "analysis.json"
_TITLE_LINES = 20
_CONTROL = re.compile(r"[\x00-\x1f]")  # which SVG can't hold
_TRACKS = (".csv", ".tsv", ".xml", ".parquet")
_HEADERS = dict.fromkeys(("file", "files", "filename", "file_name", "path", "tracks"), "file")
_HEADERS |= dict.fromkeys(("condition", "conditions", "group", "treatment"), "condition")


@dataclass(frozen=True)
class Input:
    """One video's tracks, with the `video` itself, the other colour's tracks and a calibration if given."""

    path: Path
    name: str
    condition: str
    video: Path | None = None
    partner: Path | None = None
    calibration: dict[str, Any] = field(default_factory=dict)


def find_inputs(
    given: Sequence[Path], conditions: Path | None, not_these: Sequence[Path] = ()
) -> list[Input]:
    """The files that are given or lie in given folders, or else those in the table."""
    apart = {path.resolve() for path in (conditions, *not_these) if path}
    paths = [Path(os.path.abspath(each)) for path in given for each in _expanded(path, apart)]
    paths = list(dict.fromkeys(path for path in paths if path.resolve() not in apart))
    if conditions:
        return _listed(paths, conditions)
    if not paths:
        raise InputError("give some files of tracks, a folder of them, or --conditions")
    return [Input(*each) for each in zip(paths, _names(paths), _folders(paths), strict=True)]


def _expanded(path: Path, apart: set[Path]) -> list[Path]:
    """Where a folder holds our own results, other tables beside them are not taken."""
    if not path.exists():
        raise InputError(f"there is no file or folder {path}")
    if not path.is_dir() or is_tracks_folder(path):
        return [path]
    found = []
    for folder, below, names in path.walk():
        results = [name for name in below if is_tracks_folder(folder / name)]
        below[:] = [name for name in below if name not in results and not name.startswith(".")]
        names = [name for name in names if name.lower().endswith(_TRACKS) and not name.startswith(".")]
        names = [name for name in names if not name.endswith(ENDINGS["summary"])] + results
        ours = [name for name in names if ".tracks" in name]
        found += [folder / name for name in ours or names * (not (folder / RECORD).exists())]
    edited = {str(path).rpartition(ENDINGS["edited"])[0] for path in found}
    found = [
        each
        for each in found
        if str(each.with_name(_stem(each))) not in edited and each.resolve() not in apart
    ]
    if not found:
        raise InputError(f"{path} holds no tracks")
    return natsorted(found)


def _stem(path: Path) -> str:
    return beside(path, "summary").name.removesuffix(ENDINGS["summary"])


def _names(paths: Sequence[Path]) -> list[str]:
    """Each file's stem or, if two are the same, its path from the folder that holds them all."""
    stems = [_stem(path) for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    root = os.path.commonpath(paths)
    return [path.relative_to(root).as_posix() for path in paths]


def _folders(paths: Sequence[Path]) -> list[str]:
    """The first folder in which the files' paths differ."""
    root = Path(os.path.commonpath([path.parent for path in paths]))
    if all(path.parent == root for path in paths):
        return ["all"] * len(paths)
    return [(*path.parent.relative_to(root).parts, root.name)[0] for path in paths]


def _listed(paths: list[Path], table: Path) -> list[Input]:
    rows = [(path, row) for row in _rows(table) if (path := _match(row["file"], paths, table))]
    counts = Counter(path for path, _ in rows)
    for path in paths or counts:
        if counts[path] != 1:
            raise InputError(f"{path} has {counts[path] or 'no'} rows in {table}, and must have one")
    if not rows:
        raise InputError(f"{table} lists no files")
    inputs = []
    for (path, row), name in zip(rows, _names(list(counts)), strict=True):
        others = (_located(row[key], table) if row.get(key) else None for key in ("video", "partner"))
        inputs.append(
            Input(path, name, row["condition"], next(others), next(others), _calibration(row, table))
        )
    return inputs


def _rows(table: Path) -> list[dict[str, str]]:
    try:
        lines = table.read_text("utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError as error:
        raise InputError(f"{table} is not UTF-8 text; save it as CSV UTF-8") from error
    header, cells = _header(lines, table)
    rows = []
    for row in ([from_spreadsheet_text(_CONTROL.sub(" ", cell).strip()) for cell in each] for each in cells):
        named = dict(zip(header, row, strict=False))
        if any(row[len(header) :]) or (any(row) and not (named.get("file") and named.get("condition"))):
            problem = (
                "with more cells than its header"
                if len(row) > len(header)
                else "without a file or a condition"
            )
            raise InputError(f"{table} has a row {problem}: {', '.join(row)}")
        rows += [named] * any(row)
    return rows


def _header(lines: list[str], table: Path) -> tuple[list[str], Iterator[list[str]]]:
    """Our names for the columns, from the first line that has those needed, and the rows below it."""
    for start, separator in product(range(min(len(lines), _TITLE_LINES)), ",;\t|"):
        rows = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
        names = (re.sub(r"[ -]", "_", name.strip().lower()).removesuffix("_(µm)") for name in next(rows))
        header = [_HEADERS.get(name, name) for name in names]
        if header.count("file") == header.count("condition") == 1:
            return header, rows
    raise InputError(f"the header of {table} must name one column file, and one condition")


def _located(name: str, table: Path) -> Path:
    """A file that a table names, beside the table or else in the current folder."""
    path = Path(name.replace("\\", "/"))
    return Path(
        os.path.abspath(path if path.exists() and not (table.parent / path).exists() else table.parent / path)
    )


def _match(name: str, paths: list[Path], table: Path) -> Path | None:
    """The given file that a row names: by its path, the end of its path, or the name of its video."""
    exact = _located(name, table)
    if not paths:
        for path in (exact.with_name(f"{_stem(exact)}.tracks.csv"), exact)[
            :: -1 if exact.suffix in _TRACKS else 1
        ]:
            if path.exists():
                return path
        raise InputError(f"{table} names {name}, and there is no such file")
    if exact in paths:
        return exact
    parts = Path(name.replace("\\", "/")).parts
    found = [path for path in paths if path.parts[-len(parts) :] == parts]
    stems = parts[-1], _stem(Path(parts[-1])), stem_of(parts[-1])
    found = found or [p for p in paths if _stem(p) in stems and p.parts[-len(parts) : -1] == parts[:-1]]
    if len(found) > 1:
        raise InputError(f"{name} in {table} could be {found[0]} or {found[1]}; give its folder too")
    return next(iter(found), None)


def _calibration(row: dict[str, str], table: Path) -> dict[str, Any]:
    given: dict[str, Any] = {"interval": row["interval"].replace(",", ".")} if row.get("interval") else {}
    for key in filter(row.get, ("pixel_size", "voxel_depth", "fps")):
        try:
            given[key] = float(row[key].replace(",", "."))
        except ValueError as error:
            raise InputError(f"the {key} of {row['file']} in {table} is not a number: {row[key]}") from error
    return given
