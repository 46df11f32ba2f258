"""From links that may fork to tracks and divisions."""

from dataclasses import replace

import numpy as np

from deeptrack_e2e.data.edges import components
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.linking.overlap.outlines import coordinates
from deeptrack_e2e.linking.overlap.relinking import Relinking

# A piece that is gone again after this many frames was cut off by the segmenter, and is no daughter.
_FLEETING = 2


def by_outlines(tracks: TrackGraph, links: Relinking) -> tuple[TrackGraph, np.ndarray, np.ndarray]:
    """Tracks that go on as one daughter, rows of (mother, daughter, daughter), and their probabilities."""
    previous, rows = links.previous, np.flatnonzero(links.previous >= 0)
    forked = rows[np.bincount(previous[rows])[previous[rows]] == 2]
    sisters = forked[np.argsort(previous[forked], kind="stable")].reshape(-1, 2)
    lasting = _lasting(links, np.setdiff1d(rows, forked), forked)[sisters]
    families = np.c_[previous[sisters[:, 0]], sisters][lasting.all(axis=1)]
    if links.limits.relink:
        area = links.area[sisters]
        first_goes_on = np.where(lasting[:, 0] == lasting[:, 1], area[:, 0] >= area[:, 1], lasting[:, 0])
        rows = np.setdiff1d(rows, np.where(first_goes_on, sisters[:, 1], sisters[:, 0]))
        link_score = np.full(len(tracks), np.nan, "float32")
        link_score[rows] = links.score[rows].round(4)
        particle = components(previous[rows], rows, len(tracks)).astype(int) + 1
        tracks = replace(tracks, columns=tracks.columns | {"particle": particle, "link_score": link_score})
    return tracks, families, links.score[families[:, 1]]


def _lasting(links: Relinking, steps: np.ndarray, forked: np.ndarray) -> np.ndarray:
    """Whether each row's unbranched track is more than fleeting, or has a reason to be short."""
    previous, place = links.previous, coordinates(links.place)
    track = components(previous[steps], steps, len(previous))
    margin = np.minimum(place, np.subtract(links.masks.shape[-2:], 1) - place).min(axis=1)
    excused = (links.frame == links.frame[-1]) | (margin < np.sqrt(links.area / np.pi))
    excused[previous[forked]] = True
    return ((np.bincount(track) > _FLEETING) | (np.bincount(track, excused) > 0))[track]
