"""What users hold: the track graph, and the verbs that call down to the other packages."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from deeptrack_e2e.analysis.verbs import Analyses
from deeptrack_e2e.data.graph import TrackGraph

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Tracks(Analyses):
    """Linked objects. The verbs import what they need on first use, so tracking doesn't wait for it."""

    @classmethod
    def of(cls, graph: TrackGraph) -> Self:
        """A track graph, with the verbs."""
        return cls(graph.columns, graph.settings, graph.masks)

    def edit(self, corrections: str | PathLike[str]) -> Tracks:
        """New tracks, with the steps of a corrections file applied to the table, masks and lineage."""
        from deeptrack_e2e.analysis.corrections import read_corrections
        from deeptrack_e2e.analysis.editing import edit

        return Tracks.of(edit(self, read_corrections(Path(corrections))))

    def plot(self, kind: str = "tracks", image: np.ndarray | None = None, ax: Axes | None = None) -> Axes:
        """Draw the "tracks", over an `image` if one is given, or the "msd", "growth" or "lineage"."""
        from deeptrack_e2e.report.plots import plot

        return plot(self, kind, image, ax)

    def save_report(self, path: str | PathLike[str], video: Any = None, *, name: str = "tracks.csv") -> None:
        """Write a page for viewing and correcting the tracks, which it calls by the file `name`."""
        from deeptrack_e2e.analysis.summary import Results
        from deeptrack_e2e.report.html import save_report

        save_report(Results(self), video, Path(path), name)

    def save_overlay(self, path: str | PathLike[str], video: Any = None) -> None:
        """Write an MP4 of the tracks, drawn on the `video` if one is given."""
        from deeptrack_e2e.report.movie import save_movie

        save_movie(self, video, Path(path))

    def _repr_html_(self) -> str:
        from deeptrack_e2e.report.notebook import as_html

        return as_html(self)

    def save(self, path: str | PathLike[str], format: str | None = None) -> None:
        """Write the tracks in the format that is named, or that the name's ending calls for."""
        from deeptrack_e2e.io.formats import save_tracks

        save_tracks(self, path, format)

    def save_masks(self, path: str | PathLike[str]) -> None:
        """Write a TIFF stack in which an object's pixels hold its id."""
        from deeptrack_e2e.io.formats import save_masks

        save_masks(self, path)

    def to_napari(self) -> tuple[np.ndarray, dict[str, Any], str]:
        """(data, keywords, "tracks"), for `viewer.add_tracks(data, **keywords)`."""
        from deeptrack_e2e.io.formats import to_napari

        return to_napari(self)

    @staticmethod
    def load(path: str | PathLike[str], masks: Any = None) -> Tracks:
        """Read tracks in any format. `masks` is a label stack whose labels are their ids."""
        from deeptrack_e2e.io.formats import load_tracks

        return Tracks.of(load_tracks(path, masks))
