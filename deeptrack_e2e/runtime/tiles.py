"""Cuts large frames into tiles that give the results of the whole."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product

import numpy as np

TILE = 1024
# Beyond what changes any of our networks' results around a pixel, and a multiple of their strides.
HALO = 64
_STRIDE = 32
Box = tuple[slice, slice]


def tiles(shape: Sequence[int], scale: float = 1) -> Iterator[tuple[Box, Box]]:
    """Each tile, of about `scale` TILEs a side, with its halo, and the part that it answers for."""
    for (rows, own_rows), (columns, own_columns) in product(*(_cuts(n, scale * TILE) for n in shape[:2])):
        yield (rows, columns), (own_rows, own_columns)


def _cuts(side: int, tile: float) -> list[tuple[slice, slice]]:
    count = max(1, round(side / tile))
    edges = [*(np.arange(count) * side // count // _STRIDE * _STRIDE).tolist(), side]
    return [
        (slice(max(start - HALO, 0), min(stop + HALO, side)), slice(start, stop))
        for start, stop in pairwise(edges)
    ]
