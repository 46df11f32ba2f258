"""The light of spots in a fixed aperture, less the background in a ring around it.

In 3D the aperture is a cylinder: the sum of those of some slices, each with a background of its own.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from deeptrack_e2e.analysis.columns import filled_in
from deeptrack_e2e.analysis.paths import Paths, ratio, timeline
from deeptrack_e2e.analysis.pixels import by_plane, tracked_channel
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.video import Video
from deeptrack_e2e.errors import InputError

_RADII = (3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32)
_HALF_HEIGHTS = (1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24)  # slices
_WIDEST = 100
_FLAT = 1.02  # what a wider aperture may still add
_SAMPLE_FRAMES, _SAMPLE_SPOTS = 5, 100
_GAP, _RING = 1, 3  # pixels
_LEAST_AFTER = 20
_PIXELS_AT_ONCE = 2**22


def photometry(tracks: TrackGraph, units: Units, video: Video, aperture: float | None = None) -> pd.DataFrame:
    """See `Tracks.photometry`."""
    if aperture is not None and not 1 <= aperture <= _WIDEST:
        raise InputError(f"the aperture is a radius of 1 to {_WIDEST} pixels; got {aperture}")
    places, radius = _places(tracks, units, _axes(video)), aperture or aperture_for(tracks, video)
    frame, position, seen = places.frame.to_numpy(), places[_axes(video)].to_numpy(), places.seen.to_numpy()
    if video.deep:
        places["aperture_slices"] = 2 * (half := _half_height(tracks, video, radius))
        light = _in_cylinders(video, frame, position, radius, half)
        position = position * (radius / half, 1, 1)
    else:
        light = _in_discs(video, frame, frame, position, radius)
    crowded = np.zeros(len(places), bool)
    for rows in places.groupby("frame").indices.values():
        others = KDTree(position[rows[seen[rows]]]).query_ball_point(
            position[rows], 1.5 * radius, return_length=True
        )
        crowded[rows] = others > seen[rows]
    tables = (
        places.assign(channel=channel, intensity=total, background=level, crowded=crowded, aperture=radius)
        for channel, (total, level) in enumerate(zip(*light, strict=True))
    )
    return pd.concat(tables, ignore_index=True)


def aperture_for(tracks: TrackGraph, video: Video) -> float:
    """The smallest radius beyond which the typical spot has no more light, from the pixels alone."""
    (frame, position), channel = _sample(tracks, video), tracked_channel(video)
    z = np.rint(position[:, 0]).clip(0, video.shape[0] - 1).astype(int)
    return _enough(_RADII, lambda radius: _in_discs(video, frame, z, position[:, -2:], radius)[0, channel])


def _half_height(tracks: TrackGraph, video: Video, radius: float) -> float:
    """The same along z, in slices."""
    sample, channel = _sample(tracks, video), tracked_channel(video)
    return _enough(_HALF_HEIGHTS, lambda half: _in_cylinders(video, *sample, radius, half)[0, channel])


def _axes(video: Video) -> list[str]:
    return list("zyx"[-len(video.shape) :])


def _sample(tracks: TrackGraph, video: Video) -> tuple[np.ndarray, np.ndarray]:
    """The frames and positions of some spots."""
    if not len(measured := np.flatnonzero(~filled_in(tracks))):
        raise InputError("there are no spots to measure")
    frame = tracks.columns["frame"]
    numbers = np.unique(np.quantile(frame[measured], np.linspace(0, 1, _SAMPLE_FRAMES), method="nearest"))
    rows = np.concatenate([measured[frame[measured] == number][:_SAMPLE_SPOTS] for number in numbers])
    return frame[rows], np.column_stack([tracks.columns[axis][rows] for axis in _axes(video)])


def _enough(sizes: Sequence[float], light: Callable[[float], np.ndarray]) -> float:
    """The first size of an aperture to whose light the next adds next to none."""
    inner = light(sizes[0])
    for radius, wider in pairwise(sizes):
        outer = light(wider)
        gain = (outer / np.where(inner == 0, np.nan, inner))[np.isfinite(outer) & (inner != 0)]
        # Neighbours only ever add light, so a low quantile is nearest to a lone spot's.
        if not len(gain) or np.quantile(gain, 0.4) < _FLAT:
            return float(radius)
        inner = outer
    return float(sizes[-1])


def _in_discs(
    video: Video, frame: np.ndarray, z: np.ndarray, position: np.ndarray, radius: float
) -> np.ndarray:
    """`_measure` (2, C, n) at positions (y, x), in the slices `z` if the video has any."""
    light = np.empty((2, len(video.channels(0)), len(frame)))
    for rows, channels in by_plane(video, frame, z):
        for some in np.array_split(rows, int(len(rows) * (2 * radius + 10) ** 2) // _PIXELS_AT_ONCE + 1):
            light[:, :, some] = _measure(channels, position[some], radius)
    return light


def _in_cylinders(
    video: Video, frame: np.ndarray, position: np.ndarray, radius: float, half: float
) -> np.ndarray:
    """The same at positions (z, y, x), over `half` slices each way. NaN where the stack ends within them."""
    reach = int(np.ceil(half))
    z = np.rint(position[:, :1]).astype(int) + np.arange(-reach, reach + 1)
    weight, inside = (half + 0.5 - abs(z - position[:, :1])).clip(0, 1), (z >= 0) & (z < video.shape[0])
    spot, layer = np.nonzero((weight > 0) & inside)
    light = np.zeros((2, len(video.channels(0)), *z.shape))
    light[:, :, spot, layer] = _in_discs(video, frame[spot], z[spot, layer], position[spot, 1:], radius)
    total, background = (light * weight).sum(axis=-1)
    cut = (weight * ~inside).any(axis=1)
    return np.array([np.where(cut, np.nan, total), ratio(background, (weight * inside).sum(axis=1))])


def _places(tracks: TrackGraph, units: Units, axes: list[str]) -> pd.DataFrame:
    """Each track in every frame from its first, through its gaps, and at its last place for as long again."""
    paths, frames = Paths.of(tracks, units), timeline(tracks)
    if not len(paths.track):
        raise InputError("there are no spots to measure")
    look, present = (
        (tracks.columns["frame"][paths.rows] - frames.start) // frames.step,
        np.flatnonzero(paths.points),
    )
    first, last = look[paths.starts[present]], look[(paths.starts + paths.points - 1)[present]]
    count = np.minimum(last + 1 + np.maximum(last - first, _LEAST_AFTER), len(frames)) - first
    track = np.repeat(present, count)
    wanted = np.arange(len(track)) - np.repeat(np.cumsum(count) - count - first, count)
    known, held = (
        paths.track * len(frames) + look,
        track * len(frames) + np.minimum(wanted, np.repeat(last, count)),
    )
    frame = frames.start + wanted * frames.step
    table = {"particle": paths.ids[track], "frame": frame, "time": units.when(frame) * units.frame}
    table |= {axis: np.interp(held, known, tracks.columns[axis][paths.rows]) for axis in axes}
    return pd.DataFrame(table | {"seen": np.isin(track * len(frames) + wanted, known)})


def _measure(channels: np.ndarray, position: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """(C, n): the sum less the background, or NaN where the border cuts the aperture, and the background."""
    reach = int(np.ceil(radius + _GAP + _RING))
    offsets = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach
    pixel = np.rint(position).astype(int)[:, None] + offsets[np.hypot(*offsets.T) <= reach + 0.5]
    distance, inside = (
        np.linalg.norm(pixel - position[:, None], axis=-1),
        pixel.clip(0, np.subtract(channels.shape[1:], 1)),
    )
    valid, values = (inside == pixel).all(axis=-1), channels[:, inside[..., 0], inside[..., 1]]
    weight = (radius + 0.5 - distance).clip(0, 1)
    background = clipped_mean(values, valid & (distance >= radius + _GAP))
    total = ((values - background[..., None]) * weight).sum(axis=-1)
    return np.where((weight * ~valid).any(axis=-1), np.nan, total), background


def clipped_mean(values: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Along the last axis, without outliers such as neighbours. A median of counts would be biased."""
    kept = np.broadcast_to(used, values.shape)
    for _ in range(4):
        count = kept.sum(axis=-1, keepdims=True)
        mean = ratio((values * kept).sum(axis=-1, keepdims=True), count)
        squared = (values - mean) ** 2
        kept = used & (squared <= 9 * ratio((squared * kept).sum(axis=-1, keepdims=True), count))
    return mean[..., 0]
