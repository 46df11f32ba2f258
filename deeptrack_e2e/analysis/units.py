"""The lengths and times that results are stated in."""

from dataclasses import dataclass, replace

import numpy as np

from deeptrack_e2e.analysis.checks import check_positive
from deeptrack_e2e.analysis.columns import numbers
from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.data.graph import TrackGraph


@dataclass(frozen=True)
class Units:
    """The size of a pixel and of a frame, which are 1 px and 1 frame where they aren't known.

    Attributes:
        pixel: A pixel's width, in `length`.
        frame: The time from one frame number to the next, in `time`. On an uneven clock, the typical.
        height: A pixel's height over its width.
        depth: The spacing of z over a pixel's width, or None if only the latter is known.
        stamps: Those of a `Calibration`.
    """

    pixel: float = 1.0
    frame: float = 1.0
    length: str = "px"
    time: str = "frame"
    height: float = 1.0
    depth: float | None = 1.0
    stamps: tuple[tuple[int, ...], tuple[float, ...]] = ((), ())

    @classmethod
    def of(
        cls,
        tracks: TrackGraph,
        pixel_size: float | None = None,
        fps: float | None = None,
        interval: float | str | None = None,
        voxel_depth: float | None = None,
    ) -> Units:
        """What is given, else the record of the run, else what the table's calibrated columns imply."""
        check_positive(pixel_size=pixel_size, frame_rate=fps)
        known = _timed(tracks, _spaced(tracks)).overridden(pixel_size, fps, interval, voxel_depth)
        in_microns = tracks.settings.get("position_unit") == "µm"
        sides = dict.fromkeys("zyx", 1.0) if in_microns else known.spacing
        units = cls(frame=known.frame_interval or 1.0, time="s" if known.frame_interval else "frame")
        if width := sides.get("x"):
            depth = sides["z"] / width if "z" in sides else None
            units = replace(units, pixel=width, length="µm", height=sides["y"] / width, depth=depth)
        return units if known.even else replace(units, stamps=known.stamps)

    @property
    def has_length(self) -> bool:
        return self.length != "px"

    @property
    def has_time(self) -> bool:
        return self.time != "frame"

    @property
    def area(self) -> float:
        """That of a pixel."""
        return self.pixel**2 * self.height

    def clock(self, frames: float) -> tuple[float, str]:
        """The length of a frame in the unit that suits a span of so many frames, and that unit."""
        if not self.has_time:
            return 1.0, "frame"
        span = frames * self.frame
        seconds, unit = (3600, "h") if span > 3 * 3600 else (60, "min") if span > 300 else (1, "s")
        return self.frame / seconds, unit

    def in_hours(self) -> Units:
        """As suits cells."""
        return replace(self, frame=self.frame / 3600, time="h") if self.time == "s" else self

    def when(self, frames: np.ndarray) -> np.ndarray:
        """The times of some frame numbers, in multiples of `frame`."""
        return Calibration(stamps=self.stamps).ticks(frames) if self.stamps[0] else np.asarray(frames)


def with_interval(tracks: TrackGraph, interval: float) -> TrackGraph:
    """With the user's seconds a frame in the record and in any `time_s`, which must not disagree."""
    timed = _timed(tracks, Calibration.from_record(tracks.settings)).overridden(interval=interval)
    times: dict = {"time_s": timed.seconds(tracks.columns["frame"])} if "time_s" in tracks.columns else {}
    settings = {key: value for key, value in tracks.settings.items() if key != "stamps"}
    return replace(tracks, columns=tracks.columns | times, settings=settings | timed.record())


def _spaced(tracks: TrackGraph) -> Calibration:
    recorded, (z, y, x) = Calibration.from_record(tracks.settings), (_scale(tracks, axis) for axis in "zyx")
    sides = recorded if recorded.pixel_size else Calibration.stated("the table", y, x or y, None)
    depth = recorded.voxel_depth or z
    return replace(recorded, pixel_size=sides.pixel_size, pixel_height=sides.pixel_height, voxel_depth=depth)


def _timed(tracks: TrackGraph, recorded: Calibration) -> Calibration:
    if (seconds := numbers(tracks, "time_s")) is None or not recorded.even:
        return recorded
    stamped = recorded.with_times(tracks.columns["frame"], seconds, "the table")
    return recorded if recorded.frame_interval and stamped.even else stamped


def _scale(tracks: TrackGraph, axis: str) -> float | None:
    microns, pixels = numbers(tracks, f"{axis}_um"), numbers(tracks, axis)
    if microns is None or pixels is None or not (known := np.isfinite(microns + pixels)).any():
        return None
    spread = np.ptp(pixels[known])
    return float(np.ptp(microns[known]) / spread) or None if spread else None
