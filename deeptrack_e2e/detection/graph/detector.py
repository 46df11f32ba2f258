"""How the graph network finds particles and scores their links."""

from dataclasses import dataclass, replace

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.spec import GraphSpec
from deeptrack_e2e.data.video import Frames, Video
from deeptrack_e2e.detection.graph.supernodes import Wiring
from deeptrack_e2e.detection.particles.candidates import Found
from deeptrack_e2e.detection.particles.detector import ParticleDetector, ParticleSettings
from deeptrack_e2e.linking.motion.points import Similarity
from deeptrack_e2e.runtime.network import Network

# What the `locate` graph takes of `Wiring.inputs`, in order.
LOCATE_INPUTS = ("nodes", "edges", "supernodes", "spokes", "nearest", "shape")
_PROFILE_RADIUS = 6.0


@dataclass(frozen=True, kw_only=True)
class GraphSettings(ParticleSettings):
    """Those of any particles, and how far the image may vary within a node."""

    apr_error: float


@dataclass(frozen=True)
class GraphDetector(ParticleDetector):
    """Supernodes are the candidates, and the link head is their `similarity`."""

    network: Network[GraphSpec]
    apr_error: float | None = None

    @property
    def wiring(self) -> Wiring:
        wiring = Wiring(**vars(self.network.spec.wiring))
        return replace(wiring, apr_error=self.apr_error or wiring.apr_error)

    def fit(self, video: Video) -> GraphSettings:
        return GraphSettings(**vars(super().fit(video)), apr_error=self.wiring.apr_error)

    def detect(self, frames: Frames, settings: ParticleSettings) -> Detections:
        found = super().detect(frames, settings)
        # These are no keys until `similarity` has related them.
        found.features.update(state=found.features.pop("key"), place=found.position / settings.reduction)
        return found

    def similarity(self, detections: Detections, with_motion: bool) -> Similarity:
        """The link head's logits among a window's candidates, for a `MotionLinker`."""
        position, time = detections.features["place"], detections.frame - detections.frame[:1]
        places, score = np.c_[time, position].astype("float32"), detections.score.astype("float32")
        pairs = self.wiring.pairs(position, time)
        keys = self.network.graphs["relate"](detections.features["state"], score, places, pairs)["key"]
        if with_motion:
            # The fitted motion says how likely the step is, and that must count only once.
            places = places * np.array([1, 0, 0], "float32")

        def logits(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
            return self.network.graphs["link"](keys, places, np.c_[earlier, later].astype("int32"))["logit"]

        return logits

    def _run(self, frames: np.ndarray) -> Found:
        return supernodes_in(frames, self.network, self.wiring)


def supernodes_in(frames: np.ndarray, network: Network, wiring: Wiring) -> Found:
    """What `PointTracker.detect` describes, for frames (F, H, W, 1). A supernode is never two objects."""
    inputs = wiring.inputs(frames[..., 0])
    located = network.graphs["locate"](*(inputs[name] for name in LOCATE_INPUTS))
    certainty = located.pop("certainty")
    hypotheses = located | _profile(inputs, located["position"])
    return {name: values[:, None] for name, values in hypotheses.items()} | {
        "frame": inputs["frame"][:, 0],
        "count": np.c_[1 - certainty, certainty],
    }


def _profile(inputs: dict[str, np.ndarray], position: np.ndarray) -> Found:
    """Labels are positions alone, so size and contrast are measured on the nodes around each supernode."""
    node, owner = inputs["spokes"].T
    nodes = inputs["nodes"][node]
    squared, area = np.square(nodes[:, :2] - position[owner]).sum(axis=1), 4 ** nodes[:, 3]
    weight = np.exp(-squared / area) + 1e-12
    peak = np.bincount(owner, weight * nodes[:, 2], len(position)) / (
        np.bincount(owner, weight, len(position)) + 1e-30
    )
    contrast, polarity = np.abs(peak) + 1e-3, np.where(peak < 0, -1.0, 1.0)
    height = nodes[:, 2] * (polarity / contrast)[owner]
    above_half = np.clip(2 * height - 0.5, 0, 1) * (squared < _PROFILE_RADIUS**2)
    # The width of the Gaussian that has this area above half its height.
    size = np.sqrt(np.maximum(np.bincount(owner, area * above_half, len(position)), 1) / np.log(4) / np.pi)
    profile = {"size": size, "contrast": contrast, "polarity": polarity}
    return {name: values.astype("float32") for name, values in profile.items()}
