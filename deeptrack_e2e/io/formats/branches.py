"""The links within tracks that split, where a table gives the whole family one id."""

import logging
import re

import numpy as np

from deeptrack_e2e.data.detections import Columns, positions
from deeptrack_e2e.data.edges import EdgeTable, successive_rows

log = logging.getLogger("deeptrack_e2e")

# TrackMate's, Imaris's and CellProfiler's. Under any other name, an id that is twice in a frame is a fault.
FAMILY_IDS = re.compile(r"TRACK_ID|TrackID|Parent|TrackObjects_Label.*")
_MOST_MISSED = 2


def with_branches(columns: Columns, name: str, source: str) -> Columns:
    """With an id and a parent for each branch. The first keeps the family's id, which stays in `name`."""
    frame, family = columns["frame"], columns["particle"]
    order = np.lexsort((frame, family))
    before, after = (order[ends] for ends in successive_rows(family[order]))
    split = np.unique(family[before[frame[before] == frame[after]]])
    if not len(split):
        return columns
    if (pairs := _stated_links(columns)) is None:
        log.info(
            "%d tracks of %s split. It has no links, so their branches are joined by distance.",
            len(split),
            source,
        )
        spans = zip(*(np.searchsorted(family[order], split, side) for side in ("left", "right")), strict=True)
        position = positions(columns)
        pairs = np.vstack([
            np.column_stack([before, after])[~np.isin(family[before], split)],
            *(_nearest_links(order[start:stop], frame, position) for start, stop in spans),
        ])  # fmt: skip
    edges = EdgeTable(len(frame), *pairs.T)
    branch = edges.groups(edges.unbranched()) - 1
    ids = np.zeros(branch.max() + 1, np.int64)
    firsts = order[np.unique(family[order], return_index=True)[1]]
    later = ~np.isin(np.arange(len(ids)), branch[firsts])
    ids[branch[firsts]], ids[later] = family[firsts], family.max() + 1 + np.arange(later.sum())
    return columns | {"particle": ids[branch], "parent": edges.parents(ids[branch]), f"source_{name}": family}


def _stated_links(columns: Columns) -> np.ndarray | None:
    """CellProfiler names the object that each one follows."""
    image, number = (
        next(
            (values for name, values in columns.items() if name.startswith(f"TrackObjects_Parent{kind}")),
            None,
        )
        for kind in ("ImageNumber", "ObjectNumber")
    )
    if image is None or number is None or "ObjectNumber" not in columns:
        return None
    rows = {
        key: row for row, key in enumerate(zip(columns["frame"] + 1, columns["ObjectNumber"], strict=True))
    }
    links = [(rows[key], row) for row, key in enumerate(zip(image, number, strict=True)) if key in rows]
    return np.array(links, np.int64).reshape(-1, 2)


def _nearest_links(rows: np.ndarray, frame: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Each point follows a branch of its own if one is left, and else splits from the nearest."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    ends, *later = np.split(rows, np.flatnonzero(np.diff(frame[rows])) + 1)
    links, missed = [np.empty((0, 2), np.int64)], np.zeros(len(ends), int)
    for now in later:
        distance = cdist(position[ends], position[now], "sqeuclidean")
        old, new = linear_sum_assignment(distance * (1 + missed[:, None]))
        previous = distance.argmin(axis=0)
        previous[new] = old
        links.append(np.column_stack([ends[previous], now]))
        waiting = ~np.isin(np.arange(len(ends)), previous) & (missed < _MOST_MISSED)
        ends, missed = np.r_[now, ends[waiting]], np.r_[np.zeros(len(now), int), missed[waiting] + 1]
    return np.vstack(links)
