"""The masks of a sheet of cells that divide, round up, change neighbours and are extruded."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

# `stretch` is the log of the aspect, at twice the long axis's angle. `fate` is the age at which a cell
# divides, or leaves the sheet if it `leaves`. Places are complex numbers, and ages are in cycles.
_CELL = np.dtype(
    [("id", int), ("leaves", bool), ("centre", complex), ("velocity", complex), ("stretch", complex)]
    + [(name, float) for name in ("area", "age", "fate")]
)
_STEP, _MITOSIS, _EXTRUSION = 0.02, 0.05, 0.15


@dataclass(frozen=True)
class Tissue:
    """How a sheet lives.

    Attributes:
        diameter: That of a typical cell, in pixels.
        cycle: The frames from one division to the next.
        motility: A cell's own step in a frame, and `flow`, the one that it shares, in diameters.
        stretch: The typical log of a cell's length over its width.
        rounding: The factor by which a cell's area changes in mitosis.
        unequal: The standard deviation of the log of the ratio of sisters' areas.
        shrinking: The share of its area that a cell loses before it leaves.
        nucleus: 0 to draw whole cells, or the share of a cell's area that its nucleus has.
    """

    diameter: float = 18.0
    cycle: float = 20.0
    motility: float = 0.1
    flow: float = 0.15
    stretch: float = 0.3
    rounding: float = 1.2
    unequal: float = 0.2
    shrinking: float = 0.6
    nucleus: float = 0.0


class Sheet:
    """Soft cells on a torus that is larger than the `side` of the field of view.

    Attributes:
        parents: The mother of each id that has one.
    """

    def __init__(self, tissue: Tissue, side: int, rng: np.random.Generator):
        self.tissue, self.side, self.rng = tissue, side, rng
        self.parents: dict[int, int] = {}
        self._width, self._last_id = side + 2 * tissue.diameter, 0
        self._count = round(self._width**2 / (np.pi / 4 * tissue.diameter**2))
        cells = self.cells = self._newborn(self._count, 0.5)
        cells["centre"] = rng.uniform(0, self._width, (self._count, 2)) @ [1, 1j]
        cells["age"] = cells["fate"] * rng.random(self._count)
        cells["area"] = (1 + cells["age"]) * rng.lognormal(0, 0.15, self._count)
        self._waves = rng.integers(-2, 3, (4, 2)) @ [1, 1j] * 2 * np.pi / self._width
        self._phases = rng.uniform(0, 2 * np.pi, 4)
        self._relax(30)

    def advance(self) -> None:
        """Live for one frame."""
        tissue, steps = self.tissue, int(np.ceil(1 / (self.tissue.cycle * _STEP)))
        self._phases += self.rng.normal(0, 0.5, 4)
        for _ in range(steps):
            cells, time = self.cells, 1 / (tissue.cycle * steps)
            cells["age"] += time
            cells["area"] += time * np.where(cells["leaves"], 0.2, 1.4 * np.exp(-0.7 * cells["age"]))
            cells["area"] *= self.rng.lognormal(0, 0.15 * np.sqrt(time), len(cells))
            cells["velocity"] = 0.6 * cells["velocity"] + 0.8 * self._noise(len(cells)) / np.sqrt(steps)
            kept = np.exp(-5 * time - tissue.motility**2 / steps)
            cells["stretch"] *= kept
            cells["stretch"] += tissue.stretch * np.sqrt(1 - kept**2) * self._noise(len(cells))
            along = (cells["centre"][:, None] * self._waves.conj()).real + self._phases
            swirl = np.sin(along) @ (1j * np.exp(1j * np.angle(self._waves))) / np.sqrt(2)
            cells["centre"] += tissue.diameter * (
                tissue.motility * cells["velocity"] + tissue.flow * swirl / steps
            )
            self._meet_fates()
            self._relax(3)

    def labels(self) -> np.ndarray:
        """The ids in the field of view. A pixel goes to the cell that it is deepest in."""
        cells, radius = self.cells, self._radii()
        y, x = np.indices((self.side, self.side)).reshape(2, -1) + self.tissue.diameter
        near = self._tree().query(np.c_[x, y], 2 if self.tissue.nucleus else 5)[1]
        stretch = cells["stretch"] * np.where(self._in_mitosis(), 0.3, 1)
        if self.tissue.nucleus:
            # Chromosomes line up across the spindle, and the daughters' nuclei start small.
            stretch = np.where(
                self._in_mitosis() & (cells["id"] % 3 > 0), -2 * cells["stretch"], cells["stretch"]
            )
            young = np.minimum(0.55 + 5 * cells["age"], 1)
            radius = radius * np.sqrt(self.tissue.nucleus * np.where(self._in_mitosis(), 0.6, young))
        apart = self._wrapped((x + 1j * y)[:, None] - cells["centre"][near])
        axis, aspect = np.exp(-0.5j * np.angle(stretch))[near], np.exp(abs(stretch))[near]
        squared = (apart * axis).real ** 2 / aspect + (apart * axis).imag ** 2 * aspect
        depth = (squared - radius[near] ** 2) / radius[near]
        ids = cells["id"][near[np.arange(len(near)), depth.argmin(axis=1)]]
        return (ids * ((depth.min(axis=1) < 0) | (not self.tissue.nucleus))).reshape(self.side, -1)

    def _newborn(self, count: int, leaving: float) -> np.ndarray:
        cells = np.zeros(count, _CELL)
        cells["id"], self._last_id = self._last_id + 1 + np.arange(count), self._last_id + count
        cells["leaves"], cells["fate"] = self.rng.random(count) < leaving, self.rng.lognormal(0, 0.3, count)
        cells["stretch"] = self.tissue.stretch * self._noise(count)
        return cells

    def _meet_fates(self) -> None:
        cells, rng = self.cells, self.rng
        due = cells["age"] > cells["fate"]
        dividing = due & ~cells["leaves"]
        mothers, radius = cells[dividing].repeat(2), self._radii()[dividing].repeat(2)
        # As many leave as are born, in the long run.
        daughters = self._newborn(len(mothers), 0.5 * (len(cells) / self._count) ** 2)
        sign, count = np.resize([-1, 1], len(mothers)), len(mothers) // 2
        axis = np.exp(1j * (np.angle(mothers["stretch"]) / 2 + rng.normal(0, 0.5, count).repeat(2)))
        daughters["centre"] = mothers["centre"] + 0.55 * sign * axis * radius
        share = sign * rng.normal(0, self.tissue.unequal / 2, count).repeat(2)
        daughters["area"] = mothers["area"] / 2 * np.exp(share)
        self.parents.update(zip(daughters["id"].tolist(), mothers["id"].tolist(), strict=True))
        self.cells = np.concatenate([cells[~due], daughters])

    def _in_mitosis(self) -> np.ndarray:
        return ~self.cells["leaves"] & (self.cells["fate"] - self.cells["age"] < _MITOSIS)

    def _radii(self) -> np.ndarray:
        cells = self.cells
        leaving = cells["leaves"] * np.clip(1 - (cells["fate"] - cells["age"]) / _EXTRUSION, 0, 1)
        area = cells["area"] * np.where(self._in_mitosis(), self.tissue.rounding, 1)
        area *= 1 - self.tissue.shrinking * leaving
        return np.sqrt(area / area.sum() / np.pi) * self._width

    def _relax(self, rounds: int) -> None:
        centre, radius = self.cells["centre"], self._radii()
        for _ in range(rounds):
            a, b = self._tree().query_pairs(2 * radius.max(), output_type="ndarray").T
            apart = self._wrapped(centre[a] - centre[b])
            push = 0.25 * apart * np.maximum((radius[a] + radius[b]) / (abs(apart) + 1e-9) - 1, 0)
            np.add.at(centre, a, push)
            np.subtract.at(centre, b, push)

    def _tree(self) -> cKDTree:
        centre = self.cells["centre"]
        # Twice, since a tiny negative number wraps to the width itself.
        return cKDTree(np.c_[centre.real, centre.imag] % self._width % self._width, boxsize=self._width)

    def _wrapped(self, apart: np.ndarray) -> np.ndarray:
        return apart - self._width * np.round(apart / self._width)

    def _noise(self, count: int) -> np.ndarray:
        return self.rng.normal(0, np.sqrt(0.5), (count, 2)) @ [1, 1j]


def sheet_masks(tissue: Tissue, frames: int, side: int, seed: int) -> tuple[np.ndarray, dict[int, int]]:
    """Ids (T, H, W), and each id's mother."""
    sheet, labels = Sheet(tissue, side, np.random.default_rng(seed)), np.empty((frames, side, side), "uint16")
    for frame in labels:
        frame[:] = sheet.labels()
        sheet.advance()
    return labels, sheet.parents
