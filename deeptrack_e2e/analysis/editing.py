"""Applies corrections to a table, its masks and its lineage. report/page/editing.js has the same rules."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from deeptrack_e2e.analysis.cells import families
from deeptrack_e2e.analysis.corrections import Corrections, fingerprint
from deeptrack_e2e.analysis.paths import filled_in, numbers, track_order
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError


def edit(tracks: TrackGraph, corrections: Corrections) -> TrackGraph:
    """The tracks after every step. Nothing is measured again, and `tracks` stays as it is."""
    if corrections.fingerprint not in (None, fingerprint(tracks)):
        raise InputError(
            f"{corrections.source} was made for other tracks, whose ids differ; give the file that its "
            "report showed, or remove its 'tracks' line to apply it anyway"
        )
    editor = _Editor(tracks)
    for step in corrections.steps:
        try:
            getattr(editor, step.verb.replace("-", "_"))(*step.numbers)
        except InputError as error:
            raise InputError(f"{step.where}: can't {step.text}: {error}") from error
    done = [*tracks.settings.get("corrections", []), *(step.text for step in corrections.steps)]
    return replace(editor.result(), settings=tracks.settings | {"corrections": done})


class _Editor:
    """Each track's rows in order of frame, and each daughter's mother."""

    def __init__(self, tracks: TrackGraph):
        self.tracks, self.frame, self.filled = tracks, tracks.columns["frame"], filled_in(tracks)
        order = track_order(tracks)
        ids, starts = np.unique(tracks.columns["particle"][order], return_index=True)
        self.rows: dict[int, np.ndarray] = dict(zip(ids.tolist(), np.split(order, starts)[1:], strict=True))
        self.original = dict(self.rows)
        self.mothers: dict[int, int] = families(tracks).query("mother >= 0").mother.to_dict()
        stated = numbers(tracks, "parent_score")
        self.certainty = {
            cell: np.nan if stated is None else stated[rows[0]] for cell, rows in self.rows.items()
        }
        self.unused = max(self.rows, default=0) + 1
        self.has_lineage = numbers(tracks, "parent") is not None

    def join(self, kept: int, other: int) -> None:
        if kept == other:
            raise InputError("a join takes two different tracks")
        pair = self._rows(kept), self._rows(other)
        shared = np.intersect1d(*(self.frame[rows[~self.filled[rows]]] for rows in pair))
        if len(shared):
            raise InputError(f"both are in frame {shared[0]}; cut one, or delete its points there, first")
        earlier = min(kept, other, key=self._start)
        mother, self.certainty[kept] = self.mothers.get(earlier), self.certainty[earlier]
        self.mothers = {
            cell: kept if parent == other else parent
            for cell, parent in self.mothers.items()
            if cell not in (kept, other)
        } | ({} if mother is None else {kept: mother})
        del self.rows[other]
        rows = np.concatenate(pair)
        self._keep(kept, rows[np.argsort(self.frame[rows], kind="stable")])

    def cut(self, track: int, frame: int, new: int | None) -> None:
        rows, new = self._rows(track), self.unused if new is None else new
        later = self.frame[rows] >= frame
        if self.filled[rows[later]].all() or self.filled[rows[~later]].all():
            raise InputError(f"{self._span(track)}, so nothing would be left on one side")
        if new in self.rows or not 0 < new < 2**32:
            raise InputError(f"{new} is not a free id; {self.unused} is")
        start = self.frame[rows[later & ~self.filled[rows]][0]]
        self.mothers |= {
            c: new for c, parent in self.mothers.items() if parent == track and self._start(c) > start
        }
        self.certainty[new], self.unused = np.nan, max(self.unused, new + 1)
        self._keep(track, rows[~later])
        self._keep(new, rows[later])

    def delete(self, track: int, first: int | None, last: int | None) -> None:
        rows = self._rows(track)
        frame = self.frame[rows]
        gone = (frame >= (frame[0] if first is None else first)) & (
            frame <= (frame[-1] if last is None else last)
        )
        if not gone.any():
            raise InputError(f"{self._span(track)} and has no point there")
        self._keep(track, rows[~gone])

    def set_parent(self, daughter: int, mother: int | None) -> None:
        born = self._start(daughter)
        if mother is None:
            self.mothers.pop(daughter, None)
        elif self._start(mother) < born:
            self.mothers[daughter] = mother
        else:
            raise InputError(
                f"a mother must appear before her daughter, in frame {born}, but {self._span(mother)}"
            )
        self.certainty[daughter], self.has_lineage = 1.0, True

    def result(self) -> TrackGraph:
        rows = np.concatenate([np.empty(0, int), *self.rows.values()])
        lengths = [len(each) for each in self.rows.values()]
        changed = {"particle": np.repeat(np.array(list(self.rows), np.int64), lengths)}
        if self.has_lineage:
            changed["parent"] = np.repeat(
                np.array([self.mothers.get(c, -1) for c in self.rows], np.int64), lengths
            )
        if "parent_score" in self.tracks.columns:
            changed["parent_score"] = np.repeat([self.certainty[cell] for cell in self.rows], lengths)
        if (score := numbers(self.tracks, "link_score")) is not None:
            before, now = self._previous(self.original)[rows], self._previous(self.rows)[rows]
            changed["link_score"] = np.select([now < 0, now != before], [np.nan, 1.0], score[rows])
        order = np.lexsort((changed["particle"], self.frame[rows]))
        kept = self.tracks.take(rows[order])
        return replace(kept, columns=kept.columns | {name: values[order] for name, values in changed.items()})

    def _rows(self, track: int) -> np.ndarray:
        if track not in self.rows:
            raise InputError(f"there is no track {track}{' any more' * (track in self.certainty)}")
        return self.rows[track]

    def _start(self, track: int) -> int:
        return int(self.frame[self._rows(track)[0]])

    def _span(self, track: int) -> str:
        return f"track {track} runs from frame {self._start(track)} to {self.frame[self.rows[track][-1]]}"

    def _keep(self, track: int, rows: np.ndarray) -> None:
        """Give a track these rows, less what no longer holds: filling for a broken link, and lost mothers."""
        if self.filled[rows].any():
            rows = rows[~self.filled[rows] | (self._ends(rows) == self._original_ends[rows]).all(axis=1)]
        self.rows[track] = rows
        if not len(rows):
            del self.rows[track]
        for cell, mother in list(self.mothers.items()):
            if track in (cell, mother) and not self._in_order(mother, cell):
                del self.mothers[cell]
                self.certainty[cell] = np.nan

    def _in_order(self, mother: int, daughter: int) -> bool:
        return mother in self.rows and daughter in self.rows and self._start(mother) < self._start(daughter)

    def _ends(self, rows: np.ndarray) -> np.ndarray:
        """For each of a track's rows, the measured rows before and after it, or -1."""
        measured = ~self.filled[rows]
        padded, seen = np.r_[-1, rows[measured], -1], np.cumsum(measured)
        return np.column_stack([padded[seen], padded[seen + 1]])

    @cached_property
    def _original_ends(self) -> np.ndarray:
        ends = np.empty((len(self.frame), 2), int)
        for rows in self.original.values():
            ends[rows] = self._ends(rows)
        return ends

    def _previous(self, tracks: dict[int, np.ndarray]) -> np.ndarray:
        previous = np.full(len(self.frame), -1)
        for rows in tracks.values():
            previous[rows[1:]] = rows[:-1]
        return previous
