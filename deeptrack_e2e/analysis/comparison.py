"""Conditions and their differences, with the video or the cell as the unit of replication."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from deeptrack_e2e.analysis.bootstrap import CONFIDENCE

COMPARED = ["condition", "replicate", "n", "value", "low", "high"]
COMPARED += ["difference", "difference_low", "difference_high"]
_RESAMPLES, _FEWEST_CELLS = 400, 5
_TAILS = (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2


@dataclass(frozen=True)
class Measure:
    """One number about one video.

    Attributes:
        cells: If the objects are cells, the rows that it came from, indexed by cell.
        statistic: What gives the value from those rows.
    """

    name: str
    unit: str
    value: float
    cells: pd.DataFrame | pd.Series | None = None
    statistic: Callable[..., float] = np.median

    @classmethod
    def over_cells(
        cls, name: str, unit: str, rows: pd.DataFrame | pd.Series, statistic: Callable[..., float] = np.median
    ) -> Measure:
        rows = rows.dropna()
        return cls(
            name, unit, float(statistic(rows.to_numpy(float))) if len(rows) else np.nan, rows, statistic
        )


def compare(conditions: Mapping[str, Sequence[Measure]]) -> list[dict[str, Any]]:
    """For each condition, `COMPARED`: one measure's value, and its difference from the first's.

    Videos are the replicates. Only where a condition has a single video of cells are they its cells.
    """
    known = {
        name: [each for each in videos if np.isfinite(each.value)] for name, videos in conditions.items()
    }
    present = [videos for videos in known.values() if videos]
    by_cell = any(len(videos) == 1 for videos in present) and all(
        videos[0].cells is not None for videos in present
    )
    rng = np.random.default_rng(0)
    groups = {
        name: _Cells(videos, rng) if by_cell else _Videos(videos) for name, videos in known.items() if videos
    }
    reference, rows = groups.get(next(iter(conditions))), []
    for name, group in groups.items():
        difference = (np.nan,) * 3
        if reference is not None and group is not reference:
            difference = group.value - reference.value, *group.interval(reference)  # type: ignore[arg-type]
        row = name, "cell" if by_cell else "video", group.count, group.value, *group.interval(), *difference
        rows.append(dict(zip(COMPARED, row, strict=True)))
    return rows


class _Videos:
    """Student's interval for the mean of the videos, and Welch's for a difference."""

    def __init__(self, videos: Sequence[Measure]):
        values = [each.value for each in videos]
        self.count, self.value = len(values), float(np.mean(values))
        self.variance = np.var(values, ddof=1) / self.count if self.count > 1 else np.nan

    def interval(self, reference: _Videos | None = None) -> tuple[float, float]:
        both = [self, reference] if reference else [self]
        middle, variance = (
            self.value - (reference.value if reference else 0),
            sum(each.variance for each in both),
        )
        if not variance > 0:
            return middle + variance, middle + variance
        freedom = variance**2 / sum(each.variance**2 / (each.count - 1) for each in both)
        return stats.t.interval(CONFIDENCE, freedom, middle, np.sqrt(variance))


class _Cells:
    """Percentiles from resampling cells, each with all of her rows."""

    def __init__(self, videos: Sequence[Measure], rng: np.random.Generator):
        table, statistic = (
            pd.concat([each.cells for each in videos], keys=range(len(videos))),
            videos[0].statistic,
        )
        rows, cell = table.to_numpy(float), table.index.factorize()[0]
        self.count, self.value = int(cell.max()) + 1, float(statistic(rows))
        self.resampled = np.full(_RESAMPLES, np.nan)
        for turn in range(_RESAMPLES * (self.count >= _FEWEST_CELLS)):
            times = np.bincount(rng.integers(self.count, size=self.count), minlength=self.count)
            self.resampled[turn] = statistic(np.repeat(rows, times[cell], axis=0))

    def interval(self, reference: _Cells | None = None) -> tuple[float, float]:
        values = self.resampled - (reference.resampled if reference else 0)
        known = values[np.isfinite(values)]
        return tuple(np.quantile(known, _TAILS)) if len(known) > _TAILS[1] * len(values) else (np.nan, np.nan)
