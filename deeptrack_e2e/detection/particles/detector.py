"""How a model of particles finds and links."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.regions import in_region
from deeptrack_e2e.detection.particles.candidates import Found, detect_in, hypothesis_scores
from deeptrack_e2e.detection.particles.estimation import estimate_normalisation, out_of_range
from deeptrack_e2e.detection.particles.photometry import measure_intensity
from deeptrack_e2e.detection.particles.population import Population
from deeptrack_e2e.detection.particles.significance import significant
from deeptrack_e2e.detection.particles.size import DIAMETERS_A_SIZE
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.frames import Video
from deeptrack_e2e.kinds import Kind
from deeptrack_e2e.linking.gathering import Columns, gather
from deeptrack_e2e.linking.motion.linker import Evidence, MotionLinker
from deeptrack_e2e.linking.motion.points import Similarity
from deeptrack_e2e.linking.windows import DetectionStore
from deeptrack_e2e.options import Options
from deeptrack_e2e.preprocessing.normalisation import without_holes
from deeptrack_e2e.runtime.network import Network

# Weak candidates go to the linker too, which keeps those that continue a track.
_MIN_SCORE, _MIN_PAIR_SCORE = 0.05, 0.02
# Keeps what a ruined model says finite.
_SANE = 1e-6, 1e6


class Particles(Kind):
    """Points with a score, linked by their motion and the model's attention."""

    def __init__(self, video: Video, network: Network, options: Options):
        super().__init__(video, network, options)
        options.refuse("similarity", "tracking_range", kind="particles")
        if options.get("lineage") == "budding":
            raise InputError("buds are told by their size, so --lineage budding needs a model of cells")
        frozen = {} if options.diameter else options.frozen
        glowing = bool(frozen.get("glow")) if frozen else None
        self.survey = estimate_normalisation(
            video, network, options.get("diameter"), frozen.get("reduction"), glowing
        )
        self.diameter = self.survey.diameter
        self.warnings += out_of_range(self.survey, network)

    def detect(self, frames: np.ndarray) -> Found:
        """What `PointTracker.detect` describes."""
        return self.network.graphs["detect"](frames)

    def similarity(self, detections: Detections, with_motion: bool) -> Similarity:
        """The network's link scores among a window's candidates, to use beside their motion or alone."""
        return partial(_dot_products, detections.measurements["key"])

    def settings(self) -> dict[str, Any]:
        """What was estimated for this kind alone."""
        return {}

    def find(self, frames: list[np.ndarray], first: int) -> Detections:
        survey, scale = self.survey, self.survey.reduction
        raw = [without_holes(frame) for frame in frames]
        found = detect_in([survey.normalise(frame) for frame in raw], self.detect, self.network.tile_scale)
        position, half = (found["position"] + 0.5) * scale - 0.5, np.divide(self.shape, 2)
        inside = (np.abs(position + 0.5 - half) <= half + 0.5).all(axis=-1) & in_region(self.region, position)
        score = hypothesis_scores(found)
        passing = inside & (score > _MIN_PAIR_SCORE) & (score[:, :1] > _MIN_SCORE)
        passing[:, 1:] &= passing.all(axis=1, keepdims=True)
        chosen = cell, hypothesis = np.nonzero(passing)
        frame = found["frame"][cell].astype(int)
        measurements = {
            "uncertainty": found["uncertainty"][chosen] * scale,
            "diameter": np.clip(found["size"][chosen], *_SANE) * (DIAMETERS_A_SIZE * scale),
            "contrast": np.clip(found["contrast"][chosen], *_SANE),
            "polarity": found["polarity"][chosen],
        }
        measurements |= measure_intensity(raw, frame, position[chosen], survey.diameter or 5.0 * scale)
        measurements["contrast"] = survey.raw_contrast(measurements["contrast"], measurements["background"])
        if "key" in found:
            measurements["key"] = found["key"][chosen]
        part_of = np.where(hypothesis == 0, -1, np.arange(len(cell)) - hypothesis)
        return Detections(first + frame, position[chosen], score[chosen], part_of, measurements)

    def alone(self, detections: Detections) -> np.ndarray:
        return self._population(detections).weigh(detections).likelier(self.options.get("threshold", 0.5))

    def link(self, store: DetectionStore, threads: int | None) -> TrackGraph:
        sample, rules = store.sample(), self.options.rules(self.shape)
        population = self._population(sample)
        store.refine = population.weigh
        link_by = self.options.get("link_by", "both")
        linker = MotionLinker(population.weigh(sample), partial(self._evidence, link_by=link_by), rules)
        table = gather(store, linker, _columns, threads)
        contrast = self.survey.normalised_contrast(
            np.abs(table.columns["contrast"]), table.columns["background"]
        )
        pixels = self.pixels / self.survey.reduction**2
        table.keep(
            table.confirmed(rules.threshold)
            & significant(table.columns["particle"], table.own_score, contrast, pixels, rules.threshold)
        )
        settings = asdict(self.survey) | {"polarity": population.polarity, "population": asdict(population)}
        settings |= linker.settings(table.step, table.longest) | {"link_by": link_by} | self.settings()
        return TrackGraph(table.columns, settings)

    def _population(self, sample: Detections) -> Population:
        frozen = None if self.options.polarity else self.options.frozen.get("population")
        kinds = Population(**frozen) if frozen else Population.of(sample, self.options.polarity)
        return replace(kinds, smoothed=self.survey.smoothed).with_overlaps_limited(sample, self.shape)

    def _evidence(self, detections: Detections, link_by: str) -> Evidence:
        measured, similarity, features = detections.measurements, None, None
        if "key" in measured and link_by != "motion" and len(detections):
            similarity = self.similarity(detections, with_motion=link_by == "both")
        if link_by == "both":
            features = np.c_[np.log(measured["contrast"]), np.log(measured["diameter"]), measured["polarity"]]
        return Evidence(detections, similarity, features, measured["uncertainty"])


def _dot_products(keys: np.ndarray, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    return np.einsum("nk,nk->n", keys.take(earlier, axis=0), keys.take(later, axis=0))


def _columns(detections: Detections, rows: np.ndarray) -> Columns:
    measured = {name: values[rows] for name, values in detections.measurements.items() if name != "key"}
    y, x = detections.position[rows].T.round(4)
    return {
        "y": y,
        "x": x,
        "uncertainty": measured["uncertainty"].round(4),
        "diameter": measured["diameter"].round(2),
        "contrast": np.copysign(measured["contrast"], measured["polarity"]),
        "intensity": measured["intensity"],
        "background": measured["background"],
    }
