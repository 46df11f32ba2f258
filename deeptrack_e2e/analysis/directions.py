"""Where tracks head, how straight, and for how long they keep their direction."""

import numpy as np
import pandas as pd
from scipy import optimize

from deeptrack_e2e.analysis.directed import cosines, persistent
from deeptrack_e2e.analysis.drift import remove_drift
from deeptrack_e2e.analysis.motion import speed
from deeptrack_e2e.analysis.msd import lags_to
from deeptrack_e2e.analysis.paths import Paths, ratio
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph

_SECTORS = 16


def angle(way: np.ndarray) -> np.ndarray:
    """In degrees from 0 to 360, as the picture is seen: 0 is to the right and 90 is up."""
    return np.degrees(np.arctan2(-way[..., -2], way[..., -1])) % 360


def directions(
    tracks: TrackGraph, units: Units, toward: float = 0, drift: bool | None = None
) -> pd.DataFrame:
    """See `Tracks.directions`."""
    paths = remove_drift(Paths.of(tracks, units), drift).paths
    within, long = np.flatnonzero(np.diff(paths.track) == 0), paths.points > 1
    steps = np.linalg.norm(np.diff(paths.position, axis=0)[within], axis=1)
    first, last = paths.starts[long], (paths.starts + paths.points - 1)[long]
    way, tick = paths.position[last] - paths.position[first], paths.stride * units.frame
    net, duration = np.linalg.norm(way, axis=1), (paths.clock[last] - paths.clock[first]) * tick
    across = np.linalg.norm(way[:, -2:], axis=1)
    direction = np.where(across > 0, angle(way), np.nan)
    table = {
        "particle": paths.ids[long],
        "duration": duration,
        "distance": net * units.pixel,
        "speed": speed(paths)[long] * units.pixel / units.frame,
        "velocity": ratio(net, duration) * units.pixel,
        "straightness": ratio(net, paths.total(paths.track[within], steps)[long]),
        "direction": direction,
        "directedness": np.cos(np.radians(angle(way) - toward)) * ratio(across, net),
    }
    return pd.DataFrame(table)


def rose(direction: np.ndarray) -> pd.DataFrame:
    """The `count` and the `share` of the directions in each sector, by its middle."""
    width = 360 / _SECTORS
    sector = np.round(direction[np.isfinite(direction)] / width).astype(int) % _SECTORS
    count = np.bincount(sector, minlength=_SECTORS)
    return pd.DataFrame(
        {"direction": np.arange(_SECTORS) * width, "count": count, "share": count / (count.sum() or 1)}
    )


def rayleigh(direction: np.ndarray) -> tuple[float, float]:
    """The mean direction, and the chance of so much agreement among random ones, by Rayleigh's test."""
    total, count = np.nansum(np.exp(1j * np.radians(direction))), np.isfinite(direction).sum()
    chance = np.exp(np.sqrt(1 + 4 * count + 4 * (count**2 - abs(total) ** 2)) - 1 - 2 * count)
    return float(np.angle(total, deg=True) % 360), float(chance)


def persistence(tracks: TrackGraph, units: Units, drift: bool | None = None) -> pd.DataFrame:
    """See `Tracks.persistence`."""
    paths, rows = remove_drift(Paths.of(tracks, units), drift).paths, []
    for lag in lags_to(np.median(paths.points[paths.track]) / 2 if len(paths.track) else 2):
        earlier, later, cosine = cosines(paths, lag)
        if len(cosine):
            wait = np.mean(paths.clock[later] - paths.clock[earlier]) * paths.stride * units.frame
            rows.append((lag, wait, cosine.mean(), len(cosine)))
    table = pd.DataFrame(rows, columns=["strides", "lag", "correlation", "pairs"])
    # Successive steps share a point, and so its noise.
    fitted, time, level = table[table.strides > 1], np.nan, np.nan
    if len(fitted) >= 2 and persistent(paths):
        level, time = _decay(fitted)
    return table.drop(columns="strides").assign(fit=level * np.exp(-table.lag / time), persistence_time=time)


def _decay(table: pd.DataFrame) -> tuple[float, float]:
    """The A and P of A exp(-t / P). P is infinite where the correlation doesn't fall."""
    weight, strides = np.sqrt(table.pairs / table.strides), table.lag / table.lag.iloc[0]
    level, rate = optimize.least_squares(
        lambda guess: weight * (guess[0] * np.exp(-guess[1] * strides) - table.correlation),
        (0.5, 0.1),
        bounds=([0, 0], [2, 10]),
    ).x
    return level, table.lag.iloc[0] / rate if rate * strides.iloc[-1] > 0.01 else np.inf
