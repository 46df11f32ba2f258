"""The losses of the time-symmetric tracker."""

from deeptrack_e2e.layers.blocks import Tensor, ops
from deeptrack_e2e.models.symmetric.local_tracker import suggested_step
from deeptrack_e2e.models.symmetric.segmenter import LEARNED_FEATURES, OFFSET_UNIT, cropped_to


def segmenter_losses(found: dict[str, Tensor], batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """Cross-entropy of each map and of the size, and the errors of the offsets and necks."""
    maps, weight = found["maps"], batch["weights"]
    crossed = ops.sum(weight * _cross_entropy(batch["maps"][..., : maps.shape[-1]], maps), axis=(0, 1, 2))
    # By the cells' area and not the frames', so that sparse videos learn as fast as crowded ones.
    area = ops.sum(weight * (batch["maps"][..., :1] + 0.1)) + 1
    offset, offset_weight, neck, neck_weight, size_weight = ops.split(batch["coarse"], [2, 3, 5, 6], axis=-1)
    features = cropped_to(found["features"], offset)
    first_learned = features.shape[-1] - LEARNED_FEATURES
    found_offset, _, found_neck, _ = ops.split(features, [2, first_learned, first_learned + 2], axis=-1)
    losses = {
        "inside": crossed[0],
        "depth": 3 * crossed[1],
        "offset": 2.4 * ops.sum(ops.abs(found_offset - offset / OFFSET_UNIT) * offset_weight),
        "neck": 4 * ops.sum(ops.square(found_neck - neck) * neck_weight),
    }
    if "sizes" in found:
        surprise = -ops.log_softmax(cropped_to(found["sizes"], offset)) * size_weight
        losses |= {
            "contact": 1.5 * crossed[2],
            "size": 0.6 * ops.sum(surprise * batch["sizes"][:, None, None]),
        }
    return {name: loss / area for name, loss in losses.items()}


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
    # The last marker is idle.
    masks = ops.mean(_cross_entropy(batch["masks"], found["masks"]), axis=(1, 2))[:-1]
    masks = ops.sum(masks) / (ops.cast(ops.shape(masks)[0], "float32") + 5)
    return {"masks": masks, "choice": 0.3 * choice, "heading": 0.05 * heading}


def _cross_entropy(target: Tensor, logits: Tensor) -> Tensor:
    return ops.softplus(logits) - target * logits
