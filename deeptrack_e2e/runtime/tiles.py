"""Cuts large frames and volumes into tiles that give the results of the whole."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product

import numpy as np

from deeptrack_e2e.data.volume import Box

TILE = 1024
# Beyond what changes any of our networks' results around a pixel, and a multiple of their strides.
HALO = 96
# The same for the slim layers of a particle model.
SLIM_HALO = 32
VOLUME_TILE, VOLUME_HALO = (96, 224, 224), 32
_STRIDE = 32


def tiles(shape: Sequence[int], scale: float = 1, halo: int = HALO) -> Iterator[tuple[Box, Box]]:
    """Each tile, of about `scale` times the usual sides, with its halo, and the part that it answers for."""
    sides, halo = (VOLUME_TILE, VOLUME_HALO) if len(shape) == 3 else ((TILE, TILE), halo)
    for cuts in product(*(_cuts(n, scale * tile, halo) for n, tile in zip(shape, sides, strict=True))):
        yield tuple(box for box, _ in cuts), tuple(own for _, own in cuts)


def _cuts(side: int, tile: float, halo: int) -> list[tuple[slice, slice]]:
    count = max(1, round(side / tile))
    edges = [*(np.arange(count) * side // count // _STRIDE * _STRIDE).tolist(), side]
    return [
        (slice(max(start - halo, 0), min(stop + halo, side)), slice(start, stop))
        for start, stop in pairwise(edges)
    ]
