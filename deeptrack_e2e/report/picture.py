"""Pictures of what a model found."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from deeptrack_e2e.io.atomic import atomic
from deeptrack_e2e.tracks import Tracks


def save_overlay(frame: np.ndarray, number: int, tracks: Tracks, path: Path) -> None:
    """Write a picture of frame `number`, with each track up to there and a ring on each object in it."""
    height, width = frame.shape
    figure = Figure(figsize=(8, 8 * height / width))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(frame, cmap="gray")
    axes.set_axis_off()
    axes.autoscale(False)
    table = tracks.to_dataframe()
    for order, (_, path_so_far) in enumerate(table[table.frame <= number].groupby("particle")):
        colour = colormaps["hsv"](order * 0.618 % 1)
        axes.plot(path_so_far.x, path_so_far.y, color=colour, linewidth=1)
        now = path_so_far[path_so_far.frame == number]
        axes.plot(now.x, now.y, "o", color=colour, fillstyle="none", markersize=15)
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=110)


def save_reconstructions(panels: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]], path: Path) -> None:
    """Write a picture with a column for each (frame, its reconstruction, the points found in it)."""
    figure = Figure(figsize=(3 * len(panels) + 0.4, 9), layout="constrained")
    grid = figure.subplots(3, len(panels), squeeze=False)
    for column, (frame, painted, points) in zip(grid.T, panels, strict=True):
        for axes, image in zip(column, (frame, painted, frame), strict=True):
            axes.imshow(image, cmap="gray", vmin=frame.min(), vmax=frame.max())
            axes.set(xticks=[], yticks=[])
            axes.autoscale(False)
        column[2].plot(points[:, 1], points[:, 0], "+", color="orangered")
    for axes, title in zip(grid[:, 0], ("Video", "Redrawn by the model", "Objects found"), strict=True):
        axes.set_ylabel(title)
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=100)
