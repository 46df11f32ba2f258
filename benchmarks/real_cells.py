"""The zoo's cell models on annotated real images that they were not trained on, with no settings.

    python benchmarks/real_cells.py STILLS

STILLS holds SET/test/NAME.tif beside NAME-masks.tif. Prints a Markdown table of F1 at an IoU of 0.5.
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from timing import print_table

from deeptrack_e2e import track
from deeptrack_e2e.errors import RangeWarning
from deeptrack_e2e.io.stills import annotated_stills
from deeptrack_e2e.metrics import mask_metrics


def scored(image: Path, masks: Path, model: str) -> tuple[float, int]:
    """F1, and its weight: the number of found and true cells."""
    both = next(track(image, model).label_frames()), tifffile.imread(masks)
    count = sum(len(np.unique(labels[labels > 0])) for labels in both)
    return mask_metrics(both[:1], both[1:])["segmentation_f"], count


def rows(stills: Path) -> Iterator[list[Any]]:
    for folder in sorted(stills.glob("*/test")):
        name, pairs = folder.parent.name, annotated_stills(folder)
        model = "yeast" if "yeast" in name else "cells"
        scores, counts = zip(*(scored(*pair, model) for pair in pairs), strict=True)
        yield [name, model, len(pairs), float(np.average(np.nan_to_num(scores), weights=counts))]


if __name__ == "__main__":
    warnings.simplefilter("ignore", RangeWarning)
    print_table(["Set", "Model", "Images", "F1"], rows(Path(sys.argv[1])))
