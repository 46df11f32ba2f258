"""The light of segmented cells in every channel."""

from collections.abc import Callable

import cv2
import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d
from scipy.spatial import KDTree
from skimage.filters import threshold_otsu

from deeptrack_e2e.analysis.border import cut_by_border
from deeptrack_e2e.analysis.cells import families
from deeptrack_e2e.analysis.columns import filled_in
from deeptrack_e2e.analysis.pixels import by_frame
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.masks import Mask
from deeptrack_e2e.data.video import Video
from deeptrack_e2e.errors import InputError

_GAP, _RING = 2, 3  # pixels
_PATCH, _PATCHES = 4, 100
_MEASURES = ("total", "mean", "peak", "background", "nuclear_ratio")


def intensities(tracks: TrackGraph, units: Units, video: Video, nucleus: int | None = None) -> pd.DataFrame:
    """See `Tracks.intensities`."""
    if tracks.masks is None:
        raise InputError("the intensities of cells take their masks, from a cell model or from linking masks")
    if len(tracks.masks.shape) != len(video.shape):
        raise InputError(f"the masks don't fit the frames of {video.name}; give the video that was tracked")
    count = len(video.channels(0))
    if nucleus is not None and nucleus not in range(count):
        raise InputError(f"--nucleus is a channel from 0 to {count - 1}; got {nucleus}")
    values = np.full((len(tracks), len(_MEASURES), count), np.nan)
    frame, particle, used = tracks.columns["frame"], tracks.columns["particle"], ~filled_in(tracks)
    for rows, channels in by_frame(video, frame):
        free = (tracks.masks.paint(rows, np.ones(len(rows), np.uint8), np.dtype(np.uint8)) == 0).view(
            np.uint8
        )
        masks = {row: mask for row in rows[used[rows]].tolist() if (mask := tracks.masks[row]).pixels.any()}
        for row, level in zip(masks, _backgrounds(channels, free, list(masks.values())), strict=True):
            values[row] = _measure(channels, free, masks[row], level, nucleus)
    table = {"particle": particle, "mother": families(tracks).mother[particle].to_numpy(), "frame": frame}
    plain = pd.DataFrame(
        table | {"time": units.when(frame) * units.frame, "at_border": cut_by_border(tracks)}
    )
    tables = (
        plain.assign(channel=channel, **dict(zip(_MEASURES, values[..., channel].T, strict=True)))[used]
        for channel in range(count)
    )
    return pd.concat(tables).sort_values(["channel", "particle", "frame"], ignore_index=True)


def _backgrounds(channels: np.ndarray, free: np.ndarray, masks: list[Mask]) -> np.ndarray:
    """(n, C): the median of the nearest patches a diameter from any mask, beyond a nucleus's cell."""
    if free.ndim == 3:
        middle = np.array([mask.front + len(mask.pixels) // 2 for mask in masks])
        levels = np.empty((len(masks), len(channels)))
        for z in np.unique(middle):
            outlines = [masks[n].from_above() for n in np.flatnonzero(middle == z)]
            levels[middle == z] = _backgrounds(channels[:, z], free[z], outlines)
        return levels
    clearance = cv2.distanceTransform(free, cv2.DIST_L2, 3)[::_PATCH, ::_PATCH]
    if not masks or not clearance.any():
        return np.full((len(masks), len(channels)), np.nan)
    diameter = 2 * np.sqrt(np.median([mask.pixels.sum() for mask in masks]) / np.pi)
    far = np.argwhere(clearance >= min(diameter, np.quantile(clearance[clearance > 0], 0.9))) * _PATCH
    centres = [np.add((mask.top, mask.left), np.divide(mask.pixels.shape, 2)) for mask in masks]
    near = far[KDTree(far).query(centres, range(1, min(_PATCHES, len(far)) + 1))[1]]
    smooth = np.stack([cv2.blur(plane, (_PATCH + 1, _PATCH + 1)) for plane in channels])
    return np.median(smooth[:, near[..., 0], near[..., 1]], axis=-1).T


def _measure(
    channels: np.ndarray, free: np.ndarray, mask: Mask, background: np.ndarray, nucleus: int | None
) -> np.ndarray:
    reach = _GAP + _RING
    box = (*mask.box[:-2], *(slice(max(side.start - reach, 0), side.stop + reach) for side in mask.box[-2:]))
    light, inside = (channels[:, *box].T - background).T, np.zeros(free[box].shape, bool)
    inside[Mask.at(np.subtract(mask.corner, [side.start for side in box]), mask.pixels).box] = mask.pixels
    if nucleus is None:
        core, surround = inside, (_distance(inside) <= reach) & (_distance(free[box] == 0) > _GAP)
    else:
        marker = _by_slice(lambda plane: cv2.GaussianBlur(plane, (0, 0), 1), light[nucleus])
        core = inside & (marker > threshold_otsu(marker[inside]))
        # The slices just above and below a nucleus hold its blur.
        beside = maximum_filter1d(core, 3, axis=0) if core.ndim == 3 else core
        surround = inside & (_distance(beside) > _GAP)
    own = light[:, inside]
    return np.array(
        [own.sum(axis=1), own.mean(axis=1), own.max(axis=1), background, _ratio(light, core, surround)]
    )


def _distance(region: np.ndarray) -> np.ndarray:
    outside = (~region).view(np.uint8)
    return _by_slice(lambda plane: cv2.distanceTransform(plane, cv2.DIST_L2, cv2.DIST_MASK_PRECISE), outside)


def _by_slice(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    return function(values) if values.ndim == 2 else np.stack([function(plane) for plane in values])


def _ratio(light: np.ndarray, core: np.ndarray, surround: np.ndarray) -> np.ndarray:
    """NaN where the surround isn't clearly above the background, as a ratio to nothing means nothing."""
    if not core.any() or surround.sum() < 4:
        return np.full(len(light), np.nan)
    around = light[:, surround]
    level, error = around.mean(axis=1), around.std(axis=1) / np.sqrt(surround.sum())
    return light[:, core].mean(axis=1) / np.where(level > 5 * error, level, np.nan)
