"""Runs the local tracker: each marked object is followed through the frames before and after its own."""

from collections.abc import Callable, Sequence

import numpy as np

from deeptrack_e2e.data.neighbours import nearest

# A local mask has this radius, in steps of two pixels of the rescaled frame.
WINDOW_RADIUS = 10
# The places that the network chooses from in a step.
PLACES = 12
STATE = 5
_STEPS_A_BATCH = 256


def states(position: np.ndarray, velocity: np.ndarray, gap: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """What the network knows of objects besides their embedding, (L, STATE).

    That is the step in a frame (y, x), whether it is known, the signed number of frames to go, and how
    far inside the frame that step would leave the object. `velocity` is NaN where it is unknown.
    """
    known, velocity = np.isfinite(velocity[:, 0]), np.nan_to_num(velocity)
    expected = position + velocity * np.abs(gap)[:, None]
    margin = np.minimum(expected, np.subtract(shape, 1) - expected).min(axis=1).clip(0, 60)
    return np.column_stack([velocity, known, gap, margin]).astype("float32")


def local_tracks(
    step: Callable[..., dict[str, np.ndarray]],
    frame: np.ndarray,
    embedding: np.ndarray,
    rows: np.ndarray,
    tracking_range: int,
    shape: Sequence[int],
    stage: np.ndarray | None = None,
) -> np.ndarray:
    """Where the network finds the objects of `rows` in the frames around their own.

    Args:
        step: The `Follow` layer's graph.
        frame: The frame of every place that a marker could move to, in order, (N,).
        embedding: Their embedding (N, D), which start with the position.
        rows: The places that are marked.
        tracking_range: TR.
        shape: The rescaled frames' (H, W).
        stage: What was taken from each place's position for the stage's jumps, (N, 2).

    Returns:
        A place for each marked one in each frame, (N, 2 TR + 1), or -1.
    """
    position, place = embedding[:, :2].astype(float), np.full((len(frame), 2 * tracking_range + 1), -1)
    place[rows, tracking_range] = rows
    for direction in (-1, 1):
        last, velocity = rows.copy(), np.full((len(rows), 2), np.nan)
        for ahead in range(1, tracking_range + 1):
            time = frame[rows] + direction * ahead
            near, gap = nearest(frame, position, time, position[last], PLACES), time - frame[last]
            in_view = position[last]
            if stage is not None:
                in_view = in_view + stage.take(near[:, 0], axis=0, mode="clip")
            state = states(in_view, velocity, gap, shape)
            choice = _choices(step, embedding, rows, last, near, state)
            seen = np.flatnonzero(choice < PLACES)
            found = near[seen, choice[seen]]
            velocity[seen] = (position[found] - position[last[seen]]) / np.abs(gap[seen, None])
            place[rows[seen], tracking_range + direction * ahead] = last[seen] = found
    return place


def _choices(
    step: Callable[..., dict[str, np.ndarray]],
    embedding: np.ndarray,
    marked: np.ndarray,
    last: np.ndarray,
    near: np.ndarray,
    state: np.ndarray,
) -> np.ndarray:
    choice = np.empty(len(marked), int)
    for start in range(0, len(marked), _STEPS_A_BATCH):
        batch = slice(start, start + _STEPS_A_BATCH)
        places = embedding.take(near[batch], axis=0, mode="clip")
        logits = step(embedding[marked[batch]], embedding[last[batch]], places, state[batch])["logits"]
        real = np.pad(near[batch] < len(embedding), [(0, 0), (0, 1)], constant_values=True)
        choice[batch] = np.where(real, logits, -np.inf).argmax(axis=1)
    return choice
