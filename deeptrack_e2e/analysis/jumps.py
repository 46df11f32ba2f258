"""The distribution of jump lengths."""

import numpy as np
import pandas as pd

from deeptrack_e2e.analysis.drift import remove_drift
from deeptrack_e2e.analysis.paths import Paths
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError

_LAGS = 4


def jumps(tracks: TrackGraph, units: Units, drift: bool | None = None) -> pd.DataFrame:
    """See `Tracks.jumps`."""
    paths, tables = remove_drift(Paths.of(tracks, units), drift).paths, []
    for lag in range(1, _LAGS + 1):
        earlier, later, wait = paths.even_pairs(lag)
        if not len(earlier):
            continue
        length = np.linalg.norm(paths.position[later] - paths.position[earlier], axis=1) * units.pixel
        bins = int(np.clip(np.sqrt(len(length)), 5, 80))
        count, edges = np.histogram(length, bins, (0, np.quantile(length, 0.999, method="higher") or 1))
        table = {
            "frames": lag * paths.stride,
            "lag": wait * paths.stride * units.frame,
            "length": (edges[1:] + edges[:-1]) / 2,
            "count": count,
            "density": count / len(length) / edges[1],
            "cumulative": np.cumsum(count) / len(length),
        }
        tables.append(pd.DataFrame(table))
    if not tables:
        raise InputError("no track has a jump to measure")
    return pd.concat(tables, ignore_index=True)
