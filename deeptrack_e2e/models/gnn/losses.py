"""The graph network's losses, over a matching of supernodes to objects."""

from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment

from deeptrack_e2e._tensorflow import tf
from deeptrack_e2e.layers.blocks import Tensor, count, length, ops

MATCHINGS = ("one-to-one", "nearest")
_FAR = 1e4
# Certainty is worth this many pixels in the matching, so that the same supernode keeps winning an object.
_CERTAINTY_PIXELS = 1.0
# The mean length of a 2D Gaussian error is this many standard deviations.
_RADIAL = 1.253
_CANDIDATE = 0.05


def match(
    position: np.ndarray,
    certainty: np.ndarray,
    starts: np.ndarray,
    frame: np.ndarray,
    objects: np.ndarray,
    matching: str,
    reach: float | None,
) -> np.ndarray:
    """(M, 2): a supernode, and its object's row in `objects` (F, K, 2).

    "nearest" gives each object to the closest supernode, which may get several. "one-to-one" minimises the
    total distance. No supernode gets an object beyond its `reach` from where it started.
    """
    matches = [np.empty((0, 2), int)]
    for index, places in enumerate(objects):
        ours, theirs = np.flatnonzero(frame == index), np.flatnonzero(np.isfinite(places[:, 0]))
        if not len(ours):
            continue
        cost, travel = (np.linalg.norm(at[ours, None] - places[theirs], axis=-1) for at in (position, starts))
        cost = np.where((travel <= (reach or _FAR)) & np.isfinite(cost), cost, _FAR)
        if matching == "nearest":
            rows, columns = cost.argmin(axis=0), np.arange(len(theirs))
        else:
            rows, columns = linear_sum_assignment(cost - _CERTAINTY_PIXELS * certainty[ours, None])
        matches.append(np.c_[ours[rows], theirs[columns]][cost[rows, columns] < _FAR])
    return np.concatenate(matches).astype("int32")


def graph_losses(
    found: dict[str, Tensor], batch: dict[str, Tensor], matching: str, reach: float | None, relative: bool
) -> dict[str, Tensor]:
    """Placement, detection and linking: Jägenstedt (2023), equations 3.6 to 3.9.

    With relative coordinates, placement is the mean distance in pixels. Otherwise it is the published mean
    square, in sides of the frame. `error` teaches the model to state its error, and moves no position.
    """
    frame, objects, certainty = batch["frame"][:, 0], batch["objects"], ops.sigmoid(found["logit"])
    matches = tf.numpy_function(
        partial(match, matching=matching, reach=reach),
        [found["position"], certainty, batch["supernodes"][:, :2], frame, objects],
        tf.int32,
    )
    supernode, row = ops.unstack(ops.reshape(ops.stop_gradient(matches), (-1, 2)), axis=1)
    truth = tf.gather_nd(objects, ops.stack([ops.take(frame, supernode), row], axis=1))
    miss = ops.take(found["position"], supernode, axis=0) - truth
    placement = length(miss) if relative else ops.square(miss / batch["shape"])
    total = count(supernode >= 0)
    # The mapping M of equation 3.8.
    mapping = ops.minimum(
        ops.segment_sum(ops.one_hot(row, ops.shape(objects)[1]), supernode, ops.shape(frame)[0]), 1.0
    )
    matched = ops.max(mapping, axis=1)
    source, target = ops.unstack(batch["pairs"], axis=1)
    linked = ops.max(ops.take(mapping, source, axis=0) * ops.take(mapping, target, axis=0), axis=1)
    # Tracking never asks about supernodes that are sure to be nothing.
    candidate = ops.maximum(matched, ops.cast(certainty > _CANDIDATE, "float32"))
    asked = ops.take(candidate, source) * ops.take(candidate, target)
    log_sigma = ops.take(found["log_sigma"], supernode)
    return {
        "placement": ops.sum(placement) / total,
        "detection": ops.sum(_cross_entropy(matched, found["logit"])) / total,
        "linking": ops.sum(asked * _cross_entropy(linked, found["link"])) / count(asked),
        "error": ops.sum(ops.abs(log_sigma - ops.log(ops.stop_gradient(length(miss)) / _RADIAL)))
        / total
        / 10,
    }


def _cross_entropy(target: Tensor, logit: Tensor) -> Tensor:
    return ops.binary_crossentropy(target, logit, from_logits=True)
