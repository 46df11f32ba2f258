"""The Cell Tracking Challenge's measures, from our pairs.

Its own library, py-ctcmetrics, takes time with the square of a frame's objects. The tests hold these to it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.io.formats.ctc import labelled
from deeptrack_e2e.io.formats.painting import painted
from deeptrack_e2e.metrics.overlaps import Overlaps
from deeptrack_e2e.metrics.pairs import Pairs
from deeptrack_e2e.metrics.table import ratio

# The challenge's costs of mending a graph (Matula et al., 2015).
_SPLIT_NODE, _ADD_NODE, _DELETE_NODE = 5, 10, 1
_DELETE_EDGE, _ADD_EDGE, _CHANGE_EDGE = 1, 1.5, 1


def covering(overlaps: Overlaps) -> Pairs:
    """The challenge's pairs, with their IoU: a found object covers more than half of the true one."""
    return overlaps.iou()[2 * overlaps.shared.value > overlaps.truth.area[overlaps.shared.true]]


def covering_rows(found: TrackGraph, truth: TrackGraph, frames: range) -> Pairs:
    """`covering`, for the rows of tracks with masks."""
    stacks = (painted(tracks, np.arange(1, len(tracks) + 1), frames) for tracks in (found, truth))
    overlaps = Overlaps.between(*stacks)
    pairs = covering(overlaps)
    return Pairs(overlaps.truth.label[pairs.true] - 1, overlaps.found.label[pairs.found] - 1, pairs.value)


def segmentation(found: Iterable[np.ndarray], outlines: Iterable[np.ndarray]) -> float:
    """SEG, over the frames that have outlines."""
    overlaps = Overlaps.between(found, outlines)
    return float(covering(overlaps).value.sum() / max(len(overlaps.truth.label), 1))


@dataclass(frozen=True)
class Tracklets:
    """Tracks as the challenge has them: cut at each gap and branch. Their nodes are by tracklet and frame.

    Attributes:
        node: Each row's node.
        owner: Each node's tracklet, from 0.
        first, last, parent: Each tracklet's frames, and its parent or -1.
    """

    node: np.ndarray
    owner: np.ndarray
    first: np.ndarray
    last: np.ndarray
    parent: np.ndarray

    @classmethod
    def of(cls, tracks: TrackGraph) -> Self:
        if not len(tracks):
            return cls(*np.zeros((5, 0), int))
        labels, spans = labelled(tracks)
        order = np.lexsort((tracks.columns["frame"], labels))
        return cls(np.argsort(order), labels[order] - 1, spans[:, 1], spans[:, 2], spans[:, 3] - 1)

    @cached_property
    def length(self) -> np.ndarray:
        return self.last - self.first + 1

    @cached_property
    def start(self) -> np.ndarray:
        """Each tracklet's first node."""
        return np.cumsum(self.length) - self.length

    @cached_property
    def before(self) -> np.ndarray:
        """The node from which an edge leads to each, or -1."""
        before = np.arange(len(self.owner)) - 1
        before[self.start] = np.where(self.parent >= 0, (self.start + self.length - 1)[self.parent], -1)
        return before

    @cached_property
    def divides(self) -> np.ndarray:
        return np.bincount(self.parent[self.parent >= 0], minlength=len(self.parent)) > 1

    @cached_property
    def daughters(self) -> dict[int, list[int]]:
        """By each tracklet that divides."""
        found: dict[int, list[int]] = {}
        for child in np.flatnonzero((self.parent >= 0) & self.divides[self.parent]).tolist():
            found.setdefault(self.parent[child], []).append(child)
        return found


def challenge_metrics(
    found: TrackGraph, truth: TrackGraph, pairs: Pairs, seg: float | None
) -> dict[str, float]:
    """The measures, given the pairs of the tracks' rows and any SEG."""
    ours, theirs = Tracklets.of(found), Tracklets.of(truth)
    claims = np.bincount(pairs.found, minlength=len(found))
    # An object that covers two true ones is the partner of neither.
    alone, partner = pairs[claims[pairs.found] == 1], np.full(len(truth), -1)
    partner[theirs.node[alone.true]] = ours.node[alone.found]
    follower = np.append(ours.owner, -1)[partner]
    node_cost = (
        _SPLIT_NODE * (claims - 1).clip(min=0).sum()
        + _ADD_NODE * (len(truth) - len(pairs.true))
        + _DELETE_NODE * np.count_nonzero(claims == 0)
    )
    edge_cost = _edge_cost(ours, theirs, partner)
    all_nodes, all_edges = _ADD_NODE * len(truth), _ADD_EDGE * np.count_nonzero(theirs.before >= 0)
    return {
        "DET": _saved(node_cost, all_nodes),
        "SEG": np.nan if seg is None else seg,
        "TRA": _saved(node_cost + edge_cost, all_nodes + all_edges),
        "LNK": _saved(edge_cost, all_edges),
        **_followed(ours, theirs, follower),
        **{f"BC({slack})": _branching(ours, theirs, follower, slack) for slack in (0, 1)},
        "CCA": _cycle_accuracy(ours, theirs),
    }


