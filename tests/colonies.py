"""Small colonies whose every cell is known."""

import numpy as np

from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.tracks import Tracks

SHAPE = (60, 100)
# id: first frame, last frame, mother, her probability, y, x
BUDDING = {
    1: (0, 11, -1, np.nan, 15, 15),
    2: (0, 11, -1, np.nan, 45, 15),
    3: (2, 11, 1, 0.97, 15, 38),
    4: (5, 7, 2, 0.4, 45, 38),
    5: (9, 11, -1, np.nan, 45, 61),
    6: (8, 11, 1, 0.9, 15, 61),
    7: (10, 11, 3, 0.99, 15, 84),
}


def colony(cells=BUDDING, filled=((1, 6), (2, 3), (2, 4)), lineage="budding"):
    """Squares that grow. The link into frame 9 of cell 3 is doubtful, and `filled` rows are interpolated."""
    rows = [
        (frame, cell) for frame in range(12) for cell in cells if cells[cell][0] <= frame <= cells[cell][1]
    ]
    frame, particle = np.array(rows).T
    first, _, mother, certainty, y, x = np.array([cells[cell] for cell in particle]).T
    half = (3 + (frame - first) // 3).astype(int)
    doubtful = (particle == 3) & (frame == 9)
    columns = {
        "frame": frame,
        "particle": particle,
        "y": y,
        "x": x,
        "score": np.ones(len(rows)),
        "link_score": np.select([frame == first, doubtful], [np.nan, 0.2], 0.995),
        "area": (2 * half + 1) ** 2,
        "interpolated": np.array([(cell, number) in filled for number, cell in rows]),
        "parent": mother.astype(int),
        "parent_score": certainty,
    }
    squares = zip(y.astype(int) - half, x.astype(int) - half, 2 * half + 1, strict=True)
    masks = Masks(SHAPE, (Mask(top, left, np.ones((side, side), bool)) for top, left, side in squares))
    return Tracks(columns, {"frames": [0, 12, 1], "shape": list(SHAPE), "lineage": lineage}, masks)


def lives(tracks):
    """{id: (its frames, its mother)}."""
    groups = tracks.to_dataframe().groupby("particle")
    return {cell: (rows.frame.tolist(), *rows.parent.unique().tolist()) for cell, rows in groups}
