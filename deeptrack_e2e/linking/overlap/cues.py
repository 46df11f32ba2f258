"""What speaks for and against each hypothesis: overlap, conserved area, long axes and the flow."""

from dataclasses import dataclass

import numpy as np

from deeptrack_e2e.linking.overlap.flow import Flow
from deeptrack_e2e.linking.overlap.hypotheses import Hypotheses, joined
from deeptrack_e2e.linking.overlap.outlines import Outlines

# Cues are logarithms and shares. Beyond this they say no more.
_LIMIT = 4.0


@dataclass(frozen=True)
class FramePair:
    """The cells that may go on, and those of the next frame.

    Attributes:
        image: The targets, as `Outlines.read` paints them.
        missed: The frames for which each source has gone unseen, and `earlier_area`, its area before.
        velocity: Its last step less the flow, or 0.
        suggested: The target that the linker gave each source or -1, and `score`, how surely.
        claimed: How surely the linker gave each target to any source.
        shift: The stage's jump, which the sources have made already.
    """

    sources: Outlines
    targets: Outlines
    image: np.ndarray
    missed: np.ndarray
    earlier_area: np.ndarray
    velocity: np.ndarray
    suggested: np.ndarray
    score: np.ndarray
    claimed: np.ndarray
    shift: complex

    def cues(self, hypotheses: Hypotheses, flow: Flow) -> np.ndarray:
        """One row for each hypothesis. None depends on the size of a pixel."""
        source, first, second = hypotheses.source, hypotheses.first, hypotheses.second
        of_targets = self._of_targets(flow)
        columns = [
            *(values[source] for values in self._of_sources(flow)),
            *(np.minimum(values[first], values[second]) for values in of_targets),
            *(np.maximum(values[first], values[second]) for values in of_targets),
            *self._of_overlap(hypotheses, flow),
            *self._of_change(hypotheses, flow),
            *(values * hypotheses.divides for values in self._of_sisters(hypotheses)),
        ]
        return np.array(columns, "float32").T.clip(-_LIMIT, _LIMIT)

    def _of_sources(self, flow: Flow) -> list[np.ndarray]:
        cells, ones = self.sources, np.ones(len(self.sources))
        return [
            np.log(cells.area / np.median(cells.area)),
            abs(cells.skew) / cells.spread,
            cells.cut,
            self._margin(cells.centre + flow.step),
            self.missed,
            np.log1p(abs(self.velocity) / flow.scatter),
            2 * np.log(cells.area / self.earlier_area),
            self.score,
            np.log(flow.scatter / cells.radius),
            np.log(flow.crowding + 0.05),
            ones * np.log(min(len(cells), 40)) / 2,
            ones * np.log(flow.usual[0]),
            ones * 5 * flow.usual[1],
            ones * np.log(flow.usual[2] + 0.01),
        ]

    def _of_targets(self, flow: Flow) -> list[np.ndarray]:
        cells = self.targets
        return [
            np.log(cells.area / np.median(self.sources.area)),
            cells.cut,
            self._margin(cells.centre - self.shift - flow.step.mean()),
            self.claimed,
        ]

    def _of_overlap(self, hypotheses: Hypotheses, flow: Flow) -> list[np.ndarray]:
        """Where the flow takes the source, and with the centroids aligned."""
        source, first, second = hypotheses.source, hypotheses.first, hypotheses.second
        cells, (area, centre) = self.sources, joined(self.targets, first, second)
        own, columns = cells.area[source], []
        for place in ((cells.centre + flow.step)[source], centre):
            one, other = own * cells.shares_on(self.image, source, place, np.array([first, second]))
            shared = np.minimum(one + other * hypotheses.divides, area)
            least = np.minimum(one / self.targets.area[first], other / self.targets.area[second])
            columns += [3 * shared / (own + area - shared), 2 * shared / own, 2 * np.minimum(least, 1)]
        return columns

    def _of_change(self, hypotheses: Hypotheses, flow: Flow) -> list[np.ndarray]:
        """From the source to its target, or to its daughters taken together."""
        source, first, second = hypotheses.source, hypotheses.first, hypotheses.second
        cells, targets, (area, centre) = self.sources, self.targets, joined(self.targets, first, second)
        step, radius, scatter = centre - cells.centre[source], cells.radius[source], flow.scatter[source]
        error = (step - flow.step[source]) * np.exp(-0.5j * np.angle(cells.skew[source]))
        growth = np.log(area / cells.area[source]) - flow.usual[1]
        shape, width = _stretch(targets), _width(targets)
        reshaped = abs((shape[first] + shape[second]) / 2 - _stretch(cells)[source])
        suggested = (self.suggested[source] == first) | (self.suggested[source] == second)
        return [
            np.log1p(3 * abs(error.real) / radius),
            np.log1p(3 * abs(error.imag) / radius),
            np.log1p(abs(error) / scatter),
            np.log1p(abs(step) / scatter),
            np.log1p(
                abs(step - flow.step[source] - (1 + self.missed[source]) * self.velocity[source]) / scatter
            ),
            3 * growth,
            np.log1p(abs(growth) / (flow.usual[2] + 0.01)),
            3 * abs(np.log(area / self.earlier_area[source]) - 2 * flow.usual[1]),
            np.log1p(8 * reshaped),
            2 * np.log(width[first] * width[second] / _width(cells)[source] ** 2),
            suggested,
            suggested * -np.log(1.02 - self.score[source]),
        ]

    def _of_sisters(self, hypotheses: Hypotheses) -> list[np.ndarray]:
        source, first, second = hypotheses.source, hypotheses.first, hypotheses.second
        cells, shape = self.targets, _stretch(self.targets)
        apart, radius = cells.centre[second] - cells.centre[first], self.sources.radius[source]
        turn = np.exp(-2j * np.angle(apart))
        rims = sum(np.sqrt(2 * (cells.spread[k] + (cells.skew[k] * turn).real)) for k in (first, second))
        return [
            np.ones(len(source)),
            3 * abs(np.log(cells.area[first] / cells.area[second])),
            abs(apart) / radius,
            2 * (abs(apart) - rims) / radius,
            2 * (_stretch(self.sources)[source] * turn).real,
            ((shape[first] + shape[second]) * turn).real,
            2 * abs(shape[first] - shape[second]),
        ]

    def _margin(self, places: np.ndarray) -> np.ndarray:
        """How far inside the frame, in radii."""
        height, width = np.subtract(self.image.shape, 3)
        inside = np.min([places.real, places.imag, width - places.real, height - places.imag], axis=0)
        return np.clip(inside / np.median(self.sources.radius), -1, 2)


def _stretch(cells: Outlines) -> np.ndarray:
    """0 for a disc and of length 1 for a line, at twice the angle of the long axis."""
    return cells.skew / cells.spread


def _width(cells: Outlines) -> np.ndarray:
    return np.sqrt(cells.spread - abs(cells.skew))
