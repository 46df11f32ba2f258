"""Cells: growth, cycles, the pedigree, and intensities along it."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from deeptrack_e2e.analysis.border import cut_by_border
from deeptrack_e2e.analysis.cell_intensity import intensities
from deeptrack_e2e.analysis.cells import family_tree
from deeptrack_e2e.analysis.columns import filled_in, numbers, size_name
from deeptrack_e2e.analysis.comparison import Measure
from deeptrack_e2e.analysis.cycles import calibrated_cycles, comparable
from deeptrack_e2e.analysis.growth import doubling_time
from deeptrack_e2e.analysis.pixels import reopened
from deeptrack_e2e.analysis.sizes import SizeUnit
from deeptrack_e2e.analysis.survival import survival, survival_quantile
from deeptrack_e2e.experiment.drawing import PANEL, Style, key, panels
from deeptrack_e2e.experiment.parts import Analysis, Finding, Plot
from deeptrack_e2e.experiment.sample import Sample
from deeptrack_e2e.report.plots import draw_pedigree, pedigree_height

_LIGHT = {
    "total": "Total intensity (counts)",
    "peak": "Peak intensity (counts)",
    "nuclear_ratio": "Nucleus or mask over surround",
}


def _has(sample: Sample, column: str) -> bool:
    return sample.of_cells and numbers(sample.seen, column) is not None


def _has_births(sample: Sample) -> bool:
    return _has(sample, "parent") and bool((sample.summary.mother >= 0).any())


def _growth(sample: Sample) -> Finding:
    tracks, units = sample.seen, sample.units
    size = SizeUnit.of(tracks, units)
    measured = {size.name: size.measure(tracks)}
    frame, cells = tracks.columns["frame"], sample.summary.set_index("particle")
    table = {"particle": tracks.columns["particle"], "frame": frame, "time": units.when(frame) * units.frame}
    sizes = pd.DataFrame(table | measured)[~filled_in(tracks) & ~cut_by_border(tracks)]
    measures = [
        Measure.over_cells(size.name, size.unit, cells[size.name] * size.factor),
        Measure.over_cells("growth rate", f"1/{units.time}", cells.growth_rate / units.frame),
        Measure(
            f"doubling time of the total {size.name}",
            units.time,
            doubling_time(sample.whole, units) * units.frame,
        ),
    ]
    return Finding({"growth": sizes.sort_values(["particle", "frame"])}, measures)


def _draw_growth(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    (axes,) = panels(figure)
    style.traces(axes, table, style.size.name)
    axes.set(ylabel=style.size.label, ylim=0)


def _median_length(rows: np.ndarray) -> float:
    return survival_quantile(rows[:, 0], rows[:, 1] > 0)


def _cycles(sample: Sample) -> Finding:
    # A daughter that a filter drops still ends her mother's cycle.
    table, units = calibrated_cycles(sample.whole, sample.units), sample.units
    table = table[table.particle.isin(sample.seen.columns["particle"])]
    each, budding = table.set_index("particle"), bool((table.kind != "division").any())
    kinds = (
        {"budding": "budding interval", "first": "time to the first bud"}
        if budding
        else {"division": "cycle length"}
    )
    measures = [
        Measure.over_cells(
            name, units.time, each.loc[each.kind == kind, ["length", "finished"]], _median_length
        )
        for kind, name in kinds.items()
    ]
    if "end_size" in each:
        sizes = {"size at birth": each.start_size, "size at division": each.end_size}
        if budding:
            sizes = {
                "size at the first bud": each.end_size[each.kind == "first"],
                "size at budding": comparable(each).start_size,
            }
        unit = SizeUnit.of(sample.whole, units).unit
        measures += [Measure.over_cells(name, unit, values) for name, values in sizes.items()]
    note = f"{table.finished.sum()} cycles finished, and {(~table.finished).sum()} were cut short."
    return Finding({"cycles": table}, measures, [note])


def _draw_cycles(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    lengths, *others = panels(figure, 1 + ("end_size" in table and table.end_size.notna().any()))
    for (condition, kind), rows in table.groupby(["condition", "kind"], sort=False):
        length, longer = survival(rows.length.to_numpy(float), rows.finished.to_numpy())
        look = {"color": style.colour(condition), "linestyle": "--" if kind == "first" else "-"}
        lengths.step(np.r_[0, length], np.r_[1, longer], where="post", **look)
        unfinished = rows.length[~rows.finished]
        lengths.plot(
            unfinished, np.interp(unfinished, length, longer), "|", color=look["color"], markersize=5
        )
        for axes in others:
            fill = "none" if kind == "first" else "full"
            axes.plot(rows.start_size, rows.end_size, "o", color=look["color"], fillstyle=fill, alpha=0.7)
    budding = (
        {"Bud to bud": {}, "To the first bud": {"linestyle": "--"}} if (table.kind == "first").any() else {}
    )
    key(lengths, **budding, Unfinished={"marker": "|", "markersize": 5, "linestyle": ""})
    lengths.set(
        xlabel=style.timed("Time since the cycle's start"),
        ylabel="Share still in the cycle",
        xlim=0,
        ylim=(0, 1.03),
    )
    for axes in others:
        axes.set(
            xlabel=f"Size at the start ({style.size.unit})",
            ylabel=f"Size at the end ({style.size.unit})",
            xlim=0,
            ylim=0,
        )


def _tree(sample: Sample) -> pd.DataFrame:
    tree = family_tree(sample.seen)
    tree[["first", "last"]] = sample.units.when(tree[["first", "last"]].to_numpy()) * sample.units.frame
    return tree


def _pedigree(sample: Sample) -> Finding:
    return Finding({"pedigree": _tree(sample).rename_axis("particle").reset_index()})


def _draw_pedigree(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    (axes,) = panels(figure)
    figure.set_size_inches(2 * PANEL[0], pedigree_height(len(table)))
    draw_pedigree(axes, table.set_index("particle"))
    axes.set(xlabel=style.timed("Time"), title=table.video.iloc[0])


def _intensities(sample: Sample) -> Finding:
    with reopened(sample.seen, sample.video) as video:
        table = intensities(sample.seen, sample.units, video, sample.options.nucleus)
    whole = table[~table.at_border].groupby(["channel", "particle"])[list(_LIGHT)].mean()
    measures = [
        Measure.over_cells(f"{name} in channel {channel}", unit, cells[column].droplevel(0))
        for channel, cells in whole.groupby("channel")
        for column, name, unit in (
            ("total", "total intensity", "counts"),
            ("peak", "peak intensity", "counts"),
            ("nuclear_ratio", f"{'mask' if sample.options.nucleus is None else 'nucleus'} over surround", ""),
        )
    ]
    return Finding({"intensities": table.assign(row=table.particle.map(_tree(sample).row))}, measures)


def _draw_intensities(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    """A pedigree for each channel and measure, whose lines take their colour from it."""
    channels, shown = (
        table.groupby("channel"),
        [name for name in _LIGHT if table[name].notna().any()] or ["total"],
    )
    tree = table.groupby("particle").agg(
        first=("time", "min"), last=("time", "max"), mother=("mother", "first"), row=("row", "first")
    )
    grid = panels(figure, len(shown), len(channels))
    figure.set_figheight(pedigree_height(len(tree), len(channels)))
    for axes, ((channel, rows), name) in zip(grid, product(channels, shown), strict=True):
        draw_pedigree(axes, tree, "0.85")
        cells, values = rows.groupby("particle").time, rows[name].where(~rows.at_border)
        ends = ((rows.time + cells.shift(by).fillna(rows.time)) / 2 for by in (1, -1))
        pieces = np.stack([np.c_[end, rows.row] for end in ends], axis=1)
        lines = LineCollection(
            list(pieces), array=np.ma.masked_invalid(values), linewidths=5, rasterized=len(rows) > 5000
        )
        figure.colorbar(
            axes.add_collection(lines),
            ax=axes,
            label=_LIGHT[name],
            location="top",
            fraction=0.4 / (figure.get_figheight() / len(channels)),
            pad=0.01,
        )
        axes.set(xlabel=style.timed("Time"), ylabel=f"Cell, in channel {channel}")
    figure.suptitle(table.video.iloc[0])


ANALYSES = (
    Analysis(
        "growth",
        "Growth",
        lambda sample: _has(sample, size_name(sample.whole)),
        _growth,
        [Plot("growth", "One line a cell, while she is whole in view.", _draw_growth)],
    ),
    Analysis(
        "cycles",
        "Cell cycles",
        _has_births,
        _cycles,
        [
            Plot(
                "cycles",
                "Kaplan-Meier curves, and the sizes of finished cycles. Open marks are new buds.",
                _draw_cycles,
            )
        ],
    ),
    Analysis(
        "pedigree",
        "Pedigree",
        _has_births,
        _pedigree,
        [Plot("pedigree", "One line a cell, joined to her mother's.", _draw_pedigree, True)],
    ),
    Analysis(
        "intensities",
        "Intensities along lineages",
        lambda sample: (
            sample.options.nucleus is not None or (sample.video is not None and sample.seen.masks is not None)
        ),
        _intensities,
        [Plot("intensities", "Less the background. Grey is not measured.", _draw_intensities, True)],
    ),
)
