"""The links and births that are most worth a look."""

import numpy as np
import pandas as pd

from deeptrack_e2e.analysis.cells import families
from deeptrack_e2e.analysis.paths import filled_in, numbers, timeline, track_order
from deeptrack_e2e.data.graph import TrackGraph

DOUBTFUL = 0.8
_SURE_LINK = 0.99


def doubts(tracks: TrackGraph) -> pd.DataFrame:
    """Least probable first: the `row` that a link or a `birth` leads to, and its `score`, which may be NaN.

    What a user has set or confirmed has a score of 1, and is left out.
    """
    rows, unknown = track_order(tracks), np.full(len(tracks), np.nan)
    link, parent = (numbers(tracks, name) for name in ("link_score", "parent_score"))
    link, parent = (unknown if score is None else score[rows] for score in (link, parent))
    first = np.zeros(len(rows), bool)
    first[np.unique(tracks.columns["particle"][rows], return_index=True)[1]] = True
    births = first & (tracks.columns["frame"][rows] > timeline(tracks).start) & (parent != 1)
    births &= numbers(tracks, "parent") is not None
    links = ~first & ~filled_in(tracks)[rows] & (link.round(2) < _SURE_LINK)
    score = link.copy()
    score[first] = np.where(families(tracks).mother >= 0, parent[first], np.nan)
    table = pd.DataFrame({"row": rows, "birth": births, "score": score})[births | links]
    # Cells without a mother have often just come into view, so they follow what is doubtful.
    return table.sort_values("score", key=lambda s: s.fillna(DOUBTFUL), kind="stable", ignore_index=True)
