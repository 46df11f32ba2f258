"""Photometry and bleaching steps."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deeptrack_e2e.analysis.bleaching import bleaching_steps, with_levels
from deeptrack_e2e.analysis.comparison import Measure
from deeptrack_e2e.analysis.photometry import photometry
from deeptrack_e2e.analysis.pixels import reopened
from deeptrack_e2e.experiment.drawing import Style, panels
from deeptrack_e2e.experiment.parts import Analysis, Finding, Plot
from deeptrack_e2e.experiment.sample import Sample

_EXAMPLES = 6


def _fits(sample: Sample) -> bool:
    bright = sample.whole.settings.get("polarity") != "dark" or sample.source.video is not None
    return sample.options.aperture is not None or (
        bright and sample.video is not None and not sample.of_cells
    )


def _photometry(sample: Sample) -> Finding:
    with reopened(sample.seen, sample.video) as video:
        traces = with_levels(photometry(sample.seen, sample.units, video, sample.options.aperture))
    steps, alone = bleaching_steps(traces), traces[traces.seen & ~traces.crowded]
    spots = (
        alone.groupby(["channel", "particle"]).intensity.agg(intensity="mean", points="count").reset_index()
    )
    measures = [
        Measure(f"spot intensity in channel {channel}", "counts", values.median())
        for channel, values in spots.dropna().groupby("channel").intensity
    ]
    measures += [
        Measure(f"bleaching steps in channel {channel}", "", values.mean())
        for channel, values in steps[steps.bleached].groupby("channel").steps
    ]
    crowded = traces.crowded[traces.seen].mean()
    height = f", and its height {traces.aperture_slices[0]:g} slices" if "z" in traces else ""
    note = (
        f"The aperture's radius is {traces.aperture[0]:g} px{height}. {crowded:.0%} of the points "
        f"have a neighbour near it, and are left out. "
        f"{steps.particle[steps.bleached].nunique()} still spots bleached."
    )
    return Finding(
        {"spots": spots, "photometry": traces, "bleaching": steps[steps.steps > 0]}, measures, [note]
    )


def _draw_spots(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    channels = table.groupby("channel")
    for axes, (channel, rows) in zip(panels(figure, len(channels)), channels, strict=True):
        style.histograms(axes, rows, "intensity", "Integrated intensity (counts)", "spots")
        axes.set_title(f"Channel {channel}")


def _draw_traces(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    """The longest traces of each video in turn."""
    lengths = (
        table.assign(fitted=table.level.notna()).groupby(["video", "particle"])[["fitted", "seen"]].sum()
    )
    lengths = lengths.assign(fitted=lengths.fitted > 0).sort_values(["fitted", "seen"], ascending=False)
    shown = lengths.groupby("video").cumcount().sort_values(kind="stable").index[:_EXAMPLES]
    columns = min(len(shown), 3)
    for axes, (video, spot) in zip(panels(figure, columns, -(-len(shown) // columns)), shown, strict=False):
        trace = table[(table.video == video) & (table.particle == spot)]
        for channel, rows in trace.groupby("channel"):
            tint = style.colour(rows.condition.iloc[0]) if trace.channel.max() == 0 else f"C{channel}"
            axes.plot(rows.time, rows.intensity, color=tint, linewidth=0.7, label=f"Channel {channel}")
            axes.plot(rows.time, rows.level, color="black", drawstyle="steps-mid", linewidth=0.9)
        axes.axhline(0, color="0.7", linewidth=0.5, zorder=0)
        axes.set(title=f"{video}, track {spot}", xlabel=style.timed("Time"), ylabel="Intensity (counts)")
    if table.channel.max() > 0:
        figure.axes[0].legend()
    for axes in figure.axes[len(shown) :]:
        axes.remove()


def _draw_counts(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    channels, bins = table.groupby("channel"), np.arange(table.steps.max() + 1) + 0.5
    for axes, (channel, rows) in zip(panels(figure, len(channels)), channels, strict=True):
        style.histograms(axes, rows[rows.bleached], "steps", "Bleaching steps", "spots", bins)
        axes.set_title(f"Channel {channel}")
        axes.locator_params("x", integer=True, min_n_ticks=1)


ANALYSES = (
    Analysis(
        "photometry",
        "Photometry",
        _fits,
        _photometry,
        [
            Plot("spots", "Each spot's mean over the frames in which it was seen alone.", _draw_spots),
            Plot(
                "photometry",
                "The longest traces, with the levels that were fitted to still spots.",
                _draw_traces,
            ),
            Plot("bleaching", "Still spots that bleached to the background.", _draw_counts),
        ],
    ),
)
