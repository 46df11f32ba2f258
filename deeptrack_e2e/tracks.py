"""The plain data that detection, linking and writing share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.masks import Masks

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from deeptrack_e2e.analysis.diffusion import Diffusion


@dataclass(frozen=True)
class Entities:
    """Objects found in frames and not yet linked, one row each, in order of frame.

    Attributes:
        frame: Frame numbers, (N,).
        position: (y, x) or (z, y, x) in pixels, (N, 2) or (N, 3).
        score: The probability, from its own frame alone, that the object is real, (N,).
        part_of: -1 for an ordinary row. A spot that may be two overlapping objects is followed by
            two more rows that hold its row number here. They are the other reading of that spot,
            and their score is the probability that it is the right one.
        measurements: Further named values, each with N rows.
    """

    frame: np.ndarray
    position: np.ndarray
    score: np.ndarray
    part_of: np.ndarray
    measurements: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, chosen: np.ndarray) -> Entities:
        """Some rows, by a boolean array. Parts must come with their whole."""
        part_of = self.part_of[chosen]
        return Entities(
            self.frame[chosen],
            self.position[chosen],
            self.score[chosen],
            np.where(part_of < 0, -1, np.cumsum(chosen)[part_of] - 1),
            {name: values[chosen] for name, values in self.measurements.items()},
        )

    def likelier(self, threshold: float = 0.5) -> np.ndarray:
        """The rows that pass `threshold` on their own frame's evidence, with one reading of each spot."""
        is_part = self.part_of >= 0
        kept = self.score > np.where(is_part, max(threshold, 0.5), threshold)
        kept[self.part_of[kept & is_part]] = False
        return np.flatnonzero(kept)

    @classmethod
    def concatenate(cls, pieces: Sequence[Entities]) -> Entities:
        """Join one or more pieces that have the same measurements."""
        starts = np.cumsum([0, *map(len, pieces[:-1])])
        parts = [np.where(p.part_of < 0, -1, p.part_of + s) for p, s in zip(pieces, starts, strict=True)]
        return cls(
            np.concatenate([piece.frame for piece in pieces]),
            np.concatenate([piece.position for piece in pieces]),
            np.concatenate([piece.score for piece in pieces]),
            np.concatenate(parts),
            {name: np.concatenate([p.measurements[name] for p in pieces]) for name in pieces[0].measurements},
        )


@dataclass(frozen=True)
class Tracks:
    """Linked objects: one row for each object in each frame where it was seen.

    Attributes:
        columns: The table, starting with `frame, particle, y, x, score`.
        settings: The record of the run, which JSON can hold: the model, the input, and what was
            estimated from it or given in its place.
        masks: Each row's pixels, if the objects were segmented.
    """

    columns: dict[str, np.ndarray]
    settings: dict[str, Any] = field(default_factory=dict)
    masks: Masks | None = None

    def __len__(self) -> int:
        return len(self.columns["frame"])

    def __repr__(self) -> str:
        return f"<Tracks: {self.count} tracks, {len(self)} points>"

    @property
    def count(self) -> int:
        """The number of tracks."""
        return len(np.unique(self.columns["particle"]))

    @property
    def frames(self) -> range:
        """The numbers of the frames that were looked at, empty ones included."""
        if "frames" in self.settings:
            return range(*self.settings["frames"])
        frame = self.columns["frame"]
        return range(min(0, int(frame.min(initial=0))), int(frame.max(initial=-1)) + 1)

    def take(self, rows: np.ndarray) -> Tracks:
        """Some of the rows, by row numbers or by a boolean array."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, columns=columns, masks=None if self.masks is None else self.masks.take(rows))

    def label_frames(self) -> Iterator[np.ndarray]:
        """An image for each of `frames`, in which an object's pixels hold its id."""
        if self.masks is None:
            raise InputError("these tracks have no masks; they come from a cell model, or from linking masks")
        frame, particle = self.columns["frame"], self.columns["particle"]
        order = np.argsort(frame, kind="stable")
        starts, stops = (np.searchsorted(frame[order], self.frames, side) for side in ("left", "right"))
        dtype = np.promote_types(np.uint16, np.min_scalar_type(particle.max(initial=0)))
        return (
            self.masks.paint(order[start:stop], particle[order[start:stop]], dtype)
            for start, stop in zip(starts, stops, strict=True)
        )

    def to_dataframe(self) -> pd.DataFrame:
        """The table as trackpy's functions take it."""
        import pandas as pd

        return pd.DataFrame(self.columns)

    def summary(
        self, *, pixel_size: float | None = None, fps: float | None = None, drift: bool = True
    ) -> pd.DataFrame:
        """One row a track: its span, its motion and, for cells, its descent and growth.

        The columns are listed in docs/analysis.md, and the arguments are those of `diffusion`.
        """
        from deeptrack_e2e.analysis.summary import summary
        from deeptrack_e2e.analysis.units import Units

        return summary(self, Units.of(self, pixel_size, fps), drift)

    def diffusion(
        self,
        *,
        pixel_size: float | None = None,
        fps: float | None = None,
        drift: bool = True,
        max_lag: int | None = None,
    ) -> Diffusion:
        """The diffusion constant of all the tracks together, with its 95% interval.

        Args:
            pixel_size: In µm. By default the video's calibration, or else results are in pixels.
            fps: Frames a second. By default the video's calibration, or else results are in frames.
            drift: Whether to remove the motion that the objects share, if there are enough of them.
            max_lag: The end of the fit range, in frames. By default it suits the noise.
        """
        from deeptrack_e2e.analysis.diffusion import diffusion
        from deeptrack_e2e.analysis.units import Units

        return diffusion(self, Units.of(self, pixel_size, fps), drift, max_lag)

    def describe(self) -> str:
        """The main results in a few lines: diffusion for particles, growth and descent for cells."""
        from deeptrack_e2e.analysis.summary import describe

        return describe(self)

    def edit(self, corrections: str | PathLike[str]) -> Tracks:
        """New tracks, with the steps of a corrections file applied to the table, masks and lineage."""
        from deeptrack_e2e.analysis.corrections import read_corrections
        from deeptrack_e2e.analysis.editing import edit

        return edit(self, read_corrections(Path(corrections)))

    def plot(self, kind: str = "tracks", image: np.ndarray | None = None, ax: Axes | None = None) -> Axes:
        """Draw the "tracks", over an `image` if one is given, or the "msd", "growth" or "lineage"."""
        from deeptrack_e2e.report.plots import plot

        return plot(self, kind, image, ax)

    def save_report(self, path: str | PathLike[str], video: Any = None, *, name: str = "tracks.csv") -> None:
        """Write a page for viewing and correcting the tracks, which it calls by the file `name`."""
        from deeptrack_e2e.report.html import save_report

        save_report(self, video, Path(path), name)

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

        return load_tracks(path, masks)
