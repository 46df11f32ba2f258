"""Diffusion, drift and microrheology."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deeptrack_e2e.analysis.comparison import Measure
from deeptrack_e2e.analysis.rheology import long_msd, moduli
from deeptrack_e2e.analysis.stage import stage_path, without_drift
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.experiment.drawing import Style, key, logarithmic, panels
from deeptrack_e2e.experiment.parts import Analysis, Finding, Plot
from deeptrack_e2e.experiment.sample import Sample


def _diffusion(sample: Sample) -> Finding:
    result, curve = sample.diffusion, long_msd(sample.tracks, sample.units, sample.drift)
    removed = sample.removed(result.removed)
    if sample.directed > 0.9:
        return Finding({"msd": curve}, [], [f"The motion is directed, so it has no D. {removed}"])
    text = " ".join(repr(result).replace(result.removed, removed).replace("\n", ". ", 1).splitlines())
    return Finding({"msd": curve}, [Measure("D", result.unit, result.D)], [text])


def _draw_msd(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    (axes,), table = panels(figure), table[table.msd > 0]
    style.curves(axes, table, "lag", "msd", marker="o", linewidth=0.6)
    if len(table):
        lags = np.array([table.lag.min(), table.lag.max()])
        axes.plot(lags, (table.msd / table.lag).median() * lags / 2, color="0.3", linestyle=":")
        key(axes, **{"Slope 1": {"linestyle": ":"}})
    axes.set(xlabel=style.timed("Lag"), ylabel=f"Mean squared displacement ({style.length}²)")
    logarithmic(axes.xaxis, axes.yaxis)


def _drifts(sample: Sample) -> bool:
    """Whether the user says so, or the drift changes D by more than its interval."""
    if sample.options.drift or sample.options.fiducials:
        return True
    try:
        return not sample.of_cells and sample.diffusion.uncorrected > sample.diffusion.interval[1]
    except InputError:
        return False


def _drift(sample: Sample) -> Finding:
    fiducials, units = sample.options.fiducials, sample.units
    path = stage_path(sample.whole if fiducials else sample.tracks, units, fiducials)
    table = (sample.tracks if fiducials else without_drift(sample.tracks, units)).to_dataframe()
    sides = {"z": units.depth, "y": units.height, "x": 1}
    places = {axis: table[axis] * sides[axis] * units.pixel for axis in "zyx" if axis in path}
    corrected = table[["particle", "frame"]].assign(
        time=units.when(table.frame.to_numpy()) * units.frame, **places
    )
    corrected = corrected.assign(**table.filter(["interpolated"]))
    travelled = np.linalg.norm(path[list(places)].iloc[-1])
    return Finding(
        {"drift": path, "corrected": corrected},
        [],
        [f"The stage ends {travelled:.3g} {units.length} from its start."],
    )


def _draw_drift(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    (axes,) = panels(figure)
    looks = {
        axis: {"linestyle": line} for axis, line in (("x", "-"), ("y", "--"), ("z", ":")) if axis in table
    }
    for axis, look in looks.items():
        style.curves(axes, table, "time", axis, **look)
    key(axes, **looks)
    axes.set(xlabel=style.timed("Time"), ylabel=f"Drift ({style.length})")


def _moduli(sample: Sample) -> Finding:
    given = sample.options
    if given.bead_radius is None:
        raise InputError("moduli take the beads' radius in µm; give --bead-radius")
    table = moduli(
        sample.tracks, sample.units, given.bead_radius, given.temperature, given.position_noise, sample.drift
    )
    # Videos differ in their range of frequencies, so they are compared at each power of ten that they reach.
    powers = np.log10(table.frequency)
    measures = [
        Measure(f"{name} at {10.0**power:g} rad/s", "Pa", np.interp(power, powers, table[column]))
        for power in range(int(np.ceil(powers.min())), int(np.floor(powers.max())) + 1)
        for column, name in (("storage", "G′"), ("loss", "G″"))  # noqa: RUF001
    ]
    measures.append(Measure("MSD exponent", "", table.exponent.median()))
    if table.exponent.median() > 0.9:
        measures.append(Measure("viscosity", "mPa s", 1000 * table.viscosity.median()))
    return Finding(
        {"moduli": table},
        measures,
        [f"For beads of radius {given.bead_radius:g} µm at {given.temperature:g} °C."],
    )


def _draw_moduli(figure: Figure, table: pd.DataFrame, style: Style) -> None:
    (axes,), size = panels(figure), np.hypot(table.storage, table.loss)
    looks = {"storage": {"marker": "o"}, "loss": {"marker": "o", "fillstyle": "none", "linestyle": "--"}}
    for column, look in looks.items():
        style.curves(
            axes,
            table.assign(shown=table[column].where(table[column] > size / 10)),
            "frequency",
            "shown",
            **look,
        )
    key(axes, **{"G′, storage": looks["storage"], "G″, loss": looks["loss"]})  # noqa: RUF001
    axes.set(xlabel="Angular frequency (rad/s)", ylabel="Modulus (Pa)")
    logarithmic(axes.xaxis, axes.yaxis)


ANALYSES = (
    Analysis(
        "diffusion",
        "Diffusion",
        lambda sample: not sample.of_cells,
        _diffusion,
        [Plot("msd", "One line a video.", _draw_msd)],
    ),
    Analysis(
        "drift",
        "Drift",
        _drifts,
        _drift,
        [Plot("drift", "corrected.csv has the positions without it.", _draw_drift)],
    ),
    Analysis(
        "moduli",
        "Viscoelastic moduli",
        lambda sample: sample.options.bead_radius is not None,
        _moduli,
        [
            Plot(
                "moduli",
                "A modulus below a tenth of the whole is not resolved, and is not drawn.",
                _draw_moduli,
            )
        ],
    ),
)
