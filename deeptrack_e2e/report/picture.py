"""Pictures of what a model found."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.io.atomic import atomic
from deeptrack_e2e.report.plots import draw_frame, draw_objects, draw_paths


def save_overlay(frame: np.ndarray, number: int, tracks: TrackGraph, path: Path) -> None:
    """Write a picture of frame `number`, with each track up to there and a mark on each object in it."""
    height, width = frame.shape
    figure = Figure(figsize=(8, 8 * height / width))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    draw_frame(axes, frame)
    draw_paths(axes, tracks.take(tracks.columns["frame"] <= number))
    draw_objects(axes, tracks.take(tracks.columns["frame"] == number), max(frame.shape))
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=110)


def save_preview(
    frames: Sequence[np.ndarray],
    found: Sequence[TrackGraph],
    path: Path,
    numbers: Sequence[int] | None = None,
) -> None:
    """Write a picture of a few frames, each beside a copy with what was `found` in it, in its own pixels."""
    height, width = frames[0].shape
    panel = 7 * np.array([width, height]) / max(height, width)
    figure = Figure(figsize=(2 * max(panel[0], 2), len(frames) * (panel[1] + 0.4)), layout="constrained")
    for place, (plain, marked) in enumerate(figure.subplots(len(frames), 2, squeeze=False)):
        for axes in (plain, marked):
            draw_frame(axes, frames[place])
            axes.set_axis_off()
        objects = found[place]
        draw_objects(marked, objects, max(height, width))
        number = objects.columns["frame"][:1] if numbers is None else [numbers[place]]
        plain.set_title(f"Frame {number[0]}" if len(number) else "")
        marked.set_title(f"{len(objects)} found")
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=120)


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
