"""What the segmenter and the local tracker should say about a batch of annotated clips."""

from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np
from scipy.spatial import cKDTree

from deeptrack_e2e.detection.cells.size import OCTAVES
from deeptrack_e2e.linking.symmetric.local_tracks import PLACES, WINDOW_RADIUS, states
from deeptrack_e2e.models.symmetric.samples import Clip, centroids
from deeptrack_e2e.preprocessing.rescaling import depths, maximum_by

_SMALLEST = 5
# As a share of its mother's area.
_LARGEST_BUD = 0.6
_MARKER_JITTER = 0.6
# The share of steps whose object the segmenter is taken to have missed, and whose velocity is wrong.
_MISSED, _MISLED = 0.03, 0.05
_STEPS_A_CLIP = 80


def batch_of(clips: Sequence[Clip], diameter: float, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The model's inputs for some clips, and what it should say. `diameter` is the model's own."""
    dense: list[dict[str, np.ndarray]] = []
    markers, masks, steps, count = [], [], [], 0
    for clip in clips:
        objects = []
        for ids in clip.labels:
            targets, names, centres = dense_targets(ids, clip.parents, np.log2(clip.diameter / diameter))
            if len(clip.times) > 1:
                centres = centres + rng.normal(0, _MARKER_JITTER, centres.shape)
                objects.append((names, centres, count + np.arange(len(names))))
                count += len(names)
                markers.append(np.c_[np.full(len(names), len(dense)), centres])
                masks.append(_windows(ids, centres) == names[:, None, None])
            dense.append(targets)
        steps.append(_steps(objects, clip.times, clip.labels.shape[1:], rng))
    # One idle marker and step, so that a batch of empty frames has the same graph to run.
    idle = np.zeros((1, 3 + PLACES), int), np.array([[0, 0, 0, 1, 0]], "float32")
    idle[0][:, 2:] = -1
    rows, state = (np.concatenate(part) for part in zip(idle, *steps, strict=True))
    return stacked(dense) | {
        "frames": np.concatenate([clip.frames for clip in clips]),
        "markers": np.concatenate([*markers, [[0, 0, 0]]]).astype("float32"),
        "steps": rows[:, :-1].astype("int32"),
        "states": state,
        "masks": np.concatenate([*masks, np.zeros((1, *[2 * WINDOW_RADIUS + 1] * 2))]).astype("float32"),
        "answers": rows[:, -1:].astype("int32"),
    }


def stacked(dense: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The `dense_targets` of some frames as one batch."""
    return {name: np.array([frame[name] for frame in dense], "float32") for name in dense[0]}


def dense_targets(
    ids: np.ndarray, parents: dict[int, int] | None, octave: float
) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    """What the segmenter should say of cells that are `octave` too large. Then their ids and centroids."""
    names, centres, area, index = centroids(ids)
    inside, depth = ids > 0, depths(ids)
    deepest = np.maximum(maximum_by(index, depth, len(names)), 0.5)
    # A bud matters as much as its mother, and has far fewer pixels to say so.
    weight = np.where(names > 0, np.clip(np.sqrt(400 / area), 0.7, 3), 0.8 * (names == 0))
    # Far from its own scale, the segmenter need only say which way to zoom.
    weight *= np.interp(octave, [-1.7, -1, 1.2, 2], [0.15, 1, 1, 0.4])
    # Where a long cell's centroid lies is a guess.
    offset_weight = weight * (names > 0) * np.minimum(40 * deepest / area, 1) ** 1.5
    necks, half = _necks(names, centres, area, parents), index[::2, ::2]
    offset = centres[half] - 2 * np.moveaxis(np.indices(half.shape), 0, -1) - 0.5
    by_cell = np.c_[offset_weight, necks[:2].T, necks[2] * weight, names > 0]
    targets = {
        "maps": np.dstack([inside, depth / deepest[index], _contacts(ids)]),
        "weights": weight[index][..., None],
        "coarse": np.dstack([offset, by_cell[half]]),
        "sizes": np.maximum(
            1 - np.abs(OCTAVES - np.clip(octave, *OCTAVES[[0, -1]])) / np.diff(OCTAVES)[0], 0
        ),
    }
    wanted = (names > 0) & (area >= _SMALLEST)
    return targets, names[wanted], centres[wanted]


def _contacts(ids: np.ndarray) -> np.ndarray:
    """The pixels that have two cells within two pixels of them."""
    disc, ids = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5)), ids.astype("float32")
    return cv2.dilate(ids, disc) > cv2.erode(np.where(ids > 0, ids, np.float32(np.inf)), disc)


def _necks(
    names: np.ndarray, centres: np.ndarray, area: np.ndarray, parents: dict[int, int] | None
) -> np.ndarray:
    """For each object (3, n): the direction (y, x) of its mother if it is a bud, and a weight."""
    if parents is None:
        return np.zeros((3, len(names)))
    wanted = np.array([parents.get(name, 0) for name in names.tolist()])
    mother = np.searchsorted(names, wanted).clip(max=len(names) - 1)
    is_bud = (wanted > 0) & (names[mother] == wanted) & (area < _LARGEST_BUD * area[mother])
    towards = centres[mother] - centres
    towards *= (is_bud / (np.hypot(*towards.T) + 1e-6))[:, None]
    return np.vstack([towards.T, np.where(is_bud, 2, 0.3 * (names > 0))])


def _windows(ids: np.ndarray, centres: np.ndarray) -> np.ndarray:
    margin = 2 * WINDOW_RADIUS + 4
    places = (
        np.rint(centres).astype(int)[:, :, None] + margin + 2 * np.arange(-WINDOW_RADIUS, WINDOW_RADIUS + 1)
    )
    return np.pad(ids, margin)[places[:, 0, :, None], places[:, 1, None, :]]


def _steps(
    objects: list[tuple[np.ndarray, np.ndarray, np.ndarray]],
    times: np.ndarray,
    shape: tuple[int, ...],
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of markers (marked, last seen, places or -1, the right place) and the state of each step."""
    rows, known = [np.empty((0, 3 + PLACES), int)], [np.empty((0, 5), "float32")]
    for last, direction, has_history in product(range(len(times)), (-1, 1), (0, 1)):
        marked, target = last - direction * has_history, last + direction
        if not (0 <= marked < len(times) and 0 <= target < len(times)):
            continue
        names, first, second = np.intersect1d(objects[marked][0], objects[last][0], return_indices=True)
        position, velocity = objects[last][1][second], np.full((len(names), 2), np.nan)
        if has_history:
            velocity = (position - objects[marked][1][first]) / abs(times[last] - times[marked])
            velocity = np.where(rng.random((len(names), 1)) < _MISLED, rng.permutation(velocity), velocity)
        seen = rng.random(len(objects[target][0])) > _MISSED
        others, centres, markers = (column[seen] for column in objects[target])
        near = cKDTree(centres).query(position, PLACES)[1]
        right = np.c_[np.append(others, 0)[near] == names[:, None], np.ones(len(names))].argmax(axis=1)
        rows.append(
            np.c_[objects[marked][2][first], objects[last][2][second], np.append(markers, -1)[near], right]
        )
        known.append(states(position, velocity, np.full(len(names), times[target] - times[last]), shape))
    chosen = rng.permutation(sum(map(len, rows)))[:_STEPS_A_CLIP]
    return np.concatenate(rows)[chosen], np.concatenate(known)[chosen]
