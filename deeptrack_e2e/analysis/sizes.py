"""The unit in which the sizes of cells are stated."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from deeptrack_e2e.analysis.columns import numbers, size_name
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError


@dataclass(frozen=True)
class SizeUnit:
    """The column `name`, times `factor`, is in `unit`."""

    name: str
    factor: float
    unit: str

    @classmethod
    def of(cls, tracks: TrackGraph, units: Units) -> Self:
        if (name := size_name(tracks)) == "area":
            return cls(name, units.area, f"{units.length}²")
        if not (units.has_length and units.depth):
            return cls(name, 1.0, "voxels")
        return cls(name, units.area * units.pixel * units.depth, f"{units.length}³")

    @property
    def label(self) -> str:
        """For an axis."""
        return f"{self.name.capitalize()} ({self.unit})"

    def measure(self, tracks: TrackGraph) -> np.ndarray:
        """Each row's size in this unit."""
        if (values := numbers(tracks, self.name)) is None:
            raise InputError("these tracks have no area; it comes from a cell model, or from linking masks")
        return values * self.factor
