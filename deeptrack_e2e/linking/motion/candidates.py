"""The pairs of points that are worth weighing as links."""

import numpy as np

from deeptrack_e2e.data.neighbours import FrameTree, by_frame, within
from deeptrack_e2e.linking.edges import Edges
from deeptrack_e2e.linking.motion.points import Points, Similarity

# Candidates a point and gap. A fixed number keeps the work linear however dense the crowd is.
NEIGHBOURS = 8


def nearest_pairs(
    points: Points, sources: np.ndarray, targets: np.ndarray, reaches: dict[int, float]
) -> Edges:
    """For each of some successive gaps, join each source to the targets near where the flow takes it."""
    frame, start = points.frame[sources], points.position.take(sources, axis=0)
    later = points.frame[targets], points.position.take(targets, axis=0)
    flow = points.flow.take(sources, axis=0)
    expected, pieces, everyone = start + flow, [], FrameTree(points.frame, points.position)
    for gap, reach in reaches.items():
        if gap > 1 and points.deformation:
            expected = expected + points.deformation.at(frame + gap - 1, expected)
        elif gap > 1 and flow.any():
            # An unseen object goes on with whatever is next to it.
            carrier = everyone.nearest(frame + gap - 1, expected, 1)[:, 0]
            flow[carrier < len(points)] = points.flow[carrier[carrier < len(points)]]
            expected = expected + flow
        source, found = within(*later, frame + gap, expected, NEIGHBOURS, reach)
        target = targets[found]
        step = points.position.take(target, axis=0) - expected.take(source, axis=0)
        pieces.append(Edges(sources[source], target, np.full(len(source), gap), step))
    return Edges.concatenate(pieces)


def likest_pairs(
    points: Points, sources: np.ndarray, targets: np.ndarray, gap: int, similarity: Similarity
) -> Edges:
    """Join each source to the targets that look most like it, wherever they are."""
    pieces = []
    later = dict(by_frame(points.frame, targets))
    for frame, rows in by_frame(points.frame, sources):
        if (others := later.get(frame + gap)) is not None:
            for some in np.array_split(rows, len(rows) // 256 + 1):
                logits = similarity(
                    points.row[some].repeat(len(others)), np.tile(points.row[others], len(some))
                )
                best = np.argsort(-logits.reshape(len(some), -1), axis=1, kind="stable")[:, :NEIGHBOURS]
                source, target = some.repeat(best.shape[1]), others[best.ravel()]
                pieces.append(Edges(source, target, np.full(best.size, gap), np.zeros((best.size, 1))))
    return Edges.concatenate(pieces)
