"""From a colony's cells to their outlines and what is inside them."""

from dataclasses import dataclass

import cv2
import numpy as np

from deeptrack_e2e.simulate.colony import Habit, direction, half_axes

_FAR = -99.0
_TRAITS, _TEXTURE_SIDE = 1024, 256
# A cell's traits: its vacuole's place, its granules' shift, its vacuole's size, its density, and its lobes.
_FICKLENESS = np.array([1, 1, 1, 1, 0.4, 0.3, 0.8, 0.8, 0.8, 0.8], "float32")


@dataclass(frozen=True)
class Specimen:
    """Images (H, W) of one moment.

    Attributes:
        labels: The cells' ids.
        matter: The cells' thickness times their density, about 1 in the middle of a grown one.
        organelles: The part of `matter` that vacuoles and granules add or take away.
        rim: 1 on the cells' walls.
    """

    labels: np.ndarray
    matter: np.ndarray
    organelles: np.ndarray
    rim: np.ndarray


class Anatomy:
    """One strain's looks, drawn at random: vacuoles, granules, uneven outlines and how flat it is pressed."""

    def __init__(self, habit: Habit, rng: np.random.Generator):
        self.habit, self.rng, self.radius = habit, rng, habit.diameter / 2
        self.traits = rng.normal(size=(_TRAITS, len(_FICKLENESS))).astype("float32")
        self.rod = habit.aspect > 2
        self.unevenness = rng.uniform(0, 0.035 if habit.budding else 0.01 if self.rod else 0.09)
        self.height = rng.uniform(0.55, 1.3) if habit.budding or self.rod else rng.uniform(0.3, 1.1)
        self.rounding = rng.uniform(0.1, 0.45) * self.radius / np.sqrt(habit.aspect)
        self.gap = rng.uniform(-0.07, 0.03) * self.radius
        self.vacuole = rng.uniform(0.15, 0.65) * (rng.random() < (0.85 if habit.budding else 0.3))
        self.emptiness = rng.uniform(0.25, 1.0) if habit.budding else rng.uniform(-1, 1)
        self.density_spread = rng.uniform(0.02, 0.2 if habit.budding or self.rod else 0.45)
        self.graininess = rng.uniform(0.01, 0.1 if habit.budding or self.rod else 0.25)
        # How far each trait is redrawn in a frame.
        self.restlessness = min(0.03 + 0.2 * rng.random() + 2 * habit.motility, 0.8) * _FICKLENESS
        self.texture = self._grain(0.07) + 0.8 * self._grain(0.2) + 5 * np.maximum(self._grain(0.09) - 1.8, 0)

    def _grain(self, size: float) -> np.ndarray:
        noise = self.rng.standard_normal((_TEXTURE_SIDE,) * 2, "float32")
        smooth = cv2.GaussianBlur(noise, (0, 0), size * self.radius * self.rng.uniform(0.6, 1.4))
        return smooth / smooth.std()

    def specimen(self, cells: np.ndarray, shape: tuple[int, int]) -> Specimen:
        """Cells that overlap are pressed flat where they meet, except at a bud's neck."""
        if not len(cells):
            return Specimen(np.zeros(shape, int), *np.zeros((3, *shape), "float32"))
        self.traits *= np.sqrt(1 - self.restlessness**2)
        self.traits += self.restlessness * self.rng.standard_normal(self.traits.shape, "float32")
        (own, rival), (row, other) = self._depths(cells, shape)
        ids, mothers = cells["id"], cells["mother"]
        neck = (mothers[row] == ids[other]) | (mothers[other] == ids[row])
        contact = np.where(neck, 99, (own - rival) / 2 - self.gap)
        depth = (own + contact - np.hypot(own - contact, self.rounding)) / 2 + 0.15 * self.rounding
        labels = np.where((depth > -0.2) | ((own > 0) & (depth > -0.9)), ids[row], 0)
        short = half_axes(cells)[1].astype("float32")[row]
        inside = np.clip(depth, 0, short)
        thickness = np.sqrt(inside * (2 * short - inside)) * (np.sqrt(self.habit.aspect) / self.radius)
        thickness = self.height * np.tanh(thickness / self.height) / np.tanh(1 / self.height) / self.height
        density = np.exp(self.density_spread * self.traits[ids % _TRAITS, 5].clip(-2, 2))[row]
        organelles = density * self._organelles(thickness, cells, row)
        matter = (density * thickness + organelles) * np.clip(depth + 0.7, 0, 1)
        rim = np.exp(-np.square(np.clip(depth / (0.07 * self.radius), -9, 9)))
        return Specimen(labels, *np.array([matter, organelles, rim], "float32"))

    def _depths(self, cells: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """How far each pixel is inside the nearest cell and the second nearest, and their rows."""
        depths, rows = np.full((2, *shape), _FAR, "float32"), np.zeros((2, *shape), int)
        for row, (cell, long, short) in enumerate(zip(cells, *half_axes(cells), strict=True)):
            reach = 1.15 * long + 0.4 * self.radius
            low, high = (np.clip(cell["centre"] + side, 0, shape).astype(int) for side in (-reach, reach))
            if (high <= low).any():
                continue
            y, x = np.ogrid[low[0] : high[0], low[1] : high[1]]
            local = (x - cell["centre"][1] + 1j * (y - cell["centre"][0])) * np.exp(-1j * cell["angle"])
            depth = self._depth(local.astype("complex64"), long, short, self.traits[cell["id"] % _TRAITS])
            box = np.s_[:, low[0] : high[0], low[1] : high[1]]
            first, second = depth > depths[box]
            for known, new in ((depths[box], depth), (rows[box], row)):
                known[1] = np.where(first, known[0], np.where(second, new, known[1]))
                known[0] = np.where(first, new, known[0])
        return depths, rows

    def _depth(self, local: np.ndarray, long: float, short: float, traits: np.ndarray) -> np.ndarray:
        if self.rod:
            bent = local.imag + 0.06 * traits[6] * local.real**2 / long
            return 0.93 * short - np.hypot(np.maximum(np.abs(local.real) - (long - short), 0), bent)
        distance = np.abs(local) + 1e-6
        unit = local / distance
        lobes = (unit**3 * (complex(*traits[6:8]) + 0.6 * complex(*traits[8:10]) * unit)).real
        return (1 + self.unevenness * lobes) / np.hypot(unit.real / long, unit.imag / short).clip(
            1e-3
        ) - distance

    def _organelles(self, thickness: np.ndarray, cells: np.ndarray, row: np.ndarray) -> np.ndarray:
        """Each cell's granules and vacuole, which turn with it."""
        traits = self.traits[cells["id"] % _TRAITS]
        y, x = np.indices(row.shape) - cells["centre"].T[:, row]
        sine, cosine = direction(cells["angle"]).T[:, row]
        u, v = y * sine + x * cosine, y * cosine - x * sine
        start = 37.0 * (cells["id"][:, None] * [1, 3] % 29) + 0.25 * self.radius * traits[:, 2:4]
        along, across = ((axis + start[row, n]).astype("float32") for n, axis in enumerate((u, v)))
        grain = cv2.remap(self.texture, along, across, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        maturity = np.minimum(cells["radius"] / self.radius, 1.2) ** 1.5
        size = np.clip(self.vacuole * (1 + 0.35 * traits[:, 4]) * maturity, 0, 0.75) * half_axes(cells)[1]
        place = np.tanh(traits[:, :2] * 0.7) * 0.65 * (half_axes(cells)[1] - size)[:, None]
        hollow = np.sqrt(np.maximum(size[row] ** 2 - (u - place[row, 0]) ** 2 - (v - place[row, 1]) ** 2, 0))
        hollow = np.minimum(hollow / self.radius * self.emptiness, 0.7 * thickness)
        return self.graininess * grain * np.minimum(1.5 * thickness, 1) ** 2 - hollow
