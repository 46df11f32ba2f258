"""What the formats need to know of a table, and what every table that is read must satisfy."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError

FIRST = ("frame", "particle", "y", "x", "score")
_ROWS_AT_ONCE = 2**14
_UNKNOWN_DIAMETER = 5.0


def checked(tracks: TrackGraph, name: str) -> TrackGraph:
    """Tracks that were read, with our columns first and of the right types."""
    columns = {"score": np.ones(len(tracks))} | tracks.columns
    for key in ("frame", "particle", "parent"):
        if key in columns:
            if (columns[key] != np.round(columns[key])).any():
                raise InputError(f"{name} has a {key} that is not a whole number")
            columns[key] = columns[key].astype(np.int64, copy=False)
    for axis in "yx":
        columns[axis] = columns[axis].astype(float, copy=False)
        if not np.isfinite(columns[axis]).all():
            raise InputError(f"{name} has a position that is not a number")
    frame, particle = columns["frame"], columns["particle"]
    order = np.lexsort((frame, particle))
    if len(twice := order[1:][(np.diff(frame[order]) == 0) & (np.diff(particle[order]) == 0)]):
        raise InputError(f"{name}: track {particle[twice[0]]} has two points in frame {frame[twice[0]]}")
    settings = dict(tracks.settings)
    if "frames" in settings:
        start, stop, step = settings["frames"]
        # The table was changed since its record was made.
        if ((frame < start) | (frame >= stop) | ((frame - start) % step != 0)).any():
            del settings["frames"]
    return replace(tracks, columns={key: columns[key] for key in FIRST} | columns, settings=settings)


def rows_by_frame(tracks: TrackGraph, frames: Iterable[int]) -> Iterator[np.ndarray]:
    """The row numbers in each of some frames."""
    order = np.argsort(tracks.columns["frame"], kind="stable")
    frame = tracks.columns["frame"][order]
    return (order[slice(*np.searchsorted(frame, [number, number + 1]))] for number in frames)


def as_rows(columns: Iterable[np.ndarray], order: np.ndarray) -> Iterator[tuple]:
    """Rows of Python values, a few at a time, as they take far more memory than the arrays."""
    columns = list(columns)
    for start in range(0, len(order), _ROWS_AT_ONCE):
        rows = order[start : start + _ROWS_AT_ONCE]
        yield from zip(*(values[rows].tolist() for values in columns), strict=True)


def numeric(tracks: TrackGraph) -> dict[str, np.ndarray]:
    """The columns of numbers."""
    return {name: values for name, values in tracks.columns.items() if values.dtype.kind in "buif"}


def scores(tracks: TrackGraph) -> np.ndarray:
    """Each row's score, or 1 where it has none."""
    return np.nan_to_num(numeric(tracks).get("score", np.ones(len(tracks))).astype(float), nan=1)


def depths(tracks: TrackGraph) -> np.ndarray:
    """Each row's z, or 0."""
    return numeric(tracks).get("z", np.zeros(len(tracks)))


def is_deep(tracks: TrackGraph) -> bool:
    """Whether the rows lie in a volume, and not all in one plane."""
    from_volume = len(tracks.settings.get("shape") or ()) == 3 and "z" in numeric(tracks)
    return from_volume or len(np.unique(depths(tracks))) > 1


def diameters(tracks: TrackGraph) -> np.ndarray:
    """Each row's width in pixels: measured, or from its area, or else the video's typical one."""
    numbers, typical = numeric(tracks), tracks.settings.get("diameter") or _UNKNOWN_DIAMETER
    from_area = 2 * np.sqrt(np.abs(numbers.get("area", np.zeros(len(tracks)))) / np.pi)
    values = numbers.get("diameter", from_area).astype(float)
    return np.where(np.isfinite(values) & (values > 0), values, typical)


def ids_from_one(tracks: TrackGraph) -> TrackGraph:
    """With ids raised, if they must be, for a format in which they count from 1."""
    shift = 1 - int(tracks.columns["particle"].min(initial=1))
    if not shift:
        return tracks
    columns = tracks.columns | {"particle": tracks.columns["particle"] + shift}
    if "parent" in columns:
        columns["parent"] = np.where(columns["parent"] >= 0, columns["parent"] + shift, -1)
    return replace(tracks, columns=columns)


def check_frames_from_zero(tracks: TrackGraph, format: str) -> None:
    """Refuse frame numbers that a format has no place for."""
    if tracks.columns["frame"].min(initial=0) < 0:
        raise InputError(f"{format} has no negative frame numbers; save these tracks as CSV or Parquet")


def check_flat(tracks: TrackGraph, format: str) -> None:
    """Refuse tracks from volumes for a format of images."""
    if len(tracks.settings.get("shape") or ()) == 3 or (format == "MOTS" and is_deep(tracks)):
        raise InputError(f"{format} has no z; save these tracks as CSV, Parquet, GEFF, TrackMate or CTC")


def identifiers(names: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """For each name a distinct one that is safe as an XML attribute and as a folder's name."""
    used, safe = {name.lower() for name in taken}, {}
    for name in names:
        candidate = re.sub(r"(?i)^(?=[^a-z]|xml|$)", "c_", re.sub(r"\W", "_", name, flags=re.ASCII))[:100]
        while candidate.lower() in used:
            candidate += "_"
        used.add(candidate.lower())
        safe[name] = candidate
    return safe
