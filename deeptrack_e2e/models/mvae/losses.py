"""The MVAE's losses: reconstruction, and detection where the objects are known."""

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.layers.blocks import Tensor, count, length, ops
from deeptrack_e2e.models.mvae.encoder import STRIDE, cell_centres
from deeptrack_e2e.models.mvae.pyramid import block_centres
from deeptrack_e2e.models.mvae.selection import EVEN_ODDS_KL, cell_divergence

_FAR = 1e4
# An object further than this, and than its own size, from every candidate counts as missed. In pixels.
_REACH = 4.5
# By rank, the factor on an error's length that makes the deviation along one axis the loss's minimum.
_RADIAL = {2: 2 / 1.253, 3: 3 / 1.596}
# Comparing all with all is quadratic, and this many candidates a step are plenty.
_MAX_COMPARED = 768
_MISS_COST = 200


def vae_loss(frames: Tensor, reconstruction: Tensor, kl: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
    """The β-VAE loss, and the mean squared error in it.

    Each frame's error is measured against its own residual variance, so bright frames don't drown dim ones.
    """
    error = ops.mean(ops.square(reconstruction - frames), axis=tuple(range(1, len(frames.shape))))
    return ops.mean(ops.log(error + 0.1)) + beta * ops.sum(kl) / count(kl * 0 + 1), ops.mean(error)


def places_of(objects: Tensor) -> Tensor:
    """The positions of objects (F, K, rank + 2), with the absent ones far away."""
    return ops.nan_to_num(objects[..., :-2], nan=_FAR)


def frame_weights(objects: Tensor) -> tuple[Tensor, Tensor]:
    """How much each frame counts, so that crowds don't drown sparse ones, and the objects' total weight."""
    present = ops.sum(ops.cast(ops.isfinite(objects[..., 0]), "float32"), axis=1)
    weight = ops.rsqrt(present + 12)
    return weight, ops.sum(weight * (present + 2))


def matched(candidates: dict[str, Tensor], objects: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Give each object to the nearest of the `candidates`, which have a `frame`, a `centre` and a `weight`.

    Returns how many each owns (to 2), and for its three hypotheses the object's row, and whether it has one.
    """
    frame, rank = candidates["frame"], objects.shape[-1] - 2
    places = ops.take(places_of(objects), frame, axis=0)
    distance = (
        length(places - candidates["centre"][:, None])
        + _FAR * ops.cast(candidates["weight"] <= 0, "float32")[:, None]
    )
    least = -ops.segment_max(-distance, frame, ops.shape(objects)[0])
    reach = ops.maximum(ops.take(ops.nan_to_num(objects[..., -2], nan=0.0), frame, axis=0), _REACH)
    # With a margin, since a compiler may round the two copies of a distance differently.
    owns = (distance <= ops.take(least, frame, axis=0) + 1e-5) & (distance < reach)
    distance = ops.where(owns, distance, _FAR)
    first = ops.argmin(distance, axis=1)
    second = ops.argmin(distance + _FAR * ops.one_hot(first, ops.shape(distance)[1]), axis=1)
    members = ops.stack([first, second], axis=1)
    pair, guess = _at(places_of(objects), frame, members), candidates["mean"][:, 1:, :rank]
    straight, crossed = (ops.sum(length(guess - order), axis=1) for order in (pair, ops.flip(pair, 1)))
    ordered = ops.where((straight <= crossed)[:, None], members, ops.flip(members, 1))
    owned = ops.minimum(ops.sum(ops.cast(owns, "int32"), axis=1), 2)
    used = ops.stack([ops.equal(owned, 1), owned > 1, owned > 1], axis=1)
    return owned, ops.concatenate([members[:, :1], ordered], axis=1), used


def object_losses(
    candidates: dict[str, Tensor], objects: Tensor, clip_length: Tensor, attention: keras.Layer | None
) -> dict[str, Tensor]:
    """Losses of a readout's hypotheses in frames, in clips of `clip_length`, whose objects are known."""
    frame, rank = candidates["frame"], objects.shape[-1] - 2
    owned, rows, used = matched(candidates, objects)
    by_frame, total = frame_weights(objects)
    weight = ops.take(by_frame, frame) * candidates["weight"] / total
    truth = _at(objects, frame, rows)
    position = candidates["mean"][..., :rank]
    miss = ops.where(used[..., None], position - ops.nan_to_num(truth[..., :rank]), 0.0)
    each = weight[:, None] * ops.cast(used, "float32")
    counting = -ops.sum(ops.one_hot(owned, 3) * ops.log_softmax(candidates["count"]), axis=1)
    losses = {
        "count": 4 * ops.sum(weight * counting),
        "position": ops.sum(each * _position_loss(miss, candidates["log_variance"][..., :rank])),
        "profile": 0.5 * ops.sum(each * _profile_loss(candidates["profile"], truth[..., -2], truth[..., -1])),
    }
    if attention is not None:
        keys = attention.keys(candidates["mean"][:_MAX_COMPARED, 0, rank:])
        frame, row, alone = (values[:_MAX_COMPARED] for values in (frame, rows[:, 0], used[:, 0]))
        losses["identity"] = 0.3 * _identity_loss(keys, frame, row, alone, clip_length)
    return losses


def screen_loss(logits: Tensor, posterior: Tensor, votes: Tensor) -> Tensor:
    """Missing a selected cell loses an object, and passing another only costs time."""
    selected = ops.cast(votes[..., 2] > 0, "float32")
    hopeless = ops.cast(cell_divergence(posterior) < EVEN_ODDS_KL - 2, "float32")
    return ops.sum(_MISS_COST * selected * ops.softplus(-logits) + hopeless * ops.softplus(logits))


def grid_loss(posterior: Tensor, objects: Tensor, shape: tuple) -> Tensor:
    """KL is high in a cell that holds an object and low far from any. Cells near one point at it."""
    places = places_of(objects)
    rows, columns = (cell_centres(ops.arange(side)) for side in ops.shape(posterior)[1:3])
    dy, dx = places[:, None, :, 0] - rows[:, None], places[:, None, :, 1] - columns[:, None]
    nearest = ops.argmin(ops.square(dy)[:, :, None] + ops.square(dx)[:, None], axis=-1)
    target = _at(places, ops.arange(ops.shape(places)[0], dtype="int32")[:, None], nearest)
    centres = ops.stack(ops.meshgrid(rows, columns, indexing="ij"), axis=-1)
    last = ops.cast(ops.stack(shape), "float32") - 1
    in_view = ops.where(target < _FAR, ops.minimum(ops.maximum(target, 0.0), last), _FAR)
    apart = ops.max(ops.abs(in_view - centres), axis=-1)
    holds, near = ops.cast(apart <= STRIDE / 2, "float32"), ops.cast(apart < STRIDE / 2 + 1.25, "float32")
    odds = cell_divergence(posterior) - EVEN_ODDS_KL
    presence = 2 * holds * ops.softplus(-odds) + (1 - near) * ops.softplus(odds)
    miss = length((centres + STRIDE * posterior[..., :2] - target) * near[..., None])
    return _mean_by_object(presence + miss * near * (0.15 + 0.35 * holds), objects)


def peak_loss(logits: Tensor, objects: Tensor) -> Tensor:
    """Cross-entropy against a small Gaussian on each object, which is wider on a large one."""
    places, rank = places_of(objects), objects.shape[-1] - 2
    width = ops.maximum(0.28 * ops.nan_to_num(objects[..., -2:-1], nan=0.0), 1.15)
    bells = [
        ops.exp(-0.5 * ops.square((block_centres(ops.arange(side)) - places[..., axis, None]) / width))
        for axis, side in enumerate(ops.shape(logits)[1:-1])
    ]
    if rank == 3:
        bells = [bells[0][..., None] * bells[1][:, :, None], bells[2]]
    target = ops.minimum(ops.einsum("fky,fkx->fyx" if rank == 2 else "fkzy,fkx->fzyx", *bells), 1.0)
    logits = logits[..., 0]
    return 1.5 * _mean_by_object(ops.softplus(logits) - target * logits, objects)


def _mean_by_object(losses: Tensor, objects: Tensor) -> Tensor:
    weight, total = frame_weights(objects)
    return ops.sum(weight * ops.sum(losses, axis=tuple(range(1, len(losses.shape))))) / total


def _at(objects: Tensor, frame: Tensor, rows: Tensor) -> Tensor:
    """The `rows` (M, ...) of objects (F, K, C) in each one's frame (M,)."""
    index = frame[..., None] * ops.shape(objects)[1] + ops.cast(rows, "int32")
    return ops.take(ops.reshape(objects, (-1, objects.shape[-1])), index, axis=0)


def _position_loss(miss: Tensor, log_variance: Tensor) -> Tensor:
    """A heavy-tailed likelihood, tempered so that the most exact objects don't take all the gradient."""
    log_sigma = log_variance / 2
    likelihood = _RADIAL[miss.shape[-1]] * length(miss * ops.exp(-log_sigma)) + ops.sum(log_sigma, axis=-1)
    spread = ops.square(log_variance[..., -2] - log_variance[..., -1])
    return (likelihood + 0.1 * spread) * ops.stop_gradient(ops.exp(0.5 * ops.mean(log_sigma, axis=-1)))


def _profile_loss(profile: Tensor, size: Tensor, contrast: Tensor) -> Tensor:
    known = ops.cast(ops.isfinite(size * contrast), "float32")
    size, contrast = ops.nan_to_num(size, nan=1.0), ops.nan_to_num(contrast, nan=1.0)
    polarity = ops.softplus(-ops.sign(contrast) * profile[..., 2] * 2)
    errors = 2 * ops.abs(profile[..., 0] - ops.log(size + 1e-3)) + ops.abs(
        profile[..., 1] - ops.log(ops.abs(contrast) + 0.1)
    )
    return known * (errors + 0.5 * polarity)


def _identity_loss(keys: Tensor, frame: Tensor, row: Tensor, real: Tensor, clip_length: Tensor) -> Tensor:
    """Cross-entropy of the attention, which should land on the same object in the clip's other frames."""
    clip = frame // clip_length
    allowed = ops.equal(clip[:, None], clip) & ops.not_equal(frame[:, None], frame) & real & real[:, None]
    same = allowed & ops.equal(row[:, None], row)
    logits = ops.matmul(keys, ops.transpose(keys))
    everything, itself = (ops.logsumexp(ops.where(mask, logits, -_FAR), axis=1) for mask in (allowed, same))
    seen_again = ops.any(same, axis=1)
    return ops.sum(ops.where(seen_again, everything - itself, 0.0)) / count(seen_again)
