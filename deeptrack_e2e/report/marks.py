"""How an object is marked, in every kind of picture."""

import colorsys

import cv2
import numpy as np

from deeptrack_e2e.analysis.columns import numbers
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.masks import Mask

_GOLDEN_ANGLE = 137.508


def colour(track: int) -> tuple[float, float, float]:
    """A track's red, green and blue. Neighbouring ids are far apart in hue."""
    hue = track * _GOLDEN_ANGLE % 360
    lightness = 0.55 + 0.15 * max(1 - abs(hue - 245) / 50, 0)  # blues look darker than they are
    return colorsys.hls_to_rgb(hue / 360, lightness, 0.85)


def outlines(mask: Mask, tolerance: float = 0.0) -> list[np.ndarray]:
    """A polygon (n, 2) of x and y through the border pixels of each piece of a mask, from above."""
    mask = mask.from_above()
    if not mask.pixels.size:
        return []
    found, _ = cv2.findContours(
        mask.pixels.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(mask.left, mask.top)
    )
    return [(cv2.approxPolyDP(each, tolerance, True) if tolerance else each)[:, 0] for each in found]


def ring_radius(tracks: TrackGraph, side: float) -> float:
    """The radius of a ring that goes around a typical object without hiding it, in a view this wide."""
    diameter, area = numbers(tracks, "diameter"), numbers(tracks, "area")
    if diameter is not None and (diameter > 0).any():
        return 0.8 * float(np.median(diameter[diameter > 0]))
    if area is not None and (area > 0).any():
        return min(float(np.sqrt(np.median(area[area > 0]) / np.pi)), side / 10)
    return side / 100


def grey_levels(frames: list[np.ndarray]) -> tuple[float, float]:
    """The values to show as black and as white. Hot pixels don't set them, but a lone spot does."""
    smooth = [cv2.medianBlur(np.ascontiguousarray(frame, np.float32), 3).ravel() for frame in frames]
    values = np.concatenate([each[np.isfinite(each)] for each in smooth])
    if not len(values):
        return 0.0, 1.0
    low, high = np.percentile(values, [0.01, 99.995])
    return float(low), float(high if high > low else low + 1)
