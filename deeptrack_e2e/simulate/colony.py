"""Cells that grow, bud or divide, and push each other. Lengths are in pixels and times in frames."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

# `radius` is that of a disc of equal area. `mother` is the id of the cell that a bud is still joined to.
CELL = np.dtype(
    [("id", int), ("mother", int), ("centre", float, 2), ("velocity", float, 2)]
    + [(name, float) for name in ("angle", "radius", "adult", "aspect", "wait")]
)
_FIRST_BUD, _RIPE_BUD = 0.24, 0.8
# For collisions a cell is a row of discs along its axis.
_DISCS = np.linspace(-1, 1, 7)


@dataclass(frozen=True)
class Habit:
    """How a kind of cell lives.

    Attributes:
        budding: Whether cells bud, or else divide in two.
        diameter: That of a disc with the area of a typical grown cell.
        aspect: Their typical length over their width.
        variety: The standard deviation of the logarithm of their size.
        cycle: The frames from one birth to the next.
        spacing: The distance at which cells push, over that at which they touch. Below 1 they squeeze.
        motility: The random step, as a share of the diameter.
        arrivals: The chance in each frame that a grown cell is washed in.
    """

    budding: bool = True
    diameter: float = 26.0
    aspect: float = 1.15
    variety: float = 0.12
    cycle: float = 30.0
    spacing: float = 0.93
    motility: float = 0.015
    arrivals: float = 0.02


class Colony:
    """Cells in a field of view, beside rectangular `walls` (n, 2: centre and half sides, 2).

    Attributes:
        cells: The living cells, as rows of `CELL`.
        parents: The parent of each id that has one.
    """

    def __init__(self, habit: Habit, centres: np.ndarray, walls: np.ndarray, rng: np.random.Generator):
        self.habit, self.walls, self.rng, self._last_id = habit, walls, rng, 0
        self.parents: dict[int, int] = {}
        self.cells = self._grown(centres)
        self.cells["radius"] *= rng.uniform(0.75, 1, len(centres))
        if habit.aspect > 2:
            self._line_up()
        if habit.budding:
            self._relax(8)
            self._bud(np.flatnonzero(rng.random(len(centres)) < 0.45))
            buds = self.cells["mother"] > 0
            self.cells["radius"][buds] = self.cells["adult"][buds] * rng.uniform(
                _FIRST_BUD, _RIPE_BUD, buds.sum()
            )
        self._relax(25)

    def _line_up(self) -> None:
        """Rods that were dropped at full length would cross, so they start short and nearly parallel."""
        cells, full = self.cells, self.cells.copy()
        cells["angle"] = cells["angle"][0] + self.rng.normal(0, self.rng.uniform(0.1, 0.8), len(cells))
        for share in np.linspace(0.3, 1, 10):
            cells["aspect"] = np.maximum(share * full["aspect"], 1)
            cells["radius"] = full["radius"] * np.sqrt(cells["aspect"] / full["aspect"])
            self._relax(4)

    def advance(self) -> None:
        """Live for one frame."""
        habit, rng = self.habit, self.rng
        steps = int(np.ceil(12 / habit.cycle))
        for _ in range(steps):
            (self._grow_and_bud if habit.budding else self._grow_and_divide)(1 / (steps * habit.cycle))
            self._relax(6)
        cells = self.cells
        kick = rng.normal(0, habit.motility * habit.diameter, (len(cells), 2))
        cells["velocity"] = 0.6 * cells["velocity"] + 0.8 * kick
        cells["centre"] += cells["velocity"]
        cells["angle"] += rng.normal(0, 2 * habit.motility / habit.aspect**2, len(cells))
        if not habit.budding and habit.aspect <= 2:
            stretch = np.exp(rng.normal(0, habit.motility / 2, len(cells)))
            cells["aspect"] = np.clip(cells["aspect"] * stretch, 1, 1.5 * habit.aspect)
        if len(cells) and rng.random() < habit.arrivals:
            outward = cells["centre"] @ (heading := direction(rng.uniform(0, 2 * np.pi)))
            beside = cells["centre"][outward.argmax()] + heading * habit.diameter * rng.uniform(1, 2)
            self.cells = np.concatenate([cells, self._grown(beside[None])])
        self._relax(4)

    def keep(self, kept: np.ndarray) -> None:
        """Let the other cells be washed away."""
        self.cells = self.cells[kept]
        self.cells["mother"] *= np.isin(self.cells["mother"], self.cells["id"])

    def _grown(self, centres: np.ndarray) -> np.ndarray:
        habit, rng, count = self.habit, self.rng, len(centres)
        cells = np.zeros(count, CELL)
        cells["id"], self._last_id = self._last_id + 1 + np.arange(count), self._last_id + count
        cells["centre"], cells["angle"] = centres, rng.uniform(0, 2 * np.pi, count)
        cells["radius"] = cells["adult"] = habit.diameter / 2 * np.exp(rng.normal(0, habit.variety, count))
        cells["aspect"] = 1 + (habit.aspect - 1) * np.exp(rng.normal(0, 0.5 / habit.aspect, count))
        cells["wait"] = rng.uniform(0, 0.5, count)
        return cells

    def _grow_and_bud(self, cycles: float) -> None:
        cells = self.cells
        is_bud, has_bud = cells["mother"] > 0, np.isin(cells["id"], cells["mother"])
        size = cells["radius"] / cells["adult"]
        cells["radius"] += cycles * cells["adult"] * np.where(is_bud, 0.8, 0.25 * np.maximum(1.25 - size, 0))
        cells["mother"] *= size < _RIPE_BUD
        cells["wait"] -= cycles * ~(is_bud | has_bud)
        self._bud(np.flatnonzero(~is_bud & ~has_bud & (cells["wait"] < 0)))

    def _bud(self, rows: np.ndarray) -> None:
        """Each of these cells starts a bud, at the roomier of two random sites."""
        if not len(rows):
            return
        mothers = self.cells[rows]
        angles = self.rng.uniform(0, 2 * np.pi, (2, len(rows)))
        sites = mothers["centre"] + direction(angles) * 1.8 * mothers["radius"][:, None]
        roomier = cKDTree(self.cells["centre"]).query(sites)[0].argmax(axis=0), np.arange(len(rows))
        buds = self._grown((sites[roomier] * 2 + mothers["centre"]) / 3)
        buds["mother"], buds["radius"] = mothers["id"], _FIRST_BUD * buds["adult"]
        buds["wait"] = self.rng.uniform(0.4, 0.8, len(rows))
        self.cells["wait"][rows] = self.rng.uniform(0.15, 0.4, len(rows))
        self.parents.update(zip(buds["id"].tolist(), mothers["id"].tolist(), strict=True))
        self.cells = np.concatenate([self.cells, buds])

    def _grow_and_divide(self, cycles: float) -> None:
        cells, rod = self.cells, self.habit.aspect > 2
        cells["radius"] *= 2 ** (cycles / 2)
        cells["aspect"] *= 2 ** (cycles * rod)
        ripe = cells["radius"] > cells["adult"]
        mothers = cells[ripe].repeat(2)
        side = np.resize([-1, 1], len(mothers)) * half_axes(mothers)[0] * (0.5 if rod else 0.8)
        daughters = self._grown(mothers["centre"] + side[:, None] * direction(mothers["angle"]))
        daughters["radius"] = mothers["radius"] / np.sqrt(2)
        daughters["adult"] = np.maximum(daughters["adult"], 1.2 * daughters["radius"])
        if rod:
            daughters["aspect"] = np.maximum(mothers["aspect"] / 2, 1.2)
            daughters["angle"] = mothers["angle"] + self.rng.normal(0, 0.05, len(mothers))
        self.parents.update(zip(daughters["id"].tolist(), mothers["id"].tolist(), strict=True))
        self.cells = np.concatenate([cells[~ripe], daughters])

    def _relax(self, rounds: int) -> None:
        """Push overlapping cells apart and out of the walls, and hold buds to their mothers."""
        cells, count = self.cells, len(self.cells)
        if not count:
            return
        long, short = half_axes(cells)
        along = _DISCS if self.habit.aspect > 2 else _DISCS[[0, -1]]
        owner, lever = np.arange(count).repeat(len(along)), np.outer(long - short, along).ravel()
        reach, mobility = short[owner] * self.habit.spacing, (short.mean() / short) ** 0.5
        bud, mother = np.nonzero(cells["mother"][:, None] == cells["id"])
        for _ in range(rounds):
            axis = direction(cells["angle"])[owner]
            discs = cells["centre"][owner] + lever[:, None] * axis
            a, b = cKDTree(discs).query_pairs(2 * reach.max(), output_type="ndarray").T
            mothers, ids = cells["mother"][owner], cells["id"][owner]
            strangers = (owner[a] != owner[b]) & (mothers[a] != ids[b]) & (mothers[b] != ids[a])
            apart = discs[a] - discs[b]
            distance = np.hypot(*apart.T) + 1e-6
            push = apart * (strangers * np.maximum(reach[a] + reach[b] - distance, 0) / distance)[:, None]
            force = self._wall_push(discs, short[owner])
            np.add.at(force, a, push / 2)
            np.subtract.at(force, b, push / 2)
            move = (
                force.reshape(count, -1, 2).sum(axis=1) * (0.7 if len(along) > 2 else 0.4) * mobility[:, None]
            )
            torque = (lever * (force[:, 0] * axis[:, 1] - force[:, 1] * axis[:, 0])).reshape(count, -1)
            cells["centre"] += np.clip(move, -0.5 * short[:, None], 0.5 * short[:, None])
            cells["angle"] += np.clip(0.5 * torque.sum(axis=1) / long**2, -0.2, 0.2)
            self._hold_buds(bud, mother, long, short)

    def _hold_buds(self, bud: np.ndarray, mother: np.ndarray, long: np.ndarray, short: np.ndarray) -> None:
        cells = self.cells
        apart = cells["centre"][bud] - cells["centre"][mother]
        cells["angle"][bud] = np.arctan2(*apart.T)
        turned = cells["angle"][bud] - cells["angle"][mother]
        rim = 1 / np.hypot(np.cos(turned) / long[mother], np.sin(turned) / short[mother])
        slack = direction(cells["angle"][bud]) * (rim + 0.85 * long[bud] - 0.07 * rim)[:, None] - apart
        cells["centre"][bud] += 0.7 * slack
        cells["centre"][mother] -= 0.3 * slack

    def _wall_push(self, discs: np.ndarray, radius: np.ndarray) -> np.ndarray:
        push = np.zeros_like(discs)
        for centre, half in self.walls:
            depth = half + radius[:, None] - np.abs(discs - centre)
            least = depth.min(axis=1, keepdims=True)
            push += np.sign(discs - centre) * (depth == least) * np.maximum(least, 0)
        return push


def half_axes(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Half the length and half the width of each cell."""
    return cells["radius"] * np.sqrt(cells["aspect"]), cells["radius"] / np.sqrt(cells["aspect"])


def direction(angle: np.ndarray | float) -> np.ndarray:
    """Unit vectors (y, x)."""
    return np.stack([np.sin(angle), np.cos(angle)], axis=-1)
