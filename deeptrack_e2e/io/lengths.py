"""Positions that came in a unit of length. They are in µm until the size of a pixel is known."""

from dataclasses import replace

from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.io.placing import with_calibration

MICRONS = "µm"
# The columns that are in the positions' unit, and its power.
POWERS = {"z": 1, "y": 1, "x": 1, "uncertainty": 1, "ep": 1, "diameter": 1, "area": 2}


def is_in_microns(tracks: TrackGraph) -> bool:
    return tracks.settings.get("position_unit") == MICRONS


def in_microns(tracks: TrackGraph, calibration: Calibration, unit: float = 1.0) -> TrackGraph:
    """Tracks whose lengths are in units of so many µm, in µm. `calibration` gives their times."""
    scaled = _scaled(tracks, unit, calibration, 1.0)
    return replace(scaled, settings=scaled.settings | {"position_unit": MICRONS})


def in_pixels(tracks: TrackGraph, pixel_size: float) -> TrackGraph:
    """Tracks in µm, in pixels of this size, which z is then counted in too. Others stay as they are."""
    if not is_in_microns(tracks):
        return tracks
    settings = {key: value for key, value in tracks.settings.items() if key != "position_unit"}
    calibration = Calibration.from_record(settings)
    return _scaled(replace(tracks, settings=settings), 1 / pixel_size, calibration, pixel_size)


def in_slices(tracks: TrackGraph, voxel_depth: float | None) -> TrackGraph:
    """Tracks whose z has a known spacing, with z in slices of this depth. Others stay as they are."""
    calibration = Calibration.from_record(tracks.settings)
    if not (voxel_depth and calibration.voxel_depth):
        return tracks
    numeric = {name for name, values in tracks.columns.items() if values.dtype.kind in "iuf"}
    factor = calibration.voxel_depth / voxel_depth
    scaled = {name: tracks.columns[name] * factor for name in numeric & {"z", "volume"} if "z" in numeric}
    return with_stated(
        replace(tracks, columns=tracks.columns | scaled), replace(calibration, voxel_depth=voxel_depth)
    )


def with_stated(tracks: TrackGraph, calibration: Calibration) -> TrackGraph:
    """`with_calibration`, for what a file states. What it doesn't state is left out of the record."""
    tracks = with_calibration(tracks, calibration)
    unknown = [key for key, value in calibration.record().items() if value is None]
    return replace(tracks, settings={k: v for k, v in tracks.settings.items() if k not in unknown})


def _scaled(tracks: TrackGraph, factor: float, calibration: Calibration, side: float) -> TrackGraph:
    # Rounded, or the product would show noise in its last digits.
    powers = POWERS | ({"volume": 3} if "z" in tracks.columns else {})
    lengths = {
        name: (values * factor ** powers[name]).round(10)
        for name, values in tracks.columns.items()
        if name in powers and values.dtype.kind in "iuf" and factor != 1
    }
    depth = side if "z" in tracks.columns else None
    calibration = replace(calibration, pixel_size=side, pixel_height=None, voxel_depth=depth)
    return with_stated(replace(tracks, columns=tracks.columns | lengths), calibration)
