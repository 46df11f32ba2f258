"""The MVAE's losses: reconstruction, and detection where the objects are known."""

from deeptrack_e2e._tensorflow import keras, tf
from deeptrack_e2e.layers.blocks import Tensor, count, length, ops, where_true
from deeptrack_e2e.models.mvae.encoder import STRIDE, cell_centres
from deeptrack_e2e.models.mvae.selection import EVEN_ODDS_KL, cell_divergence

_FAR = 1e4
# An object further than this from every selected cell's vote counts as missed, in pixels.
_REACH = 4.5
# The mean length of a 2D Gaussian error is 1.253 sigma; this factor makes sigma the loss's minimum.
_RADIAL = 2 / 1.253
# Comparing all with all is quadratic, and a few hundred objects a step are plenty.
_MAX_COMPARED = 384
_MISS_COST = 200


def vae_loss(frames: Tensor, reconstruction: Tensor, kl: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
    """The β-VAE loss, and the mean squared error in it.

    Each frame's error is measured against its own residual variance, so bright frames don't drown dim ones.
    """
    error = ops.mean(ops.square(reconstruction - frames), axis=(1, 2, 3))
    return ops.mean(ops.log(error + 0.1)) + beta * ops.sum(kl) / count(kl * 0 + 1), ops.mean(error)


def detection_losses(
    model: keras.Model, frames: Tensor, objects: Tensor, clip_length: Tensor
) -> dict[str, Tensor]:
    """Losses on frames (F, H, W, 1), in clips of `clip_length`, whose objects (F, K, 4) are known."""
    places = ops.nan_to_num(objects[..., :2], nan=_FAR)
    total = count(places[..., 0] < _FAR)
    hidden = model.encoder.begin(frames)
    features, posterior = model.encoder.finish(hidden)
    cells, votes = model.selection(posterior)
    hypotheses = model.readout(frames, features, posterior, votes, cells)

    owned, members = _ownership(cells, votes, places)
    counting = ops.sparse_categorical_crossentropy(owned, hypotheses["count"], from_logits=True)
    hypothesis, row = _matched_hypotheses(hypotheses["mean"][..., :2], cells, places, owned, members)
    frame = ops.take(cells[:, 0], hypothesis[:, 0])
    truth = tf.gather_nd(objects, ops.stack([frame, row], axis=1))
    mean, log_variance, profile = (
        tf.gather_nd(hypotheses[name], hypothesis) for name in ("mean", "log_variance", "profile")
    )
    losses = {
        "grid": _grid_loss(posterior, places, ops.shape(frames)[1:3]) / total,
        "count": 3 * ops.sum(counting) / total,
        "position": ops.sum(_position_loss(mean[:, :2], log_variance[:, :2], truth[:, :2])) / total,
        "profile": 0.5 * ops.sum(_profile_loss(profile, truth[:, 2], truth[:, 3])) / total,
    }
    if model.screen is not None:
        losses["screen"] = 0.02 * screen_loss(model.screen(hidden), posterior, votes) / total
    if model.attention is not None:
        keys = model.attention.keys(mean[:_MAX_COMPARED, 2:])
        losses["identity"] = 0.4 * _identity_loss(
            keys, frame[:_MAX_COMPARED], row[:_MAX_COMPARED], clip_length
        )
    return losses


def screen_loss(logits: Tensor, posterior: Tensor, votes: Tensor) -> Tensor:
    """Missing a selected cell loses an object, and passing another only costs time."""
    selected = ops.cast(votes[..., 2] > 0, "float32")
    hopeless = ops.cast(cell_divergence(posterior) < EVEN_ODDS_KL - 2, "float32")
    return ops.sum(_MISS_COST * selected * ops.softplus(-logits) + hopeless * ops.softplus(logits))


def _grid_loss(posterior: Tensor, places: Tensor, shape: tuple) -> Tensor:
    """KL is high in a cell that holds an object and low far from any. Cells near one point at it."""
    rows, columns = (cell_centres(ops.arange(side)) for side in ops.shape(posterior)[1:3])
    dy, dx = places[:, None, :, 0] - rows[:, None], places[:, None, :, 1] - columns[:, None]
    nearest = ops.argmin(ops.square(dy)[:, :, None] + ops.square(dx)[:, None], axis=-1)
    target = tf.gather(places, nearest, batch_dims=1)
    centres = ops.stack(ops.meshgrid(rows, columns, indexing="ij"), axis=-1)
    last = ops.cast(ops.stack(shape), "float32") - 1
    in_view = ops.where(target < _FAR, ops.minimum(ops.maximum(target, 0.0), last), _FAR)
    apart = ops.max(ops.abs(in_view - centres), axis=-1)
    holds, near = ops.cast(apart <= STRIDE / 2, "float32"), ops.cast(apart < STRIDE / 2 + 1.25, "float32")
    odds = cell_divergence(posterior) - EVEN_ODDS_KL
    presence = 2 * holds * ops.softplus(-odds) + (1 - near) * ops.softplus(odds)
    miss = length((centres + STRIDE * posterior[..., :2] - target) * near[..., None])
    return ops.sum(presence + miss * near * (0.15 + 0.35 * holds))


def _ownership(cells: Tensor, votes: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
    """Give each object to the nearest vote. Returns how many each cell owns (to 2), and the two nearest."""
    frame = cells[:, 0]
    distance = length(ops.take(places, frame, axis=0) - tf.gather_nd(votes, cells)[:, None, :2])
    least = tf.math.unsorted_segment_min(distance, frame, ops.shape(places)[0])
    owned = (distance <= ops.take(least, frame, axis=0)) & (distance < _REACH)
    closeness = ops.pad(ops.where(owned, -distance, -_FAR), [(0, 0), (0, 1)], constant_values=-2 * _FAR)
    members = ops.minimum(ops.top_k(closeness, 2)[1], ops.shape(places)[1] - 1)
    return ops.minimum(ops.sum(ops.cast(owned, "int32"), axis=1), 2), members


def _matched_hypotheses(
    positions: Tensor, cells: Tensor, places: Tensor, owned: Tensor, members: Tensor
) -> tuple[Tensor, Tensor]:
    """The (cell, hypothesis) of each owned object, and its row among the objects."""
    pair = tf.gather(ops.take(places, cells[:, 0], axis=0), members, batch_dims=1)
    straight, crossed = (ops.sum(length(positions[:, 1:] - order), axis=1) for order in (pair, pair[:, ::-1]))
    ordered = ops.where((straight <= crossed)[:, None], members, members[:, ::-1])
    hypothesis = where_true(ops.stack([ops.equal(owned, 1), owned > 1, owned > 1], axis=1))
    return hypothesis, tf.gather_nd(ops.concatenate([members[:, :1], ordered], axis=1), hypothesis)


def _position_loss(position: Tensor, log_variance: Tensor, truth: Tensor) -> Tensor:
    """A heavy-tailed likelihood, tempered so that the most exact objects don't take all the gradient."""
    log_sigma = ops.mean(log_variance, axis=1) / 2
    likelihood = _RADIAL * length(position - truth) * ops.exp(-log_sigma) + 2 * log_sigma
    spread = ops.square(log_variance[:, 0] - log_variance[:, 1])
    return (likelihood + 0.1 * spread) * ops.stop_gradient(ops.exp(0.5 * log_sigma))


def _profile_loss(profile: Tensor, size: Tensor, contrast: Tensor) -> Tensor:
    known = ops.cast(ops.isfinite(size * contrast), "float32")
    size, contrast = ops.nan_to_num(size, nan=1.0), ops.nan_to_num(contrast, nan=1.0)
    polarity = ops.softplus(-ops.sign(contrast) * profile[:, 2] * 2)
    errors = 2 * ops.abs(profile[:, 0] - ops.log(size + 1e-3)) + ops.abs(
        profile[:, 1] - ops.log(ops.abs(contrast) + 0.1)
    )
    return known * (errors + 0.5 * polarity)


def _identity_loss(keys: Tensor, frame: Tensor, row: Tensor, clip_length: Tensor) -> Tensor:
    """Cross-entropy of the attention, which should land on the same object in the clip's other frames."""
    clip = frame // clip_length
    allowed = ops.equal(clip[:, None], clip) & ops.not_equal(frame[:, None], frame)
    same = allowed & ops.equal(row[:, None], row)
    logits = ops.matmul(keys, ops.transpose(keys))
    everything, itself = (ops.logsumexp(ops.where(mask, logits, -_FAR), axis=1) for mask in (allowed, same))
    seen_again = ops.any(same, axis=1)
    return ops.sum(ops.where(seen_again, everything - itself, 0.0)) / count(seen_again)
