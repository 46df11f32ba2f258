"""The columns of a table that may be any program's."""

import numpy as np

from deeptrack_e2e.data.graph import TrackGraph


def numbers(tracks: TrackGraph, name: str) -> np.ndarray | None:
    """A column as floats, or None if there is none or it holds a user's text."""
    values = tracks.columns.get(name)
    return values.astype(float) if values is not None and values.dtype.kind in "biuf" else None


def size_name(tracks: TrackGraph) -> str:
    """The column that tells how large a cell is: her volume in 3D, and else her area."""
    return "volume" if "z" in tracks.columns and numbers(tracks, "volume") is not None else "area"


def sizes(tracks: TrackGraph) -> np.ndarray | None:
    """That column."""
    return numbers(tracks, size_name(tracks))


def filled_in(tracks: TrackGraph) -> np.ndarray:
    """Which rows were interpolated, not measured."""
    marks = numbers(tracks, "interpolated")
    return np.zeros(len(tracks), bool) if marks is None else marks > 0


def lacking_variance(tracks: TrackGraph) -> np.ndarray:
    """What each row's step lacks along one axis, since of two doubtful links the shorter is made."""
    score, variance = numbers(tracks, "link_score"), tracks.settings.get("link_variance")
    if score is None or not variance:
        return np.zeros(len(tracks))
    return variance * np.nan_to_num(1 - score.clip(0, 1))


def pixel_in(tracks: TrackGraph) -> float:
    """A pixel in the unit of the positions. Where those are µm, that of a usual single-molecule camera."""
    return 0.1 if tracks.settings.get("position_unit") == "µm" else 1.0
