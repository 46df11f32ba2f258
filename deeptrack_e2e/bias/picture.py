"""The picture of a model's position"""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import binned_statistic_2d

from deeptrack_e2e.io.atomic import atomic, check_output

_SQUARES = 10


def save_bias(
    sightings: pd.DataFrame, by_band: pd.DataFrame, saliency: np.ndarray, side: int, path: Path
) -> None:
    """Three panels: recall over the frame, recall and error by band, and saliency difference by shift."""
    check_output(path, suffix=".png")
    figure, seen, bands = Figure(figsize=(14, 4), layout="constrained"), sightings, by_band
    over_frame, by_band, by_shift = figure.subplots(1, 3)
    recall = binned_statistic_2d(
        seen.y, seen.x, seen.found.astype(float), bins=_SQUARES, range=[(-1, 1)] * 2
    )[0]
    for axes, values, scale, title in (
        (over_frame, recall, (min(0.8, np.nanmin(recall)), 1), f"Recall over a view of {side} px"),
        (by_shift, saliency, (0, 1), "Saliency difference, by shift"),
    ):
        figure.colorbar(axes.imshow(values, clim=scale, extent=(-1, 1, 1, -1)))
        axes.set(title=title, xlabel="x", ylabel="y")
    middles = bands.index + 0.05
    by_band.plot(middles, bands.recall, "o-")
    by_band.set(title="By band", xlabel="Distance from the centre", ylim=(min(0.8, bands.recall.min()), 1.01))
    by_band.set_ylabel("Recall", color="C0")
    errors = by_band.twinx()
    errors.plot(middles, bands.error, "s-", color="C1")
    errors.set_ylabel("Median error, px", color="C1")
    errors.set_ylim(bottom=0)
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=90)
