"""What is estimated once for a video, from a few of its frames: the objects' size, and the noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from deeptrack_e2e.data.protocols import DetectorSettings
from deeptrack_e2e.data.spec import ParticleSpec
from deeptrack_e2e.data.video import Video
from deeptrack_e2e.detection.particles.candidates import Found
from deeptrack_e2e.detection.particles.size import (
    SMALLEST_SIDE,
    covered_area,
    detect_at_scales,
    typical_diameter,
)
from deeptrack_e2e.preprocessing.autofluorescence import WIDEST_SPOT, Autofluorescence
from deeptrack_e2e.preprocessing.camera import is_banded, spike_knee, without_bands, without_spikes
from deeptrack_e2e.preprocessing.normalisation import (
    flatten,
    in_noise_units,
    is_smoothed,
    noise_level,
    without_holes,
)
from deeptrack_e2e.runtime import registry

_PIXELS = 8 * 512**2
_MORE_SPOTS = 1.1
_MOST_COMPRESSED = 12.0
# Objects that cover this share of the frame touch, and binning would close the gaps between them.
_CROWDED = 0.25


@dataclass(frozen=True, kw_only=True)
class Normalisation(DetectorSettings):
    """How a video's frames are to be shown to a model.

    Attributes:
        reduction: The factor by which frames are reduced.
        noise: The unit of intensity of reduced frames, in the video's units.
        smoothed: Whether the noise is in blotches, as after compression.
        banded: Whether the offsets of rows and columns are taken out.
        glow: That of the bodies around the objects, if it is taken out. `noise` is that in the brightest.
        spike_knee: If the noise has spikes, the intensity above which frames are compressed.
        spec: The model's.
    """

    reduction: int
    noise: float
    smoothed: bool
    banded: bool
    glow: Autofluorescence | None
    spike_knee: float | None
    spec: ParticleSpec = field(repr=False)

    def normalise(self, frame: np.ndarray) -> np.ndarray:
        """A frame without holes, as the model takes it."""
        frame = without_bands(frame) if self.banded else frame
        flat = _flat(frame, self.reduction, self.glow)
        return in_noise_units(without_spikes(flat, self.spike_knee) if self.spike_knee else flat, self.noise)

    def raw_contrast(self, normalised: np.ndarray, background: np.ndarray) -> np.ndarray:
        """In the video's units, from the contrast that the model sees of objects on these backgrounds."""
        contrast, knee = normalised * self.noise, self.spike_knee
        contrast = (
            knee * np.sinh(np.minimum(contrast / (self.spec.peak_bias * knee), _MOST_COMPRESSED))
            if knee
            else contrast
        )
        return contrast * self.glow.noise_at(background) if self.glow else contrast

    def normalised_contrast(self, raw: np.ndarray, background: np.ndarray) -> np.ndarray:
        """The reverse."""
        contrast, knee = raw / self.glow.noise_at(background) if self.glow else raw, self.spike_knee
        return (self.spec.peak_bias * knee * np.arcsinh(contrast / knee) if knee else contrast) / self.noise


@dataclass(frozen=True)
class FixedSteps:
    """Which steps a normalisation is to have, whatever the video looks like. None: as estimated."""

    reduction: int | None = None
    banded: bool | None = None
    glowing: bool | None = None
    spiky: bool | None = None


_NONE = FixedSteps()


