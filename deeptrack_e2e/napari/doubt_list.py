"""The doubts of some tracks, as a list to step through."""

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QListWidget

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.report.doubts import doubts

_MOST_LISTED = 300


class DoubtList(QListWidget):
    """Those that are left, the least probable first. It gives rows of the table."""

    visited = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[int] = []
        self.total, self._place = 0, -1
        self.itemActivated.connect(lambda item: self.visit(self.row(item)))
        self.itemClicked.connect(lambda item: self.visit(self.row(item)))

    def fill(self, tracks: TrackGraph) -> None:
        """If the last one that was visited is settled, the one that took its place comes next."""
        found, last = doubts(tracks), self.item(self._place)
        last = last.text() if last else None
        self.rows, self.total = found.row[:_MOST_LISTED].tolist(), len(found)
        texts = [_text(tracks, *doubt) for doubt in found[:_MOST_LISTED].itertuples(index=False)]
        self.clear()
        self.addItems(texts)
        if last in texts:
            self._place = texts.index(last)
            self.setCurrentRow(self._place)
        elif last:
            self._place = min(self._place, len(texts)) - 1

    def restart(self) -> None:
        self._place = -1

    @property
    def current(self) -> int | None:
        """The row of the doubt that was visited last, unless that is settled."""
        return self.rows[self._place] if 0 <= self._place == self.currentRow() else None

    def visit(self, place: int) -> None:
        self._place = place
        self.setCurrentRow(place)
        self.visited.emit(self.rows[place])

    def next(self) -> None:
        if self.rows:
            self.visit((self._place + 1) % len(self.rows))


def _text(tracks: TrackGraph, row: int, birth: bool, score: float) -> str:
    track, frame = (tracks.columns[name][row] for name in ("particle", "frame"))
    what = f"Link in track {track}"
    if birth:
        mother = tracks.columns["parent"][row]
        what = f"{track} born of {mother}" if mother >= 0 else f"{track} has no mother"
    return f"{'?' if np.isnan(score) else f'{score:.0%}'}  {what}, frame {frame}"
