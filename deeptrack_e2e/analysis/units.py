"""From pixels and frames to micrometres and seconds."""

from dataclasses import dataclass

import numpy as np

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError


@dataclass(frozen=True)
class Units:
    """The size of a pixel and of a frame, which are 1 px and 1 frame where they aren't known."""

    pixel: float = 1.0
    frame: float = 1.0
    length: str = "px"
    time: str = "frame"

    @classmethod
    def of(cls, tracks: TrackGraph, pixel_size: float | None = None, fps: float | None = None) -> Units:
        """What is given, else the record of the run, else what the table's calibrated columns imply."""
        for name, value in (("pixel size", pixel_size), ("frame rate", fps)):
            if value is not None and not 0 < value < np.inf:
                raise InputError(f"the {name} must be above 0; got {value}")
        pixel = pixel_size or tracks.settings.get("pixel_size") or _ratio(tracks, "x_um", "x")
        frame = 1 / fps if fps else tracks.settings.get("frame_interval") or _ratio(tracks, "time_s", "frame")
        return cls(pixel or 1.0, frame or 1.0, "µm" if pixel else "px", "s" if frame else "frame")

    @property
    def has_length(self) -> bool:
        return self.length != "px"

    @property
    def has_time(self) -> bool:
        return self.time != "frame"

    def clock(self, frames: float) -> tuple[float, str]:
        """The length of a frame in the unit that suits a span of so many frames, and that unit."""
        if not self.has_time:
            return 1.0, "frame"
        span = frames * self.frame
        seconds, unit = (3600, "h") if span > 3 * 3600 else (60, "min") if span > 300 else (1, "s")
        return self.frame / seconds, unit


def _ratio(tracks: TrackGraph, calibrated: str, plain: str) -> float | None:
    values, base = tracks.columns.get(calibrated), tracks.columns[plain]
    if values is None or values.dtype.kind not in "iuf" or not len(base) or not np.ptp(base):
        return None
    ratio = float(np.ptp(values) / np.ptp(base))
    return ratio if ratio > 0 else None
