"""Tracks in the form that the metrics compare."""

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.metrics.depth import DEPTH, with_depths
from deeptrack_e2e.metrics.pairs import Pairs, shared_frames
from deeptrack_e2e.metrics.units import in_one_unit


class Table:
    """The measured points of some tracks, and the links between them.

    Attributes:
        links: The rows that the next row follows in their track.
        rows: Each row's number in the table that was given.
    """

    def __init__(self, tracks: TrackGraph | pd.DataFrame) -> None:
        table = tracks.to_dataframe() if isinstance(tracks, TrackGraph) else tracks
        if missing := [name for name in ("frame", "particle", "y", "x") if name not in table]:
            raise InputError(f"the tracks have no column named {' or '.join(missing)}")
        table = table.reset_index(drop=True)
        if "interpolated" in table:
            table = table[~table["interpolated"].astype(bool)]
        table = table.sort_values(["particle", "frame"])
        if table.duplicated(["particle", "frame"]).any():
            raise InputError("a track has two points in one frame")
        self.position = table[[DEPTH, "y", "x"][DEPTH not in table :]].to_numpy(float)
        if not np.isfinite(self.position).all():
            raise InputError("a track has a position that is not a number")
        self.frame = table["frame"].to_numpy()
        self.track = pd.factorize(table["particle"], use_na_sentinel=False)[0]
        self.links = np.flatnonzero(np.diff(self.track) == 0)
        self.rows = table.index.to_numpy()

    def __len__(self) -> int:
        return len(self.frame)

    def near(self, found: Table, distance: float) -> Pairs:
        """The distances between these true points and the found ones that are nearer than `distance`."""
        pieces = []
        for true_rows, rows in shared_frames(self.frame, found.frame):
            trees = cKDTree(self.position[true_rows]), cKDTree(found.position[rows])
            near = trees[0].sparse_distance_matrix(trees[1], distance, output_type="ndarray")
            near = near[near["v"] < distance]
            pieces.append((true_rows[near["i"]], rows[near["j"]], near["v"]))
        return Pairs.join(pieces)


def tables_of(found: TrackGraph | pd.DataFrame, truth: TrackGraph | pd.DataFrame) -> tuple[Table, Table]:
    """Both sides, in one unit as far as they state theirs."""
    if isinstance(found, TrackGraph) and isinstance(truth, TrackGraph):
        found, truth = in_one_unit(found, truth)
    ours, theirs = (
        side if isinstance(side, TrackGraph) else TrackGraph({name: side[name].to_numpy() for name in side})
        for side in (found, truth)
    )
    if DEPTH not in ours.columns:
        ours, theirs = with_depths(ours, theirs)
    return Table(ours), Table(theirs)


def ratio(part: float, whole: float) -> float:
    """NaN where there is nothing to count."""
    return float(part / whole) if whole else float("nan")
