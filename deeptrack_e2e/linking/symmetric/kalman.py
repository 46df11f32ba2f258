"""The baseline of the time-symmetric paper: a constant-velocity Kalman filter on centroids."""

import numpy as np

from deeptrack_e2e.data.neighbours import by_frame
from deeptrack_e2e.linking.assignment import match

PUBLISHED_GATE, PUBLISHED_MEMORY = 20.0, 0
_ADVANCE = np.array([[1.0, 1], [0, 1]])
_UNKNOWN_VELOCITY = np.diag([1.0, 1e4])


def kalman_links(
    frame: np.ndarray, position: np.ndarray, rows: np.ndarray, gate: float, memory: int, agility: float = 1.0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two ends of each link among `rows`, and from 1 to 0 how near the prediction came.

    `agility` is the variance of a frame's change in velocity over that of a measured position.
    """
    from scipy.spatial import cKDTree  # Tracking particles need not wait for it.

    last, state, covariance = np.empty(0, int), np.empty((0, 2, position.shape[1])), np.empty((0, 2, 2))
    links, now = [(last, last, np.empty(0))], None
    for time, seen in by_frame(frame, rows):
        alive = time - frame[last] <= memory + 1
        last, state, covariance = last[alive], state[alive], covariance[alive]
        for _ in range(time - now if now is not None and len(last) else 0):
            state = _ADVANCE @ state
            covariance = _ADVANCE @ covariance @ _ADVANCE.T + agility * np.array([[1 / 4, 1 / 2], [1 / 2, 1]])
        near = cKDTree(state[:, 0]).sparse_distance_matrix(
            cKDTree(position[seen]), gate, output_type="ndarray"
        )
        near = near[match(near["i"], near["j"], 1.001 * gate - near["v"])]
        track, found = near["i"], seen[near["j"]]
        links.append((last[track], found, 1 - near["v"] / gate))
        gain = covariance[track, :, :1] / (covariance[track, :1, :1] + 1)
        state[track] += gain * (position[found] - state[track, 0])[:, None]
        covariance[track] -= gain * covariance[track, :1]
        last[track], new, now = found, np.setdiff1d(seen, found), time
        last = np.append(last, new)
        state = np.concatenate([state, position[new, None] * [[1], [0]]])
        covariance = np.concatenate([covariance, np.tile(_UNKNOWN_VELOCITY, (len(new), 1, 1))])
    source, target, nearness = map(np.concatenate, zip(*links, strict=True))
    return source, target, nearness
