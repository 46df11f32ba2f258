"""Finds particles with a network."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from deeptrack_e2e.data.detections import Columns, Detections
from deeptrack_e2e.data.regions import in_region
from deeptrack_e2e.data.spec import ParticleSpec
from deeptrack_e2e.data.video import Frames, Video
from deeptrack_e2e.detection.particles.candidates import Found, detect_in, hypothesis_scores
from deeptrack_e2e.detection.particles.estimation import FixedSteps, Normalisation, estimate_normalisation
from deeptrack_e2e.detection.particles.photometry import measure_intensity
from deeptrack_e2e.detection.particles.population import Population
from deeptrack_e2e.detection.particles.significance import significant
from deeptrack_e2e.detection.particles.size import DIAMETERS_A_SIZE
from deeptrack_e2e.preprocessing.normalisation import without_holes
from deeptrack_e2e.runtime.network import Network

# Weak candidates go to the linker too, which keeps those that continue a track.
_MIN_SCORE, _MIN_PAIR_SCORE = 0.05, 0.02
# Keeps what a ruined model says finite.
_SANE = 1e-6, 1e6


@dataclass(frozen=True, kw_only=True)
class ParticleSettings(Normalisation):
    """A video's normalisation, and the objects that it holds.

    Attributes:
        polarity: As given, or else as in the `population`. Both may be None until they are `refitted`.
        pixels: How many the video has, in all its frames.
    """

    polarity: str | None
    population: Population | None
    pixels: int = field(repr=False)

    def refitted(self, sample: Detections, shape: tuple[int, ...]) -> Self:
        kinds = self.population or Population.of(sample, self.polarity)
        population = replace(kinds, smoothed=self.smoothed).with_overlaps_limited(sample, shape)
        return replace(self, population=population, polarity=population.polarity)

    def rescored(self, detections: Detections) -> Detections:
        return self.population.weigh(detections) if self.population else detections

    def significant(self, columns: Columns, own_score: np.ndarray, threshold: float) -> np.ndarray:
        contrast = self.normalised_contrast(np.abs(columns["contrast"]), columns["background"])
        expected = self.spec.chance_tracks * self.pixels / self.reduction**2
        return significant(columns["particle"], own_score, contrast, expected, threshold)


@dataclass(frozen=True)
class ParticleDetector:
    """Points with a score, doubtful ones and possible overlaps included.

    Attributes:
        diameter: As for `track`, and so is `polarity`.
        steps: Those of an earlier video's normalisation, and `population`, its objects.
    """

    network: Network[ParticleSpec]
    diameter: float | None = None
    polarity: str | None = None
    steps: FixedSteps = field(default_factory=FixedSteps)
    population: Population | None = None

    def fit(self, video: Video) -> ParticleSettings:
        normalisation = estimate_normalisation(video, self.network.spec, self.diameter, self.steps)
        pixels = len(video) * math.prod(video.shape)
        return ParticleSettings(
            **vars(normalisation), polarity=self.polarity, population=self.population, pixels=pixels
        )

    def detect(self, frames: Frames, settings: ParticleSettings) -> Detections:
        raw, scale = [without_holes(image) for image in frames.images], settings.reduction
        found = detect_in(
            [settings.normalise(image) for image in raw], self._run, self.network.spec.tile_scale
        )
        position, half = (found["position"] + 0.5) * scale - 0.5, np.divide(raw[0].shape, 2)
        inside = (np.abs(position + 0.5 - half) <= half + 0.5).all(axis=-1) & in_region(
            frames.region, position
        )
        score = hypothesis_scores(found)
        passing = inside & (score > _MIN_PAIR_SCORE) & (score[:, :1] > _MIN_SCORE)
        passing[:, 1:] &= passing.all(axis=1, keepdims=True)
        chosen = cell, hypothesis = np.nonzero(passing)
        frame, position = found["frame"][cell].astype(int), position[chosen]
        light = measure_intensity(raw, frame, position, settings.diameter or 5.0 * scale)
        uncertainty, polarity = found["uncertainty"][chosen] * scale, found["polarity"][chosen]
        diameter = np.clip(found["size"][chosen], *_SANE) * (DIAMETERS_A_SIZE * scale)
        contrast = settings.raw_contrast(np.clip(found["contrast"][chosen], *_SANE), light["background"])
        measurements = {
            "uncertainty": uncertainty.round(4),
            "diameter": diameter.round(2),
            "contrast": np.copysign(contrast, polarity),
        }
        features = {
            "contrast": contrast,
            "diameter": diameter,
            "polarity": polarity,
            "stable": np.c_[np.log(contrast), np.log(diameter), polarity],
        } | ({"key": found["key"][chosen]} if "key" in found else {})
        part_of = np.where(hypothesis == 0, -1, np.arange(len(cell)) - hypothesis)
        frame += frames.indices.start
        return Detections(
            frame, position, score[chosen], part_of, measurements | light, uncertainty, features
        )

    def _run(self, frames: np.ndarray) -> Found:
        """What `PointTracker.detect` describes."""
        return self.network.graphs["detect"](frames)
