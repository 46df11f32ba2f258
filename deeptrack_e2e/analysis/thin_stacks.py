"""A stack's ends cut off the long steps along z, which would make diffusion seem slower."""

import numpy as np

from deeptrack_e2e.analysis.paths import Paths
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph

THIN = "Only y and x were fitted, since the stack is too thin to show how far these objects go along z."
# A displacement of this share of the stack's depth lowers D by about 3%.
_NOTABLE = 0.07
_LONGEST_LAG = 10


def free_axes(tracks: TrackGraph, units: Units, paths: Paths) -> int:
    """How many of the paths' last axes show all of the motion, over the lags that D is fitted to."""
    shape = tracks.settings.get("shape") or []
    if paths.dimensions < 3 or len(shape) < 3 or not units.depth or not len(paths.track):
        return paths.dimensions
    lag = int(np.clip(np.median(paths.points[paths.track]) // 4, 1, _LONGEST_LAG))
    steps = paths.steps(*paths.pairs(lag))[:, 0]
    return 2 if len(steps) and steps.std() > _NOTABLE * shape[0] * units.depth else 3
