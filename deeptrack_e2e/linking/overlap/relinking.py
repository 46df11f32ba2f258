"""Goes through a linker's tracks frame by frame, and decides each link again by the outlines."""

from dataclasses import dataclass, replace

import numpy as np

from deeptrack_e2e.data.edges import successive_rows
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.neighbours import by_frame
from deeptrack_e2e.linking.overlap.cues import FramePair
from deeptrack_e2e.linking.overlap.flow import FIRST_GUESS, Flow
from deeptrack_e2e.linking.overlap.hypotheses import Hypotheses, joined
from deeptrack_e2e.linking.overlap.outlines import Outlines
from deeptrack_e2e.linking.overlap.scoring import activations, fitted_layers
from deeptrack_e2e.linking.stage import stage_offsets

# A cell that has gone unseen for longer is left to the linker.
LONGEST_MISS = 2
# The flow and the links are estimated in turns.
_ROUNDS = 3
WORTH_LINKING = 0.35


@dataclass(frozen=True)
class Limits:
    """What the outlines may decide.

    Attributes:
        relink: Whether they may overrule the linker. Otherwise they only find divisions.
        memory: The most frames that a cell may go unseen, and `search_range`, its longest step.
    """

    relink: bool = False
    memory: int = LONGEST_MISS
    search_range: float = np.inf


