"""Noise can pull a dim point off its object, or make it two. In tissue, the tracks show when it has."""

import numpy as np

from deeptrack_e2e.data.detections import Columns, positions
from deeptrack_e2e.data.neighbours import FrameTree
from deeptrack_e2e.linking.tissue import SharedMotion

# A point that is further than this share of the diameter from its object is not on the object's core.
_CORE = 0.2
# However noisy the positions are, this share of a step's variance is taken to be the object's own motion.
_LEAST_OWN_MOTION = 0.1
# Two tracks that go on side by side for more frames are two objects.
_LONGEST_DOUBLE = 8


def without_doubles(columns: Columns, diameter: float) -> Columns:
    """Less the first points of each track that is born on an older one, if either ends before they part.

    One object went in and one came out, so it was found twice in between. Ids stay consecutive.
    """
    frame, particle, position = columns["frame"].astype(np.intp), columns["particle"], positions(columns)
    first, last = np.full(particle.max() + 1, frame[-1]), np.zeros(particle.max() + 1, int)
    np.minimum.at(first, particle, frame)
    np.maximum.at(last, particle, frame)
    young = np.flatnonzero(frame - first[particle] <= _LONGEST_DOUBLE)
    nearest = FrameTree(frame, position).nearest(frame[young], position[young], 2, diameter)[:, 1]
    own, beside = particle[young], np.append(particle, 0)[nearest]
    host = np.zeros(len(first), int)
    host[own[frame[young] == first[own]]] = beside[frame[young] == first[own]]
    end = np.minimum(last, last[host])
    is_younger = (first > first[host]) | ((first == first[host]) & (last < last[host]))
    shared = frame[young] <= end[own]
    stays = np.bincount(own[shared], np.where(beside == host[own], 1, -1)[shared], len(first)) > 0
    is_double = (host > 0) & is_younger & stays & (end - first < _LONGEST_DOUBLE)
    kept = ~is_double[particle] | (frame > end[particle])
    columns = {name: values[kept] for name, values in columns.items()}
    _, starts, ids = np.unique(columns["particle"], return_index=True, return_inverse=True)
    columns["link_score"][starts] = np.nan
    return columns | {"particle": ids + 1}


def without_strays(columns: Columns, motion: SharedMotion, diameter: float) -> Columns:
    """Less the inner points of tracks that a Kalman smoother would move off the object's core.

    No position is changed. The smoother moves a point only as far as its `uncertainty` allows, so a clear
    object may jump as it likes.
    """
    from scipy.linalg import solveh_banded  # It takes longer to load than a small table does to link.

    order = np.lexsort((columns["frame"], columns["particle"]))
    frame, position = columns["frame"][order].astype(np.intp), positions(columns)[order]
    noise = np.square(columns["uncertainty"][order].astype(float)) + 1e-6
    linked = np.diff(columns["particle"][order]) == 0
    source, span = np.flatnonzero(linked), np.diff(frame)[linked]
    miss, weight = np.zeros((len(frame) + 1, position.shape[1])), np.zeros(len(frame) + 1)
    carried = motion.carried(frame[source], position[source], span)[np.cumsum(span) - 1]
    miss[source + 1] = position[source + 1] - carried
    usual = max(motion.variance - 2 * noise.mean(), _LEAST_OWN_MOTION * motion.variance) + 1e-9
    track = np.cumsum(~linked)[source]
    steps = np.square(miss[source + 1]).mean(axis=1) / span - 2 * (noise[source] + noise[source + 1])
    # A track whose steps are far more than its noise explains moves on its own.
    own = np.maximum(np.bincount(track, steps)[track] / np.bincount(track)[track], usual)
    weight[source + 1] = 1 / (own * span)
    bands = [-weight[:-1], weight[:-1] + weight[1:] + 1 / noise]
    offset = solveh_banded(np.array(bands), -np.diff(weight[:, None] * miss, axis=0))
    kept = np.empty(len(frame), bool)
    kept[order] = (np.linalg.norm(offset, axis=1) < _CORE * diameter) | (weight[:-1] * weight[1:] == 0)
    return {name: values[kept] for name, values in columns.items()}
