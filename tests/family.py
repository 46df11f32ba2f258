"""A small family of cells, with what a format could lose: gaps, buds, divisions and sparse ids."""

import numpy as np

from deeptrack_e2e import Tracks
from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.io.formats import (
    save_tracks,
    suffix_of,
)

SHAPE = (37, 61)
SETTINGS = {"version": "0.1.0", "model": "yeast", "frames": [0, 9, 1], "shape": list(SHAPE), "memory": 3}
# id: parent, frames, top, left. 7 buds twice and has a gap, and 300 divides. Frames 0 and 8 are blank.
CELLS = {
    7: (-1, [1, 2, 3, 4, 6, 7], 0, 2),
    20: (7, [3, 4, 5, 6, 7], 7, 2),
    21: (7, [7], 14, 2),
    300: (-1, [1, 2, 3], 24, 48),
    301: (300, [4, 5, 6, 7], 18, 48),
    70_000: (300, [4, 5, 6, 7], 32, 48),
}


def as_cells():
    rows = sorted((t, i, p, top, left + t) for i, (p, frames, top, left) in CELLS.items() for t in frames)
    frame, particle, parent, top, left = map(np.array, zip(*rows, strict=True))
    masks = Masks(SHAPE, (Mask(*corner, np.ones((5, 6), bool)) for corner in zip(top, left, strict=True)))
    columns = {
        "frame": frame,
        "particle": particle,
        "y": top + 2.0,
        "x": left + 2.5,
        "score": 1 / (1 + frame),
    }
    more = {"area": np.full(len(frame), 30), "parent": parent, "interpolated": frame == 2}
    return Tracks(
        columns | more | {"intensity": np.where(frame == 2, np.nan, 0.1 * frame)}, dict(SETTINGS), masks
    )


def as_spots():
    cells = as_cells()
    columns = {name: cells.columns[name] for name in ("frame", "particle", "score")}
    position = {"y": cells.columns["y"] + 0.1234, "x": cells.columns["x"] - 0.4321}
    return Tracks(columns | position | {"diameter": np.full(len(cells), 4.5)}, dict(SETTINGS))


def table(tracks, columns=None):
    rows = tracks.to_dataframe().sort_values(["frame", "particle"], ignore_index=True)
    return rows[sorted(columns or rows.columns)]


def saved(tracks, folder, format):
    path = folder / f"a{suffix_of(format)}"
    save_tracks(tracks, path)
    return path
