"""A model's own tracks as its labels, less the mistakes that time gives away."""

from dataclasses import replace

import numpy as np

from deeptrack_e2e.data.detections import positions
from deeptrack_e2e.data.neighbours import FrameTree
from deeptrack_e2e.tracks import Tracks

_BRIEF, _SURE = 0.25, 0.95
# Hard objects are a diameter apart, so parts of one object are nearer than this share of it.
_WITHIN = 0.9
_MOSTLY = 0.8
# Pairs so near must be this many times as common as chance would have them, or they are overlaps.
_EXCESS, _DEVIATIONS = 1.5, 5


def pseudo_labels(tracks: Tracks, voxel: tuple[float, ...]) -> Tracks:
    """The lasting tracks, with one point for each object."""
    return _lasting(_merged(tracks, voxel)) if len(tracks) else tracks


def _merged(tracks: Tracks, voxel: tuple[float, ...]) -> Tracks:
    """A track that spends its life on a longer one is a part of that object, which is at their centroid."""
    columns, reach = tracks.columns, _WITHIN * tracks.settings["diameter"]
    particle, frame, position = columns["particle"], columns["frame"], positions(columns)
    places, length = position * voxel, np.bincount(particle)
    tree = FrameTree(frame, places, 4 * reach)
    near, around = (tree.nearest(frame, places, 40, far)[:, 1:] for far in (reach, 3 * reach))
    by_chance = np.sum(around < len(frame)) / 3 ** len(voxel)
    if np.sum(near < len(frame)) <= _EXCESS * by_chance + _DEVIATIONS * np.sqrt(by_chance):
        return tracks
    beside = np.append(particle, 0)[nearest := near[:, 0]]
    pairs, together = np.unique(np.c_[particle, beside], axis=0, return_counts=True)
    own, other = pairs.T
    is_part = (together >= _MOSTLY * length[own]) & (length[own] - (own > other) < length[other])
    host = np.full(len(length), -1)
    host[own[is_part]] = other[is_part]
    parts, light = np.flatnonzero(host[particle] == beside), np.abs(columns["contrast"])[:, None]
    moments = np.c_[position, np.ones(len(frame))] * light
    np.add.at(moments, nearest[parts], moments[parts])
    centres = dict(zip("zyx"[-len(voxel) :], moments.T[:-1] / moments.T[-1], strict=True))
    return Tracks.of(replace(tracks, columns=columns | centres)).take(np.flatnonzero(host[particle] < 0))


def _lasting(tracks: Tracks) -> Tracks:
    """A detector's mistakes come and go: they are doubtful, and far briefer than most tracks."""
    particle, frame, score = (tracks.columns[name] for name in ("particle", "frame", "score"))
    length = np.bincount(particle)[particle]
    is_cut = np.isin(particle, particle[(frame == frame[0]) | (frame == frame[-1])]) & (length > 1)
    is_sure = np.bincount(particle, score)[particle] > _SURE * length
    return tracks.take(np.flatnonzero((length >= _BRIEF * np.median(length)) | is_cut | is_sure))
