"""Motors, swimmers and crawling cells: runs, directions and persistence."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from deeptrack_e2e.analysis.comparison import Measure
from deeptrack_e2e.analysis.directions import directions, persistence, rayleigh, rose
from deeptrack_e2e.analysis.runs import runs
from deeptrack_e2e.experiment.drawing import Style, key, panels
from deeptrack_e2e.experiment.parts import Analysis, Finding, Plot
from deeptrack_e2e.experiment.sample import Sample

_SOME = 0.03  # the share of points in directed tracks that calls for these analyses


def _runs(sample: Sample) -> Finding:
    table, units = runs(sample.tracks, sample.units, sample.drift), sample.units
    running, pausing = table[table.kind == "run"], table[table.kind == "pause"]
    note = f"{len(running)} runs in {table.particle.nunique()} of {sample.tracks.count} tracks."
    measures = [
        Measure("share of tracks with a run", "", table.particle.nunique() / max(sample.tracks.count, 1))
    ]
    if len(running):
        measures += [
            Measure(
                "run velocity",
                f"{units.length}/{units.time}",
                running.distance.sum() / running.duration.sum(),
            ),
            Measure("run length", units.length, running.distance.mean()),
            Measure("share of time paused", "", pausing.duration.sum() / table.duration.sum()),
            Measure("pause duration", units.time, pausing.duration[pausing.whole].mean()),
        ]
    return Finding({"runs": table}, measures, [f"{note} {sample.removed()}"])


def _draw_runs(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    (velocity, length, pause), running = panels(figure, 3), table[table.kind == "run"]
    style.histograms(velocity, running, "velocity", f"Run velocity ({style.length}/{style.time})", "runs")
    style.histograms(length, running, "distance", f"Run length ({style.length})", "runs")
    style.histograms(
        pause, table[(table.kind == "pause") & table.whole], "duration", style.timed("Pause"), "pauses"
    )


def _directions(sample: Sample) -> Finding:
    units, toward = sample.units, sample.options.toward
    table, memory = (
        directions(sample.tracks, units, toward, sample.drift),
        persistence(sample.tracks, units, sample.drift),
    )
    each = table.set_index("particle")
    measures = [
        Measure.over_cells("speed", f"{units.length}/{units.time}", each.speed),
        Measure.over_cells("straightness", "", each.straightness),
        Measure.over_cells(f"directedness toward {toward:g}°", "", each.directedness, np.mean),
    ]
    if not sample.of_cells:
        measures = [Measure(measure.name, measure.unit, measure.value) for measure in measures]
    measures.append(Measure("persistence time", units.time, memory.persistence_time.max()))
    heading, chance = rayleigh(table.direction.to_numpy())
    favoured = f"The tracks favour {heading:.0f}°" if chance < 0.01 else "The tracks favour no direction"
    notes = [f"{favoured} (Rayleigh's p = {chance:.2g}). {sample.removed()}"]
    return Finding(
        {"directions": table, "rose": rose(table.direction.to_numpy()), "persistence": memory},
        measures,
        notes,
    )


def _draw_directions(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    speed, straightness = panels(figure, 2)
    style.histograms(speed, table, "speed", f"Speed ({style.length}/{style.time})", "tracks")
    style.histograms(
        straightness, table, "straightness", "Straightness", "tracks", np.linspace(0, 1.0001, 21)
    )


def _draw_rose(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    conditions = table.groupby("condition", sort=False)
    columns = min(len(conditions), 3)
    circles = panels(figure, columns, -(-len(conditions) // columns), subplot_kw={"polar": True}, sharey=True)
    for axes, (condition, rows) in zip(circles, conditions, strict=False):
        count = rows.groupby("direction")["count"].sum()
        share, width = count / max(count.sum(), 1), 2 * np.pi / len(count)
        axes.bar(np.radians(count.index), share, width, color=style.colour(condition), edgecolor="white")
        axes.set(
            title=f"{condition}, " * (len(style.conditions) > 1) + f"{count.sum()} tracks",
            xlabel="Direction; the radius is the share of tracks",
        )
        axes.yaxis.set_major_locator(MaxNLocator(3, prune="lower"))
    for axes in circles[len(conditions) :]:
        axes.remove()


def _draw_persistence(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    (axes,) = panels(figure)
    style.curves(axes, table, "lag", "correlation", marker="o", linestyle="")
    style.curves(axes, table, "lag", "fit")
    axes.axhline(0, color="0.7", linewidth=0.5)
    if table.fit.notna().any():
        key(axes, Measured={"marker": "o", "linestyle": ""}, Fit={})
    axes.set(xlabel=style.timed("Lag"), ylabel="Mean cosine between steps", xlim=0, ylim=(None, 1.05))


ANALYSES = (
    Analysis(
        "runs",
        "Runs and pauses",
        lambda sample: not sample.of_cells and sample.directed > _SOME,
        _runs,
        [Plot("runs", "The pauses are those between two runs.", _draw_runs)],
    ),
    Analysis(
        "directions",
        "Speed, direction and persistence",
        lambda sample: sample.of_cells or sample.directed > _SOME,
        _directions,
        [
            Plot(
                "directions",
                "Straightness is the distance from start to end over the length of the path.",
                _draw_directions,
            ),
            Plot(
                "rose",
                "From each track's start to its end. 0° is to the right in the picture, and 90° up.",
                _draw_rose,
            ),
            Plot("persistence", "How long each video's steps keep their direction.", _draw_persistence),
        ],
    ),
)
