"""What a camera and a file make of the light."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import av
import cv2
import numpy as np

from deeptrack_e2e.simulate.artefacts import compressed, random_field, softened
from deeptrack_e2e.simulate.profiles import log_uniform

# From this many photons on, their count is as good as Gaussian.
_MANY = 25


@dataclass(frozen=True)
class Sensor:
    """Light is in units of the noise of the darkest background, and its variance is 1 + `gain` light.

    Attributes:
        shot_share: The share of that background's variance that comes from photons.
        multiplied: Whether each photon is amplified at random, as in an EMCCD.
        blur: The widths over which the noise is correlated, along each axis.
        enlarged: The factor by which it was interpolated.
        skew: How much longer its upper tail is, as in the maximum along z.
    """

    gain: float
    shot_share: float
    multiplied: bool
    blur: np.ndarray
    enlarged: float
    skew: float = 0

    @classmethod
    def drawn(cls, rng: np.random.Generator, rank: int, width: float, few_photons: bool) -> Self:
        """One at random, for objects of this size."""
        blur = rng.uniform(0.2, min(1.3, 0.5 + 0.3 * width), rank) * (rng.random() < 0.2)
        blur[-2:] = blur[-1] if rng.random() < 0.5 else blur[-2:]
        gain = log_uniform(rng, 0.15, 5) if few_photons else log_uniform(rng, 0.003, 0.3)
        enlarged = rng.uniform(1.5, max(1.6, 1.2 * width)) if rng.random() < 0.04 and width > 1.3 else 1
        share = 1.0 if rng.random() < 0.35 else rng.uniform(0.1, 1)
        return cls(gain, share, few_photons and rng.random() < 0.35, blur, enlarged)

    def variance(self, light: np.ndarray | float) -> np.ndarray:
        """That of pixels which get this light."""
        return np.maximum(1 + self.gain * light, 1.02 - self.shot_share)

    def noise(self, rng: np.random.Generator, light: np.ndarray) -> np.ndarray:
        """That of one exposure."""
        each = self.gain / (1 + self.multiplied)
        photons = np.maximum(light + self.shot_share / self.gain, 0) / each
        noise = rng.standard_normal(light.shape, "float32")
        if self.enlarged > 1:
            return random_field(rng, light.shape, self.enlarged) * np.sqrt(self.variance(light))
        if photons.flat[0] > _MANY:
            noise *= np.sqrt(self.variance(light))
        else:
            counted = rng.poisson(photons)
            counted = rng.standard_gamma(counted) if self.multiplied else counted
            noise = ((counted - photons) * each + noise * np.sqrt(1 - self.shot_share)).astype("float32")
        if not self.blur.any():
            return noise
        soft = softened(noise, self.blur)
        soft += self.skew * soft**2 / (soft.std() + 1e-9)
        return soft * np.sqrt(noise.std() / (soft.std() + 1e-9))


def with_defects(rng: np.random.Generator, frames: np.ndarray) -> np.ndarray:
    """Frames (T, [D,] H, W) with some of the bands, patterns and hot pixels that sensors have."""
    height, width = frames.shape[-2:]
    for lines in ((height, 1), (1, width)):
        if rng.random() < 0.09:
            some = rng.random(lines) < rng.choice([0.05, 1, 1])
            frames += rng.normal(0, log_uniform(rng, 0.2, 3), (*frames.shape[:-2], *lines)) * some
    if rng.random() < 0.02:
        frames += np.tile(rng.normal(0, log_uniform(rng, 0.5, 6), (2, 2)), (height, width))[:height, :width]
    if rng.random() < 0.1:
        length = log_uniform(rng, 1.5, 6)
        frames += rng.uniform(0.1, 0.5) * random_field(rng, frames.shape[1:], length)
    if rng.random() < 0.1:
        rows, columns = rng.integers((height, width), size=(int(log_uniform(rng, 1, 80)), 2)).T
        frames[..., rows, columns] += log_uniform(rng, 4, 500) * rng.lognormal(0, 0.7, len(rows))
    return frames


def stored(
    rng: np.random.Generator,
    frames: np.ndarray,
    contrast: float,
    earlier: np.ndarray,
    compressed_share: float,
) -> np.ndarray:
    """Frames as they may come out of a file. A movie's encoder saw the `earlier` frames first."""
    middle, flat = np.median(frames[0].ravel()[::7]), frames.ndim == 3
    if rng.random() < 0.05:
        frames = np.minimum(frames, np.quantile(frames[0], 0.85) + max(8, contrast * rng.uniform(0.4, 1.2)))
    if rng.random() < 0.06:
        frames = np.maximum(frames, middle + rng.uniform(-1, min(2.5, 0.3 * contrast)))
    if rng.random() < 0.03 and flat and contrast > 4:
        frames = np.array([cv2.medianBlur(frame, 3) for frame in frames.astype("float32")])
    if rng.random() < 0.03 and flat:
        frames = np.array([2 * softened(frame, 0.6) - softened(frame, 1.5) for frame in frames])
    if rng.random() < 0.1:
        step = min(log_uniform(rng, 0.5, 8), contrast / 6)
        frames = np.round(frames / step + rng.random()) * step
    if flat and contrast > max(2, np.ptp(frames) / 20) and rng.random() < compressed_share:
        # The codecs take only even sides.
        is_still = rng.random() < 0.25 or any(side % 2 for side in frames.shape[1:])
        frames = compressed(rng, frames, contrast) if is_still else _movie(rng, frames, contrast, earlier)
    return frames.astype("float32")


def _movie(rng: np.random.Generator, frames: np.ndarray, contrast: float, earlier: np.ndarray) -> np.ndarray:
    """After a stay in an MPEG-4 or H.264 file."""
    levels_a_unit = min(log_uniform(rng, 16, 200) / contrast, 235 / (np.ptp(frames) or 1e-9))
    # A step of a few times the noise leaves some of it, in blotches. Objects must stay in sight.
    step = rng.uniform(1.8, 6) if rng.random() < 0.55 else contrast * log_uniform(rng, 0.06, 0.6)
    step = float(np.clip(min(step, 1.2 * contrast) * levels_a_unit, 3, 50))
    name = "mpeg4" if rng.random() < 0.45 else "libx264"
    quantiser = str(int(step / 2 + 1)) if name == "mpeg4" else str(int(6 * np.log2(step) + 4))
    encoder: Any = av.CodecContext.create(name, "w")
    encoder.height, encoder.width = frames.shape[1:]
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", Fraction(1, 25), 1
    encoder.options = (
        {"qmin": quantiser, "qmax": quantiser} if name == "mpeg4" else {"qp": quantiser, "preset": "veryfast"}
    )
    sequence = np.stack([earlier, frames], axis=1).reshape(-1, *frames.shape[1:])
    grey = np.clip((sequence - frames.min()) * levels_a_unit + rng.uniform(0, 20), 0, 255).astype("uint8")
    colour = np.full((frames.shape[1] // 2, frames.shape[2]), 128, "uint8")
    pictures = [av.VideoFrame.from_ndarray(np.vstack([each, colour]), "yuv420p") for each in grey]
    packets = [packet for picture in (*pictures, None) for packet in encoder.encode(picture)]
    decoder: Any = av.CodecContext.create(encoder.codec.canonical_name, "r")
    decoder.thread_count = 1
    decoded = [picture.to_ndarray() for packet in (*packets, None) for picture in decoder.decode(packet)]
    return np.array(decoded[1::2], "float32")[:, : frames.shape[1]] / levels_a_unit
