"""Finds particles with a network."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from deeptrack_e2e.data.detections import Columns, Detections
from deeptrack_e2e.data.protocols import DetectorSettings
from deeptrack_e2e.data.regions import in_region
from deeptrack_e2e.data.spec import ParticleSpec
from deeptrack_e2e.data.video import Frames, Video
from deeptrack_e2e.detection.particles.candidates import (
    Found,
    Search,
    detect_graph,
    hypothesis_scores,
    joined,
)
from deeptrack_e2e.detection.particles.estimation import Level, estimate, out_of_range
from deeptrack_e2e.detection.particles.photometry import measure_intensity
from deeptrack_e2e.detection.particles.significance import significant
from deeptrack_e2e.detection.particles.size import DIAMETERS_A_SIZE, larger_ones
from deeptrack_e2e.preprocessing.neighbours import contexts
from deeptrack_e2e.runtime.network import Graph, Network

# Weak candidates go to the linker too, which keeps those that continue a track.
_MIN_SCORE, _MIN_PAIR_SCORE = 0.05, 0.02
_NEIGHBOURS = 4
_CLEAR, _MINORITY = 0.95, 0.1
# What float32 holds.
_RANGE = 1e-30, 1e30


@dataclass(frozen=True, kw_only=True)
class ParticleSettings(DetectorSettings):
    """How a video is searched.

    Attributes:
        reduction: The factor by which frames are reduced, and `noise`, that of reduced frames.
        larger_objects: Whether those too large for that scale are sought at a coarser one.
        slim_encoder: Whether the model's slim layers are used, having agreed with the full ones in a sample.
        polarity: As given, or else as that of the clear objects once they are `refitted`.
        chance_tracks: Noise gives about this many tracks in the video, times exp(-evidence).
    """

    reduction: int
    noise: float
    larger_objects: bool
    slim_encoder: bool
    polarity: str | None
    levels: tuple[Level, ...] = field(repr=False)
    chance_tracks: float = field(repr=False)

    def refitted(self, sample: Detections) -> Self:
        bright = sample.features["polarity"][(sample.score > _CLEAR) & (sample.part_of < 0)] > 0
        share = (bright.sum() + 1) / (len(bright) + 2)
        seen = "bright" if share > 1 - _MINORITY else "dark" if share < _MINORITY else "both"
        return replace(self, polarity=self.polarity or seen)

    def significant(self, columns: Columns, own_score: np.ndarray, threshold: float) -> np.ndarray:
        contrast = np.abs(columns["contrast"]) / self.noise
        return significant(columns["particle"], own_score, contrast, self.chance_tracks, threshold)


@dataclass(frozen=True)
class ParticleDetector:
    """Points with a score, doubtful ones and possible overlaps included.

    Attributes:
        diameter: As for `track`, and so is `polarity`.
        reduction: That of an earlier video, and so are `larger_objects` and `neighbours`. None: as estimated.
    """

    network: Network[ParticleSpec]
    diameter: float | None = None
    polarity: str | None = None
    reduction: int | None = None
    larger_objects: bool | None = None
    neighbours: int | None = None

    def fit(self, video: Video) -> ParticleSettings:
        spec = self.network.spec
        found = estimate(video, self.network, self.diameter, self.reduction, self.larger_objects)
        scale = found.levels[0].scale
        return ParticleSettings(
            diameter=found.diameter,
            warnings=out_of_range(found.diameter, scale.reduction, spec),
            neighbours=_NEIGHBOURS * found.dim if self.neighbours is None else self.neighbours,
            reduction=scale.reduction,
            noise=scale.noise,
            larger_objects=len(found.levels) > 1,
            slim_encoder=found.levels[0].slim,
            polarity=self.polarity,
            levels=found.levels,
            chance_tracks=spec.chance_tracks * len(video) * math.prod(scale.shape_of(video.shape)),
        )

    def detect(self, frames: Frames, settings: ParticleSettings) -> Detections:
        found = self._found(frames, settings)
        position, half = found["position"], np.divide(frames.images[0].shape, 2)
        inside = (np.abs(position + 0.5 - half) <= half + 0.5).all(axis=-1)
        score = hypothesis_scores(found)
        passing = inside & in_region(frames.region, position[..., -2:])
        passing &= (score > _MIN_PAIR_SCORE) & (score[:, :1] > _MIN_SCORE)
        if self.polarity in ("bright", "dark"):
            passing &= (found["polarity"] > 0) == (self.polarity == "bright")
        passing[:, 1:] &= passing.all(axis=1, keepdims=True)
        chosen = cell, hypothesis = np.nonzero(passing)
        frame, position = found["frame"][cell], position[chosen]
        light = measure_intensity(
            frames.images, frame, position, settings.diameter or 5.0 * settings.reduction
        )
        uncertainty, polarity = found["uncertainty"][chosen], found["polarity"][chosen]
        diameter = found["size"][chosen] * DIAMETERS_A_SIZE
        contrast = np.clip(found["contrast"][chosen], *_RANGE).astype("float32")
        measurements = {
            "uncertainty": uncertainty.round(4),
            "diameter": diameter.round(2),
            "contrast": np.copysign(contrast, polarity),
        }
        features = {"polarity": polarity, "stable": np.c_[np.log(contrast), np.log(diameter), polarity]}
        features |= {"key": found["key"][chosen]} if "key" in found else {}
        part_of = np.where(hypothesis == 0, -1, np.arange(len(cell)) - hypothesis)
        frame += frames.indices.start
        return Detections(
            frame, position, score[chosen], part_of, measurements | light, uncertainty, features
        )

    def _found(self, frames: Frames, settings: ParticleSettings) -> Found:
        spec = self.network.spec
        search, *coarser = (
            Search(self._graph(level), spec, level.scale, level.population, level.slim)
            for level in settings.levels
        )
        every, around = [*frames.before, *frames.images, *frames.after], []
        if settings.neighbours and len(every) > 1:
            around = contexts([search.scale.halved(frame) for frame in every])[len(frames.before) :]
        found = search(frames.images, around[: len(frames.images)])
        for other in coarser:
            found = joined(larger_ones(other(frames.images), found, settings.reduction))
        return found

    def _graph(self, level: Level) -> Graph:
        """It gives what `PointTracker.detect` describes."""
        return detect_graph(self.network, level.slim)
