"""The video that tracks came from, read again in every channel."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.video import Video
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.suffixes import is_glob
from deeptrack_e2e.io.video import open_video


@contextmanager
def reopened(tracks: TrackGraph, video: Any = None) -> Iterator[Video]:
    """`video`, or else the one in the record, with whole frames under their own numbers."""
    settings = tracks.settings
    if video is None:
        video = settings.get("images" if "images" in settings else "source")
        if not video or not (Path(video).exists() or is_glob(Path(video))):
            raise InputError(
                f"intensities take the video{f', and {video} is gone' if video else ''}; give --video"
            )
    if settings.get("position_unit") == "µm" or "drift_removed" in settings or "registration" in settings:
        raise InputError("intensities take positions in the video's own pixels, and these are not")
    chosen = {
        name: value
        for name, value in (settings.get("selection") or {}).items()
        if name not in ("roi", "frames")
    }
    with open_video(video, **({} if isinstance(video, Video) else chosen)) as opened:
        shape, frame = settings.get("shape") or (tracks.masks and tracks.masks.shape), tracks.columns["frame"]
        beyond = any(
            (tracks.columns[a] > 1.1 * side).any() for a, side in zip("yx", opened.shape[-2:], strict=True)
        )
        unlike = tuple(shape) != opened.shape[-len(shape) :] if shape else beyond
        if opened.deep and "z" not in tracks.columns:
            raise InputError(
                f"{opened.name} has depth, and the tracks have no z; give the video that was tracked"
            )
        if unlike or not np.isin(frame, opened.numbers).all():
            raise InputError(
                f"the tracks don't fit the frames of {opened.name}; give the video that was tracked"
            )
        yield opened


def by_frame(video: Video, frame: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each frame number that occurs, its places in `frame` and its channels (C, [Z,] H, W)."""
    order = np.argsort(frame, kind="stable")
    numbers, starts = np.unique(frame[order], return_index=True)
    for number, rows in zip(numbers.tolist(), np.split(order, starts)[1:], strict=True):
        yield rows, np.array(video.channels(video.numbers.index(number)), np.float32)


def by_plane(video: Video, frame: np.ndarray, z: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """`by_frame`, for each slice that occurs in a video with depth."""
    if not video.deep:
        yield from by_frame(video, frame)
        return
    order = np.lexsort((z, frame))
    for rows in np.split(order, np.flatnonzero(np.diff(frame[order]) | np.diff(z[order])) + 1)[: len(order)]:
        volumes = video.channels(video.numbers.index(int(frame[rows[0]])))
        yield rows, np.array([volume[int(z[rows[0]])] for volume in volumes], np.float32)


def tracked_channel(video: Video) -> int:
    """The channel that is nearest to the one that was tracked."""
    plane = video.shape[0] // 2 if video.deep else slice(None)
    channels = np.array([channel[plane] for channel in video.channels(0)], float)
    return int(np.abs(channels - video[0][plane]).mean(axis=(1, 2)).argmin())
