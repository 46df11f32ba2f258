"""What is estimated once for a video, from a few of its frames: the objects' size, and the noise."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deeptrack_e2e import zoo
from deeptrack_e2e.errors import RangeWarning
from deeptrack_e2e.inference.detector import Detector, load_detector
from deeptrack_e2e.inference.normalise import flatten, in_noise_units, noise_level, without_holes
from deeptrack_e2e.io.frames import Video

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
    """

    diameter: float | None
    reduction: int
    noise: float

    def normalise(self, frame: np.ndarray) -> np.ndarray:
        """A frame without holes, as the model takes it."""
        return in_noise_units(flatten(frame, self.reduction), self.noise)


def survey_video(video: Video, detector: Detector, diameter: float | None = None) -> Survey:
    """Survey a video for a model. A given diameter also rescales the frames for a model of fixed scale."""
    count = int(np.clip(_PIXELS // math.prod(video.shape), 4, 12))
    frames = [without_holes(video[index]) for index in video.spread(count)]
    reduction = detector.reduction if diameter is None else None
    diameter = diameter or find_diameter(frames)
    if reduction is None:
        reduction = _reduction_for(diameter, detector, video.shape)
    return Survey(diameter, reduction, noise_level([flatten(frame, reduction) for frame in frames]))


def find_diameter(frames: Sequence[np.ndarray]) -> float | None:
    """The diameter of the objects that stand out most, at whichever scale the default model sees them."""
    run = load_detector(zoo.DEFAULT).run
    sizes, contrasts = [], []
    for reduction in REDUCTIONS:
        if reduction > 1 and min(frames[0].shape) < _SMALLEST_SIDE * reduction:
            break
        flat = [flatten(frame, reduction) for frame in frames]
        noise = noise_level(flat)
        for frame in flat:
            found = run(in_noise_units(frame, noise)[None, :, :, None])
            sure = found["count"][:, 1] > _CONFIDENT
            sizes.append(found["size"][sure, 0] * reduction)
            contrasts.append(found["contrast"][sure, 0].astype(float) * noise)
    size, contrast = np.concatenate(sizes), np.concatenate(contrasts)
    if not len(size):
        return None
    # Capped, so that one bead outvotes some dirt and one bright clump does not outvote many spots.
    weight = np.minimum(contrast / np.median(contrast), 4) ** 2
    return DIAMETERS_A_SIZE * float(np.quantile(size, 0.5, weights=weight, method="inverted_cdf"))


def _reduction_for(diameter: float | None, detector: Detector, shape: tuple[int, ...]) -> int:
    if not diameter or not detector.diameter_range:
        return 1
    # Short of the range's end, which leaves room for objects larger than the typical one.
    wanted = math.ceil(diameter / (0.8 * detector.diameter_range[1]))
    return max(1, min(wanted, min(shape) // _SMALLEST_SIDE))


def check_range(survey: Survey, detector: Detector) -> None:
    """Warn, with the remedy, if the video's objects are not of a size that the model knows."""
    if not survey.diameter or not detector.diameter_range:
        return
    diameter, (low, high) = survey.diameter, np.multiply(detector.diameter_range, survey.reduction)
    if low / 1.3 <= diameter <= high * 1.3:
        return
    if detector.reduction is None:
        remedy = "record at another magnification, or "
    else:
        remedy = f"use --model {zoo.DEFAULT}, or "
        if diameter > high or survey.reduction > 1:
            remedy = f"give --diameter {diameter:.0f} to rescale, {remedy}"
    warnings.warn(
        f"the objects are about {diameter:.1f} px wide, and this model is for {low:.1f} to {high:.1f} px: "
        f"{remedy}train on this video with `e2e-track train mvae --data VIDEO`",
        RangeWarning,
        stacklevel=4,
    )
