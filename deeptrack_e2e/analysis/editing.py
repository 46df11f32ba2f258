"""Applies corrections to a table, its masks and its lineage. report/page/editing.js has the same rules."""

import logging
from dataclasses import replace
from functools import cached_property

import numpy as np

from deeptrack_e2e.analysis.cells import buds, families
from deeptrack_e2e.analysis.corrections import Corrections, fingerprint
from deeptrack_e2e.analysis.paths import filled_in, numbers, track_order
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError

log = logging.getLogger("deeptrack_e2e")


def edit(tracks: TrackGraph, corrections: Corrections) -> TrackGraph:
    """The tracks after every step. Nothing is measured again, and `tracks` stays as it is."""
    settings = dict(tracks.settings)
    unpainted = settings.pop("painted_over", {}).get("tracks")
    if corrections.fingerprint not in (None, unpainted, fingerprint(tracks)):
        raise InputError(
            f"{corrections.source} was made for other tracks, whose ids differ; give the file that its "
            "report showed, or remove its 'tracks' line to apply it anyway"
        )
    editor = Editor(tracks)
    for step in corrections.steps:
        try:
            getattr(editor, step.verb.replace("-", "_"))(*step.numbers)
        except InputError as error:
            raise InputError(f"{step.where}: can't {step.text}: {error}") from error
    done = [*settings.get("corrections", []), *(step.text for step in corrections.steps)]
    result = editor.result()
    counts = {key: n for key, n in (("tracks", result.count), ("points", len(result))) if key in settings}
    return replace(result, settings=settings | counts | {"corrections": done})


