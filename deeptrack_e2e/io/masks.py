"""Stacks of label masks, from any segmenter."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import ndimage

from deeptrack_e2e.errors import InputError

# What thresholding tools write for the foreground.
BINARY = (1, 255, 65535)


def measure_masks(frames: Iterable[np.ndarray]) -> pd.DataFrame:
    """One row for each object in each frame: `frame, y, x, area, label`."""
    return pd.concat([_measure(number, mask) for number, mask in enumerate(frames)], ignore_index=True)


def _measure(frame: int, mask: np.ndarray) -> pd.DataFrame:
    y, x = np.nonzero(mask)
    values = mask[y, x].astype(float)
    whole = np.isfinite(values).all() and (values > 0).all() and (values == np.round(values)).all()
    # In a photograph nearly every pixel is lit, and few are equal to the one beside them.
    if not whole or (len(values) > mask.size / 2 and (mask[:, 1:] != mask[:, :-1]).mean() > 0.5):
        raise InputError(
            f"frame {frame} is not a label mask (0 for background, one whole number for each object); "
            "to track a video, use predict"
        )
    labels, index = np.unique(values.astype(np.int64), return_inverse=True)
    if len(labels) == 1 and labels[0] in BINARY:
        pieces, count = ndimage.label(mask, np.ones((3, 3)))
        labels, index = labels.repeat(count), pieces[y, x] - 1
    area = np.bincount(index)
    centre = {"y": np.bincount(index, y) / area, "x": np.bincount(index, x) / area}
    return pd.DataFrame({"frame": frame, **centre, "area": area, "label": labels})
