"""From normalised frames to the hypotheses of a particle model."""

import math
from collections.abc import Sequence

import numpy as np

from deeptrack_e2e.runtime.network import Graph
from deeptrack_e2e.runtime.tiles import tiles

Found = dict[str, np.ndarray]
_COINCIDING_PAIR_SCORE = 0.3
# More at once would no longer fit the processor's cache.
_PIXELS_A_RUN = 512**2


def detect_in(frames: Sequence[np.ndarray], detect: Graph, tile_scale: float = 1) -> Found:
    """What `PointTracker.detect` gives for frames (H, W), run on a few small ones or one tile at a time."""
    shape, pieces = frames[0].shape, []
    count = max(1, int(_PIXELS_A_RUN * min(tile_scale, 1) ** 2) // math.prod(shape))
    for first in range(0, len(frames), count):
        for box, own in tiles(shape, tile_scale):
            found = detect(np.array([frame[box] for frame in frames[first : first + count]])[..., None])
            found["frame"] = found["frame"] + first
            found["position"] = found["position"] + np.array([side.start for side in box], float)
            pixel = np.clip(np.rint(found["position"][:, 0]), 0, np.subtract(shape, 1))
            low, high = np.transpose([(side.start, side.stop) for side in own])
            ours = np.flatnonzero(((pixel >= low) & (pixel < high)).all(axis=1))
            pieces.append({name: values[ours] for name, values in found.items()})
    found = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    # In an order that doesn't depend on the tiles.
    order = np.lexsort((*np.rint(found["position"][:, 0]).T[::-1], found["frame"]))
    return {name: values[order] for name, values in found.items()}


def hypothesis_scores(found: Found) -> np.ndarray:
    """For each hypothesis (M, 1 or 3), the probability of at least one object, or of two."""
    count, position = found["count"], found["position"]
    if position.shape[1] == 1:
        return 1 - count[:, :1]
    # Two objects in one place look like a brighter one, so only their tracks may tell them apart.
    coincide = np.linalg.norm(position[:, 1] - position[:, 2], axis=1) < found["size"][:, 0] / 2
    two = np.minimum(count[:, 2], np.where(coincide, _COINCIDING_PAIR_SCORE, 1))
    return np.stack([1 - count[:, 0], two, two], axis=1)
