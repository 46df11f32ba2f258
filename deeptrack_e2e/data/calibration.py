"""The size of a pixel and the time between frames."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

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
    """`pixel_size` in µm and `frame_interval` in seconds, each None if unknown, and their sources."""

    pixel_size: float | None = None
    frame_interval: float | None = None
    pixel_source: str = ""
    interval_source: str = ""

    @classmethod
    def stated(
        cls, source: str, height: float | None, width: float | None, interval: float | None
    ) -> Calibration:
        """What a file says of a pixel's sides and of the interval."""
        if height and width and not math.isclose(height, width, rel_tol=0.01):
            reason = f"{source} has pixels {width:.4g} µm wide and {height:.4g} µm high"
            return cls(None, interval, reason, source if interval else "")
        return cls(width, interval, source if width else "", source if interval else "")

    def overridden(self, pixel_size: float | None, fps: float | None) -> Calibration:
        """With the user's values in place of the file's."""
        for option, value in (("--pixel-size", pixel_size), ("--fps", fps)):
            if value is not None and not (isinstance(value, Real) and 1e-12 < value < 1e12):
                raise InputError(f"{option} must be a positive number, not {value}")
        result = self
        if pixel_size is not None:
            result = replace(result, pixel_size=float(pixel_size), pixel_source="--pixel-size")
        if fps is not None:
            result = replace(result, frame_interval=1 / float(fps), interval_source="--fps")
        return result

    def describe(self) -> str:
        """One line with each value and where it came from."""
        reason = f"{self.pixel_source}; " if self.pixel_source else ""
        size, interval = f"unknown ({reason}give --pixel-size)", "unknown (give --fps)"
        if self.pixel_size:
            size = f"{self.pixel_size:.4g} µm (from {self.pixel_source})"
        if self.frame_interval:
            interval = f"{self.frame_interval:.4g} s (from {self.interval_source})"
        return f"Pixel size {size}, frame interval {interval}"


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
