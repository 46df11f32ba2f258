"""What every experiment gets: one row a track, and the comparison of its conditions."""

from collections.abc import Sequence
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deeptrack_e2e.experiment.drawing import Style, panels
from deeptrack_e2e.experiment.parts import Analysis, Finding, Plot
from deeptrack_e2e.experiment.sample import Sample

_COLUMNS = 4


def _summary(sample: Sample) -> Finding:
    kept = f"{sample.seen.count} of {sample.whole.count} tracks pass the filters."
    return Finding({"summary": sample.summary}, [], [kept] if sample.options.filters.given else [])


def _draw_lengths(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    longest = np.quantile(table.points, 0.99, method="higher")
    bins = np.arange(0.5, longest + (width := longest // 40 + 1), width)
    style.histograms(panels(figure)[0], table, "points", "Points in a track", "tracks", bins)


def draw_comparison(figure: Figure, videos: pd.DataFrame, conditions: pd.DataFrame, style: Style) -> None:
    """A panel for each measure, with a dot for each video and each condition's value and interval."""
    measures: Sequence[str] = list(conditions.measure.unique())
    columns = min(len(measures), _COLUMNS)
    rows, count = -(-len(measures) // columns), len(style.conditions)
    grid = panels(figure, columns, rows)
    figure.set_size_inches(columns * (1.1 + 0.45 * count), rows * 2.3)
    for axes, measure in zip(grid, measures, strict=False):
        for row in conditions[conditions.measure == measure].itertuples():
            place, tint = style.conditions.index(row.condition), style.colour(row.condition)
            values = videos.value[(videos.measure == measure) & (videos.condition == row.condition)]
            axes.plot(place - 0.15 + np.linspace(-0.1, 0.1, len(values) + 2)[1:-1], values, "o", color=tint)
            axes.plot([place + 0.12] * 2, [row.low, row.high], color="black")
            axes.plot(place + 0.12, row.value, "_", color="black", markersize=9)
        axes.set_xticks(
            range(count),
            [fill(name, 16) for name in style.conditions],
            rotation=30,
            ha="right",
            rotation_mode="anchor",
        )
        label = measure[0].upper() + measure[1:] + (f" ({row.unit})" if row.unit else "")
        axes.set(xlim=(-0.6, count - 0.4), ylabel=fill(label, 28))
    for axes in grid[len(measures) :]:
        axes.remove()


ANALYSES = (
    Analysis(
        "summary",
        "Tracks",
        lambda _: True,
        _summary,
        [Plot("summary", "The table has one row a track.", _draw_lengths)],
    ),
)
