"""Two colours: registration, and tracks that move together."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deeptrack_e2e.analysis.colocalisation import together
from deeptrack_e2e.analysis.comparison import Measure
from deeptrack_e2e.analysis.registration import register
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.experiment.drawing import Style, key, panels
from deeptrack_e2e.experiment.parts import Analysis, Finding, Plot
from deeptrack_e2e.experiment.sample import Sample
from deeptrack_e2e.io.formats import load_tracks


def _together(sample: Sample) -> Finding:
    if sample.source.partner is None:
        raise InputError("moving together takes the other colour's tracks; give --partner")
    other, tables, notes = (
        load_tracks(sample.source.partner),
        {},
        ["The colours were not registered; see --beads."],
    )
    if sample.options.beads:
        registration = register(*map(load_tracks, sample.options.beads))
        other, notes = registration.apply(other), [repr(registration)]
        tables["registration"] = registration.beads * sample.units.pixel
    found = together(sample.seen, other, sample.units, sample.options.distance)
    low, high = np.quantile(found.shifted, [0.025, 0.975])
    shares = {
        "fraction": found.fraction,
        "chance": found.chance,
        "chance_low": low,
        "chance_high": high,
        "p": found.p,
    }
    measure = Measure("share with a partner beyond chance", "", found.excess)
    return Finding(
        tables | {"together": pd.DataFrame([shares]), "pairs": found.pairs}, [measure], [*notes, repr(found)]
    )


def _draw_registration(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    (field, errors), table = panels(figure, 2), table[table.video == table.video.iloc[0]]
    arrows = field.quiver(
        table.x, table.y, table.dx, table.dy, np.hypot(table.dx, table.dy), angles="xy", pivot="middle"
    )
    figure.colorbar(arrows, label=f"Offset of the other colour ({style.length})")
    field.set(aspect="equal", xlabel=f"x ({style.length})", ylabel=f"y ({style.length})")
    field.margins(0.1)
    field.invert_yaxis()
    style.histograms(errors, table, "residual", f"Offset after registration ({style.length})", "beads")


def _draw_together(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    (axes,), place = panels(figure), np.arange(len(table))
    figure.set_figheight(1.8 + 0.15 * len(table))
    axes.hlines(place, table.chance_low, table.chance_high, color="0.3")
    axes.plot(table.chance, place, "|", color="0.3", markersize=7)
    axes.scatter(table.fraction, place, color=[style.colour(each) for each in table.condition], zorder=3)
    key(axes, Seen={"marker": "o", "linestyle": ""}, Chance={"marker": "|", "markersize": 7})
    axes.set_yticks(place, table.video)
    axes.set(
        xlabel="Share of tracks with a partner", ylabel="Video", xlim=(-0.02, 1.02), ylim=(len(table), -1)
    )


def _draw_pairs(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    distance, correlation = panels(figure, 2)
    style.histograms(distance, table, "distance", f"Mean distance ({style.length})", "pairs")
    style.histograms(
        correlation, table, "correlation", "Correlation of the steps", "pairs", np.linspace(-1, 1.0001, 21)
    )


ANALYSES = (
    Analysis(
        "together",
        "Two colours",
        lambda sample: sample.source.partner or sample.options.beads,
        _together,
        [
            Plot("registration", "One arrow a bead.", _draw_registration),
            Plot("together", "Chance is the same count with the other colour shifted aside.", _draw_together),
            Plot("pairs", "Pairs that move as one have correlated steps.", _draw_pairs),
        ],
    ),
)
