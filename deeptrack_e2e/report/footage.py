"""What lies behind the tracks in a report or a movie."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e.analysis.paths import timeline
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.video import Video
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.frames import StackVideo
from deeptrack_e2e.io.lengths import in_pixels, in_slices, is_in_microns
from deeptrack_e2e.io.selection import is_mask_file
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.report.marks import grey_levels


class Footage:
    """The frames of some tracks, with their pictures if there is a video.

    Attributes:
        frames: The numbers of the tracks' frames.
        pictured: Those that have a picture.
        box: The (left, top, width, height) of the view, from pixel edge to pixel edge.
    """

    def __init__(self, tracks: TrackGraph, video: Video | None):
        self._video, self.frames = video, timeline(tracks)
        self.pictured = [] if video is None else [frame for frame in self.frames if frame in video.numbers]
        self.box = _extent(tracks) if video is None else _edges(*video.box)
        if video is not None:
            _check_match(tracks, self.frames, video)

    def picture(self, frame: int) -> np.ndarray:
        """A frame in 8 bits, on one scale of greys for the whole video."""
        low, high = self._levels
        scaled = (self._read(frame).astype(np.float32) - low) * (255 / (high - low))
        return np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8)

    def spread(self, count: int) -> list[int]:
        """Up to `count` of the frames with a picture, evenly from the first."""
        return self.pictured[:: -(-len(self.pictured) // count) or 1]

    @cached_property
    def _levels(self) -> tuple[float, float]:
        return grey_levels([self._read(frame) for frame in self.spread(5)])

    def _read(self, frame: int) -> np.ndarray:
        assert self._video is not None
        return self._video[self._video.numbers.index(frame)]


@contextmanager
def open_footage(tracks: TrackGraph, video: Any) -> Iterator[Footage]:
    """Open `video`, unless it is None, with the selection that the tracks were found in.

    Volumes are shown as their maximum along z.
    """
    if video is None:
        yield Footage(tracks, None)
        return
    with open_tracked(tracks, video) as opened:
        yield Footage(tracks, opened.projected())


def open_tracked(tracks: TrackGraph, video: Any, whole: bool = False) -> StackVideo:
    """A video with the selection that the tracks were found in, or with `whole` all its frames and pixels."""
    selection = dict(tracks.settings.get("selection") or {})
    if whole or is_mask_file(selection.get("roi")):
        selection.pop("roi", None)  # the file may be gone, and the whole frame shows the region too
    if whole:
        selection.pop("frames", None)
    return open_video(video, **({} if isinstance(video, Video) else selection))


def in_view(tracks: TrackGraph, video: Any) -> TrackGraph:
    """Tracks in µm are drawn on a video in its pixels."""
    if video is None or not is_in_microns(tracks):
        return tracks
    with open_tracked(tracks, video) as opened:
        if not opened.calibration.pixel_size:
            raise InputError(
                f"the positions are in µm, and {opened.name} states no pixel size; give --pixel-size"
            )
        tracks = in_pixels(tracks, opened.calibration.pixel_size)
        return in_slices(tracks, opened.calibration.voxel_depth) if opened.deep else tracks


def files_among(video: Any) -> list[Path]:
    """The video's file, which no output may replace."""
    return [Path(video)] if isinstance(video, str | PathLike) else []


def _check_match(tracks: TrackGraph, frames: range, video: Video) -> None:
    shape = tuple(tracks.settings.get("shape") or (tracks.masks.shape if tracks.masks else video.whole_shape))
    if (shape := shape[-2:]) != tuple(video.whole_shape):
        raise InputError(
            f"the tracks are from frames of {shape[0]} x {shape[1]} pixels, but {video.name} has "
            f"{video.whole_shape[0]} x {video.whole_shape[1]}; give the video that was tracked"
        )
    if (
        frames
        and "frames" not in video.selection
        and not (frames[0] >= 0 and frames[-1] <= video.numbers[-1])
    ):
        raise InputError(
            f"the tracks run from frame {frames[0]} to {frames[-1]}, but {video.name} has frames 0 to "
            f"{video.numbers[-1]}; give the video that was tracked"
        )


def _edges(rows: slice, columns: slice) -> tuple[float, float, float, float]:
    return columns.start - 0.5, rows.start - 0.5, columns.stop - columns.start, rows.stop - rows.start


def _extent(tracks: TrackGraph) -> tuple[float, float, float, float]:
    if shape := tracks.settings.get("shape") or (tracks.masks and tracks.masks.shape):
        return _edges(slice(0, shape[-2]), slice(0, shape[-1]))
    points = np.column_stack([tracks.columns["x"], tracks.columns["y"]]).astype(float)
    points = points[np.isfinite(points).all(axis=1)]
    if not len(points):
        return 0, 0, 1, 1
    size = np.ptp(points, axis=0)
    margin = 0.05 * size.max() or 1
    return tuple(np.r_[points.min(axis=0) - margin, size + 2 * margin].tolist())
