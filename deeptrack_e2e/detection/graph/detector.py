"""How the graph network finds particles and scores their links."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.spec import GraphSpec
from deeptrack_e2e.data.video import Frames, Video
from deeptrack_e2e.detection.graph.subgraphs import Incoming, Subgraph, in_parts
from deeptrack_e2e.detection.graph.supernodes import Wiring
from deeptrack_e2e.detection.particles.candidates import Found
from deeptrack_e2e.detection.particles.detector import ParticleDetector, ParticleSettings
from deeptrack_e2e.detection.particles.estimation import Level
from deeptrack_e2e.linking.motion.points import Similarity
from deeptrack_e2e.runtime.network import Graph, Network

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
        keys = _related(self.network.graphs["relate"], detections.features["state"], score, places, pairs)
        if with_motion:
            # The fitted motion says how likely the step is, and that must count only once.
            places = places * np.array([1, 0, 0], "float32")

        def logits(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
            return self.network.graphs["link"](keys, places, np.c_[earlier, later].astype("int32"))["logit"]

        return logits

    def _graph(self, level: Level) -> Graph:
        return partial(supernodes_in, network=self.network, wiring=self.wiring)


def supernodes_in(frames: np.ndarray, network: Network, wiring: Wiring) -> Found:
    """What `PointTracker.detect` describes, for frames (F, H, W, 1). A supernode is never two objects."""
    inputs = wiring.inputs(frames[..., 0])
    located = _located(network.graphs["locate"], inputs)
    certainty = located.pop("certainty")
    hypotheses = located | _profile(inputs, located["position"])
    return {name: values[:, None] for name, values in hypotheses.items()} | {
        "frame": inputs["frame"][:, 0],
        "count": np.c_[1 - certainty, certainty],
    }


def _located(locate: Graph, inputs: Found) -> Found:
    """Nodes that no supernode depends on, which in a sparse frame are most, are left out."""
    nodes, supernodes = inputs["nodes"], inputs["supernodes"]
    edges, spokes = Incoming(inputs["edges"], len(nodes)), Incoming(inputs["spokes"], len(supernodes))

    def run(own: np.ndarray, part: Subgraph) -> Found:
        node, owner = spokes.to(own).T
        joined = np.c_[part.index(node), np.searchsorted(own, owner)].astype("int32")
        near = inputs["nearest"][part.nodes]
        return locate(nodes[part.nodes], part.edges, supernodes[own], joined, near, inputs["shape"])

    # A key has an entry for each block, and a block has two rounds.
    rounds = 2 * run(none := np.empty(0, int), edges.around(none, 0))["key"].shape[1]
    places = np.c_[inputs["frame"] * inputs["shape"].max(), supernodes[:, :2]]
    return in_parts(run, places, lambda own: edges.around(spokes.to(own)[:, 0], rounds))


def _related(
    relate: Graph, state: np.ndarray, score: np.ndarray, places: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """The keys of the link head. Every block but the last is a round of attention."""

    def run(own: np.ndarray, part: Subgraph) -> Found:
        keys = relate(state[part.nodes], score[part.nodes], places[part.nodes], part.edges)["key"]
        return {"key": keys[part.index(own)]}

    # In units of a typical pair's offset, so that parts are as compact in time as in space.
    some = pairs[:: len(pairs) // 1000 + 1]
    unit = np.abs(places[some[:, 0]] - places[some[:, 1]]).sum(axis=0) + 1
    return in_parts(
        run, places / unit, partial(Incoming(pairs, len(state)).around, rounds=state.shape[1] - 1)
    )["key"]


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