class Relinking:
    """The links of a table that has masks and is in order of frame.

    Attributes:
        previous: After `run`, the row that each row follows or -1. Two daughters follow the same.
        score: The probability of that.
        area: Each row's pixels.
    """

    def __init__(self, tracks: TrackGraph, limits: Limits):
        assert tracks.masks is not None
        self.masks, self.limits, count = tracks.masks, limits, len(tracks)
        self.frame, self.stage = tracks.columns["frame"], stage_offsets(tracks.columns, count) @ [1j, 1]
        self.place = tracks.columns["x"] + 1j * tracks.columns["y"]
        source, target = successive_rows(tracks.columns["particle"])
        self.given_previous, self.given_next, self.previous = np.full((3, count), -1)
        self.given_previous[target], self.given_next[source] = source, target
        self.given_score = np.nan_to_num(tracks.columns["link_score"].astype(float)).clip(0, 1)
        self.score, self._goes_on = np.full(count, np.nan), np.zeros(count, bool)
        self._earlier_area, self._velocity = np.zeros(count), np.zeros(count, complex)
        self.area, self._usual = np.zeros(count), FIRST_GUESS

    def run(self) -> Relinking:
        waiting, stage = None, 0j
        for time, rows in by_frame(self.frame, np.arange(len(self.frame))):
            cells, image = Outlines.read(self.masks, rows)
            self.area[rows] = self._earlier_area[rows] = cells.area
            shift = self.stage[rows[0]] - stage
            if waiting is not None:
                waiting = waiting[time - self.frame[waiting.row] <= min(self.limits.memory, LONGEST_MISS) + 1]
            if waiting:
                waiting = self._link(self._pair(waiting, cells, image, shift))
            self._keep_given(rows)
            waiting = (
                Outlines.concatenate([waiting[~self._goes_on[waiting.row]], cells]) if waiting else cells
            )
            stage += shift
        return self

    def weigh(self, pair: FramePair, hypotheses: Hypotheses, cues: np.ndarray) -> np.ndarray:
        """Each hypothesis's probability."""
        return hypotheses.probabilities(activations(cues, fitted_layers())[-1][:, 0])

    def _pair(self, sources: Outlines, targets: Outlines, image: np.ndarray, shift: complex) -> FramePair:
        following = self.given_next[sources.row]
        suggested = following - targets.row[0]
        suggested[(suggested < 0) | (suggested >= len(targets))] = -1
        return FramePair(
            replace(sources, centre=sources.centre + shift),
            targets,
            image,
            self.frame[targets.row[0]] - self.frame[sources.row] - 1,
            self._earlier_area[sources.row],
            self._velocity[sources.row],
            suggested,
            self.given_score[following] * (suggested >= 0),
            self.given_score[targets.row],
            shift,
        )

    def _link(self, pair: FramePair) -> Outlines:
        """Decide a pair of frames, and return its sources where the flow has taken them."""
        sources, linked = pair.sources, np.flatnonzero(pair.suggested >= 0)
        hypotheses = Hypotheses(linked, pair.suggested[linked], pair.suggested[linked])
        # The linker takes a daughter for her mother, and that step is no flow.
        growth = np.log(pair.targets.area[hypotheses.first] / sources.area[linked])
        probability = pair.score[linked] / (1 + (growth / 0.3) ** 4)
        for _ in range(_ROUNDS):
            flow = self._flow(pair, hypotheses, probability)
            hypotheses = Hypotheses.near(sources, sources.centre + flow.step, pair.targets, pair.suggested)
            hypotheses = hypotheses[self._allowed(pair, hypotheses)]
            probability = self.weigh(pair, hypotheses, pair.cues(hypotheses, flow))
            if not len(hypotheses) or self._confirms(pair, hypotheses, probability):
                break
        chosen = hypotheses.chosen(probability, WORTH_LINKING)
        made, self._usual = hypotheses[chosen], flow.usual
        for target in (pair.targets.row[made.first], pair.targets.row[made.second]):
            self._join(sources.row[made.source], target, probability[chosen])
        sources, steps = replace(sources, centre=sources.centre + flow.step), made[~made.divides]
        before, after = sources[steps.source], pair.targets[steps.first]
        self._earlier_area[after.row] = before.area
        self._velocity[after.row] = (after.centre - before.centre) / (1 + pair.missed[steps.source])
        return sources

    def _flow(self, pair: FramePair, hypotheses: Hypotheses, probability: np.ndarray) -> Flow:
        cells, source = pair.sources, hypotheses.source
        area, centre = joined(pair.targets, hypotheses.first, hypotheses.second)
        step, weight = centre - cells.centre[source], np.bincount(source, probability, len(cells))
        x, y, growth = (
            np.bincount(source, probability * values, len(cells)) / (weight + 1e-9)
            for values in (step.real, step.imag, np.log(area / cells.area[source]))
        )
        return Flow.fit(cells, x + 1j * y, growth, weight * np.where(cells.cut, 0.2, 1), self._usual)

    @staticmethod
    def _confirms(pair: FramePair, hypotheses: Hypotheses, probability: np.ndarray) -> bool:
        """Whether the linker's links are all sure, so that another round would change nothing."""
        given = ~hypotheses.divides & (pair.suggested[hypotheses.source] == hypotheses.first)
        return bool(abs(probability - given).max() < 0.1)

    def _allowed(self, pair: FramePair, hypotheses: Hypotheses) -> np.ndarray:
        source = pair.sources.row[hypotheses.source]
        ends = pair.targets.row[[hypotheses.first, hypotheses.second]]
        allowed = (abs(self.place[ends] - self.place[source]) <= self.limits.search_range).all(axis=0)
        if self.limits.relink:
            return allowed
        own, new = self.given_previous[ends] == source, self.given_previous[ends] < 0
        ended = hypotheses.divides & (self.given_next[source] < 0)
        return allowed & (own | new).all(axis=0) & (own.any(axis=0) | ended)

    def _keep_given(self, rows: np.ndarray) -> None:
        """The linker may know more than outlines show, so its link stands if both its ends are free."""
        source = self.given_previous[rows]
        free = (self.previous[rows] < 0) & (source >= 0) & ~self._goes_on[source]
        self._join(source[free], rows[free], self.given_score[rows[free]])

    def _join(self, source: np.ndarray, target: np.ndarray, score: np.ndarray) -> None:
        self.previous[target], self.score[target], self._goes_on[source] = source, score, True
