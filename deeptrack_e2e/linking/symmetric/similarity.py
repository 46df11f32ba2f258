"""Links objects whose local tracks agree."""

from dataclasses import dataclass

import numpy as np

from deeptrack_e2e.data.neighbours import nearest
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.linking.assignment import match_by_gap
from deeptrack_e2e.linking.edges import Edges

SIMILARITIES = ("ts+motion", "ts", "ts-l2", "ts-shape", "kalman")
LONGEST_RANGE = 15
CANDIDATES = 6
# Two local tracks that agree in one direction of time alone reach about 0.5.
ACCEPTED = 0.3
# Across a gap there are fewer frames to disagree in, and a false link also paints false masks.
ACCEPTED_ACROSS_GAPS = 0.5
# What a link gains if the motion is sure: enough to stand alone, too little to overrule agreeing tracks.
MOTION_WEIGHT = 0.7


def check_tracking_range(tracking_range: int) -> None:
    """Refuse a range that makes no sense."""
    if tracking_range not in range(1, LONGEST_RANGE + 1):
        raise InputError(f"the tracking range must be 1 to {LONGEST_RANGE} frames, not {tracking_range}")


@dataclass(frozen=True)
class LocalTracks:
    """For each detection, the mask that the local tracker predicts in each of 2 TR + 1 frames.

    Attributes:
        place: (N, 2 TR + 1), which of `masks` that is, or -1 for none.
        masks: (M, S): square windows, each row of pixels in the bits of one number.
        position: (M, 2), their centres, in units of those pixels.
        diameter: The objects' typical diameter, in the same unit.
    """

    place: np.ndarray
    masks: np.ndarray
    position: np.ndarray
    diameter: float

    @property
    def reach(self) -> int:
        """TR."""
        return self.place.shape[1] // 2

    def expected(self, rows: np.ndarray, gap: int) -> np.ndarray:
        """Where each of these objects was last predicted, up to `gap` frames on."""
        ahead = self.place[rows, self.reach : self.reach + gap + 1][:, ::-1]
        return self.position[ahead[np.arange(len(rows)), (ahead >= 0).argmax(axis=1)]]

    def similarity(self, earlier: np.ndarray, later: np.ndarray, gap: int, measure: str) -> np.ndarray:
        """From 0 to 1: the mean over the 2 TR + 1 - `gap` shared frames in which either has a mask.

        Szabó's results 1b and 1d. "ts" is the masks' IoU, "ts-shape" their IoU with centroids aligned, and
        "ts-l2" falls from 1 to 0 as their centroids move a diameter apart.
        """
        first, second = self.place[earlier, gap:], self.place[later, :-gap]
        both, agreement = (first >= 0) & (second >= 0), np.zeros(first.shape)
        pairs, index = np.unique(first[both] * len(self.masks) + second[both], return_inverse=True)
        one, other = np.divmod(pairs, len(self.masks))
        apart = self.position[other] - self.position[one]
        if measure == "ts-l2":
            agreement[both] = np.maximum(1 - np.hypot(*apart.T) / self.diameter, 0)[index]
        else:
            agreement[both] = self._iou(one, other, np.rint(apart).astype(int) * (measure == "ts"))[index]
        return agreement.sum(axis=1) / np.maximum(((first >= 0) | (second >= 0)).sum(axis=1), 1)

    def _iou(self, one: np.ndarray, other: np.ndarray, shift: np.ndarray) -> np.ndarray:
        side, iou = self.masks.shape[1], (one == other).astype(float)
        near = np.flatnonzero((np.abs(shift).max(axis=1) < side) & (one != other))
        first, second, (down, right) = (
            self.masks[one[near]],
            self.masks[other[near]],
            shift[near].T[..., None],
        )
        rows = np.arange(side) - down
        moved = np.take_along_axis(second, rows.clip(0, side - 1), 1) * ((rows >= 0) & (rows < side))
        shared, *areas = (
            np.bitwise_count(bits).sum(axis=1)
            for bits in (first & (moved.astype(np.int64) << (side + right) >> side), first, second)
        )
        iou[near] = shared / np.maximum(areas[0] + areas[1] - shared, 1)
        return iou


def link_local_tracks(
    tracks: LocalTracks,
    frame: np.ndarray,
    rows: np.ndarray,
    measure: str,
    memory: int,
    search_range: float,
    by_motion: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None,
) -> tuple[Edges, np.ndarray]:
    """The links among `rows` of the detections, and their similarities.

    `search_range` is for one frame. `by_motion` has the source, target and probability of the links that the
    motion suggests between neighbouring frames.
    """
    edges = _candidates(tracks, frame, rows, rows, 1, search_range)
    support = np.zeros(len(edges))
    if by_motion is not None:
        source, target, chance = by_motion
        step = tracks.position[target] - tracks.position[source]
        # A pair that is listed twice counts with its support.
        edges = Edges.concatenate([Edges(source, target, np.ones(len(source), int), step), edges])
        first = np.unique(edges.source * len(frame) + edges.target, return_index=True)[1]
        edges, support = edges[first], MOTION_WEIGHT * np.append(chance, support)[first]
    near = tracks.similarity(edges.source, edges.target, 1, measure)
    chosen = match_by_gap(edges, near + support - ACCEPTED, len(frame))
    links, near = edges[chosen], np.maximum(near, support)[chosen]
    # Only what is left after neighbouring frames is compared across gaps.
    ends, starts = np.setdiff1d(rows, links.source), np.setdiff1d(rows, links.target)
    gaps = range(2, min(memory + 1, 2 * tracks.reach) + 1)
    pieces = [_candidates(tracks, frame, ends, starts, gap, search_range) for gap in gaps]
    alike = [tracks.similarity(p.source, p.target, gap, measure) for gap, p in zip(gaps, pieces, strict=True)]
    edges, far = Edges.concatenate(pieces), np.concatenate([np.empty(0), *alike])
    chosen = match_by_gap(edges, far - ACCEPTED_ACROSS_GAPS, len(frame))
    return Edges.concatenate([links, edges[chosen]]), np.append(near, far[chosen])


def _candidates(
    tracks: LocalTracks,
    frame: np.ndarray,
    ends: np.ndarray,
    starts: np.ndarray,
    gap: int,
    search_range: float,
) -> Edges:
    near = nearest(
        frame[starts], tracks.position[starts], frame[ends] + gap, tracks.expected(ends, gap), CANDIDATES
    )
    index, rank = np.nonzero(near < len(starts))
    source, target = ends[index], starts[near[index, rank]]
    step = tracks.position[target] - tracks.position[source]
    return Edges(source, target, np.full(len(source), gap), step)[np.hypot(*step.T) <= gap * search_range]
