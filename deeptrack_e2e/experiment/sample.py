"""What is asked for, and one video's tracks made ready for it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deeptrack_e2e.analysis.cells import are_cells, suited_units
from deeptrack_e2e.analysis.corrected import Corrected
from deeptrack_e2e.analysis.diffusion import Diffusion, diffusion
from deeptrack_e2e.analysis.drift import remove_drift
from deeptrack_e2e.analysis.filters import Filters
from deeptrack_e2e.analysis.paths import Paths, about_depth
from deeptrack_e2e.analysis.stage import without_drift
from deeptrack_e2e.analysis.states import States, states
from deeptrack_e2e.analysis.summary import summary
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.experiment.inputs import Input
from deeptrack_e2e.report.sources import gather


@dataclass(frozen=True)
class Options:
    """Those of `e2e-track analyze`, which hold for every video."""

    add: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    filters: Filters = field(default_factory=Filters)
    calibration: dict[str, Any] = field(default_factory=dict)
    drift: bool | None = None
    fiducials: str | None = None
    depth_of_field: float | None = None
    states: int | None = None
    bleach_time: float | None = None
    aperture: float | None = None
    toward: float = 0.0
    bead_radius: float | None = None
    temperature: float = 25.0
    position_noise: float = 0.0
    beads: tuple[Path, Path] | None = None
    distance: float | None = None
    nucleus: int | None = None


class Sample:
    """One video's tracks.

    Attributes:
        whole: As they were read.
        seen: Those that pass the filters, where the video shows them.
        tracks: The same, less the drift of any fiducials.
        drift: What is still to be removed from `tracks`, as `remove_drift` takes it.
    """

    def __init__(self, source: Input, options: Options):
        self.source, self.options = source, options
        found = gather(source.path, None, source.video)
        self.whole, self.video, self.files = found.tracks, found.video, found.files
        timed = {"fps", "interval"} if source.calibration.keys() & {"fps", "interval"} else set()
        self._given = {k: v for k, v in options.calibration.items() if k not in timed} | source.calibration
        self.units, self.of_cells = suited_units(self.whole, **self._given), are_cells(self.whole)
        self.seen = self.tracks = options.filters.apply(self.whole)
        self.drift = options.drift
        if options.fiducials:
            still = without_drift(self.whole, self.units, options.fiducials)
            self.tracks = still.take(np.isin(still.columns["particle"], self.seen.columns["particle"]))
            self.drift = False

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summary(Corrected(self.tracks, Units.of(self.whole, **self._given), self.drift))

    @cached_property
    def diffusion(self) -> Diffusion:
        return diffusion(Corrected(self.tracks, self.units, self.drift))

    @cached_property
    def states(self) -> States:
        return states(self.tracks, self.units, self.options.depth_of_field, self.options.states, self.drift)

    @property
    def directed(self) -> float:
        """The share of the points that are in directed tracks."""
        points = self.summary.points
        return points[self.summary.flag == "directed"].sum() / max(points.sum(), 1)

    def removed(self, stated: str | None = None) -> str:
        """What was taken out of the speeds, or else is `stated` of another result."""
        if self.options.fiducials:
            marks = self.tracks.settings["drift_removed"]["fiducials"]
            return f"The drift of the fiducials {', '.join(map(str, marks))} was removed."
        return stated or " ".join(
            [
                remove_drift(Paths.of(self.tracks, self.units), self.drift).stated(self.units),
                *about_depth(self.tracks, self.units),
            ]
        )
