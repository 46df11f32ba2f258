"""From the frames and pixels that were selected back to those of the file, and on to µm and seconds."""

import os
from dataclasses import replace

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.masks import Masks
from deeptrack_e2e.data.video import Timeline


def in_source(tracks: TrackGraph, video: Timeline) -> TrackGraph:
    """Tracks that were found in `video`, with the file's frame numbers, pixels and calibration."""
    columns, masks, numbers = dict(tracks.columns), tracks.masks, video.numbers
    top, left = [side.start for side in video.box] or (0, 0)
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
            {"shape": list(video.whole_shape), "calibration": video.calibration.describe()}
            if video.shape
            else {}
        ),
        "selection": video.selection,
    }
    placed = replace(tracks, columns=columns, settings=settings, masks=masks)
    return calibrated(placed, video.calibration.pixel_size, video.calibration.frame_interval)


def calibrated(tracks: TrackGraph, pixel_size: float | None, frame_interval: float | None) -> TrackGraph:
    """With `y_um, x_um, area_um2` if the pixel size (µm) is known, and `time_s` if the interval (s) is."""
    columns = dict(tracks.columns)
    if pixel_size:
        columns |= {f"{axis}_um": (columns[axis] * pixel_size).round(9) for axis in "yx"}
        if "area" in columns and columns["area"].dtype.kind in "uif":
            columns["area_um2"] = (columns["area"] * pixel_size**2).round(12)
    if frame_interval:
        columns["time_s"] = (columns["frame"] * float(frame_interval)).round(12)
    settings = tracks.settings | {"pixel_size": pixel_size, "frame_interval": frame_interval}
    return replace(tracks, columns=columns, settings=settings)
