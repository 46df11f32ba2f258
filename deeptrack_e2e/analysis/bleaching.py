"""Steps in the intensity of still spots, as their fluorophores bleach one by one."""

import numpy as np
import pandas as pd

from deeptrack_e2e.analysis.changepoints import changepoints

_FEWEST_POINTS, _SHORTEST_LEVEL = 8, 2
_LEVELS = 6
_LEAST_STEP = 0.4  # of the typical last step, below which a change is flicker
_COLUMNS = {"particle": int, "channel": int, "steps": int, "bleached": bool}
_COLUMNS |= dict.fromkeys(("initial", "step_size", "fluorophores"), float)


def with_levels(traces: pd.DataFrame) -> pd.DataFrame:
    """Photometry with the `level` that fits each stretch, for still spots until a neighbour comes near."""
    keys = [traces.channel, traces.particle]
    wander = traces[["y", "x"]].groupby(keys).transform("std").max(axis=1)
    if "z" in traces:
        wander = np.maximum(
            wander, traces.z.groupby(keys).transform("std") * 2 * traces.aperture / traces.aperture_slices
        )
    spoiled = (traces.crowded | traces.intensity.isna()).groupby(keys).cummax()
    usable = ~spoiled & (wander < traces.aperture / 2)
    usable &= (usable.groupby(keys).transform("sum") >= _FEWEST_POINTS) & (
        traces.seen.groupby(keys).transform("sum") > 2
    )
    level = np.full(len(traces), np.nan)
    for _, channel in traces.reset_index(drop=True)[usable.to_numpy()].groupby("channel"):
        values, weight = channel.intensity.to_numpy(), 1 / _variance(channel)
        for rows in channel.groupby("particle").indices.values():
            edges = changepoints(values[rows, None], weight[rows], 3.5 * np.log(len(rows)), _SHORTEST_LEVEL)
            means = np.add.reduceat(values[rows], edges[:-1]) / np.diff(edges)
            level[channel.index[rows]] = np.repeat(means, np.diff(edges))
    return traces.assign(level=level)


def _variance(traces: pd.DataFrame) -> np.ndarray:
    """Of each value, from the changes between frames of like brightness, since shot noise grows with it."""
    by_spot = traces.groupby("particle").intensity
    smooth = by_spot.rolling(7, center=True, min_periods=1).median().droplevel(0).reindex(traces.index)
    change = by_spot.diff().abs()
    band = pd.qcut(smooth.rank(method="first"), int(np.clip(len(traces) // 100, 1, _LEVELS)), labels=False)
    deviation = np.interp(smooth, smooth.groupby(band).median(), change.groupby(band).median() / 0.954)
    return deviation**2 + 1e-9 * (1 + smooth.abs().max()) ** 2


def bleaching_steps(traces: pd.DataFrame) -> pd.DataFrame:
    """See `Tracks.bleaching_steps`. `traces` are those of `with_levels`."""
    rows = []
    for channel, fitted in traces.dropna(subset="level").groupby("channel"):
        levels = {
            spot: each[each.diff() != 0].to_numpy() for spot, each in fitted.groupby("particle")["level"]
        }
        ends = [
            each[-2] - each[-1] for each in levels.values() if len(each) > 1 and abs(each[-1]) < each[-2] / 3
        ]
        single = np.median(ends) if ends else np.nan
        for spot, each in levels.items():
            drops = _drops(each, _LEAST_STEP * single if ends else 0)
            size = np.median(drops[drops > 0]) if (drops > 0).any() else np.nan
            steps = max(int(np.sign(drops).sum()), 0)
            rows.append(
                (spot, channel, steps, steps and each[-1] < single / 2, each[0], size, each[0] / single)
            )
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def _drops(levels: np.ndarray, least: float) -> np.ndarray:
    """The falls from each level to the next that differs enough. A return from blinking is a negative one."""
    kept = [levels[0]]
    for level in levels[1:]:
        if abs(level - kept[-1]) > least:
            kept.append(level)
    return -np.diff(kept)
