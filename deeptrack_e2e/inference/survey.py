"""What is estimated once for a video, from a few of its frames: the objects' size, and the noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deeptrack_e2e import zoo
from deeptrack_e2e.inference.detection import detect_in
from deeptrack_e2e.inference.network import Network, load_network
from deeptrack_e2e.inference.normalise import flatten, in_noise_units, is_smoothed, noise_level, without_holes
from deeptrack_e2e.io.frames import Video
from deeptrack_e2e.parallel import on_threads

# A model's size is a radius of gyration: the standard deviation, for a Gaussian spot.
DIAMETERS_A_SIZE = 3.0
REDUCTIONS = (1, 2, 4, 8, 16)
_SMALLEST_SIDE = 12
_PIXELS = 8 * 512**2
_CONFIDENT = 0.8


@dataclass(frozen=True)
class Survey:
    """How a video's frames are to be shown to a model.

    Attributes:
        diameter: The objects' typical diameter in pixels, or None if the sampled frames had none.
        reduction: The factor by which frames are reduced.
        noise: The unit of intensity of reduced frames, in the video's units.
        smoothed: Whether the noise is in blotches, as after compression.
    """

    diameter: float | None
    reduction: int
    noise: float
    smoothed: bool = False

    def normalise(self, frame: np.ndarray) -> np.ndarray:
        """A frame without holes, as the model takes it."""
        return in_noise_units(flatten(frame, self.reduction), self.noise)


def survey_video(
    video: Video, network: Network, diameter: float | None = None, reduction: int | None = None
) -> Survey:
    """Survey a video for a model. A given diameter also rescales the frames for a model of fixed scale."""
    count = int(np.clip(_PIXELS // math.prod(video.shape), 2, 12))
    # Of a few large frames, not the first or last: those are the likeliest to be blank.
    chosen = video.spread(count) if count > 3 or len(video) < count + 2 else video.spread(count + 2)[1:-1]
    frames = [without_holes(video[index]) for index in chosen]
    reduction = reduction or (network.card["reduction"] if diameter is None else None)
    diameter = diameter or find_diameter(frames)
    if reduction is None:
        reduction = _reduction_for(diameter, network, video.shape)
    flat = [flatten(frame, reduction) for frame in frames]
    return Survey(diameter, reduction, noise_level(flat), is_smoothed(flat[len(flat) // 2 :][:3]))


def find_diameter(frames: Sequence[np.ndarray]) -> float | None:
    """The diameter of the objects that stand out most, at whichever scale the default model sees them."""
    detect = load_network(zoo.DEFAULT).graphs["detect"]

    def look(job: tuple[Sequence[np.ndarray], int]) -> tuple[np.ndarray, np.ndarray]:
        flat = [flatten(frame, job[1]) for frame in job[0]]
        noise = noise_level(flat)
        found = detect_in([in_noise_units(frame, noise) for frame in flat], detect)
        sure = found["count"][:, 1] > _CONFIDENT
        return found["size"][sure, 0] * job[1], found["contrast"][sure, 0].astype(float) * noise

    # Most of the work is at full size, so that is shared out.
    jobs = [(half, 1) for half in (frames[::2], frames[1::2]) if half]
    jobs += [(frames, factor) for factor in REDUCTIONS[1:] if min(frames[0].shape) >= _SMALLEST_SIDE * factor]
    size, contrast = map(np.concatenate, zip(*on_threads(look, jobs), strict=True))
    if not len(size):
        return None
    # Capped, so that one bead outvotes some dirt and one bright clump does not outvote many spots.
    weight = np.minimum(contrast / np.median(contrast), 4) ** 2
    return DIAMETERS_A_SIZE * float(np.quantile(size, 0.5, weights=weight, method="inverted_cdf"))


def _reduction_for(diameter: float | None, network: Network, shape: tuple[int, ...]) -> int:
    if not diameter or not network.card["diameter_range"]:
        return 1
    # Short of the range's end, which leaves room for objects larger than the typical one.
    wanted = math.ceil(diameter / (0.8 * network.card["diameter_range"][1]))
    return max(1, min(wanted, min(shape) // _SMALLEST_SIDE))


def out_of_range(survey: Survey, network: Network) -> list[str]:
    """A warning, with the remedy, if the video's objects are not of a size that the model knows."""
    if not survey.diameter or not network.card["diameter_range"]:
        return []
    diameter, (low, high) = survey.diameter, np.multiply(network.card["diameter_range"], survey.reduction)
    if low / 1.3 <= diameter <= high * 1.3:
        return []
    if network.card["reduction"] is None:
        remedy = "record at another magnification, or "
    else:
        remedy = f"use --model {zoo.DEFAULT}, or "
        if diameter > high or survey.reduction > 1:
            remedy = f"give --diameter {diameter:.0f} to rescale, {remedy}"
    return [
        f"the objects are about {diameter:.1f} px wide, and this model is for {low:.1f} to {high:.1f} px: "
        f"{remedy}train on this video with `e2e-track train mvae --data VIDEO`"
    ]
