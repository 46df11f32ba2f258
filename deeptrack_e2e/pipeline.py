"""The one path for every model and every input:

Video -> Detector -> Detections -> Linker -> links -> lineage, gaps -> the track graph
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from deeptrack_e2e._version import __version__
from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.protocols import Detector, DetectorSettings, FieldOfView, Linker
from deeptrack_e2e.data.video import Timeline
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.placing import in_source
from deeptrack_e2e.linking.gaps import with_gaps_filled
from deeptrack_e2e.linking.ids import IdLinker
from deeptrack_e2e.linking.lineage import NECK
from deeptrack_e2e.linking.motion.linker import MotionLinker
from deeptrack_e2e.linking.stage import STAGE, Registered, with_stage
from deeptrack_e2e.linking.stitching import stitched
from deeptrack_e2e.linking.table import LinkedTable
from deeptrack_e2e.linking.windows import link_windows
from deeptrack_e2e.runtime.batches import Workers, detect_all
from deeptrack_e2e.runtime.windows import DetectionStore

log = logging.getLogger("deeptrack_e2e")


@dataclass(frozen=True)
class Pipeline:
    """A detector, a linker, and what is done with their tracks."""

    detector: Detector
    linker: Linker
    lineage: str = "none"
    fill_gaps: bool = False

    def run(self, video: Timeline, workers: Workers) -> TrackGraph:
        """A video's tracks, in its file's frames and pixels, with the record of the run."""
        if video.deep and self.lineage == "budding":
            raise InputError("buds are only found in 2D; choose with --z, or give another --lineage")
        if video.deep and not {"z", "x"} <= video.calibration.spacing.keys():
            lacking = [
                o
                for a, o in (("x", "--pixel-size"), ("z", "--voxel-depth"))
                if a not in video.calibration.spacing
            ]
            log.info(
                "The slices of %s are taken to be one pixel apart; give %s.",
                video.name,
                " and ".join(lacking),
            )
        settings = self.detector.fit(video)
        detections = detect_all(video, self.detector, settings, workers)
        tracks = self.link(detections, settings, video, workers.threads, workers.progress is True)
        if isinstance(self.linker, IdLinker):
            tracks = tracks.take(np.lexsort((tracks.columns["particle"], tracks.columns["frame"])))
        if tracks.masks is not None or self.lineage != "none":
            tracks = self._with_lineage(tracks, _view(video, settings))
        if self.fill_gaps:
            tracks = with_gaps_filled(tracks, video.clock)
        lent = (*NECK, *STAGE) if tracks.masks is not None else ()
        tracks = replace(tracks, columns={n: values for n, values in tracks.columns.items() if n not in lent})
        record = {"lineage": self.lineage, "fill_gaps": self.fill_gaps, "version": __version__}
        return in_source(replace(tracks, settings=tracks.settings | record), video)

    def link(
        self,
        detections: Iterable[Detections],
        settings: DetectorSettings,
        video: Timeline,
        threads: int | None = 1,
        progress: bool = False,
    ) -> TrackGraph:
        """The tracks of a detector's batches. Only their table grows with the video."""
        linker = Registered(self.linker) if isinstance(self.linker, MotionLinker) else self.linker
        # A longest step that the user gives holds for the stage too.
        registers = getattr(self.linker, "search_range", None) is None
        store = DetectionStore(with_stage(detections, video.shape) if registers else detections)
        sample = store.sample()
        settings = settings.refitted(sample)
        # Detectors and tables count slices. Linkers see one unit of length along every axis.
        store.convert = lambda found: found.isotropic(video.voxel)
        linking = linker.fit(store.convert(sample), _view(video, settings))
        if linking.warnings:
            log.info("Linking %d candidates, which hardly form tracks.", len(store))
        table = LinkedTable.of(link_windows(store, linker, linking, threads, progress), store, video.shape)
        if threshold := linking.threshold:
            table.keep(
                table.confirmed(threshold) & settings.significant(table.columns, table.own_score, threshold)
            )
        record = settings.record() | {"step": table.step} | linking.covering(table.longest).record()
        record["warnings"] = [*settings.warnings, *linking.warnings]
        return TrackGraph(stitched(table.columns, linking, settings.diameter), record, table.masks)

    def _with_lineage(self, tracks: TrackGraph, view: FieldOfView) -> TrackGraph:
        """Outlines overrule the default linkers. Given ids, baselines and the user's own linker stand."""
        # Points without a lineage need not wait for these.
        from deeptrack_e2e.linking.lineage.parents import with_lineage
        from deeptrack_e2e.linking.overlap.relinking import Limits
        from deeptrack_e2e.linking.symmetric.linker import SymmetricLinker

        linker, limits = self.linker, Limits()
        if tracks.masks is not None and isinstance(linker, MotionLinker | SymmetricLinker):
            relink = isinstance(linker, MotionLinker) or linker.similarity == "ts+motion"
            limits = Limits(relink, tracks.settings["memory"], linker.search_range or np.inf)
        return with_lineage(tracks, self.lineage, view, limits, isinstance(linker, IdLinker))


def _view(video: Timeline, settings: DetectorSettings) -> FieldOfView:
    shape = tuple(max(round(count * side), 1) for count, side in zip(video.shape, video.voxel, strict=False))
    return FieldOfView(shape, settings.diameter, video.clock, video.voxel)
