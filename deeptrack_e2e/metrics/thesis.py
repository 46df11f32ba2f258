"""The measures of Jägenstedt (2023), section 3.3."""

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.metrics.pairs import shared_frames
from deeptrack_e2e.metrics.table import Table, ratio, tables_of


def thesis_metrics(found: TrackGraph | pd.DataFrame, truth: TrackGraph | pd.DataFrame) -> dict[str, float]:
    """Match each point to the nearest in the other table's frame, however far away that is.

    Returns:
        `mae`: the mean distance from a true point to its nearest found one, in pixels (Jägenstedt
        divides it by the image's side). `missed_rate` and `false_rate`: the shares of true and of
        found points that are not their own match's match. `link_precision`, `link_recall` and
        `link_f1`: of the links between neighbouring frames, after each true link is moved to the
        found points nearest its ends. A measure with nothing to count is NaN.
    """
    ours, theirs = tables_of(found, truth)
    match, distance, mutual = np.full(len(theirs), -1), np.zeros(len(theirs)), 0
    for true_rows, rows in shared_frames(theirs.frame, ours.frame):
        distance[true_rows], nearest = cKDTree(ours.position[rows]).query(theirs.position[true_rows])
        back = cKDTree(theirs.position[true_rows]).query(ours.position[rows])[1]
        match[true_rows] = rows[nearest]
        mutual += int(np.sum(back[nearest] == np.arange(len(true_rows))))
    # A true point in a frame where nothing was found stays itself, so that its links count as missed.
    match = np.where(match < 0, -1 - np.arange(len(match)), match)
    true, made = _between_neighbouring_frames(theirs), _between_neighbouring_frames(ours)
    wanted = pd.DataFrame({"start": match[true], "end": match[true + 1]}).drop_duplicates()
    right = int(np.sum(wanted.start.isin(made) & (wanted.end == wanted.start + 1)))
    return {
        "mae": ratio(distance.sum(), int(np.sum(match >= 0))),
        "missed_rate": ratio(len(theirs) - mutual, len(theirs)),
        "false_rate": ratio(len(ours) - mutual, len(ours)),
        "link_precision": ratio(right, len(made)),
        "link_recall": ratio(right, len(wanted)),
        "link_f1": ratio(2 * right, len(made) + len(wanted)),
    }


def _between_neighbouring_frames(table: Table) -> np.ndarray:
    return table.links[np.diff(table.frame)[table.links] == 1]
