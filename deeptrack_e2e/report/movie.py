"""An MP4 of the tracks, drawn on the video."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from tqdm import tqdm

from deeptrack_e2e.analysis.paths import track_order
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.atomic import atomic, check_output
from deeptrack_e2e.io.formats.table import rows_by_frame
from deeptrack_e2e.report.footage import Footage, files_among, in_view, open_footage
from deeptrack_e2e.report.marks import colour, outlines, ring_radius

_SIDES = (960, 1920)  # of the longer side
_RATES, _USUAL_RATE = (5, 60), 10
_TRAIL = 20
_SHIFT = 4  # OpenCV's fractional bits


def save_movie(tracks: TrackGraph, video: Any, path: Path) -> None:
    """See `Tracks.save_overlay`."""
    check_output(path, files_among(video), ".mp4")
    tracks = in_view(tracks, video)
    with open_footage(tracks, video) as footage, atomic(path) as scratch:
        if not footage.frames:
            raise InputError("these tracks have no frames to make a movie of")
        painter = _Painter(tracks, footage)
        with av.open(str(scratch), "w", options={"movflags": "faststart"}) as movie:
            stream = movie.add_stream("libx264", _rate(tracks, footage), {"crf": "20", "preset": "veryfast"})
            codec = stream.codec_context
            codec.width, codec.height, codec.pix_fmt = *painter.size, "yuv420p"
            for picture in painter.pictures():
                movie.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
            movie.mux(stream.encode())


def _rate(tracks: TrackGraph, footage: Footage) -> Fraction:
    """Real time, where that can be watched."""
    units = Units.of(tracks)
    rate = 1 / (units.frame * footage.frames.step)
    watchable = units.has_time and _RATES[0] <= rate <= _RATES[1]
    return Fraction(rate if watchable else _USUAL_RATE).limit_denominator(1001)


class _Painter:
    def __init__(self, tracks: TrackGraph, footage: Footage):
        order = track_order(tracks)
        placed = np.isfinite(tracks.columns["x"].astype(float) + tracks.columns["y"].astype(float))
        self.tracks, self.footage = tracks.take(order[placed[order]]), footage
        self.corner, extent = np.reshape(footage.box, (2, 2))
        self.size = tuple(
            max(2 * round(side / 2), 2) for side in extent * np.clip(extent.max(), *_SIDES) / extent.max()
        )
        self.scale = self.size / extent
        columns = self.tracks.columns
        self.points = self._placed(np.column_stack([columns["x"], columns["y"]]))
        self.track_start = np.searchsorted(columns["particle"], columns["particle"])
        self.radius = round(ring_radius(tracks, extent.max()) * self.scale[0] * 2**_SHIFT)

    def pictures(self) -> Iterator[np.ndarray]:
        frames = self.footage.pictured or self.footage.frames
        progress = tqdm(frames, "Overlay", unit="frame", delay=2, disable=None)
        for number, rows in zip(progress, rows_by_frame(self.tracks, frames), strict=True):
            picture = self._backdrop(number)
            for row in rows.tolist():
                self._mark(picture, row)
            _write(picture, f"frame {number}", (10, 24), 0.6)
            yield picture

    def _backdrop(self, number: int) -> np.ndarray:
        if not self.footage.pictured:
            return np.full((*self.size[::-1], 3), 20, np.uint8)
        method = cv2.INTER_AREA if self.scale[0] < 1 else cv2.INTER_LINEAR
        return cv2.cvtColor(
            cv2.resize(self.footage.picture(number), self.size, interpolation=method), cv2.COLOR_GRAY2RGB
        )

    def _mark(self, picture: np.ndarray, row: int) -> None:
        track, masks = int(self.tracks.columns["particle"][row]), self.tracks.masks
        tint = [255 * part for part in colour(track)]
        trail = self.points[max(self.track_start[row], row - _TRAIL) : row + 1]
        cv2.polylines(picture, [trail], False, tint, 1, cv2.LINE_AA, _SHIFT)
        if masks is None:
            cv2.circle(picture, trail[-1].tolist(), self.radius, tint, 1, cv2.LINE_AA, _SHIFT)
            return
        pieces = [self._placed(piece) for piece in outlines(masks[row], 0.6)]
        cv2.polylines(picture, pieces, True, tint, 2, cv2.LINE_AA, _SHIFT)
        if self.radius >> _SHIFT >= 10:
            x, y = (trail[-1] >> _SHIFT).tolist()
            _write(picture, str(track), (x - 4 * len(str(track)), y + 4), 0.4)

    def _placed(self, points: np.ndarray) -> np.ndarray:
        return (
            np.round(((points - self.corner) * self.scale - 0.5) * 2**_SHIFT)
            .clip(-(2**20), 2**20)
            .astype(np.int32)
        )


def _write(picture: np.ndarray, text: str, place: tuple[int, int], size: float) -> None:
    for shadow, grey in ((1, 0), (0, 255)):
        at = place[0] + shadow, place[1] + shadow
        cv2.putText(picture, text, at, cv2.FONT_HERSHEY_SIMPLEX, size, (grey,) * 3, 1, cv2.LINE_AA)
