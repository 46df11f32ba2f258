"""The track graph: plain data that linking gives, and that analysis and the writers take."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from deeptrack_e2e.data.edges import EdgeTable
from deeptrack_e2e.data.masks import Masks
from deeptrack_e2e.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class TrackGraph:
    """A table of points, one for each object in each frame where it was seen, and the edges between them.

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
        return f"<{type(self).__name__}: {self.count} tracks, {len(self)} points>"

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

    @property
    def edges(self) -> EdgeTable:
        """The links between rows. They are stored as `particle`, `parent` and `merged_into`."""
        return EdgeTable.of(self.columns)

    def with_edges(self, edges: EdgeTable) -> Self:
        """The same points, linked by these edges."""
        return replace(self, columns=edges.identified(self.columns))

    def take(self, rows: np.ndarray) -> Self:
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
