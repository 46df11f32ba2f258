"""Fits the weights by which masks are linked and divisions are found, to simulated masks alone.

    python benchmarks/lineage_weights.py

Writes `linking/overlap/weights.npz`. The loss is the likelihood of each pair of frames' true links, whose
gradient belief propagation gives. Later rounds add the examples that the fitted weights lead to.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from lineage_scenes import Scene, scene

from deeptrack_e2e.data.edges import components
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.protocols import DetectorSettings
from deeptrack_e2e.detection.masks import MaskDetector
from deeptrack_e2e.io.video import open_labels
from deeptrack_e2e.linking.motion.linker import MotionLinker
from deeptrack_e2e.linking.overlap.cues import FramePair
from deeptrack_e2e.linking.overlap.hypotheses import Hypotheses
from deeptrack_e2e.linking.overlap.relinking import Limits, Relinking
from deeptrack_e2e.linking.overlap.scoring import WEIGHTS, activations
from deeptrack_e2e.pipeline import Pipeline
from deeptrack_e2e.runtime.batches import Workers, detect_all

# Apart from the seeds that any score is measured on.
SEED = 1000
VIDEOS = {"sheet": 90, "nuclei": 40, "rods": 70, "yeast": 20, "runners": 20, "sparse": 50, "movers": 80}
KNOWN_BY_LOOKS = {"nuclei": 0.2, "runners": 0.7, "sparse": 0.2, "movers": 0.4}
WIDTHS, STEPS, PAIRS_A_STEP, DECAY = (64, 32, 1), (1000, 6000), 10, 0.05
type Layers = list[np.ndarray]


@dataclass(frozen=True)
class Example:
    """The hypotheses of a pair of frames."""

    hypotheses: Hypotheses
    cues: np.ndarray
    right: np.ndarray


class Recording(Relinking):
    """Keeps what it weighs. Without `layers`, it follows the truth."""

    def __init__(self, tracks: TrackGraph, truth: np.ndarray, layers: Layers | None):
        super().__init__(tracks, Limits(relink=True))
        self.truth, self.layers, self.examples = truth, layers, []

    def weigh(self, pair: FramePair, hypotheses: Hypotheses, cues: np.ndarray) -> np.ndarray:
        source, origin = pair.sources.row[hypotheses.source], self.truth[pair.targets.row]
        right = (origin[hypotheses.first] == source) & (origin[hypotheses.second] == source)
        right &= hypotheses.divides | ~np.isin(source, source[right & hypotheses.divides])
        self.examples.append(Example(hypotheses, cues.astype("float16"), right))
        if self.layers is None:
            return right.astype(float)
        return hypotheses.probabilities(activations(cues, self.layers)[-1][:, 0])


def true_previous(tracks: TrackGraph, truth: Scene) -> np.ndarray:
    """The row that each row follows, or -1. Both pieces of a cell that was cut follow it."""
    previous, last = np.full(len(tracks), -1), {}
    frame, label = tracks.columns["frame"], tracks.columns["label"].tolist()
    for time in np.unique(frame):
        rows = np.flatnonzero(frame == time)
        for row in rows:
            cell = truth.pieces.get(label[row], label[row])
            previous[row] = last.get(cell, last.get(truth.parents.get(label[row]), -1))
        last |= {label[row]: row for row in rows}
    return previous


def linked(kind: str, seed: int) -> tuple[TrackGraph, np.ndarray]:
    """A video as a linker leaves it, and `true_previous`."""
    rng = np.random.default_rng(seed)
    truth = scene(kind, seed, rng.choice([0, 0, 0.02, 0.05, 0.1]))
    truth = replace(truth, parents={}) if kind == "yeast" else truth
    with open_labels(truth.labels) as video:
        pipeline = Pipeline(MaskDetector(video), MotionLinker(threshold=None))
        found = detect_all(video, pipeline.detector, DetectorSettings(), Workers(threads=1))
        tracks = pipeline.link(found, DetectorSettings(), video)
    previous = true_previous(tracks, truth)
    if rng.random() < KNOWN_BY_LOOKS.get(kind, 0):
        # A local tracker that knows cells by their looks is right where outlines can't tell.
        rows = np.flatnonzero((previous >= 0) & (rng.random(len(tracks)) > 0.02))
        rows = rows[np.unique(previous[rows], return_index=True)[1]]
        tracks.columns["particle"] = components(previous[rows], rows, len(tracks)) + 1
        tracks.columns["link_score"][:] = np.nan
        tracks.columns["link_score"][rows] = rng.beta(6, 1, len(rows))
    return tracks, previous


def gradients(layers: Layers, batch: list[Example], rng: np.random.Generator) -> Layers:
    cues = np.concatenate([each.cues for each in batch], dtype="float32")
    # Real cells are less tidy than simulated ones.
    values = activations(cues + 0.06 * rng.standard_normal(cues.shape, "float32"), layers)
    ends = np.hstack([np.array([*vars(e.hypotheses).values()]) + 1000 * n for n, e in enumerate(batch)])
    error = Hypotheses(*ends).probabilities(values[-1][:, 0]) - np.concatenate([e.right for e in batch])
    error, found = error[:, None].astype("float32"), []
    for layer, inputs in zip(layers[::-1], values[-2::-1], strict=True):
        found.append(np.vstack([inputs.T @ error, error.sum(axis=0)]))
        error = error @ layer[:-1].T * (inputs > 0)
    return found[::-1]


def train(layers: Layers, examples: list[Example], steps: int, rng: np.random.Generator) -> None:
    """AdamW, with a rate that falls to nothing."""
    moments = [np.zeros((2, *layer.shape)) for layer in layers]
    for step in range(1, steps + 1):
        batch = [examples[index] for index in rng.integers(len(examples), size=PAIRS_A_STEP)]
        rate = 0.006 * min(step / 50, 1 - step / steps)
        for layer, gradient, (mean, power) in zip(
            layers, gradients(layers, batch, rng), moments, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            power += max(0.01, 1 / step) * (gradient**2 - power)
            layer -= rate * (mean / (np.sqrt(power) + 1e-8) + DECAY * layer)


def fit(videos: list[tuple[TrackGraph, np.ndarray]]) -> Layers:
    rng, layers, examples = np.random.default_rng(SEED), [], []
    for steps in STEPS:
        examples = examples[::3] + [e for v in videos for e in Recording(*v, layers or None).run().examples]
        layers = layers or [
            rng.normal(0, 0.7 / np.sqrt(inputs), (inputs + 1, outputs)).astype("float32")
            for inputs, outputs in pairwise([examples[0].cues.shape[1], *WIDTHS])
        ]
        train(layers, examples, steps, rng)
    return layers


if __name__ == "__main__":
    np.savez(WEIGHTS, *fit([linked(kind, SEED + n) for kind, count in VIDEOS.items() for n in range(count)]))
