"""The default model on real spots that people have marked, beside detectors that are tuned on those marks.

    python benchmarks/real_spots.py FOLDER/beads-test.tif FOLDER/smfish.tif

Each page of a TIFF is an image of its own, and NAME.csv has the marks' `image`, `y` and `x`. Prints a
table of F1 within three pixels. Points at the edge are left out, since few people mark them.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import tifffile
from accuracy import laplacian_finders, trackpy_finders, tuned_points
from timing import print_table

from deeptrack_e2e import track
from deeptrack_e2e.metrics import gated_metrics

EDGE = 5


def rows(paths: list[Path]) -> Iterator[list[Any]]:
    for path in paths:
        images = tifffile.imread(path).astype("float32")
        images = images.reshape(-1, *images.shape[-2:])
        marks = pd.read_csv(path.with_suffix(".csv")).rename(columns={"image": "frame"})
        tables = [
            tuned_points(images, marks, finders) for finders in (trackpy_finders(), laplacian_finders())
        ]
        tables.append(
            pd.concat(track(image).to_dataframe().assign(frame=n) for n, image in enumerate(images))
        )
        truth, *found = (inner(table, images.shape[1:]) for table in (marks, *tables))
        yield [path.stem, len(truth), *(gated_metrics(each, truth)["detection_f1"] for each in found)]


def inner(points: pd.DataFrame, shape: tuple[int, ...]) -> pd.DataFrame:
    """Those away from the edge, each as a track of its own."""
    kept = points.y.between(EDGE, shape[0] - 1 - EDGE) & points.x.between(EDGE, shape[1] - 1 - EDGE)
    return points.loc[kept, ["frame", "y", "x"]].assign(particle=range(kept.sum()))


if __name__ == "__main__":
    print_table(
        ["Set", "Marks", "trackpy", "Laplacian of Gaussian", "Ours"], rows([*map(Path, sys.argv[1:])])
    )
