"""The mean squared displacement to long lags, and the moduli that follow from it."""

import numpy as np
import pandas as pd
from scipy import constants, special

from deeptrack_e2e.analysis.cells import are_cells
from deeptrack_e2e.analysis.checks import check_positive
from deeptrack_e2e.analysis.drift import remove_drift
from deeptrack_e2e.analysis.msd import Displacements
from deeptrack_e2e.analysis.paths import Paths
from deeptrack_e2e.analysis.thin_stacks import free_axes
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError

_LAGS_A_DECADE = 12
_INDEPENDENT = 50  # displacements that don't overlap, below which a slope is mostly chance
_WIDTH = 0.5  # of the window in which a slope is taken, in the natural log of the lag


def long_msd(tracks: TrackGraph, units: Units, drift: bool | None = None) -> pd.DataFrame:
    """See `Tracks.msd`."""
    return _curve(_corrected(tracks, units, drift), units).drop(columns="independent")


def moduli(
    tracks: TrackGraph,
    units: Units,
    bead_radius: float,
    temperature: float = 25,
    position_noise: float = 0,
    drift: bool | None = None,
) -> pd.DataFrame:
    """See `Tracks.moduli`. |G| = d k T / (3 pi a MSD Gamma(1 + exponent)) at 1 / lag (Mason, 2000)."""
    kelvin = temperature + constants.zero_Celsius
    check_positive(
        bead_radius=bead_radius, temperature_in_kelvin=kelvin, position_noise=position_noise or None
    )
    if not (units.has_length and units.time == "s"):
        raise InputError("moduli are in pascals, so they need --pixel-size, and --fps or --interval")
    paths = _corrected(tracks, units, drift)
    curve = _curve(paths := paths.along(free_axes(tracks, units, paths)), units)
    curve["msd"] -= 2 * paths.dimensions * position_noise**2
    curve = curve[(curve.independent >= _INDEPENDENT) & (curve.msd > 0)]
    if len(curve) < 3:
        raise InputError(
            "the tracks are too few or too short for moduli, or move less than the position noise"
        )
    lag, exponent = curve.lag.to_numpy(), _slopes(curve).clip(0, 1)
    compliance = (
        3 * np.pi * bead_radius * curve.msd.to_numpy() * constants.micro**3 * special.gamma(1 + exponent)
    )
    size = paths.dimensions * constants.k * kelvin / compliance
    storage, loss = size * np.cos(np.pi * exponent / 2), size * np.sin(np.pi * exponent / 2)
    table = {"frequency": 1 / lag, "storage": storage.round(15), "loss": loss, "viscosity": loss * lag}
    return pd.DataFrame(table | {"exponent": exponent})[::-1].reset_index(drop=True)


def _corrected(tracks: TrackGraph, units: Units, drift: bool | None) -> Paths:
    return remove_drift(Paths.of(tracks, units), drift, for_diffusion=not are_cells(tracks)).paths


def _curve(paths: Paths, units: Units) -> pd.DataFrame:
    # Beyond this only the tracks that outlast the rest are left, and those are the slow ones.
    longest = max(np.quantile(paths.points[paths.track], 0.75) // 2, 4) if len(paths.track) else 4
    lags = np.unique(
        np.geomspace(1, longest, int(_LAGS_A_DECADE * np.log10(longest)) + 2).round().astype(int)
    )
    if not len(paths.track) or not (pooled := Displacements.of(paths, lags, 0 * paths.track)).pairs.any():
        raise InputError("no track has a displacement to measure")
    table = {
        "lag": pooled.times * paths.stride * units.frame,
        "msd": pooled.msd[0] * units.pixel**2,
        "pairs": pooled.pairs[0].astype(int),
        "independent": pooled.pairs[0] / lags,
    }
    curve = pd.DataFrame(table)[pooled.pairs[0] > 0].reset_index(drop=True)
    return curve.assign(exponent=_slopes(curve))


def _slopes(curve: pd.DataFrame) -> np.ndarray:
    """The local slope on logarithmic axes."""
    if len(curve) < 2 or not (curve.msd > 0).all():
        return np.full(len(curve), np.nan)
    lag, msd = np.log(curve.lag.to_numpy()), np.log(curve.msd.to_numpy())
    return np.array(
        [np.polyfit(lag, msd, 1, w=np.exp(-(((lag - at) / _WIDTH) ** 2) / 4) + 1e-6)[0] for at in lag]
    )
