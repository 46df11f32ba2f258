"""A detector's mistakes repeat: dirt stays put, and a spot that looks double does so again.

So a doubtful point that links well to other doubtful ones proves nothing by that. Its being false
explains those links too, and gets the same credit.
"""

import numpy as np

from deeptrack_e2e.linking.edges import Edges
from deeptrack_e2e.linking.motion.points import Points

# How readily a false spot, and a false hypothesis of one spot as two, comes back in the next frame.
FALSE_SPOTS, FALSE_PAIRS = 1.0, 0.25


def clutter_odds(points: Points, edges: Edges, link: np.ndarray) -> np.ndarray:
    """For each point, the factor by which its links raise the odds that it is a repeated mistake."""
    is_part, doubt = np.zeros(len(points), bool), 1 - points.score
    is_part[points.hypotheses[:, 1:]] = True
    credit = np.where(is_part, FALSE_PAIRS, FALSE_SPOTS)
    clutter = np.ones(len(points))
    for here, there in ((edges.source, edges.target), (edges.target, edges.source)):
        # That a neighbour is probably not two objects is no reason to doubt that it is one.
        weight = link * doubt[there] * (is_part[here] | ~is_part[there])
        clutter *= 1 + credit * np.bincount(here, weight, len(points))
    # A link is shared between its two ends.
    return np.sqrt(clutter)
