"""Points, and the candidate links between them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

Similarity = Callable[[np.ndarray, np.ndarray], np.ndarray]

# Candidates a point and gap. A fixed number keeps the work linear however dense the crowd is.
NEIGHBOURS = 8


@dataclass(frozen=True)
class Points:
    """Entities in order of frame, with what the linker needs to know about each.

    Attributes:
        row: The entity's row number, by which its looks are asked for.
        noise: The variance of its position along one axis.
        margin: Its distance to the nearest edge of the field of view.
        before: The number of frames that were observed before its own; `after` likewise.
        density: The number of real objects in a unit of area or volume around it.
        flow: The displacement to the next frame that it shares with its surroundings.
        spread: The variance of the steps around it, relative to the usual one.
        readings: One row for each spot that may be two: the whole and its two parts.
    """

    row: np.ndarray
    frame: np.ndarray
    position: np.ndarray
    score: np.ndarray
    noise: np.ndarray
    margin: np.ndarray
    before: np.ndarray
    after: np.ndarray
    density: np.ndarray
    flow: np.ndarray
    spread: np.ndarray
    readings: np.ndarray

    def __len__(self) -> int:
        return len(self.row)

    def take(self, chosen: np.ndarray) -> "Points":
        """The points of whole frames, given by a mask."""
        columns = {name: values[chosen] for name, values in vars(self).items() if name != "readings"}
        return Points(**columns, readings=(np.cumsum(chosen) - 1)[self.readings[chosen[self.readings[:, 0]]]])

    def between(self, first: int, last: int) -> "Points":
        """The points of a range of frames, as if nothing else had been observed."""
        part = self.take((self.frame >= first) & (self.frame <= last))
        before, after = np.minimum(part.before, part.frame - first), np.minimum(part.after, last - part.frame)
        return replace(part, before=before, after=after)

    def presence(self) -> np.ndarray:
        """Each point's probability from its own frame alone, a whole excluding its parts."""
        whole, first, second = self.readings.T
        presence = self.score.copy()
        presence[first] = presence[second] = np.minimum(self.score[first], 0.995 * self.score[whole])
        presence[whole] -= presence[first]
        return presence


@dataclass(frozen=True)
class Edges:
    """Candidate links from `source` points to `target` points that are `gap` frames later."""

    source: np.ndarray
    target: np.ndarray
    gap: np.ndarray

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, chosen: np.ndarray) -> "Edges":
        return Edges(self.source[chosen], self.target[chosen], self.gap[chosen])

    @classmethod
    def concatenate(cls, pieces: Sequence["Edges"]) -> "Edges":
        empty = np.empty(0, np.intp)
        return cls(
            *(
                np.concatenate([empty, *(vars(p)[name] for p in pieces)])
                for name in ("source", "target", "gap")
            )
        )


def nearest_pairs(points: Points, sources: np.ndarray, targets: np.ndarray, gap: int, reach: float) -> Edges:
    """Join each source to the nearest targets within `reach` of where the flow takes it."""
    expected = points.position[sources] + gap * points.flow[sources]
    found = nearest(
        points.frame[targets],
        points.position[targets],
        points.frame[sources] + gap,
        expected,
        NEIGHBOURS,
        reach,
    )
    source, rank = np.nonzero(found < len(targets))
    return Edges(sources[source], targets[found[source, rank]], np.full(len(source), gap))


def nearest(
    frame: np.ndarray,
    position: np.ndarray,
    at_frame: np.ndarray,
    at: np.ndarray,
    count: int,
    reach: float = np.inf,
) -> np.ndarray:
    """The `count` nearest points in the frame of each query; `len(frame)` where there are fewer."""
    if not len(frame) or not len(at):
        return np.full((len(at), count), len(frame))
    # One tree serves all frames, which lie further apart in it than any search reaches.
    reach = min(reach, 2 * (max(position.max(), at.max()) - min(position.min(), at.min())) + 1)
    tree = cKDTree(np.column_stack([frame * 2 * reach, position]), balanced_tree=False, compact_nodes=False)
    queries = np.column_stack([at_frame * 2 * reach, at])
    return tree.query(queries, count, distance_upper_bound=reach)[1].reshape(len(at), count)


def likest_pairs(
    points: Points, sources: np.ndarray, targets: np.ndarray, gap: int, similarity: Similarity
) -> Edges:
    """Join each source to the targets that look most like it, wherever they are."""
    pieces = []
    later = dict(by_frame(points.frame, targets))
    for frame, rows in by_frame(points.frame, sources):
        if (others := later.get(frame + gap)) is not None:
            logits = similarity(points.row[rows].repeat(len(others)), np.tile(points.row[others], len(rows)))
            best = np.argsort(-logits.reshape(len(rows), -1), axis=1, kind="stable")[:, :NEIGHBOURS]
            pieces.append(Edges(rows.repeat(best.shape[1]), others[best.ravel()], np.full(best.size, gap)))
    return Edges.concatenate(pieces)


def by_frame(frame: np.ndarray, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Group rows, which are in order of frame, by frame."""
    frames, starts = np.unique(frame[rows], return_index=True)
    return zip(frames.tolist(), np.split(rows, starts[1:]), strict=False)


def successions(edges: Edges, count: int) -> tuple[np.ndarray, np.ndarray]:
    """All pairs of edges in which the first ends where the second starts."""
    order = np.argsort(edges.source, kind="stable")
    degree = np.bincount(edges.source, minlength=count)
    repeats = degree[edges.target]
    first = np.arange(len(edges)).repeat(repeats)
    offset = (np.cumsum(degree) - degree)[edges.target] - (np.cumsum(repeats) - repeats)
    return first, order[offset[first] + np.arange(len(first))]
