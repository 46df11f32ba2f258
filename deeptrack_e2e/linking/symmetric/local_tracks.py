"""Runs the local tracker: each marked object is followed through the frames before and after its own."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.linking.motion.linker import OVERLAP, Evidence, MotionLinker, Rules, size_features
from deeptrack_e2e.linking.motion.points import nearest
from deeptrack_e2e.linking.symmetric.kalman import PUBLISHED_GATE, PUBLISHED_MEMORY, kalman_links
from deeptrack_e2e.linking.symmetric.similarity import SIMILARITIES, LocalTracks, link_local_tracks
from deeptrack_e2e.linking.windows import Decisions, DetectionStore
from deeptrack_e2e.options import Options
from deeptrack_e2e.preprocessing.rescaling import zoomed_shape
from deeptrack_e2e.runtime.network import Network

# A local mask has this radius, in steps of two pixels of the rescaled frame.
WINDOW_RADIUS = 10
# The places that the network chooses from in a step.
PLACES = 12
STATE = 5
_STEPS_A_BATCH = 256
_MOTION_MEMORY = 3


class SymmetricLinker:
    """Links a window of cells, in frames of `shape` that were rescaled by `zoom`. `store` fits the motion."""

    def __init__(
        self, network: Network, options: Options, shape: tuple[int, ...], zoom: float, store: DetectionStore
    ):
        self._network, self._shape, self._zoom = network, zoomed_shape(shape, zoom), zoom
        self.threshold, self.similarity = (
            options.get("threshold", 0.5),
            options.get("similarity", SIMILARITIES[0]),
        )
        self.tracking_range = options.get("tracking_range", network.card["tracking_range"])
        kalman, widest = self.similarity == "kalman", 2 * self.tracking_range - 1
        self.search_range = options.get("search_range", PUBLISHED_GATE if kalman else None)
        self.memory = (
            options.get("memory", PUBLISHED_MEMORY) if kalman else min(options.get("memory", widest), widest)
        )
        self.margin = 2 * (self.memory + self.tracking_range) + 2 + OVERLAP
        self._motion = None
        if self.similarity == "ts+motion":
            # It must know of gaps, or it would give a missed cell's track to a neighbour.
            rules = Rules(
                shape,
                self.search_range,
                False,
                min(self.memory, _MOTION_MEMORY),
                diameter=network.card["diameter"] / zoom,
            )
            sample = store.sample()
            self._motion = MotionLinker(_certain(sample, self._kept(sample)), _evidence, rules)

    def settings(self) -> dict[str, Any]:
        """What was used."""
        return {
            name: getattr(self, name) for name in ("search_range", "memory", "similarity", "tracking_range")
        }

    def __call__(self, detections: Detections) -> Decisions:
        kept, frame = self._kept(detections), detections.frame
        rows, embedding = np.flatnonzero(kept), detections.measurements["embedding"]
        if self.similarity == "kalman":
            links = kalman_links(frame, detections.position, rows, self.search_range, self.memory)
            return Decisions.of(kept, detections.score, *links)
        place = local_tracks(
            self._network.graphs["step"], frame, embedding, rows, self.tracking_range, self._shape
        )
        # Local masks have half the resolution.
        tracks = LocalTracks(
            place, detections.measurements["window"], embedding[:, :2] / 2, self._network.card["diameter"] / 2
        )
        reach = (self.search_range or np.inf) * self._zoom / 2
        measure, by_motion = self.similarity.removesuffix("+motion"), self._by_motion(detections, kept)
        edges, similarity = link_local_tracks(tracks, frame, rows, measure, self.memory, reach, by_motion)
        return Decisions.of(kept, detections.score, edges.source, edges.target, similarity)

    def _kept(self, detections: Detections) -> np.ndarray:
        # A doubtful cell stays if its track has a sure one.
        return detections.score >= self.threshold / 2

    def _by_motion(
        self, detections: Detections, kept: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """The local tracker sees one cell at a time, and so misses how a whole sheet or stage moves."""
        # Nothing was fitted if the sample had no cells.
        if self._motion is None or not self._motion.reach or not kept.any():
            return None
        rows, decided = np.flatnonzero(kept), self._motion(_certain(detections, kept))
        frame = detections.frame[rows]
        linked = (decided.previous >= 0) & (frame[decided.previous] == frame - 1)
        return rows[decided.previous[linked]], rows[linked], decided.link_score[linked]


def _certain(detections: Detections, kept: np.ndarray) -> Detections:
    count, area = int(kept.sum()), {"area": detections.measurements["area"][kept]}
    return Detections(
        detections.frame[kept], detections.position[kept], np.ones(count), np.full(count, -1), area
    )


def _evidence(cells: Detections) -> Evidence:
    return Evidence(cells, features=size_features(cells.measurements["area"]))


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
) -> np.ndarray:
    """Where the network finds the objects of `rows` in the frames around their own.

    Args:
        step: The `Follow` layer's graph.
        frame: The frame of every place that a marker could move to, in order, (N,).
        embedding: Their embedding (N, D), which start with the position.
        rows: The places that are marked.
        tracking_range: TR.
        shape: The rescaled frames' (H, W).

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
            state = states(position[last], velocity, gap, shape)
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
