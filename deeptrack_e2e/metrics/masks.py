"""The measures of Szabó's dissertation, which pair masks that have an IoU above 0.5."""

from collections.abc import Iterable

import numpy as np

from deeptrack_e2e.metrics.hota import hota
from deeptrack_e2e.metrics.overlaps import Objects, Overlaps
from deeptrack_e2e.metrics.pairs import Pairs, box_overlaps
from deeptrack_e2e.metrics.table import ratio


def mask_metrics(
    found: Iterable[np.ndarray], truth: Iterable[np.ndarray], border: bool = True, *, boxes: bool = False
) -> dict[str, float]:
    """Compare two stacks or iterables of label frames, in which a label is a track's id.

    Args:
        truth: May be negative where nothing was annotated. Objects found there are left out.
        border: False leaves out the tracks that touch the frame's edge, or enter or leave by it.
        boxes: Compute HOTA from the IoU of bounding boxes, as Szabó does, and not of the masks.

    Returns:
        `segmentation_f` of the paired masks, and `tracking_f` of the links between consecutive frames,
        which are right if both ends pair with one true track. `ap50`, `ar50`, `af50`: the precision,
        recall and F, out of 100, of only those links whose two ends are paired. `det_a`, `ass_a` and
        `hota`, out of 100. A measure with nothing to count is NaN.
    """
    overlaps = Overlaps.between(found, truth)
    pairs = overlaps.iou()
    true_kept, kept = np.ones(len(overlaps.truth), bool), ~overlaps.ignored
    if not border:
        true_kept, inner = (
            ~_in_border_track(side, overlaps.shape) for side in (overlaps.truth, overlaps.found)
        )
        # A found object shares the fate of the true one that it is paired with.
        paired = pairs[pairs.value > 0.5]
        inner[paired.found] = true_kept[paired.true]
        kept &= inner
    theirs, ours, pairs = overlaps.truth[true_kept], overlaps.found[kept], pairs.among(true_kept, kept)
    similar = box_overlaps(theirs.frame, theirs.box, ours.frame, ours.box) if boxes else pairs
    return _f_scores(pairs[pairs.value > 0.5], theirs, ours) | hota(similar, theirs.label, ours.label)


def _f_scores(paired: Pairs, theirs: Objects, ours: Objects) -> dict[str, float]:
    partner, has_partner = np.full(len(theirs), -1), np.zeros(len(ours), bool)
    partner[paired.true], has_partner[paired.found] = paired.found, True
    wanted, made = partner[np.stack(theirs.links())], np.stack(ours.links())
    findable, checkable = wanted[:, (wanted >= 0).all(axis=0)], int(has_partner[made].all(axis=0).sum())
    right = int(np.sum(ours.label[findable[0]] == ours.label[findable[1]]))
    return {
        "segmentation_f": ratio(2 * len(paired.true), len(theirs) + len(ours)),
        "tracking_f": ratio(2 * right, wanted.shape[1] + made.shape[1]),
        "ap50": ratio(100 * right, checkable),
        "ar50": ratio(100 * right, findable.shape[1]),
        "af50": ratio(200 * right, checkable + findable.shape[1]),
    }


def _in_border_track(objects: Objects, shape: tuple[int, ...]) -> np.ndarray:
    """The rows of tracks that touch the edge, or would have with one more step after or before them."""
    corner, size = np.hsplit(objects.box, 2)

    def at_edge(rows: np.ndarray, step: np.ndarray | int) -> np.ndarray:
        moved = corner[rows] + step
        return rows[((moved <= 0) | (moved + size[rows] >= shape[1:])).any(axis=1)]

    earlier, later = objects.links()
    step = (corner + size / 2)[later] - (corner + size / 2)[earlier]
    ends = ~np.isin(later, earlier) & (objects.frame[later] < shape[0] - 1)
    starts = ~np.isin(earlier, later) & (objects.frame[earlier] > 0)
    rows = (
        at_edge(np.arange(len(objects)), 0),
        at_edge(later[ends], step[ends]),
        at_edge(earlier[starts], -step[starts]),
    )
    return np.isin(objects.label, objects.label[np.concatenate(rows)])