class Editor:
    """Each track's rows in order of frame, and each daughter's mother.

    Attributes:
        certainty: Each track's `parent_score`.
        decided: For each row, whether the user made or confirmed the link that leads to it.
        orphans: The tracks that lost their mothers to a step that didn't ask for it.
    """

    def __init__(self, tracks: TrackGraph):
        self.tracks, self.frame, self.filled = tracks, tracks.columns["frame"], filled_in(tracks)
        order, cells = track_order(tracks), families(tracks)
        ids, starts = np.unique(tracks.columns["particle"][order], return_index=True)
        self.rows: dict[int, np.ndarray] = dict(zip(ids.tolist(), np.split(order, starts)[1:], strict=True))
        self.original = dict(self.rows)
        self.mothers: dict[int, int] = cells.query("mother >= 0").mother.to_dict()
        self.budding = buds(tracks, cells)
        stated = numbers(tracks, "parent_score")
        self.certainty = {
            cell: np.nan if stated is None else stated[rows[0]] for cell, rows in self.rows.items()
        }
        self.previous, self.decided = np.full(len(tracks), -1), np.zeros(len(tracks), bool)
        self.previous[order[1:]], self.previous[order[starts]] = order[:-1], -1
        self.orphans: set[int] = set()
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
        rows = np.concatenate(pair)
        self.keep({kept: rows[np.argsort(self.frame[rows], kind="stable")], other: rows[:0]})

    def cut(self, track: int, frame: int, new: int | None) -> None:
        (earlier, later), new = self._split(track, frame), self.unused if new is None else new
        if self.filled[earlier].all() or self.filled[later].all():
            raise InputError(f"{self._span(track)}, so nothing would be left on one side")
        if new in self.rows or not 0 < new < 2**32:
            raise InputError(f"{new} is not a free id; {self.unused} is")
        self.mothers |= dict.fromkeys(self._born_of(track, later), new)
        self.certainty[new], self.unused = np.nan, max(self.unused, new + 1)
        self.keep({track: earlier, new: later})

    def swap(self, one: int, other: int, frame: int) -> None:
        if one == other:
            raise InputError("a swap takes two different tracks")
        (before, after), (others_before, others_after) = self._split(one, frame), self._split(other, frame)
        if self.filled[after].all() or self.filled[others_after].all():
            raise InputError(f"both must go on from there, but {self._span(one)}, and {self._span(other)}")
        if not len(before) and not len(others_before):
            raise InputError(f"neither is there before frame {frame}")
        moved = dict.fromkeys(self._born_of(one, after), other)
        moved |= dict.fromkeys(self._born_of(other, others_after), one)
        self.mothers |= {cell: mother for cell, mother in moved.items() if cell not in (one, other)}
        self.keep({one: np.r_[before, others_after], other: np.r_[others_before, after]})

    def delete(self, track: int, first: int | None, last: int | None) -> None:
        rows = self._rows(track)
        frame = self.frame[rows]
        gone = (frame >= (frame[0] if first is None else first)) & (
            frame <= (frame[-1] if last is None else last)
        )
        if not gone.any():
            raise InputError(f"{self._span(track)} and has no point there")
        self.keep({track: rows[~gone]})

    def set_parent(self, daughter: int, mother: int | None) -> None:
        born = self._start(daughter)
        if mother is None:
            self.mothers.pop(daughter, None)
        elif self._bears(self._start(mother), daughter) and not self._descends(mother, daughter):
            self.mothers[daughter] = mother
        else:
            raise InputError(
                f"a mother must appear before her daughter, in frame {born}, but {self._span(mother)}"
            )
        self.certainty[daughter], self.has_lineage = 1.0, True
        self.orphans.discard(daughter)

    def confirm(self, track: int, frame: int) -> None:
        rows = self._rows(track)
        if frame not in self.frame[rows]:
            raise InputError(f"{self._span(track)} and has no point there")
        if frame == self._start(track):
            self.certainty[track] = 1.0
            self.orphans.discard(track)
        else:
            self.decided[rows[self.frame[rows] == frame]] = True

    def keep(self, changed: dict[int, np.ndarray]) -> None:
        """Give tracks these rows, less what no longer holds: filling for a broken link, and lost mothers."""
        for track, rows in changed.items():
            if self.filled[rows].any():
                rows = rows[~self.filled[rows] | (self._ends(rows) == self._original_ends[rows]).all(axis=1)]
            previous = np.r_[-1, rows][:-1]
            self.decided[rows] |= self.previous[rows] != previous
            self.previous[rows], self.rows[track] = previous, rows
            if not len(rows):
                del self.rows[track]
        for cell, mother in list(self.mothers.items()):
            if (cell in changed or mother in changed) and not self._in_order(mother, cell):
                del self.mothers[cell]
                self.certainty[cell] = np.nan
                self.orphans.add(cell)

    def result(self) -> TrackGraph:
        """The tracks as they now stand. Lost mothers are logged."""
        if orphans := sorted(self.orphans & self.rows.keys() - self.mothers.keys()):
            log.warning("Warning: left without a mother: %s", ", ".join(map(str, orphans)))
        rows = np.concatenate([np.empty(0, int), *self.rows.values()])
        lengths = [len(each) for each in self.rows.values()]
        changed = {"particle": np.repeat(np.array(list(self.rows), np.int64), lengths)}
        links = {"parent": self.mothers} if self.has_lineage else {}
        if numbers(self.tracks, "merged_into") is not None:
            links["merged_into"] = self._merges(rows, changed["particle"])
        for name, others in links.items():
            changed[name] = np.repeat(np.array([others.get(c, -1) for c in self.rows], np.int64), lengths)
        if "parent_score" in self.tracks.columns or (self.has_lineage and 1 in self.certainty.values()):
            changed["parent_score"] = np.repeat([self.certainty[cell] for cell in self.rows], lengths)
        if (score := numbers(self.tracks, "link_score")) is not None:
            changed["link_score"] = np.select([self.previous < 0, self.decided], [np.nan, 1.0], score)[rows]
        order = np.lexsort((changed["particle"], self.frame[rows]))
        kept = self.tracks.take(rows[order])
        return replace(kept, columns=kept.columns | {name: values[order] for name, values in changed.items()})

    def _merges(self, rows: np.ndarray, ids: np.ndarray) -> dict[int, int]:
        """A merge goes with the points at its two ends, and is dropped if the merging track now goes on."""
        owner, merges = np.zeros(len(self.frame), np.int64), {}
        owner[rows], alive = ids, np.isin(np.arange(len(self.frame)), rows)
        for own in self.original.values():
            into = self.original.get(self.tracks.columns["merged_into"][own[-1]], own[:0])
            source, target = own[alive[own]], into[alive[into] & (self.frame[into] > self.frame[own[-1]])]
            if len(source) and len(target) and self.rows[owner[source[-1]]][-1] == source[-1]:
                merges[owner[source[-1]]] = owner[target[0]]
        return merges

    def _rows(self, track: int) -> np.ndarray:
        if track not in self.rows:
            raise InputError(f"there is no track {track}{' any more' * (track in self.certainty)}")
        return self.rows[track]

    def _split(self, track: int, frame: int) -> tuple[np.ndarray, np.ndarray]:
        rows = self._rows(track)
        return rows[self.frame[rows] < frame], rows[self.frame[rows] >= frame]

    def _start(self, track: int) -> int:
        return int(self.frame[self._rows(track)[0]])

    def _span(self, track: int) -> str:
        return f"track {track} runs from frame {self._start(track)} to {self.frame[self.rows[track][-1]]}"

    def _born_of(self, track: int, rows: np.ndarray) -> list[int]:
        """The daughters that belong to these last rows of a track."""
        start = self.frame[rows[~self.filled[rows]][0]]
        return [c for c, mother in self.mothers.items() if mother == track and self._bears(start, c)]

    def _bears(self, start: int, daughter: int) -> bool:
        """A bud is of the cell beside her in her first frame. A dividing cell is gone by then."""
        return start <= self._start(daughter) if self.budding else start < self._start(daughter)

    def _descends(self, cell: int | None, ancestor: int) -> bool:
        while cell is not None and cell != ancestor:
            cell = self.mothers.get(cell)
        return cell is not None

    def _in_order(self, mother: int, daughter: int) -> bool:
        return mother in self.rows and daughter in self.rows and self._bears(self._start(mother), daughter)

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
