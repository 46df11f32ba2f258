"""The figures of `Tracks.plot`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection

from deeptrack_e2e.analysis import cells
from deeptrack_e2e.analysis.columns import numbers
from deeptrack_e2e.analysis.corrected import Corrected
from deeptrack_e2e.analysis.diffusion import diffusion
from deeptrack_e2e.analysis.paths import Paths, timeline
from deeptrack_e2e.analysis.sizes import SizeUnit
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError, check_choice
from deeptrack_e2e.io.formats.table import is_deep
from deeptrack_e2e.report.marks import colour, grey_levels, outlines, ring_radius

_ROW = 0.13  # inches
_MOST_TICKS = 40


def plot(tracks: TrackGraph, kind: str, image: np.ndarray | None, axes: Axes | None) -> Axes:
    """See `Tracks.plot`."""
    check_choice("the kind of plot", kind, _KINDS)
    if image is not None and np.ndim(image) == 3 and is_deep(tracks):
        image = np.asarray(image).max(axis=0)
    if image is not None and (kind != "tracks" or np.ndim(image) != 2):
        raise InputError("an image is one grey frame (H, W), and goes behind the plot of kind 'tracks'")
    if axes is None:
        from matplotlib import pyplot

        size = (6.4, pedigree_height(tracks.count)) if kind == "lineage" else None
        axes = pyplot.subplots(figsize=size, layout="constrained")[1]
    if image is not None:
        draw_frame(axes, image)
    _KINDS[kind](axes, tracks)
    return axes


def draw_frame(axes: Axes, frame: np.ndarray) -> None:
    """Show a frame, and keep the view on it."""
    low, high = grey_levels([frame])
    axes.imshow(frame, cmap="gray", vmin=low, vmax=high)
    axes.autoscale(False)


def draw_paths(axes: Axes, tracks: TrackGraph) -> None:
    """A line along each track."""
    paths = Paths.of(tracks)
    _curves(axes, paths, np.column_stack([tracks.columns[axis][paths.rows] for axis in "xy"]))
    axes.set(aspect="equal", xlabel="x (px)", ylabel="y (px)")
    axes.yaxis.set_inverted(True)


def draw_objects(axes: Axes, tracks: TrackGraph, side: float) -> None:
    """An outline or a ring for each row, in a frame that is `side` pixels wide."""
    colours = [colour(track) for track in tracks.columns["particle"].tolist()]
    look: dict[str, Any] = {"facecolors": "none", "linewidths": 1}
    if tracks.masks is not None:
        pieces = [
            (piece, tint)
            for mask, tint in zip(tracks.masks, colours, strict=True)
            for piece in outlines(mask)
        ]
        axes.add_collection(PolyCollection([p for p, _ in pieces], edgecolors=[c for _, c in pieces], **look))
    elif len(tracks):
        width, centres = 2 * ring_radius(tracks, side), np.column_stack([tracks.columns[a] for a in "xy"])
        axes.add_collection(
            EllipseCollection(
                width,
                width,
                0,
                units="xy",
                offsets=centres,
                offset_transform=axes.transData,
                edgecolors=colours,
                **look,
            )
        )


def _curves(axes: Axes, paths: Paths, points: np.ndarray) -> None:
    lines = np.split(points, np.cumsum(paths.points))[:-1]
    axes.add_collection(LineCollection(lines, colors=[colour(i) for i in paths.ids.tolist()], linewidths=1))
    axes.autoscale_view()


def _msd(axes: Axes, tracks: TrackGraph) -> None:
    result = diffusion(Corrected(tracks, Units.of(tracks)))
    table, units, span = result.msd, result.units, np.array(result.fit_range)
    if result.drift is not None:
        axes.plot(table.lag, table.uncorrected, "o", color="0.6", fillstyle="none", label="With drift")
    axes.plot(table.lag, table.msd, "o", label="Measured" if result.drift is None else "Drift removed")
    axes.plot(span, result.line(span), color="black", label=f"D = {result.D:#.3g} {result.unit}")
    axes.set(
        xlabel=f"Lag ({units.time})", ylabel=f"Mean squared displacement ({units.length}²)", xlim=0, ylim=0
    )
    axes.legend()


def _growth(axes: Axes, tracks: TrackGraph) -> None:
    paths, size = Paths.of(tracks), SizeUnit.of(tracks, Units.of(tracks))
    time = _time_axis(axes, tracks, tracks.columns["frame"])
    _curves(axes, paths, np.column_stack([time, size.measure(tracks)])[paths.rows])
    axes.set(ylabel=size.label, ylim=0)


def _lineage(axes: Axes, tracks: TrackGraph) -> None:
    if numbers(tracks, "parent") is None:
        raise InputError("these tracks have no lineage; it comes from a cell model, or from --lineage")
    family = cells.family_tree(tracks)
    family[["first", "last"]] = _time_axis(axes, tracks, family[["first", "last"]].to_numpy())
    draw_pedigree(axes, family)


def pedigree_height(cells: int, panels: int = 1) -> float:
    """The inches in which every cell's label can be read, up to what a PDF page can be."""
    return min(max(_ROW * cells + 1.2, 2.7) * panels, 200)


def draw_pedigree(axes: Axes, family: pd.DataFrame, tint: str | None = None) -> None:
    """A line for each cell of a `family_tree`, with her id beside it if there is room."""
    born = family[family.mother.isin(family.index)]
    mothers = family.loc[born.mother]
    leaves = np.minimum(born["first"].to_numpy(), mothers["last"].to_numpy())
    births = np.stack([np.c_[leaves, mothers.row], np.c_[born["first"], born.row]], axis=1)
    axes.add_collection(LineCollection(list(births), colors="0.5", linewidths=0.8))
    colours: Any = tint or [colour(cell) for cell in family.index]
    axes.hlines(family.row, family["first"], family["last"], colours, linewidth=2, capstyle="projecting")
    room = 1.4 * axes.bbox.height / axes.figure.dpi / _ROW
    labelled = family[:: int(len(family) // room) + 1]
    # A tick costs several times as much as the label beside the line, and says the same.
    ticked = labelled if len(labelled) <= _MOST_TICKS else labelled.iloc[:0]
    axes.set_yticks(ticked.row, [str(cell) for cell in ticked.index], fontsize=7)
    for cell, last, row in labelled[["last", "row"]].itertuples():
        axes.annotate(
            str(cell), (last, row), (4, 0), textcoords="offset points", va="center", size=7, in_layout=False
        )
    axes.margins(x=0.09)
    axes.set(ylabel="Cell", ylim=(family.row.max() + 1 if len(family) else 1, -1))


def _time_axis(axes: Axes, tracks: TrackGraph, frames: np.ndarray) -> np.ndarray:
    """Label the axis, and give the places of some frames on it."""
    seen, units = timeline(tracks), Units.of(tracks)
    tick, unit = units.clock(np.ptp(units.when(np.array([seen.start, seen.stop]))))
    axes.set_xlabel("Frame" if unit == "frame" else f"Time ({unit})")
    return units.when(frames) * tick


_KINDS: dict[str, Callable[[Axes, TrackGraph], None]] = {
    "tracks": draw_paths,
    "msd": _msd,
    "growth": _growth,
    "lineage": _lineage,
}
