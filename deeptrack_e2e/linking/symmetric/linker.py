"""Links cells where their local tracks agree."""

from dataclasses import dataclass, field

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.protocols import Decisions, FieldOfView, LinkerSettings
from deeptrack_e2e.data.spec import CellSpec
from deeptrack_e2e.linking.motion.linker import OVERLAP, MotionLinker, MotionSettings
from deeptrack_e2e.linking.stage import STAGE, Registered, stage_offsets
from deeptrack_e2e.linking.symmetric.kalman import PUBLISHED_GATE, PUBLISHED_MEMORY, kalman_links
from deeptrack_e2e.linking.symmetric.local_tracks import local_tracks
from deeptrack_e2e.linking.symmetric.similarity import LocalTracks, link_local_tracks
from deeptrack_e2e.preprocessing.rescaling import zoomed_shape
from deeptrack_e2e.runtime.network import Network

_MOTION_MEMORY = 3


@dataclass(frozen=True, kw_only=True)
class SymmetricSettings(LinkerSettings):
    """What `SymmetricLinker` uses, for frames that were rescaled by `zoom` to `shape`."""

    search_range: float | None
    memory: int
    similarity: str
    tracking_range: int
    zoom: float = field(repr=False)
    shape: tuple[int, ...] = field(repr=False)
    motion: tuple[Registered, MotionSettings] | None = field(repr=False)


@dataclass(frozen=True)
class SymmetricLinker:
    """Szabó et al. (2023). It needs the features that `detection.cells.appearance` gives detections.

    The attributes are the options of `track`.
    """

    network: Network[CellSpec]
    search_range: float | None = None
    memory: int | None = None
    threshold: float = 0.5
    similarity: str = "ts+motion"
    tracking_range: int | None = None

    def fit(self, sample: Detections, view: FieldOfView) -> SymmetricSettings:
        spec, kalman = self.network.spec, self.similarity == "kalman"
        reach, zoom = self.tracking_range or spec.tracking_range, spec.zoom_for(view.diameter)
        memory = (PUBLISHED_MEMORY if kalman else 2 * reach) if self.memory is None else self.memory
        memory, motion = memory if kalman else min(memory, 2 * reach - 1), None
        if self.similarity == "ts+motion":
            # It must know of gaps, or it would give a missed cell's track to a neighbour.
            linker = MotionLinker(
                self.search_range,
                min(memory, _MOTION_MEMORY),
                search_range_given=False,
                diameter=spec.diameter / zoom,
            )
            registered = Registered(linker)
            motion = registered, registered.fit(_certain(sample, self._kept(sample)), view)
        return SymmetricSettings(
            margin=2 * (memory + reach) + 2 + OVERLAP,
            threshold=self.threshold,
            search_range=self.search_range or (PUBLISHED_GATE if kalman else None),
            memory=memory,
            similarity=self.similarity,
            tracking_range=reach,
            zoom=zoom,
            shape=zoomed_shape(view.shape, zoom),
            motion=motion,
        )

    def link(self, window: Detections, settings: SymmetricSettings) -> Decisions:
        kept, frame, embedding = self._kept(window), window.frame, window.features["embedding"]
        rows, reach, memory = np.flatnonzero(kept), settings.search_range or np.inf, settings.memory
        if self.similarity == "kalman":
            return Decisions.of(
                kept, window.score, *kalman_links(frame, window.position, rows, reach, memory)
            )
        step, diameter = self.network.graphs["step"], self.network.spec.diameter
        stage = settings.zoom * stage_offsets(window.measurements, len(window))
        embedding = np.hstack([embedding[:, :2] - stage, embedding[:, 2:]], dtype=embedding.dtype)
        place = local_tracks(step, frame, embedding, rows, settings.tracking_range, settings.shape, stage)
        # Local masks have half the resolution.
        tracks = LocalTracks(place, window.features["window"], embedding[:, :2] / 2, diameter / 2)
        measure, by_motion = self.similarity.removesuffix("+motion"), _by_motion(window, kept, settings)
        edges, alike = link_local_tracks(
            tracks, frame, rows, measure, memory, reach * settings.zoom / 2, by_motion
        )
        return Decisions.of(kept, window.score, edges.source, edges.target, alike)

    def _kept(self, detections: Detections) -> np.ndarray:
        # A doubtful cell stays if its track has a sure one.
        return detections.score >= self.threshold / 2


def _by_motion(
    window: Detections, kept: np.ndarray, settings: SymmetricSettings
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The local tracker sees one cell at a time, and so misses how a whole sheet or stage moves."""
    # Nothing was fitted if the sample had no cells.
    if settings.motion is None or settings.motion[1].model is None or not kept.any():
        return None
    rows, decided = np.flatnonzero(kept), settings.motion[0].link(_certain(window, kept), settings.motion[1])
    frame = window.frame[rows]
    linked = (decided.previous >= 0) & (frame[decided.previous] == frame - 1)
    return rows[decided.previous[linked]], rows[linked], decided.link_score[linked]


def _certain(detections: Detections, kept: np.ndarray) -> Detections:
    features = {name: values[kept] for name, values in detections.features.items() if name == "stable"}
    stage = {name: values[kept] for name, values in detections.measurements.items() if name in STAGE}
    return Detections(
        detections.frame[kept], detections.position[kept], measurements=stage, features=features
    )