def _saved(cost: float, from_nothing: float) -> float:
    """The share of the cost of building the true graph that the result saves."""
    return 1 - ratio(min(cost, from_nothing), from_nothing)


def _edge_cost(found: Tracklets, truth: Tracklets, partner: np.ndarray) -> float:
    """Only edges between nodes with partners are deleted or changed: the others go with their nodes."""
    paired = np.flatnonzero(partner >= 0)
    # The last entry answers for -1.
    true_node = np.full(len(found.owner) + 1, -1)
    true_node[partner[paired]] = paired
    source = true_node[found.before[partner[paired]]]
    right = paired[(source >= 0) & (source == truth.before[paired])]
    changed = np.isin(right, truth.start) != np.isin(partner[right], found.start)
    return float(
        _DELETE_EDGE * (np.count_nonzero(source >= 0) - len(right))
        + _ADD_EDGE * (np.count_nonzero(truth.before >= 0) - len(right))
        + _CHANGE_EDGE * np.count_nonzero(changed)
    )


def _followed(found: Tracklets, truth: Tracklets, follower: np.ndarray) -> dict[str, float]:
    """Complete tracks and track fractions, from the runs of true nodes that one found tracklet follows."""
    if not len(follower):
        return {"CT": np.nan, "TF": np.nan}
    starts = np.union1d(truth.start, np.flatnonzero(np.diff(follower)) + 1)
    runs = np.stack([truth.owner[starts], follower[starts], np.diff(starts, append=len(follower))])
    true, ours, length = runs[:, runs[1] >= 0]
    whole = length == truth.length[true]
    complete = int(np.sum(whole & (length == found.length[ours])))
    # The challenge's code credits a found tracklet only up to the first true one that it follows whole.
    limit, fraction = np.full(len(found.length), len(truth.length)), np.zeros(len(truth.length))
    np.minimum.at(limit, ours[whole], true[whole])
    np.maximum.at(fraction, true, (true <= limit[ours]) * length / truth.length[true])
    return {
        "CT": ratio(2 * complete, len(found.length) + len(truth.length)),
        "TF": float(fraction[fraction > 0].mean()) if fraction.any() else 0.0,
    }


def _branching(found: Tracklets, truth: Tracklets, follower: np.ndarray, slack: int) -> float:
    """The F1 of divisions whose mothers end, and whose daughters start, within `slack` frames."""

    def follower_at(true: int, frame: int) -> int:
        seen = truth.first[true] <= frame <= truth.last[true]
        return follower[truth.start[true] + frame - truth.first[true]] if seen else -1

    def twin(true: int, among: list[int]) -> int | None:
        for ours in among:
            births = found.first[ours], truth.first[true]
            if max(births) - min(births) <= slack and follower_at(true, max(births)) == ours:
                return ours
        return None

    right = 0
    for mother, daughters in truth.daughters.items():
        end = truth.last[mother]
        for frame in range(end - slack, end + 1):
            others = found.daughters.get(ours := follower_at(mother, frame), [])
            if (
                len(others) == len(daughters)
                and frame == min(found.last[ours], end) >= found.last[ours] - slack
            ):
                right += len({twin(each, others) for each in daughters} - {None}) == len(daughters)
    return ratio(2 * right, len(found.daughters) + len(truth.daughters)) if truth.daughters else np.nan


def _cycle_accuracy(found: Tracklets, truth: Tracklets) -> float:
    """One less the largest distance between the two cumulative distributions of cycle lengths."""
    ours, true = (
        np.sort(t.length[t.divides & (t.parent >= 0) & t.divides[t.parent]]) for t in (found, truth)
    )
    if not len(true) or not len(ours):
        return 0.0 if len(true) else np.nan
    shares = [np.searchsorted(lengths, np.r_[ours, true], "right") / len(lengths) for lengths in (ours, true)]
    return float(1 - np.abs(shares[0] - shares[1]).max())
