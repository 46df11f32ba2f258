"""The spacing of each axis and the time of each frame. Units are converted here, and nowhere else."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deeptrack_e2e.data.stamps import straightened
from deeptrack_e2e.errors import InputError


def _spellings(factors: dict[str, float]) -> dict[str, float]:
    return {name: factor for names, factor in factors.items() for name in names.split()}


_MICRONS = _spellings(
    {
        "å angstrom": 1e-4,
        "nm nanometer nanometre": 1e-3,
        "um µm μm \\u00b5m micron micrometer micrometre": 1,
        "mm millimeter millimetre": 1e3,
        "cm centimeter centimetre": 1e4,
        "in inch inches": 25400,
        "m meter metre": 1e6,
    }
)
_SECONDS = _spellings(
    {
        "ns nanosecond": 1e-9,
        "us µs μs \\u00b5s usec microsecond": 1e-6,
        "ms msec millisecond": 1e-3,
        "s sec second": 1,
        "m min minute": 60,
        "h hr hour": 3600,
        "d day": 86400,
    }
)


@dataclass(frozen=True)
class Calibration:
    """The spacing of each axis in µm, and the time of each frame. What is unknown is None.

    Attributes:
        pixel_size: A pixel's width, and its height too unless `pixel_height` is set.
        frame_interval: The typical time from one frame to the next, in seconds.
        pixel_source, interval_source: Where those came from, or why they are unknown.
        voxel_depth: The distance between planes.
        stamps: Frame numbers, and their times in typical intervals. Other frames lie evenly between and
            beyond them. A movie that dropped frames has these even while its interval is unknown.
    """

    pixel_size: float | None = None
    frame_interval: float | None = None
    pixel_source: str = ""
    interval_source: str = ""
    pixel_height: float | None = None
    voxel_depth: float | None = None
    stamps: tuple[tuple[int, ...], tuple[float, ...]] = ((), ())

    @classmethod
    def stated(
        cls,
        source: str,
        height: float | None,
        width: float | None,
        interval: float | None,
        depth: float | None = None,
    ) -> Calibration:
        """What a file says of a voxel's sides, in µm, and of the interval, in seconds."""
        height = height if height and width and not math.isclose(height, width, rel_tol=1e-4) else None
        return cls(width, interval, source if width else "", source if interval else "", height, depth)

    @classmethod
    def from_record(cls, settings: Mapping[str, Any]) -> Calibration:
        """The calibration in the record of a result."""
        sizes = (settings.get(key) for key in ("pixel_height", "pixel_size", "frame_interval", "voxel_depth"))
        height, width, interval, depth = sizes
        stamps = settings.get("stamps") or {"frame": (), "intervals": ()}
        stated = cls.stated("the record", height, width, interval, depth)
        return replace(stated, stamps=(tuple(stamps["frame"]), tuple(stamps["intervals"])))

    def record(self) -> dict[str, Any]:
        """What `from_record` reads."""
        frames, ticks = self.stamps
        rare = {
            "pixel_height": self.pixel_height,
            "voxel_depth": self.voxel_depth,
            "stamps": {"frame": list(frames), "intervals": list(ticks)} if frames else None,
        }
        usual = {"pixel_size": self.pixel_size, "frame_interval": self.frame_interval}
        return usual | {key: value for key, value in rare.items() if value}

    def with_times(self, frames: ArrayLike, times: ArrayLike, source: str) -> Calibration:
        """With the times in seconds of some frames, which may repeat or skip, as in a table.

        Stamps that are even but for their rounding come out even. Useless ones, such as all 0, are ignored.
        """
        frames, times = np.asarray(frames), np.asarray(times, float)
        frames, first = np.unique(frames[known := np.isfinite(times)].astype(np.int64), return_index=True)
        frames, times, interval = straightened(frames, times[known][first])
        if interval is None:
            return self
        timed = replace(self, frame_interval=interval, interval_source=source)
        return timed.with_ticks(frames, times / interval)

    def with_counts(self, counts: ArrayLike) -> Calibration:
        """With a rising number for each frame that goes with time, in an unknown unit, as in files' names."""
        counts = np.asarray(counts, float)
        if len(counts) < 3 or not (steps := np.diff(counts)).min() > 0:
            return self
        # Whole counts may have been rounded, like milliseconds, unless they are so small as to number frames.
        unit = 1e-3 if steps.min() > 4 else 1.0
        timed = Calibration().with_times(range(len(counts)), (counts - counts[0]) * unit, "")
        return replace(self, stamps=timed.stamps)

    def with_ticks(self, frames: ArrayLike, ticks: ArrayLike) -> Calibration:
        """With the times of some increasing frames in typical intervals, whatever their length in seconds."""
        frames, ticks = np.asarray(frames, np.int64), np.asarray(ticks, float)
        # Only the frames on either side of a change of pace need a stamp.
        changes = np.abs(np.diff(ticks - frames)) > 1e-6
        kept = np.r_[changes, False] | np.r_[False, changes]
        kept[0] |= not changes.any() and abs(ticks[0] - frames[0]) > 1e-6
        return replace(self, stamps=(tuple(frames[kept].tolist()), tuple(ticks[kept].tolist())))

    def overridden(
        self,
        pixel_size: float | None = None,
        fps: float | None = None,
        interval: float | str | None = None,
        voxel_depth: float | None = None,
    ) -> Calibration:
        """With the user's values in place of the file's. `interval` is in seconds, or as in "10min"."""
        for option, value in (("--pixel-size", pixel_size), ("--fps", fps), ("--voxel-depth", voxel_depth)):
            if value is not None and not (isinstance(value, Real) and 1e-12 < value < 1e12):
                raise InputError(f"{option} must be a positive number, not {value}")
        if fps is not None and interval is not None:
            raise InputError("give --fps or --interval, and not both")
        result = self
        if pixel_size is not None:
            result = replace(
                result, pixel_size=float(pixel_size), pixel_height=None, pixel_source="--pixel-size"
            )
        if voxel_depth is not None:
            if not result.pixel_size:
                raise InputError("--voxel-depth is in µm, so it needs the pixel size; give --pixel-size too")
            result = replace(result, voxel_depth=float(voxel_depth))
        if fps is not None:
            result = result._paced(1 / float(fps), "--fps")
        if interval is not None:
            result = result._paced(duration(interval), "--interval")
        return result

    def completed(self, other: Calibration) -> Calibration:
        """With the other's spacing where this has none, and likewise its times."""
        space = self if self.pixel_size else other
        time = self if self.frame_interval or (not other.frame_interval and other.even) else other
        return replace(
            space,
            voxel_depth=self.voxel_depth or other.voxel_depth,
            frame_interval=time.frame_interval,
            interval_source=time.interval_source,
            stamps=time.stamps,
        )

    def _paced(self, interval: float, source: str) -> Calibration:
        """The user's time replaces stamps that contradict it. Frames that are missing stay missing."""
        counted = self.frame_interval is None or self.interval_source in ("--fps", "--interval")
        agrees = math.isclose(interval, self.frame_interval or 0, rel_tol=0.02)
        stamps = self.stamps if counted or agrees else ((), ())
        return replace(self, frame_interval=interval, interval_source=source, stamps=stamps)

    @property
    def spacing(self) -> dict[str, float]:
        """The µm in one step along each of "z", "y" and "x", where that is known."""
        sides = {"z": self.voxel_depth, "y": self.pixel_height or self.pixel_size, "x": self.pixel_size}
        return {axis: side for axis, side in sides.items() if side}

    @property
    def voxel(self) -> tuple[float, ...]:
        """A voxel's sides (z, y, x) in the widths of a pixel. What is unknown is 1."""
        width, spacing = self.pixel_size, self.spacing
        return tuple(spacing.get(axis, width) / width if width else 1.0 for axis in "zyx")

    @property
    def even(self) -> bool:
        """Whether every frame follows the last by the same interval."""
        return len(self.stamps[0]) < 2

    def ticks(self, numbers: ArrayLike) -> np.ndarray:
        """The times of the source's frames in typical intervals. For even frames, their numbers."""
        numbers, (frames, ticks) = np.asarray(numbers, float), self.stamps
        return numbers + np.interp(numbers, frames, np.subtract(ticks, frames)) if frames else numbers

    def seconds(self, numbers: ArrayLike) -> np.ndarray | None:
        """The times of the source's frames in seconds, or None if they are unknown."""
        if not self.frame_interval:
            return None
        return (self.ticks(numbers) * self.frame_interval).round(9 if self.stamps[0] else 12)

    def describe(self, deep: bool = False) -> str:
        """One line with each value and where it came from. `deep` adds a known voxel depth."""
        reason = f"{self.interval_source}; " if self.interval_source else ""
        size, interval = "unknown (give --pixel-size)", f"unknown ({reason}give --interval or --fps)"
        if self.pixel_size:
            height = f" wide and {self.pixel_height:.4g} µm high" if self.pixel_height else ""
            size = f"{self.pixel_size:.4g} µm{height} (from {self.pixel_source})"
        if deep and self.voxel_depth:
            size += f", voxel depth {self.voxel_depth:.4g} µm"
        if self.frame_interval:
            interval = f"{self.frame_interval:.4g} s (from {self.interval_source})"
        uneven = "" if self.even else "; frames are uneven, and each has its own time"
        return f"Pixel size {size}, frame interval {interval}{uneven}"


