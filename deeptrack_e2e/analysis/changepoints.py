"""The best division of a series into constant or straight pieces (PELT: Killick et al., 2012)."""

import numpy as np


def changepoints(
    values: np.ndarray, weight: np.ndarray, penalty: float, shortest: int, time: np.ndarray | None = None
) -> np.ndarray:
    """The edges, from 0 to n, that minimise the weighted squared misfit plus a `penalty` for each piece.

    Args:
        values: (n, axes).
        time: With it the pieces are straight lines, and without it constants.
    """
    values, sloped = values - values.mean(axis=0), time is not None
    time = np.zeros(len(values)) if time is None else time - time.mean()
    axes = values.shape[1]
    terms = np.vstack([time**0, time, time**2, np.square(values).sum(axis=1), values.T, values.T * time])
    sums = np.pad(np.cumsum(terms * weight, axis=1), ((0, 0), (1, 0)))
    best, origin = np.zeros(len(values) + 1), np.zeros(len(values) + 1, int)
    starts = np.array([0])
    for stop in range(shortest, len(values) + 1):
        if stop >= 2 * shortest:
            starts = np.append(starts, stop - shortest)
        each = sums[:, stop, None] - sums[:, starts]
        total, level = each[0], each[4 : 4 + axes]
        cost = best[starts] + each[3] - np.square(level).sum(axis=0) / total
        if sloped:
            rise, run = each[4 + axes :] - level * each[1] / total, each[2] - each[1] ** 2 / total
            cost -= np.square(rise).sum(axis=0) / run.clip(min=1e-12)
        choice = cost.argmin()
        best[stop], origin[stop] = cost[choice] + penalty, starts[choice]
        # A start that has fallen behind stays for as long as the start that beat it is too near to use.
        starts = starts[(cost <= best[stop] + penalty) | (starts > stop - 3 * shortest)]
    edges = [len(values)]
    while edges[-1]:
        edges.append(int(origin[edges[-1]]))
    return np.array(edges[::-1])
