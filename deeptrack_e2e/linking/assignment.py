"""From link probabilities to tracks."""

import numpy as np

from deeptrack_e2e.data.edges import components
from deeptrack_e2e.linking.edges import Edges

# The solver's time grows with the square of its input, so it gets about this many edges at once.
BATCH = 2000


def match(source: np.ndarray, target: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """The indices of the one-to-one set of pairs with the largest total gain; gains are positive."""
    if not len(source):
        return np.empty(0, np.intp)
    contested = (np.bincount(source)[source] > 1) | (np.bincount(target)[target] > 1)
    chosen, rest = [np.flatnonzero(~contested)], np.flatnonzero(contested)
    for batch in _batches(source[rest], target[rest]):
        part = rest[batch]
        chosen.append(part[_solve(_renumber(source[part]), _renumber(target[part]), gain[part])])
    return np.sort(np.concatenate(chosen))


def match_by_gap(edges: Edges, gain: np.ndarray, count: int) -> np.ndarray:
    """Match neighbouring frames, then the loose ends over one missed frame, and so on."""
    has_next, has_previous = np.zeros(count, bool), np.zeros(count, bool)
    chosen = [np.empty(0, np.intp)]
    for gap in np.flatnonzero(np.bincount(edges.gap)):
        free = np.flatnonzero(
            (edges.gap == gap) & (gain > 0) & ~has_next[edges.source] & ~has_previous[edges.target]
        )
        chosen.append(free[match(edges.source[free], edges.target[free], gain[free])])
        has_next[edges.source[chosen[-1]]] = has_previous[edges.target[chosen[-1]]] = True
    return np.concatenate(chosen)


def _batches(source: np.ndarray, target: np.ndarray) -> list[np.ndarray]:
    """Split pairs into groups that share no end."""
    if len(source) <= BATCH:
        return [np.arange(len(source))] if len(source) else []
    rows, columns = _renumber(source), _renumber(target)
    component = components(rows, columns + len(rows), 2 * len(rows))[rows]
    batch = (np.cumsum(np.bincount(component)) // BATCH)[component]
    order = np.argsort(batch, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(batch[order])) + 1)


def _renumber(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _solve(rows: np.ndarray, columns: np.ndarray, gain: np.ndarray) -> np.ndarray:
    # A small table seldom gets this far, and need not wait for these.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    height, width = rows.max() + 1, columns.max() + 1
    # Each row has a column of its own that stands for no link. Whole numbers as costs keep
    # rounding from sending the solver round in circles.
    unlinked, top = np.arange(height), 10_000
    cost = np.concatenate([top - np.ceil(gain / gain.max() * (top - 2)), np.full(height, top)])
    where = np.concatenate([rows, unlinked]), np.concatenate([columns, width + unlinked])
    partner = min_weight_full_bipartite_matching(coo_array((cost, where)).tocsr())[1]
    return np.flatnonzero(partner[rows] == columns)
