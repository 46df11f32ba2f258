"""Clips and their labels, as the trackers train on them.

A clip is (T, [D,] H, W, 1), in units of its noise. Its objects are (T, K, rank + 2): position, size and
signed contrast, with NaN for what is absent or unknown. An object keeps its row in every frame.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.preprocessing.normalisation import flatten
from deeptrack_e2e.preprocessing.particles import noise_of, normalised
from deeptrack_e2e.training.generator import stack

MIN_SIDE = 16
_OVERLAID = 0.7


def prepare(
    frames: Any, labels: Any = None, local_noise: bool = False, rank: int = 2
) -> tuple[np.ndarray, np.ndarray | None]:
    """Normalise a clip (T, H, W[, 1]) or one image (H, W[, 1]), and complete its labels (T, K, 2 to 4)."""
    clip = np.asarray(frames)
    clip = clip[..., 0] if clip.ndim > rank and clip.shape[-1] == 1 else clip
    clip = clip[None] if clip.ndim == rank else clip
    if (
        clip.ndim != rank + 1
        or min(clip.shape[-2:]) < MIN_SIDE
        or np.iscomplexobj(clip)
        or not np.isfinite(clip).all()
    ):
        raise InputError(
            f"a clip must be finite, real, grey frames (T, H, W, 1), at least {MIN_SIDE} pixels on a side; "
            f"got {clip.dtype} of shape {np.shape(frames)}"
        )
    flat = [flatten(frame) for frame in clip]
    noise = noise_of(flat, local_noise)
    shown = np.array([normalised(frame, noise, local_noise)[0] for frame in flat])[..., None]
    if labels is None:
        return shown, None
    if isinstance(labels, list) and len({len(objects) for objects in labels}) > 1:
        raise InputError(
            "an object keeps its row of the positions in every frame; give NaN where it is absent"
        )
    given = np.asarray(labels, "float32")
    if given.ndim != 3 or len(given) != len(clip) or not rank <= given.shape[2] <= rank + 2:
        raise InputError(
            f"labels must be positions (T, K, {rank}) for the {len(clip)} frames; got {given.shape}"
        )
    # One row more than there are objects, so that an empty clip has a nearest one too.
    objects = np.pad(given, [(0, 0), (0, 1), (0, rank + 2 - given.shape[2])], constant_values=np.nan)
    objects[..., -1] /= noise
    return shown, objects


def augmented_batch(samples: Sequence[Any], rng: np.random.Generator) -> Any:
    """Prepared samples as a batch."""
    return augment(stack(samples), rng)


def overlaid_batch(samples: Sequence[Any], rng: np.random.Generator) -> Any:
    """The same for a model's own labels. Most clips get another added, mirrored.

    That gives what the model can't teach itself: overlaps whose answer is known, and dimmer objects.
    """
    clips, objects = stack(samples)
    # The labels share the frames' noise, and would make the model too sure of its positions. Whatever
    # a spot's width, those are good to about a pixel over its peak's signal-to-noise ratio.
    doubt = 1 / np.maximum(np.abs(objects[..., -1:]), 1)
    objects[..., :-2] += doubt * rng.standard_normal(objects[..., :-2].shape)
    others, theirs = np.roll(clips, 1, axis=0)[..., ::-1, :], np.roll(objects, 1, axis=0)
    theirs[..., -3] = clips.shape[-2] - 1 - theirs[..., -3]
    is_overlaid = rng.random(len(clips)) < _OVERLAID
    gain = np.where(is_overlaid, 0.75, 1).astype("float32")
    clips[is_overlaid] += others[is_overlaid]
    theirs[~is_overlaid] = np.nan
    objects = np.concatenate([objects, theirs], axis=2)
    objects[..., -1] *= gain[:, None, None]
    return augment(((clips.T * gain).T, objects), rng)


def augment(batch: Any, rng: np.random.Generator) -> Any:
    """Mirror, transpose, trim and rescale a batch of clips, or of (clips, objects)."""
    clips = batch[0] if isinstance(batch, tuple) else batch
    rank = clips.ndim - 3
    objects = batch[1] if isinstance(batch, tuple) else np.empty((len(batch), 1, 0, rank + 2), "float32")
    if rng.random() < 0.5:
        clips, objects = clips.swapaxes(-3, -2), objects[..., [*range(rank - 2), -3, -4, -2, -1]]
    for axis in range(rank):
        side = clips.shape[2 + axis]
        if rng.random() < 0.5:
            clips = np.flip(clips, 2 + axis)
            objects[..., axis] = side - 1 - objects[..., axis]
        # The encoder pads frames to whole cells, and must have seen every remainder.
        side -= int(rng.integers(8)) * (rng.random() < 0.4) * (side >= MIN_SIDE)
        clips = clips[(slice(None),) * (2 + axis) + (slice(side),)]
        objects[objects[..., axis] > side + 0.5] = np.nan
    # One estimate of the noise serves a whole video, although the light may fade.
    gain = np.exp(rng.normal(0, 0.15, (len(clips), 1, 1))).astype("float32")
    objects[..., -1] *= gain
    clips = clips * gain.reshape(-1, *[1] * (rank + 2))
    return (clips, objects) if isinstance(batch, tuple) else clips
