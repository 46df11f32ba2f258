"""The frames of a video for which a table of tracks gives the objects."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from deeptrack_e2e.data.video import Video
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.preprocessing.holes import filled
from deeptrack_e2e.tracks import Tracks
from deeptrack_e2e.training.video_samples import RUN, frames_affordable

_LEAST_IN_VIEW = 0.9


def read_known(video: Video, tracks: Any) -> tuple[list[np.ndarray], list[Tracks]]:
    """Runs of consecutive frames that have rows in a table, file or `Tracks`, and the tracks in each run.

    The table counts the frames and pixels of the file, as `predict` does, whatever part is selected.
    """
    table = _table(tracks, video)
    index = pd.Index(video.numbers).get_indexer(table.frame)
    moved = {axis: table[axis] - side.start for axis, side in zip("xyz", reversed(video.box), strict=False)}
    table = table.assign(frame=index, **moved)[index >= 0]
    known = np.unique(table.frame)
    stretches = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
    runs = [run for frames in stretches for run in np.array_split(frames, len(frames) // RUN + 1)]
    runs = [run for run in runs if len(run) >= min(3, max(2, *map(len, runs)))]
    if not runs:
        raise InputError(f"the tracks must have rows in two successive frames of {video.name}, or more")
    runs = runs[:: -(-sum(map(len, runs)) // frames_affordable(video))]
    tables = [table[table.frame.isin(run)].assign(frame=lambda t: t.frame - t.frame.min()) for run in runs]
    return (
        [np.array([filled(video[int(frame)]) for frame in run]) for run in runs],
        [Tracks({name: rows[name].to_numpy() for name in rows}, {}) for rows in tables],
    )


def _table(tracks: Any, video: Video) -> pd.DataFrame:
    tracks = Tracks.load(tracks) if isinstance(tracks, str | PathLike) else tracks
    table = tracks.to_dataframe() if isinstance(tracks, Tracks) else tracks
    axes = [*"zyx"[not video.deep :]]
    if not isinstance(table, pd.DataFrame) or not {"frame", "particle", *axes} <= set(table):
        named = f"{', '.join(axes[:-1])} and x"
        raise InputError(f"a video's labels are tracks: a file, or a table with frame, particle, {named}")
    if "interpolated" in table:
        # Such a row says that the object could not be seen.
        table = table[~table.interpolated.astype(bool)]
    places = table[axes].to_numpy(float)
    in_view = ((places >= -1) & (places <= video.whole_shape)).all(axis=1)
    if len(table) and in_view.mean() < _LEAST_IN_VIEW:
        raise InputError(f"the tracks lie outside the frames of {video.name}; y and x must be in its pixels")
    return table[["frame", "particle", *axes]]
