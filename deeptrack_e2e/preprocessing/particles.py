"""Frames of particles as a network sees them: reduced, without background, and in units of the noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from deeptrack_e2e.data.volume import Box
from deeptrack_e2e.preprocessing.holes import filled
from deeptrack_e2e.preprocessing.normalisation import (
    BLOCK,
    MAX_CONTRAST,
    flatten,
    local_noise,
    noise_level,
)

# A network that is shown the local noise has learned a wider range of contrast too.
_WIDER_RANGE = 12
_CAP = 4 * MAX_CONTRAST
_PLANES = 5
# The background and the local noise of a pixel depend on those this near.
_REACH = 64


@dataclass(frozen=True)
class Scale:
    """How frames or volumes are shown to a network.

    Attributes:
        factors: Those by which each axis is reduced.
        local: Whether the unit of intensity rises where there is more noise than the video's.
        masked: Whether zeros are pixels without data.
        noise: That of reduced frames, in the video's units.
    """

    factors: tuple[int, ...]
    local: bool
    masked: bool = False
    noise: float = 1.0

    @property
    def reduction(self) -> int:
        """The factor across a frame."""
        return self.factors[-1]

    def shape_of(self, shape: Sequence[int]) -> tuple[int, ...]:
        """A frame's shape once it is reduced."""
        return tuple(-(-side // factor) for side, factor in zip(shape, self.factors, strict=True))

    def to_video(self, position: np.ndarray) -> np.ndarray:
        """From reduced pixels to the video's."""
        return (position + 0.5) * self.factors - 0.5

    def fitted(self, frames: Sequence[np.ndarray], box: Box) -> Self:
        """With the noise in a part of some frames, which is given in reduced pixels."""
        depths = [
            (slice(z, z + 1),)
            for z in np.unique(np.linspace(box[0].start, box[0].stop - 1, _PLANES).astype(int))
        ]
        parts = [box] if len(box) == 2 else [depth + box[1:] for depth in depths]
        return replace(
            self, noise=noise_of([self._flat(frame, part) for frame in frames for part in parts], self.local)
        )

    def shown(self, frame: np.ndarray, box: Box | None = None) -> tuple[np.ndarray, np.ndarray]:
        """As `normalised`, for a frame or a part of it. A volume is read a few slices at a time."""
        shape = self.shape_of(frame.shape)
        box = box or tuple(slice(0, side) for side in shape)
        wider = tuple(slice(max(side.start - _REACH, 0), side.stop + _REACH) for side in box[-2:])
        inner: Any = (
            ...,
            *(
                slice(own.start - side.start, own.stop - side.start)
                for own, side in zip(box[-2:], wider, strict=True)
            ),
        )
        if len(box) == 2:
            pixels, unit = normalised(self._flat(frame, wider), self.noise, self.local)
            return pixels[inner], unit[inner]
        both = np.empty((2, *(side.stop - side.start for side in box)), "float32")
        for first in range(0, len(both[0]), _PLANES):
            depth = slice(box[0].start + first, min(box[0].start + first + _PLANES, box[0].stop))
            for whole, part in zip(
                both, normalised(self._flat(frame, (depth, *wider)), self.noise, self.local), strict=True
            ):
                whole[first : first + _PLANES] = part[inner]
        return both[0], both[1]

    def halved(self, frame: np.ndarray) -> np.ndarray:
        """A frame at half the resolution that it is `shown` at, in units of the video's noise."""
        flat = flatten(filled(frame, self.masked), 2 * self.reduction, BLOCK // 2) / np.float32(self.noise)
        return flat.clip(-_CAP * _WIDER_RANGE, _CAP * _WIDER_RANGE)

    def _flat(self, frame: np.ndarray, box: Box) -> np.ndarray:
        raw = frame[
            tuple(slice(side.start * n, side.stop * n) for side, n in zip(box, self.factors, strict=True))
        ]
        raw = filled(raw, self.masked)
        if raw.ndim == 2:
            return flatten(raw, self.reduction)
        slabs = np.split(raw, range(self.factors[0], len(raw), self.factors[0]))
        return np.array(
            [flatten(slab.mean(axis=0) if len(slab) > 1 else slab[0], self.reduction) for slab in slabs]
        )


def noise_of(flat_frames: Sequence[np.ndarray], local: bool) -> float:
    """The noise of flattened frames or volumes."""
    planes = [
        plane
        for frame in flat_frames
        for plane in ([frame] if frame.ndim == 2 else frame[:: len(frame) // _PLANES + 1])
    ]
    return noise_level(planes, MAX_CONTRAST * (_WIDER_RANGE if local else 1))


def normalised(flat: np.ndarray, noise: float, local: bool) -> tuple[np.ndarray, np.ndarray]:
    """A flattened frame in units of the noise, with hot pixels capped, and each pixel's unit."""
    unit = local_noise(flat, noise) if local else np.broadcast_to(np.float32(noise), flat.shape)
    cap = _CAP * (_WIDER_RANGE if local else 1)
    scaled = flat / unit
    return np.clip(scaled, -cap, cap, out=scaled), unit
