"""Goes through a linker's tracks volume by volume, and decides each link again by the masks."""

from typing import Any, Self

import numpy as np

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.neighbours import by_frame
from deeptrack_e2e.linking.bodies.bodies import Bodies
from deeptrack_e2e.linking.bodies.merges import merges
from deeptrack_e2e.linking.bodies.odds import FIRST_GUESS, VolumePair
from deeptrack_e2e.linking.overlap.hypotheses import Hypotheses
from deeptrack_e2e.linking.overlap.relinking import WORTH_LINKING, Limits, Relinking

# The flow and the links are estimated in turns.
_ROUNDS = 2
# A mask of two cells that keeps this share of its volume still is one.
_STILL_TWO = 0.8


class VolumeRelinking(Relinking):
    """`Relinking` for masks in 3D, whose `area` is that of a ball of their volume, cut in half.

    Gaps are left to the linker.
    """

    def __init__(self, tracks: TrackGraph, limits: Limits, voxel: tuple[float, ...]):
        super().__init__(tracks, limits)
        self._voxel, self._usual = np.array(voxel), FIRST_GUESS
        self._centre = np.column_stack([tracks.columns[axis] for axis in "zyx"]) * voxel
        # By the row of a mask of two cells: the hidden one's last row, and the way to her from the other.
        self._hidden: dict[int, tuple[int, np.ndarray]] = {}

    def run(self) -> Self:
        sources = None
        for time, rows in by_frame(self.frame, np.arange(len(self.frame))):
            targets = Bodies.read(self.masks, rows, self._voxel)
            self.area[rows], self._earlier_area[rows] = np.pi * targets.radius**2, targets.volume
            if sources is not None and self.frame[sources.row[0]] == time - 1:
                self._decide(self._volume_pair(sources, targets))
            self._keep_given(rows)
            sources = targets
        return self

    def _volume_pair(self, sources: Bodies, targets: Bodies) -> VolumePair:
        following, before = self.given_next[sources.row], self.given_previous[targets.row]
        suggested = np.where(
            (following >= 0) & (following <= targets.row[-1]), following - targets.row[0], -1
        )
        jump = self.stage[targets.row[0]] - self.stage[sources.row[0]]
        return VolumePair(
            sources,
            targets,
            self._earlier_area[sources.row],
            np.isin(sources.row, list(self._hidden)),
            suggested,
            self.given_score[following] * (suggested >= 0),
            following > targets.row[-1],
            (before >= 0) & (before < sources.row[0]),
            self._voxel * [0, jump.imag, jump.real],
        )

    def _decide(self, pair: Any) -> None:
        sources, targets, source = pair.sources, pair.targets, np.flatnonzero(pair.suggested >= 0)
        target = pair.suggested[source]
        for _ in range(_ROUNDS):
            expected, usual = pair.fit(source, target, self._usual)
            hypotheses = pair.hypotheses(expected)
            steps = targets.centre[[hypotheses.first, hypotheses.second]] - sources.centre[hypotheses.source]
            near = (np.linalg.norm(steps, axis=-1) <= self.limits.search_range).all(axis=0)
            hypotheses = hypotheses[near & self._allowed(pair, hypotheses)]
            probability = hypotheses.probabilities(pair.logits(hypotheses, expected, usual))
            chosen = hypotheses.chosen(probability, WORTH_LINKING)
            made = hypotheses[chosen]
            source, target = made.source[~made.divides], made.first[~made.divides]
        for ends in (made.first, made.second):
            self._join(sources.row[made.source], targets.row[ends], probability[chosen])
        self._earlier_area[targets.row[target]], self._usual = sources.volume[source], usual
        if self.limits.relink:
            self._hidden = self._still_hidden(pair, made) | self._newly_hidden(pair, made, expected)

    def _still_hidden(self, pair: VolumePair, made: Hypotheses) -> dict[int, tuple[int, np.ndarray]]:
        """Follow the masks of two cells. Where one parts, each cell gets her own track back."""
        kept, cells, known = {}, pair.targets, made[pair.merged[made.source]]
        for source, first, second in np.c_[known.source, known.first, known.second].tolist():
            hidden, way = self._hidden[pair.sources.row[source]]
            if first != second:
                own = cells.row[second if (cells.centre[second] - cells.centre[first]) @ way > 0 else first]
                self.previous[own] = -1
                if self.frame[own] - self.frame[hidden] <= self.limits.memory + 1:
                    self._rejoin(hidden, own)
            elif cells.volume[first] > _STILL_TWO * pair.sources.volume[source]:
                kept[cells.row[first]] = hidden, way
        return kept

    def _newly_hidden(
        self, pair: VolumePair, made: Hypotheses, expected: np.ndarray
    ) -> dict[int, tuple[int, np.ndarray]]:
        found, cells = {}, pair.sources
        for host, hidden, target in merges(pair, made, expected):
            row = pair.targets.row[target]
            self._rejoin(cells.row[host], row)
            self._earlier_area[row] = pair.targets.volume[target]
            found[row] = cells.row[hidden], cells.centre[hidden] - cells.centre[host]
        return found

    def _rejoin(self, source: int, target: int) -> None:
        """With a score that puts it among the doubtful links."""
        step = np.linalg.norm(self._centre[target] - self._centre[source])
        if not self._goes_on[source] and step <= self.limits.search_range:
            self._join(np.array([source]), np.array([target]), np.array([0.5]))
