"""From the frames and pixels that were selected back to those of the file, and on to µm and seconds."""

import math
import os
from dataclasses import replace

from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.masks import Masks
from deeptrack_e2e.data.video import Timeline


def in_source(tracks: TrackGraph, video: Timeline) -> TrackGraph:
    """Tracks that were found in `video`, with the file's frame numbers, pixels and calibration."""
    columns, masks, numbers = dict(tracks.columns), tracks.masks, video.numbers
    top, left = [side.start for side in video.box[-2:]] or (0, 0)
    if (numbers.start, numbers.step) != (0, 1):
        columns["frame"] = columns["frame"].astype("int64", copy=False) * numbers.step + numbers.start
    for axis, offset in (("y", top), ("x", left)):
        if offset:
            # Rounded, or the sum would show noise in its last digits.
            columns[axis] = (columns[axis].astype(float) + offset).round(10)
    if masks is not None and video.shape != video.whole_shape:
        moved = (replace(mask, top=mask.top + top, left=mask.left + left) for mask in masks)
        masks = Masks(video.whole_shape, moved)
    settings = tracks.settings | {
        "source": video.source and os.path.abspath(video.source),
        "frames": [numbers.start, numbers[-1] + 1 if numbers else numbers.start, numbers.step],
        **(
            {"shape": list(video.whole_shape), "calibration": video.calibration.describe(video.deep)}
            if video.shape
            else {}
        ),
        "selection": video.selection,
    }
    placed = replace(tracks, columns=columns, settings=settings, masks=masks)
    return with_calibration(placed, video.calibration)


def calibrated(tracks: TrackGraph, pixel_size: float | None, frame_interval: float | None) -> TrackGraph:
    """`with_calibration`, for square pixels (µm) and even frames (s)."""
    return with_calibration(tracks, Calibration(pixel_size, frame_interval))


def with_calibration(tracks: TrackGraph, calibration: Calibration) -> TrackGraph:
    """With `z_um, y_um, x_um, area_um2, volume_um3` and `time_s` where known, and the record of them."""
    columns, spacing = dict(tracks.columns), calibration.spacing
    numeric = {name for name, column in columns.items() if column.dtype.kind in "uif"}
    columns |= {f"{a}_um": (columns[a] * side).round(9) for a, side in spacing.items() if a in numeric}
    if "area" in numeric and "x" in spacing:
        columns["area_um2"] = (columns["area"] * (spacing["y"] * spacing["x"])).round(12)
    if {"volume", "z"} <= numeric and len(spacing) == 3:
        columns["volume_um3"] = (columns["volume"] * math.prod(spacing.values())).round(12)
    if (times := calibration.seconds(columns["frame"])) is not None:
        columns["time_s"] = times
    outdated = Calibration.from_record(tracks.settings).record()
    settings = {key: value for key, value in tracks.settings.items() if key not in outdated}
    return replace(tracks, columns=columns, settings=settings | calibration.record())
