"""Opens the table that `link` joins, and selects from it."""

import os
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.detection.tables import TableDetector
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats import record
from deeptrack_e2e.io.formats.foreign import with_ids
from deeptrack_e2e.io.lengths import in_pixels, is_in_microns
from deeptrack_e2e.io.numbering import common_step, frames_at, skips_unevenly
from deeptrack_e2e.io.placing import with_calibration
from deeptrack_e2e.io.points import read_points, standard_points
from deeptrack_e2e.io.selection import chosen_frames, chosen_region, is_mask_file
from deeptrack_e2e.io.stack import MAX_SIDE
from deeptrack_e2e.io.video import open_labels

_TABLE = "the table"
# The pipeline calibrates its result, so the table's own values pass through under other names.
_OWN = "\0"


@dataclass(frozen=True)
class PointTable:
    """The rows that are to be linked, in the unit of the result.

    Attributes:
        numbers: The frames that they were chosen from.
    """

    points: TrackGraph
    calibration: Calibration
    numbers: range

    @classmethod
    def open(
        cls,
        source: Any,
        keep_ids: bool,
        *,
        frames: Any = None,
        roi: Any = None,
        pixel_size: float | None = None,
        fps: float | None = None,
        interval: Any = None,
        voxel_depth: float | None = None,
        **others: Any,
    ) -> Self:
        """From a file or a DataFrame, with the keywords of `open_video` that apply to a table."""
        if others:
            raise InputError(f"--{next(iter(others))} selects from a video or masks, and not from a table")
        points, name = _read(source)
        points = with_ids(points, name) if keep_ids else points
        stated = replace(
            Calibration.from_record(points.settings), pixel_source=_TABLE, interval_source=_TABLE
        )
        calibration = stated.overridden(pixel_size, fps, interval)
        if (in_length := is_in_microns(points)) and pixel_size:
            points = in_pixels(points, pixel_size)
            calibration = replace(calibration, voxel_depth=points.settings.get("voxel_depth"))
        if voxel_depth is not None and ("z" not in points.columns or in_length):
            raise InputError(f"--voxel-depth is for a z in slices, which {name} doesn't have")
        calibration = calibration.overridden(voxel_depth=voxel_depth)
        numbers, selection = _numbers(points.columns["frame"]), {}
        if frames is not None:
            wanted = chosen_frames(frames, range(max(numbers.stop, 1)), name)
            points = points.take(np.isin(points.columns["frame"], wanted))
            if not len(points):
                raise InputError(f"--frames {frames} selects none of the rows of {name}")
            numbers = _numbers(points.columns["frame"], wanted)
            selection["frames"] = f"{wanted.start}:{wanted.stop}:{wanted.step}"
        if roi is not None:
            points, selection["roi"] = _in_region(points, roi, name)
        return cls(replace(points, settings=points.settings | {"selection": selection}), calibration, numbers)

    @property
    def unit(self) -> float:
        """The length of the table's own unit, in that of the result."""
        stated = self.points.settings.get("table_unit")
        return stated[1] / (self.calibration.pixel_size or 1) if stated else 1.0

    def detector(self, keep_ids: bool) -> TableDetector:
        """That of these rows. Frames that were sampled unevenly are counted, and keep their times."""
        columns, frame = self.points.columns, self.points.columns["frame"]
        columns = columns | {f"{_OWN}{name}": columns[name] for name in self._standing()}
        if not skips_unevenly(frame):
            return TableDetector(columns, keep_ids, self.numbers, self.calibration)
        seen = np.unique(frame)
        timed = self.calibration.with_ticks(frames_at(seen), self.calibration.ticks(seen))
        return TableDetector(columns | {"frame": frames_at(frame)}, keep_ids, calibration=timed)

    def placed(self, tracks: TrackGraph) -> TrackGraph:
        """What the detector's rows became, with the table's own frame numbers and record."""
        columns, frame = dict(tracks.columns), self.points.columns["frame"]
        if skips_unevenly(frame):
            seen = np.unique(frame)
            columns = columns | {
                "frame": np.interp(columns["frame"], frames_at(seen), seen).round().astype(int)
            }
        numbers = [self.numbers.start, self.numbers.stop, self.numbers.step]
        settings = tracks.settings | self.points.settings | {"frames": numbers}
        if is_in_microns(self.points):
            settings["calibration"] = f"Positions in µm, {self.calibration.describe().partition(', ')[2]}"
        elif self.calibration.pixel_size or self.calibration.frame_interval:
            settings["calibration"] = self.calibration.describe("z" in columns)
        own = {name: columns.pop(f"{_OWN}{name}") for name in self._standing()}
        placed = with_calibration(TrackGraph(columns, settings), self.calibration)
        for name, values in own.items():  # Rows that fill gaps have none.
            placed.columns[name] = np.where(np.isnan(values), placed.columns[name], values)
        return placed

    def _standing(self) -> list[str]:
        """The table's columns in µm and seconds that the user didn't overrule."""
        sources = dict.fromkeys(
            ("z_um", "y_um", "x_um", "area_um2", "volume_um3"), self.calibration.pixel_source
        )
        if self.calibration.voxel_depth != self.points.settings.get("voxel_depth"):
            del sources["z_um"], sources["volume_um3"]
        sources["time_s"] = self.calibration.interval_source
        return [n for n, v in self.points.columns.items() if sources.get(n) == _TABLE and v.dtype.kind == "f"]


def _read(source: Any) -> tuple[TrackGraph, str]:
    if not isinstance(source, str | PathLike):
        return standard_points(source), _TABLE
    path = Path(source)
    record.check_whole(path)
    return read_points(path, record.read_sidecar(path).get("settings")), str(path)


def _numbers(frame: np.ndarray, wanted: range | None = None) -> range:
    """From frame 0 or the first that is wanted, in the step that the table's frames have."""
    if not len(frame):
        return range(0)
    start, step = (0, 1) if wanted is None else (wanted.start, wanted.step)
    first, step = int(frame.min()), max(step, common_step(frame))
    return range(min(first, start + (first - start) % step), int(frame.max()) + 1, step)


def _in_region(points: TrackGraph, roi: Any, name: str) -> tuple[TrackGraph, str]:
    """The rows in a box or a mask, and that region as it is recorded."""
    if is_in_microns(points):
        raise InputError(f"--roi is in pixels, and {name} has a unit of length; give --pixel-size too")
    recorded = os.path.abspath(roi) if is_mask_file(roi) else None
    if recorded:
        with open_labels(roi) as image:
            roi = image[0]
    pixel = np.rint([points.columns["y"], points.columns["x"]]).clip(0).astype(np.int64)
    height, width = np.maximum(pixel.max(axis=1, initial=0) + 1, MAX_SIDE).tolist()
    is_mask = isinstance(roi, np.ndarray) and roi.size > 4
    box, region = chosen_region(roi, roi.shape if is_mask else (height, width), name)
    corner, end = np.array([[[side.start], [side.stop]] for side in box]).swapaxes(0, 1)
    inside = ((pixel >= corner) & (pixel < end)).all(axis=0)
    if region is not None:
        inside[inside] = region[tuple(pixel[:, inside] - corner)]
    return points.take(inside), recorded or ",".join(f"{side.start}:{side.stop}" for side in box)
