"""Tracks in the form that the metrics compare."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.tracks import Tracks


class Table:
    """The measured points of some tracks, and the links between them.

    Attributes:
        links: The pairs of row numbers that follow each other in a track.
    """

    def __init__(self, tracks: Tracks | pd.DataFrame) -> None:
        table = tracks.to_dataframe() if isinstance(tracks, Tracks) else tracks
        if missing := [name for name in ("frame", "particle", "y", "x") if name not in table]:
            raise InputError(f"the tracks have no column named {' or '.join(missing)}")
        if "interpolated" in table:
            table = table[~table["interpolated"].astype(bool)]
        table = table.reset_index(drop=True).sort_values(["particle", "frame"])
        if table.duplicated(["particle", "frame"]).any():
            raise InputError("a track has two points in one frame")
        self.position = table[["y", "x"]].to_numpy(float)
        if not np.isfinite(self.position).all():
            raise InputError("a track has a position that is not a number")
        self.frame = table["frame"].to_numpy()
        self.track = pd.factorize(table["particle"], use_na_sentinel=False)[0]
        self.links = {(row, row + 1) for row in np.flatnonzero(np.diff(self.track) == 0).tolist()}
        self._rows = table.groupby("frame").indices

    def __len__(self) -> int:
        return len(self.frame)

    def shared_frames(self, other: "Table") -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The rows of both tables in each frame where both have points."""
        return ((rows, other._rows[frame]) for frame, rows in self._rows.items() if frame in other._rows)


def ratio(part: float, whole: float) -> float:
    """NaN where there is nothing to count."""
    return float(part / whole) if whole else float("nan")
