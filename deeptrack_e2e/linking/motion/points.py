"""Detections as the motion linker sees them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.protocols import FieldOfView
from deeptrack_e2e.linking.motion.deformation import Deformation
from deeptrack_e2e.linking.motion.density import Occupancy

Similarity = Callable[[np.ndarray, np.ndarray], np.ndarray]

_SHORTEST_INTERVAL = 0.01


@dataclass(frozen=True)
class Points:
    """Detections in order of frame, with what the linker needs to know about each.

    Attributes:
        row: The detection's row number, by which its appearance are asked for.
        noise: The variance of its position along one axis.
        before: How many frames were observed before its own; `after` likewise.
        flow: The displacement to the next frame that it shares with its neighbours.
        spread: The variance of its neighbours' steps over the usual one. In tissue, NaN until it is needed.
        crowding: The density of objects around it, in its part of the field and of the video, over `density`.
        hypotheses: One row for each spot that may be two: the whole and its two parts.
        corners: The lowest and highest coordinates in the field of view.
        density: The number of real objects in a unit of `volume`.
        clock: As in `FieldOfView`.
        flow_noise: The variance of the flow's own error along one axis, at the usual spread.
        deformation: In tissue, the flow at any place.
    """

    row: np.ndarray
    frame: np.ndarray
    position: np.ndarray
    score: np.ndarray
    noise: np.ndarray
    before: np.ndarray
    after: np.ndarray
    flow: np.ndarray
    spread: np.ndarray
    crowding: np.ndarray
    hypotheses: np.ndarray
    corners: tuple[np.ndarray, np.ndarray]
    density: float
    volume: float
    occupancy: Occupancy
    clock: np.ndarray | None
    flow_noise: float = 0.0
    deformation: Deformation | None = None

    def __len__(self) -> int:
        return len(self.row)

    @classmethod
    def of(cls, detections: Detections, view: FieldOfView, occupancy: Occupancy | None = None) -> Points:
        """A window takes the `occupancy` of the sample, so that its links don't depend on where it starts."""
        uncertainty, frame_shape = detections.uncertainty, view.shape
        row, frame = np.arange(len(detections)), detections.frame.astype(np.intp)
        position, part_of = detections.position.astype(float), detections.part_of
        score = np.clip(detections.score.astype(float), 0, 1)
        parts = np.flatnonzero(part_of >= 0)
        pairs = parts[np.argsort(part_of[parts], kind="stable")].reshape(-1, 2)
        hypotheses = np.column_stack([part_of[pairs[:, 0]], pairs])
        if len(frame_shape) != position.shape[1]:
            low, high = np.array([(axis.min(), axis.max()) for axis in position.T]).T
        else:
            low, high = np.full(len(frame_shape), -0.5), np.array(frame_shape) - 0.5
        # Points along a line, or all in one place, still stand in a field of some width.
        sides = np.maximum(high - low, 0.1 * np.max(high - low) or 1)
        volume = float(np.prod(sides))
        count = max(score[part_of < 0].sum() / (np.count_nonzero(np.diff(frame)) + 1), 1)
        weight = score * (part_of < 0)
        occupancy = occupancy or Occupancy.of(position, weight, sides)
        return cls(
            row=row,
            frame=frame,
            position=position,
            score=score,
            noise=np.zeros(len(row)) if uncertainty is None else uncertainty.astype(float) ** 2,
            before=frame - frame[0],
            after=frame[-1] - frame,
            flow=np.zeros(position.shape),
            spread=np.ones(len(row)),
            crowding=occupancy.crowding(frame, position, weight, count, volume),
            occupancy=occupancy,
            hypotheses=hypotheses,
            corners=(low, high),
            density=count / volume,
            volume=volume,
            clock=view.clock,
        )

    @property
    def spacing(self) -> float:
        """The side of the square or cube that an object has to itself, on average over the field."""
        return self.density ** (-1 / self.position.shape[1])

    def elapsed(self, rows: np.ndarray | slice, gap: np.ndarray | int = 1) -> np.ndarray:
        """The time from some points to `gap` frames later, in typical intervals."""
        frame = self.frame[rows]
        if self.clock is None:
            return np.ones(len(frame)) * gap
        later = np.minimum(frame + gap, len(self.clock) - 1)
        # Two frames may have one stamp.
        return np.maximum(self.clock[later] - self.clock[frame] + (frame + gap - later), _SHORTEST_INTERVAL)

    def step_noise(self, source: np.ndarray, target: np.ndarray, gap: np.ndarray) -> np.ndarray:
        """The variance that a step has without any motion. The flow's error repeats in each missed frame."""
        return self.noise[source] + self.noise[target] + self.flow_noise * self.spread[source] * gap**2

    def rows_between(self, first: int, last: int) -> slice:
        """The rows of a range of frames, both ends included."""
        return slice(*np.searchsorted(self.frame, [first, last + 1]).tolist())

    def __getitem__(self, chosen: np.ndarray) -> Points:
        """Some of the points, by a mask or by rising row numbers. Parts must come with their whole."""
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        columns = (
            "row",
            "frame",
            "position",
            "score",
            "noise",
            "before",
            "after",
            "flow",
            "spread",
            "crowding",
        )
        hypotheses = np.searchsorted(
            rows, self.hypotheses[np.isin(self.hypotheses[:, 1], rows, kind="table")]
        )
        return replace(
            self, hypotheses=hypotheses, **{name: getattr(self, name).take(rows, axis=0) for name in columns}
        )

    def weighable(self, mask: np.ndarray) -> Points:
        """Some points that are to be weighed, each with its flow and spread."""
        points = self[mask]
        if self.deformation and len(rows := np.flatnonzero(np.isnan(points.spread))):
            at = points.position[rows]
            near = self.deformation.neighbours(points.frame[rows], at)
            points.flow[rows] = self.deformation.flow(at, near)
            points.spread[rows] = self.deformation.spread(near) / points.elapsed(rows)
        return points

    def central(self, rows: np.ndarray, count: int) -> np.ndarray:
        """The `count` of some rows that lie in the smallest box around the middle of all points."""
        if len(rows) <= count:
            return rows
        distance = np.maximum.reduce(list(np.abs(self.position.take(rows, axis=0) - self._middle).T))
        return rows[np.sort(np.argpartition(distance, count)[:count])]

    @cached_property
    def _middle(self) -> np.ndarray:
        return np.median(self.position[:: len(self) // 2000 + 1], axis=0)

    def alone(self, rows: np.ndarray) -> Points:
        """Some points that stand by themselves, whatever hypothesis they are of."""
        return replace(self, hypotheses=self.hypotheses[:0], score=self.presence())[rows]

    def excerpt(self, rows: np.ndarray) -> Points:
        """The points of some runs of whole frames, as if nothing else had been observed."""
        points, starts = self[rows], np.diff(rows, prepend=-2) > 1
        frame, run = points.frame, np.cumsum(starts) - 1
        return replace(
            points, before=frame - frame[starts][run], after=frame[np.roll(starts, -1)][run] - frame
        )

    @cached_property
    def margins(self) -> np.ndarray:
        """How far inside the field of view the flow had each point a frame ago, and will have it, (2, N)."""
        low, high = self.corners
        carried = np.stack([self.position - self.flow, self.position + self.flow])
        inside = np.minimum(carried - low, high - carried)
        return np.maximum(np.minimum.reduce(list(np.moveaxis(inside, -1, 0))), 0)

    def presence(self) -> np.ndarray:
        """Each point's probability from its own frame alone, a whole excluding its parts."""
        whole, first, second = self.hypotheses.T
        presence = self.score.copy()
        presence[first] = presence[second] = np.minimum(self.score[first], 0.995 * self.score[whole])
        presence[whole] -= presence[first]
        return presence
