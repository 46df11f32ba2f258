"""What the figures share: a colour for each condition, a line for each video, and text that stays text."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from deeptrack_e2e.analysis.sizes import SizeUnit
from deeptrack_e2e.report.marks import colour

PANEL = 3.4, 2.7  # inches: one column of a journal
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's
_SETTINGS: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
}


@dataclass(frozen=True)
class Style:
    """The conditions in order, and the names of the units."""

    conditions: Sequence[str]
    length: str
    time: str
    size: SizeUnit

    def colour(self, condition: str) -> Any:
        place = self.conditions.index(condition)
        return _COLOURS[place] if place < len(_COLOURS) else colour(place)

    def videos(self, table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, Any]]:
        """Each video's rows and colour."""
        for (_, condition), rows in table.groupby(["video", "condition"], sort=False):
            yield rows, self.colour(condition)

    def curves(self, axes: Axes, table: pd.DataFrame, x: str, y: str, **look: Any) -> None:
        for rows, tint in self.videos(table):
            axes.plot(rows[x], rows[y], color=tint, **look)

    def traces(self, axes: Axes, table: pd.DataFrame, y: str) -> None:
        """A thin line through time for each track."""
        for rows, tint in self.videos(table):
            lines = [each.to_numpy() for _, each in rows[["time", y]].groupby(rows.particle)]
            axes.add_collection(LineCollection(lines, colors=tint, linewidths=0.6, alpha=0.6))
        axes.autoscale_view()
        axes.set_xlabel(self.timed("Time"))

    def histograms(
        self, axes: Axes, table: pd.DataFrame, column: str, label: str, counted: str, bins: Any = None
    ) -> None:
        """One for each condition."""
        table = table[np.isfinite(table[column].astype(float))]
        if bins is None:
            span = min(table[column].min(), 0), table[column].max()
            bins = np.histogram_bin_edges(
                table[column], int(np.clip(len(table) ** 0.5, 10, 40)), span if len(table) else None
            )
        for condition, values in table.groupby("condition", sort=False)[column]:
            axes.stairs(
                np.histogram(values, bins)[0] / len(values), bins, color=self.colour(condition), linewidth=1.2
            )
        axes.set(xlabel=label, ylabel=f"Share of {counted}")

    def timed(self, name: str) -> str:
        return f"{name} ({'frames' if self.time == 'frame' else self.time})"


def panels(figure: Figure, columns: int = 1, rows: int = 1, **shared: Any) -> list[Axes]:
    figure.set_size_inches(PANEL[0] * columns, PANEL[1] * rows)
    return list(figure.subplots(rows, columns, squeeze=False, **shared).flat)


def logarithmic(*sides: Axis) -> None:
    """With plain numbers, since formulas would not stay text. Call it after drawing."""
    for side in sides:
        if side.get_data_interval()[1] > 0:
            side.axes.set(**{f"{side.axis_name}scale": "log"})  # type: ignore[attr-defined]
            decades = np.ptp(np.log10(side.get_view_interval()))
            side.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.2 else (1,)))
            side.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.6g}"))
            side.set_minor_formatter(NullFormatter())


def key(axes: Axes, **entries: dict[str, Any]) -> None:
    """A legend of line styles, whatever their colour."""
    axes.legend([Line2D([], [], color="0.3", **look) for look in entries.values()], list(entries))


def save_figure(draw: Callable[[Figure], None], style: Style, stem: Path, legend: bool = True) -> Path:
    """Write it as SVG and PDF, and give the former's path."""
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(layout="constrained")
        draw(figure)
        if legend and len(style.conditions) > 1:
            lines = [Line2D([], [], color=style.colour(each)) for each in style.conditions]
            figure.legend(lines, style.conditions, loc="outside upper center", ncols=min(len(lines), 3))
        figure.savefig(f"{stem}.svg", dpi=300, metadata={"Date": None})
        figure.set_layout_engine("none")
        figure.savefig(f"{stem}.pdf", dpi=300, metadata={"CreationDate": None})
    return Path(f"{stem}.svg")