def duration(value: float | str | timedelta) -> float:
    """The seconds in what a user gave as `--interval`."""
    text = str(value.total_seconds() if isinstance(value, timedelta) else value)
    number, unit = re.fullmatch(r"(?s)(.*?)([^\W\d]*)", text.strip()).groups()  # type: ignore[union-attr]
    if (result := seconds(number, unit or "s")) is None:
        raise InputError(f"--interval must be a positive time, such as 50ms, 2s, 10min or 1h, not {value}")
    return result


def microns(value: Any, unit: Any) -> float | None:
    """A length in µm. None unless it is positive and in a known unit."""
    return _converted(value, unit, _MICRONS)


def seconds(value: Any, unit: Any) -> float | None:
    """A duration in seconds. None unless it is positive and in a known unit."""
    return _converted(value, unit, _SECONDS)


def typical_step(stamps: Iterable[float]) -> float | None:
    """The median difference between successive stamps, which a late frame doesn't change."""
    steps = np.diff(list(stamps))
    return float(np.median(steps)) if len(steps) else None


def _converted(value: Any, unit: Any, factors: dict[str, float]) -> float | None:
    name = str(unit).strip().lower()
    try:
        result = float(value) * (factors.get(name) or factors[name.removesuffix("s")])
    except KeyError, TypeError, ValueError:
        return None
    return result if 0 < result < math.inf else None
