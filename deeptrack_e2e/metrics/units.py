"""Brings a result and its truth into one unit of length."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats.table import rows_by_frame
from deeptrack_e2e.io.lengths import in_microns, in_pixels, is_in_microns
from deeptrack_e2e.metrics.depth import places


def in_one_unit(
    found: TrackGraph, truth: TrackGraph, pixel_size: float | None = None
) -> tuple[TrackGraph, TrackGraph]:
    """Both in the same pixels, or in µm if both came in a unit of length and no pixel size is known."""
    Calibration().overridden(pixel_size)
    # The pixels of an image come before those that a table was converted to.
    sides = sorted((found, truth), key=lambda side: "table_unit" in side.settings)
    size = pixel_size or next(
        (
            side.settings["pixel_size"]
            for side in sides
            if side.settings.get("pixel_size") and not is_in_microns(side)
        ),
        None,
    )
    if size:
        return _in_pixels(found, size), _in_pixels(truth, size)
    if is_in_microns(found) != is_in_microns(truth):
        physical, other = ("result", "truth") if is_in_microns(found) else ("truth", "result")
        raise InputError(
            f"the {physical} has a unit of length, and the {other} is in pixels; give --pixel-size"
        )
    return found, truth


def half_spacing(tracks: TrackGraph) -> float:
    """Half the median distance from a point to the nearest other in its frame."""
    position, nearest = places(tracks), [np.empty(0)]
    for rows in rows_by_frame(tracks, np.unique(tracks.columns["frame"])):
        nearest.append(KDTree(position[rows]).query(position[rows], [2])[0][:, 0])
    distances = np.concatenate(nearest)
    return float(np.median(distances[distances > 0])) / 2 if distances.any() else np.inf


def _in_pixels(tracks: TrackGraph, size: float) -> TrackGraph:
    """With a note if it was in µm, since its z then counts no slices."""
    result = in_pixels(_as_stated(tracks), size)
    return (
        replace(result, settings=result.settings | {"from_microns": True})
        if is_in_microns(tracks)
        else result
    )


def _as_stated(tracks: TrackGraph) -> TrackGraph:
    if "table_unit" not in tracks.settings or is_in_microns(tracks):
        return tracks
    return in_microns(tracks, Calibration.from_record(tracks.settings), tracks.settings["pixel_size"])
