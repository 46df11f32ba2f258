"""Brings the z of a result and of its truth into the unit of their y and x."""

import logging
from dataclasses import replace

import numpy as np

from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats.table import numeric
from deeptrack_e2e.io.lengths import is_in_microns

log = logging.getLogger("deeptrack_e2e")

# The column that is compared, which both sides have or neither.
DEPTH = "z as a distance"


def with_depths(
    found: TrackGraph, truth: TrackGraph, pixel_size: float | None = None, voxel_depth: float | None = None
) -> tuple[TrackGraph, TrackGraph]:
    """Both sides of `in_one_unit` with a `DEPTH`, if both have z. One that counts slices has the other's."""
    sides = found, truth
    if not all(map(_has_depth, sides)):
        for name, side in zip(("result", "truth"), sides, strict=True):
            if _has_depth(side) and np.ptp(side.columns["z"]):
                log.info("Only the %s has z, so only y and x are compared.", name)
        return _flat(found), _flat(truth)
    counted = [side for side in sides if _counts_slices(side)]
    depth = voxel_depth or next(filter(None, (side.settings.get("voxel_depth") for side in counted)), None)
    size = pixel_size or found.settings.get("pixel_size") or truth.settings.get("pixel_size")
    if len(counted) == 1 and not depth:
        raise InputError("one side has z in slices, and the other in a unit of length; give --voxel-depth")
    if counted and not (depth and size):
        log.info("The slices are taken to be one pixel apart; give --pixel-size and --voxel-depth.")
    step = Calibration(size, voxel_depth=depth).overridden(voxel_depth=voxel_depth).voxel[0]
    ours, theirs = (
        replace(
            side, columns=side.columns | {DEPTH: side.columns["z"] * (step if _counts_slices(side) else 1)}
        )
        for side in sides
    )
    return ours, theirs


def places(tracks: TrackGraph) -> np.ndarray:
    """The positions that are compared."""
    return np.column_stack([tracks.columns[name] for name in (DEPTH, "y", "x") if name in tracks.columns])


def _flat(tracks: TrackGraph) -> TrackGraph:
    return replace(tracks, columns={name: values for name, values in tracks.columns.items() if name != "z"})


def _has_depth(tracks: TrackGraph) -> bool:
    """Tables of 2D tracks may have a z of zeros."""
    z = numeric(tracks).get("z")
    return z is not None and (bool(z.any()) or len(tracks.settings.get("shape") or ()) == 3)


def _counts_slices(tracks: TrackGraph) -> bool:
    return not (is_in_microns(tracks) or tracks.settings.keys() & {"table_unit", "from_microns"})
