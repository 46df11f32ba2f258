"""Single molecules: jumps, states and residence times."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deeptrack_e2e.analysis.comparison import Measure
from deeptrack_e2e.analysis.jumps import jumps
from deeptrack_e2e.analysis.residence import UNCORRECTED, residence
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.experiment.drawing import Style, key, logarithmic, panels
from deeptrack_e2e.experiment.parts import Analysis, Finding, Plot
from deeptrack_e2e.experiment.sample import Sample

_LINES = ("-", "--", ":", "-.", (0, (5, 4)))


def _diffuse(sample: Sample) -> bool:
    return not sample.of_cells and sample.directed < 0.25 and not sample.options.bead_radius


def _jumps(sample: Sample) -> Finding:
    return Finding({"jumps": jumps(sample.tracks, sample.units, sample.drift)})


def _draw_jumps(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    lags = table.groupby("frames").head(1).frames.nsmallest(4)
    for axes, lag in zip(panels(figure, 2, 2, sharex=True), lags, strict=False):
        style.curves(axes, table[table.frames == lag], "length", "density", drawstyle="steps-mid")
        axes.set(title=f"Over {lag} frame{'s' * (lag > 1)}", ylim=0)
        axes.set(xlabel=f"Jump length ({style.length})", ylabel=f"Probability density (1/{style.length})")
    figure.axes[0].set_xlim(0)


def _states(sample: Sample) -> Finding:
    table, units = sample.states.table, sample.units
    free, unit = table[~table.bound], f"{units.length}²/{units.time}"
    mobile = np.average(free.D, weights=free.fraction) if len(free) else np.nan
    measures = [
        Measure("bound fraction", "", table.fraction[table.bound].sum()),
        Measure("D of mobile states", unit, mobile),
    ]
    listed = "; ".join(f"D = {row.D:.3g} {unit} ({row.fraction:.0%})" for row in table.itertuples())
    notes = [f"{len(table)} state{'s' * (len(table) > 1)}: {listed}."]
    if len(table) > 1 and not sample.options.depth_of_field:
        notes.append(
            "Fractions are those of the steps seen. If fast molecules leave the focus, give --depth-of-field."
        )
    return Finding({"states": table, "steps": sample.states.steps}, measures, notes)


def _draw_states(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    (axes,) = panels(figure)
    # A constant of 0 has no place on a logarithmic axis.
    table = table.assign(D=table.D.clip(lower=table.D.max() / 1e4))
    for rows, tint in style.videos(table):
        axes.vlines(rows.D, 0, rows.fraction, color=tint, linewidth=0.6)
    style.curves(axes, table, "D", "fraction", marker="o", markersize=5, linestyle="")
    axes.set(xlabel=f"D ({style.length}²/{style.time})", ylabel="Fraction", ylim=(0, 1.05))
    if table.D.max() > 0:
        axes.set_xlim(table.D.min() / 3, table.D.max() * 3)
    logarithmic(axes.xaxis)


def _draw_steps(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    (axes,) = panels(figure)
    table = table[table.length > 0]
    low, high = np.quantile(table.length, [0.002, 1]) if len(table) else (1, 1)
    bins = np.geomspace(low, 1.01 * high, 50)
    for condition, rows in table.groupby("condition", sort=False):
        for state, length in rows.groupby("state").length:
            share, tint = np.histogram(length, bins)[0] / len(rows), style.colour(condition)
            axes.plot(np.sqrt(bins[1:] * bins[:-1]), share, color=tint, linestyle=_LINES[state - 1])
    key(axes, **{f"State {state}": {"linestyle": _LINES[state - 1]} for state in np.unique(table.state)})
    axes.set(xlabel=f"Step length ({style.length})", ylabel="Share of steps", ylim=0)
    logarithmic(axes.xaxis)


def _some_are_bound(sample: Sample) -> bool:
    try:
        return _diffuse(sample) and bool(sample.states.table.bound.any())
    except InputError:
        return False


def _residence(sample: Sample) -> Finding:
    found = residence(sample.tracks, sample.units, sample.states, sample.options.bleach_time)
    measures = [
        Measure("residence time", found.unit, np.nan if found.correction == UNCORRECTED else found.time),
        Measure("apparent residence time", found.unit, found.apparent),
    ]
    return Finding({"residence": found.survival, "dwells": found.dwells}, measures, [repr(found)])


def _draw_residence(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    (axes,) = panels(figure)
    # The correction would magnify the last few stretches' luck.
    for column, line, least in (("seen", ":", 0), ("corrected", "-", 0.02)):
        style.curves(
            axes, table[table.seen > least], "duration", column, linestyle=line, drawstyle="steps-post"
        )
    key(axes, Seen={"linestyle": ":"}, **{"Corrected": {}} if table.corrected.notna().any() else {})
    axes.set(xlabel=style.timed("Time bound"), ylabel="Share still bound", xlim=0)
    logarithmic(axes.yaxis)


ANALYSES = (
    Analysis("jumps", "Jump lengths", _diffuse, _jumps, [Plot("jumps", "One line a video.", _draw_jumps)]),
    Analysis(
        "states",
        "Diffusive states",
        _diffuse,
        _states,
        [
            Plot("states", "One mark a state and video, corrected for position noise.", _draw_states),
            Plot(
                "steps",
                "The steps by their likeliest state, which each video numbers from its slowest.",
                _draw_steps,
            ),
        ],
    ),
    Analysis(
        "residence",
        "Residence times",
        lambda sample: sample.options.bleach_time or _some_are_bound(sample),
        _residence,
        [
            Plot(
                "residence",
                "Kaplan-Meier curves of each video, as seen and corrected for bleaching.",
                _draw_residence,
            )
        ],
    ),
)
