"""Finds the masks that hold two cells. When such a mask parts again, no cell has divided."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree

from deeptrack_e2e.linking.bodies.odds import VolumePair
from deeptrack_e2e.linking.overlap.hypotheses import Hypotheses

# The mask covers this share of a cell that is lost in it, and has grown by as much of her volume.
_COVERED = 0.5


def merges(pair: VolumePair, made: Hypotheses, expected: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """Each (source that goes on, source that is hidden, their target), given the links that were `made`."""
    cells, after = pair.sources, pair.targets
    lost = np.setdiff1d(np.arange(len(cells)), made.source)
    near = cKDTree(after.centre).query(expected[lost], range(1, min(3, len(after)) + 1))[1]
    shared = np.array([cells.shared(lost, expected[lost], after, target) for target in near.T])
    under = near[np.arange(len(lost)), shared.argmax(axis=0)]
    covered = (shared.max(axis=0) > _COVERED * cells.volume[lost]) & ~np.isin(under, made[made.divides].first)
    covered &= ~np.isin(under, made[made.divides].second)
    within = defaultdict(list)
    for source, target in zip(lost[covered].tolist(), under[covered].tolist(), strict=True):
        within[target].append(source)
    linked = dict(zip(made.first.tolist(), made.source.tolist(), strict=True))
    for target, sources in within.items():
        sources.sort(key=lambda source: -cells.volume[source])
        host, *others = [linked[target], *sources] if target in linked else sources
        if others and after.volume[target] > cells.volume[host] + _COVERED * cells.volume[others[0]]:
            yield host, others[0], target
