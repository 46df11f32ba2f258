"""Tracks while they are being corrected, with their history. It knows nothing of the viewer."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from deeptrack_e2e.analysis.corrections import parse_corrections
from deeptrack_e2e.analysis.editing import edit
from deeptrack_e2e.analysis.paths import timeline
from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.atomic import atomic, check_output
from deeptrack_e2e.io.formats import check_tracks_output
from deeptrack_e2e.io.formats.earlier import what_is_lost
from deeptrack_e2e.napari.splitting import part_at
from deeptrack_e2e.report.footage import files_among, in_view
from deeptrack_e2e.report.names import beside
from deeptrack_e2e.report.repainting import with_corrected_frames, with_frames
from deeptrack_e2e.report.sources import gather
from deeptrack_e2e.tracks import Tracks


class Curation:
    """Steps are those of `edit`. Paint is measured before the next step, and is then undone like one.

    Args:
        video: What `open_video` takes, or None.
        output: Where to offer to save.

    Attributes:
        painted: By number, the frames of labels that were painted on and are not yet measured.
        inputs: The files that saving must not replace.
        saved: The tracks that a file holds.
    """

    def __init__(self, tracks: TrackGraph, video: Any, output: Path):
        self.tracks, self.video, self.output, self.frames = tracks, video, output, timeline(tracks)
        self.painted: dict[int, np.ndarray] = {}
        self.inputs = files_among(video)
        self.saved: TrackGraph | None = None
        self.done: list[TrackGraph] = []
        self.undone: list[TrackGraph] = []

    @classmethod
    def load(cls, path: Path) -> Self:
        sources = gather(path, None, None)
        tracks = in_view(sources.tracks, sources.video)
        curation = cls(tracks, sources.video, Path(f"{beside(path.absolute(), 'edited')}.csv"))
        curation.inputs, curation.saved = sources.files, tracks
        return curation

    @property
    def unsaved(self) -> bool:
        return bool(self.painted) or self.tracks is not self.saved

    def unused(self) -> int:
        """An id that no track and no paint has, nor had."""
        ids = [each.columns["particle"] for each in (self.tracks, *self.done[:1])]
        return 1 + max(int(each.max(initial=0)) for each in (*ids, *self.painted.values()))

    def labels(self, frame: int) -> np.ndarray:
        if frame in self.painted:
            return self.painted[frame]
        assert self.tracks.masks is not None
        rows = np.flatnonzero(self.tracks.columns["frame"] == frame)
        return self.tracks.masks.paint(rows, self.tracks.columns["particle"][rows])

    def measure(self) -> None:
        """Take what was painted into the table."""
        if self.painted:
            tracks = with_frames(self.tracks, self.painted, self.video)
            self.painted = {}
            if tracks.settings != self.tracks.settings:
                self._advance(tracks)

    def take(self, step: str, frame: int) -> None:
        """A line of a corrections file, which the user decided on in this frame."""
        self.measure()
        try:
            tracks = edit(self.tracks, parse_corrections(step))
        except InputError as error:
            raise InputError(str(error).partition(": ")[2]) from error
        index = self.frames.index(frame)
        # A link has two ends.
        shown = self.frames[index - (index > 0 and not step.startswith("delete")) : index + 1]
        self._advance(with_corrected_frames(tracks, shown))

    def merge(self, kept: int, other: int, frame: int) -> None:
        """Make two masks of a frame one."""
        labels = self.labels(frame)
        if kept == other or not all(label and (labels == label).any() for label in (kept, other)):
            raise InputError(f"choose two different cells that are both in frame {frame}")
        self._repaint(frame, labels == other, kept)

    def split(self, frame: int, point: tuple[int, ...]) -> int:
        """Give the part of a mask at a point a new id, and return it."""
        labels, new = self.labels(frame), self.unused()
        voxel = Calibration.from_record(self.tracks.settings).voxel
        self._repaint(frame, part_at((labels == labels[point]) & (labels > 0), point, voxel), new)
        return new

    def undo(self) -> None:
        self.measure()
        if self.done:
            self.undone.append(self.tracks)
            self.tracks = self.done.pop()

    def redo(self) -> None:
        self.measure()
        if self.undone:
            self.done.append(self.tracks)
            self.tracks = self.undone.pop()

    def save(self, path: Path) -> None:
        """Write the tracks, and their masks beside them. The user has agreed to replace `path`."""
        self.measure()
        check_tracks_output(path, self.inputs)
        record = {key: v for key, v in self.tracks.settings.items() if key not in ("masks", "painted_over")}
        record |= {"tracks": self.tracks.count, "points": len(self.tracks)}
        tracks, masks = Tracks.of(replace(self.tracks, settings=record)), beside(path, "masks")
        if tracks.masks is None:
            tracks.save(path)
        else:
            check_output(masks, self.inputs)
            if not path.exists() and (loss := what_is_lost(masks, record)):
                raise InputError(f"{masks} {loss}; choose another name")
            record["masks"] = os.path.abspath(masks)
            with atomic(masks) as scratch:
                tracks.save_masks(scratch)
                tracks.save(path)
        self.saved, self.output = self.tracks, path

    def _repaint(self, frame: int, pixels: np.ndarray, label: int) -> None:
        self.measure()
        self.painted[frame] = np.where(pixels, label, self.labels(frame))
        self.measure()

    def _advance(self, tracks: TrackGraph) -> None:
        self.done.append(self.tracks)
        self.tracks, self.undone = tracks, []
