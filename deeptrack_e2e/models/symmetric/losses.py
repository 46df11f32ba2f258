"""The losses of the time-symmetric tracker."""

from deeptrack_e2e.layers.blocks import Tensor, ops, padded_to
from deeptrack_e2e.models.symmetric.local_tracker import suggested_step
from deeptrack_e2e.models.symmetric.segmenter import LEARNED_FEATURES, OFFSET_UNIT


def segmenter_losses(maps: Tensor, features: Tensor, targets: Tensor) -> dict[str, Tensor]:
    """Cross-entropy of being inside and of the depth, and the errors of the offsets and necks."""
    weight = targets[..., 4:5]
    crossed = ops.sum(weight * _cross_entropy(targets[..., :2], maps), axis=(0, 1, 2))
    # By the cells' area and not the frames', so that sparse videos learn as fast as crowded ones.
    area = ops.sum(weight * (targets[..., :1] + 0.1)) + 1
    coarse = ops.average_pool(padded_to(targets, 2), 2)
    _, height, width, _ = ops.shape(coarse)
    error = ops.sum(ops.abs(features[:, :height, :width, :2] - coarse[..., 2:4] / OFFSET_UNIT), axis=-1)
    offset = 4 * ops.sum(error * coarse[..., 4] * ops.floor(coarse[..., 0])) / area
    neck = features[:, :height, :width, -LEARNED_FEATURES : 2 - LEARNED_FEATURES] - coarse[..., 5:7]
    neck = 4 * ops.sum(ops.square(neck) * coarse[..., 7:] * coarse[..., 4:5]) / area
    return {"neck": neck, "inside": crossed[0] / area, "depth": 3 * crossed[1] / area, "offset": 0.6 * offset}


def tracker_losses(found: dict[str, Tensor], batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """Cross-entropy of the masks and of each step's choice, and the error of the suggested steps."""
    answer, places = batch["answers"][:, 0], batch["steps"][:, 2:]
    real = ops.cast(answer >= 0, "float32")
    right = ops.one_hot(answer, places.shape[1] + 1)
    choice = -ops.sum(ops.log_softmax(found["steps"]) * right) / (ops.sum(real) + 5)
    gap = batch["states"][:, 3:4]
    last = ops.take(found["embedding"], batch["steps"][:, 1], axis=0)
    arrived = ops.take(batch["markers"][:, 1:], ops.maximum(places, 0), axis=0) * right[:, :-1, None]
    moved = (ops.sum(arrived, axis=1) - last[:, :2]) / ops.abs(gap)
    error = ops.sum(ops.abs(suggested_step(last, ops.cast(gap > 0, "float32")) - moved), axis=1)
    heading = ops.sum(error * ops.sum(right[:, :-1], axis=1)) / (ops.sum(real) + 5) / OFFSET_UNIT
    masks = ops.mean(_cross_entropy(batch["masks"], found["masks"]))
    return {"masks": masks, "choice": 0.3 * choice, "heading": 0.05 * heading}


def _cross_entropy(target: Tensor, logits: Tensor) -> Tensor:
    return ops.softplus(logits) - target * logits