def estimate_normalisation(
    video: Video, spec: ParticleSpec, diameter: float | None = None, fixed: FixedSteps = _NONE
) -> Normalisation:
    """For a video and a model. A given diameter also rescales the frames for a model of fixed scale."""
    count = int(np.clip(_PIXELS // math.prod(video.shape), 2, 12))
    # Of a few large frames, not the first or last: those are the likeliest to be blank.
    chosen = video.spread(count) if count > 3 or len(video) < count + 2 else video.spread(count + 2)[1:-1]
    frames = [without_holes(video[index]) for index in chosen]
    middle = len(frames) // 2
    if banded := is_banded(frames[middle]) if fixed.banded is None else fixed.banded:
        frames = [without_bands(frame) for frame in frames]
    glowing, reduction = fixed.glowing, fixed.reduction or (spec.reduction if diameter is None else None)
    of_spots = (reduction or 1) == 1 and (diameter or 0) < WIDEST_SPOT
    glow = Autofluorescence.of(frames) if (of_spots if glowing is None else glowing) else None
    crowded = False
    if not diameter or (glow and not glowing):
        seen = detect_at_scales(frames)
        spots = glow and _spots_in_bodies(frames, glow, seen, diameter or typical_diameter(seen))
        glow, diameter = glow if spots else None, diameter or typical_diameter(spots or seen)
        crowded = covered_area(seen) > _CROWDED * len(frames) * frames[0].size
    if reduction is None:
        reduction = _reduction_for(diameter, spec, video.shape, crowded)
    flat = [_flat(frame, reduction, glow) for frame in frames]
    knee = spike_knee(flat) if fixed.spiky is None else noise_level(flat) if fixed.spiky else None
    if knee:
        flat = [without_spikes(frame, knee) for frame in flat]
    return Normalisation(
        diameter=diameter,
        warnings=_out_of_range(diameter, reduction, spec),
        reduction=reduction,
        noise=noise_level(flat),
        smoothed=is_smoothed(flat[middle:][:3]),
        banded=banded,
        glow=glow,
        spike_knee=knee,
        spec=spec,
    )


def _flat(frame: np.ndarray, reduction: int, glow: Autofluorescence | None) -> np.ndarray:
    return flatten(glow.removed(frame) if glow else frame, reduction)


def _spots_in_bodies(
    frames: Sequence[np.ndarray], glow: Autofluorescence, seen: Found, diameter: float | None
) -> Found:
    """The bright spots without the glow, or {} unless those in bodies outnumber what was `seen` with it."""
    spots = detect_at_scales([glow.removed(frame) for frame in frames], (1,))
    spots = {name: values[spots["polarity"] > 0] for name, values in spots.items()}
    if diameter and diameter >= WIDEST_SPOT:
        rivals = seen["diameter"] > diameter / 2
    else:
        rivals = (seen["diameter"] < WIDEST_SPOT) & glow.covers(frames, seen["frame"], seen["position"])
    # An object may be seen at several scales.
    before = np.bincount(seen["reduction"][rivals]).max(initial=0)
    after = glow.covers(frames, spots["frame"], spots["position"]).sum()
    return spots if after > _MORE_SPOTS * before + len(frames) else {}


def _reduction_for(diameter: float | None, spec: ParticleSpec, shape: tuple[int, ...], crowded: bool) -> int:
    if not diameter or not spec.diameter_range:
        return 1
    # Short of the range's end, which leaves room for objects larger than the typical one.
    wanted = math.ceil(diameter / ((1 if crowded else 0.8) * spec.diameter_range[1]))
    return max(1, min(wanted, min(shape) // SMALLEST_SIDE))


def _out_of_range(diameter: float | None, reduction: int, spec: ParticleSpec) -> tuple[str, ...]:
    """A warning, with the remedy, if the video's objects are not of a size that the model knows."""
    if not diameter or not spec.diameter_range:
        return ()
    low, high = np.multiply(spec.diameter_range, reduction)
    if low / 1.3 <= diameter <= high * 1.3:
        return ()
    if spec.reduction is None:
        remedy = "record at another magnification, or "
    else:
        remedy = f"use --model {registry.DEFAULT}, or "
        if diameter > high or reduction > 1:
            remedy = f"give --diameter {diameter:.0f} to rescale, {remedy}"
    return (
        f"the objects are about {diameter:.1f} px wide, and this model is for {low:.1f} to {high:.1f} px: "
        f"{remedy}train on this video with `e2e-track train mvae --data VIDEO`",
    )
