"""The paths of some tracks, less the drift that each kind of statistic leaves out."""

from dataclasses import dataclass
from functools import cached_property

from deeptrack_e2e.analysis.cells import are_cells
from deeptrack_e2e.analysis.drift import Drift, remove_drift
from deeptrack_e2e.analysis.paths import Paths
from deeptrack_e2e.analysis.thin_stacks import free_axes
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph


@dataclass(frozen=True)
class Corrected:
    """`drift` is as for `remove_drift`. Each correction is worked out on first use."""

    tracks: TrackGraph
    units: Units
    drift: bool | None = None

    @cached_property
    def raw(self) -> Paths:
        return Paths.of(self.tracks, self.units)

    @cached_property
    def for_speed(self) -> Drift:
        return remove_drift(self.raw, self.drift)

    @cached_property
    def for_diffusion(self) -> Drift:
        if are_cells(self.tracks) or self.drift is not None:
            return self.for_speed
        return remove_drift(self.raw, for_diffusion=True)

    @cached_property
    def diffusing(self) -> Paths:
        """The paths of `for_diffusion`, along their `free_axes`."""
        paths = self.for_diffusion.paths
        return paths.along(free_axes(self.tracks, self.units, paths))
