"""Still images of cells of many kinds under many microscopes, with their labels."""

import cv2
import numpy as np

from deeptrack_e2e.preprocessing.rescaling import depths, maximum_by
from deeptrack_e2e.simulate import layouts
from deeptrack_e2e.simulate.anatomy import Specimen
from deeptrack_e2e.simulate.artefacts import smooth_field
from deeptrack_e2e.simulate.cells import chip_walls
from deeptrack_e2e.simulate.microscope import Microscope, blurred
from deeptrack_e2e.simulate.profiles import Rng, log_uniform

_CONTRASTS = ("halo", "phase", "brightfield", "relief", "dye", "membrane", "arbitrary")
# Each kind's layout, and how often it is seen in each of the contrasts.
KINDS = {
    "compact": (layouts.compact, (0.06, 0.06, 0.1, 0.06, 0.6, 0.03, 0.09)),
    "spread": (layouts.spread, (0.33, 0.05, 0.1, 0.22, 0.22, 0.02, 0.06)),
    "loose rods": (layouts.loose_rods, (0.55, 0.05, 0.12, 0.06, 0.15, 0.04, 0.03)),
    "packed rods": (layouts.packed_rods, (0.65, 0.03, 0.1, 0.05, 0.11, 0.04, 0.02)),
    "grown rods": (layouts.grown_rods, (0.7, 0.03, 0.1, 0.05, 0.08, 0.02, 0.02)),
    "sheet": (layouts.sheet, (0.17, 0.05, 0.08, 0.17, 0.15, 0.33, 0.05)),
}
DIAMETER = 36.0


def culture(rng: Rng, kind: str, side: int = 288) -> tuple[np.ndarray, np.ndarray]:
    """A square image of one of the `KINDS` of cells, about `DIAMETER` pixels wide, and its labels."""
    layout, shares = KINDS[kind]
    labels, contrast = layout(rng, side, DIAMETER), str(rng.choice(_CONTRASTS, p=shares))
    walls = chip_walls(int(rng.choice([0, 0, 0, 0, 1, 3])), side, DIAMETER, rng)
    for centre, half in walls:
        (top, left), (bottom, right) = np.clip([centre - half, centre + half], 0, side).astype(int)
        labels[np.isin(labels, labels[top:bottom, left:right])] = 0
    specimen, radius = _specimen(rng, labels, kind, contrast)
    return _Bench(contrast, labels.shape, radius, walls, rng, "rods" in kind).image(specimen), labels


def empty_field(rng: Rng, side: int = 288) -> np.ndarray:
    """What a microscope shows where there is no cell: walls, dirt, uneven light, or only noise."""
    nothing = np.zeros((side, side), "float32")
    if rng.random() < 0.55:
        grain = log_uniform(rng, 0.5, 7) if rng.random() < 0.75 else 0.01
        return blurred(rng.standard_normal(nothing.shape, "float32"), grain)
    walls = chip_walls(int(rng.choice([0, 0, 2])), side, DIAMETER, rng)
    bench = _Bench(str(rng.choice(_CONTRASTS[:5])), nothing.shape, log_uniform(rng, 6, 18), walls, rng, False)
    bench.noise = log_uniform(rng, 0.2, 3)
    return bench.image(Specimen(nothing.astype(int), nothing, nothing, nothing))


def noise_field(rng: Rng, side: int = 224) -> np.ndarray:
    """Noise that optics, a filter or a codec has blurred into blotches."""
    shape = (side, side)
    blotches = blurred(rng.standard_normal(shape, "float32"), log_uniform(rng, 0.7, 7))
    return blotches / blotches.std() + rng.standard_normal(shape, "float32") * rng.choice([0, 0, 0.1, 0.4])


def grainy_culture(rng: Rng, side: int = 288) -> tuple[np.ndarray, np.ndarray]:
    """A few nuclei, often mottled, on a ground of fluorescent granules; and their labels."""
    labels = layouts.compact(rng, side, DIAMETER)
    labels *= (labels <= rng.integers(2, 16)).astype("int32")
    size = log_uniform(rng, 0.8, 2.6)
    patchy = np.exp(smooth_field(rng, side, rng.uniform(10, 40)) * rng.uniform(0, 0.5))
    ground = _granules(rng, side, size, log_uniform(rng, 0.01, 0.2)) * patchy
    mottled, share = _granules(rng, side, size, 0.15), rng.random()
    nuclei = blurred(labels > 0, size) * (1 - share + share * mottled / mottled.mean())
    return nuclei + ground / np.quantile(ground, 0.99) * rng.uniform(0.15, 0.65), labels


def yolk(rng: Rng, nuclei: int, side: int = 224) -> tuple[np.ndarray, np.ndarray]:
    """Bright, lumpy chromatin on a ground that is all granules, each as large as a lump; and its labels."""
    labels = layouts.compact(rng, side, DIAMETER)
    labels *= (labels <= nuclei).astype("int32")
    size = rng.uniform(1.4, 3.2)
    ground = sum(_granules(rng, side, size * scale, log_uniform(rng, 0.03, 0.3)) for scale in (0.7, 1.2))
    ground *= np.exp(smooth_field(rng, side, rng.uniform(12, 45)) * rng.uniform(0.1, 0.45))
    ground = (ground / np.quantile(ground, 0.99)) ** rng.uniform(1, 2)
    lumps = _granules(rng, side, size, 0.2)
    chromatin = blurred(labels > 0, size) * (0.2 + lumps / lumps.mean())
    return np.minimum(chromatin + ground * rng.uniform(0.25, 0.75), rng.uniform(1.2, 3)), labels


def _granules(rng: Rng, side: int, size: float, density: float) -> np.ndarray:
    places = rng.random((side, side)) < density / size**2
    return blurred(places * rng.lognormal(0, 0.5, places.shape), size) * 6 * size**2


def _specimen(rng: Rng, labels: np.ndarray, kind: str, contrast: str) -> tuple[Specimen, float]:
    """What the cells are made of, and their typical half width."""
    depth, inside, rod = depths(labels), labels > 0, "rods" in kind
    half = np.maximum(maximum_by(labels, depth, labels.max() + 1), 1)
    radius = max(float(np.median(half[labels[inside]])), 4) if inside.any() else DIAMETER / 2
    level = blurred(depth / half[labels], 0.8)
    if kind in ("spread", "sheet") and rng.random() < 0.85:
        lamella = rng.uniform(0.12, 0.7)
        body = blurred(level, 0.2 * radius) ** rng.uniform(1, 2.5)
        thickness = lamella * np.tanh(depth / rng.uniform(0.7, 3)) + (1 - lamella) * body * inside
        # A cell that has not spread is thick.
        area = np.bincount(labels.ravel())
        balls = (area < 4 * half**2) & (area < 0.4 * DIAMETER**2) & (kind == "spread")
        thickness = np.where(balls[labels], 2 * np.sqrt(level * (2 - level)) * inside, thickness)
    else:
        flatness = rng.uniform(0.3, 1.5 if rod else 3)
        thickness = np.tanh(flatness * np.sqrt(np.maximum(level * (2 - level), 0))) / np.tanh(flatness)
        thickness *= inside
    if rod:
        thickness = _fused(rng, thickness, inside, radius)
    spread = rng.choice([0.1, 0.25, 0.5, 0.85]) if contrast in ("dye", "membrane") else 0.2 * rng.random()
    density = np.exp(spread * rng.normal(size=len(half)).clip(-1.6, 1.6) * (0.5 if rod else 1))[labels]
    organelles = density * thickness * _organelles(rng, labels, depth, half, radius, kind)
    rim = np.exp(-np.square(depth / rng.uniform(1, 2.5))) * inside
    matter = np.maximum(density * thickness + organelles, 0)
    return Specimen(labels, *np.array([matter, organelles, rim], "float32")), radius


def _fused(rng: Rng, thickness: np.ndarray, inside: np.ndarray, radius: float) -> np.ndarray:
    """Rods that press on each other leave only a shallow groove between them."""
    level = np.minimum(depths(inside.astype("int32")) / radius, 1)
    share = rng.uniform(0, 0.5)
    return (1 - share) * thickness + share * np.sqrt(level * (2 - level))


def _organelles(
    rng: Rng, labels: np.ndarray, depth: np.ndarray, half: np.ndarray, radius: float, kind: str
) -> np.ndarray:
    """Texture, granules, vacuoles and nuclei, as a share of the cell's own density."""
    side, rod = len(labels), "rods" in kind
    fine, coarse = (smooth_field(rng, side, log_uniform(rng, *span)) for span in ((1.5, 4), (4, 12)))
    texture = (fine * rng.random() + coarse * rng.random()) * log_uniform(rng, 0.03, 0.15 if rod else 0.45)
    granules = np.maximum(smooth_field(rng, side, rng.uniform(2.5, 7)) - rng.uniform(0.8, 1.8), 0)
    texture += granules * rng.normal(0, 0.25 if rod else 0.9)
    if kind == "compact" and rng.random() < 0.12:
        # Only foci are labelled.
        return np.exp(0.7 * smooth_field(rng, side, rng.uniform(3, 6))) - 1
    if rod or rng.random() < (0.8 if kind == "compact" else 0.2):
        return texture
    nuclei = np.zeros(labels.shape, "float32")
    y, x = np.nonzero((depth == half[labels]) & (labels > 0))
    for name, row in zip(*np.unique(labels[y, x], return_index=True), strict=True):
        axes = (half[name] * rng.uniform((0.5, 0.4), (0.9, 0.65))).astype(int).tolist()
        centre = (np.array([x[row], y[row]]) + rng.normal(0, 0.1 * radius, 2)).astype(int).tolist()
        cv2.ellipse(nuclei, centre, axes, rng.uniform(0, 180), 0, 360, (1,), -1)
    nucleoli = np.maximum(smooth_field(rng, side, 4) - 0.9, 0) * rng.uniform(0, 1.5)
    nuclei = blurred(nuclei, 1)
    return texture * (1 - 0.6 * nuclei) + nuclei * (rng.uniform(-0.7, 0.3) + nucleoli)


class _Bench(Microscope):
    """More kinds of contrast, and the blur of cells that are hardly wider than a wavelength."""

    def __init__(
        self, contrast: str, shape: tuple[int, ...], radius: float, walls: np.ndarray, rng: Rng, tiny: bool
    ):
        super().__init__(contrast, (shape[0], shape[1]), radius, walls, rng)
        self.blur = radius * rng.uniform(0.1, 0.32) if tiny else log_uniform(rng, 0.5, 1.8)
        self.tiny, self.halo = tiny, self.halo + self.blur
        self.noise = log_uniform(rng, 0.015, 0.25)

    def _halo(self, matter: np.ndarray, specimen: Specimen) -> np.ndarray:
        """Phase contrast of thin objects: dark, paler in a crowd, and in a bright halo."""
        rng = self.rng
        reach = self.radius * (log_uniform(rng, 0.7, 3) if self.tiny else log_uniform(rng, 0.15, 0.8))
        around = rng.uniform(0.25, 0.65) * blurred(matter, reach) + rng.uniform(0.25, 0.6) * blurred(
            matter, 3 * reach
        )
        shift = (around - blurred(matter, self.blur)) * log_uniform(rng, 0.5, 2.2)
        light = (1 + np.maximum(shift, -1.6)) ** 2 if rng.random() < 0.5 else np.exp(1.5 * shift)
        if not self.tiny:
            light += blurred(np.maximum(matter - 1.2, 0), self.blur) * rng.uniform(0, 4)
            ruffles = specimen.rim * np.maximum(self._field(0.7 * self.radius), 0)
            light += blurred(ruffles, self.blur) * rng.normal(0, 0.5)
        return np.tanh(light / 3) * 3

    def _relief(self, matter: np.ndarray, specimen: Specimen) -> np.ndarray:
        """DIC in focus."""
        return 1 + self._slope(matter) + self.rng.normal(0, 0.08) * blurred(matter, self.blur)

    def _dye(self, matter: np.ndarray, specimen: Specimen) -> np.ndarray:
        """Fluorescence or an absorbing stain, over a ground that may be hazy or grainy."""
        rng = self.rng
        light = blurred(specimen.matter, self.blur * (1 + 1.5 * rng.random() ** 3 * (not self.tiny)))
        light += rng.uniform(0, 0.8) * blurred(specimen.matter, self.radius * rng.uniform(0.4, 2))
        typical = np.median(light[specimen.labels > 0]) if specimen.labels.any() else 0
        if rng.random() < 0.3 and not self.tiny:
            grains = np.maximum(self._field(rng.uniform(2.5, 6)) + 0.5 * self._field(15) + 0.5, 0) ** 1.5
            light += grains * typical * rng.uniform(0.03, 0.17)
        if rng.random() < 0.3:
            light += self._field(self.radius * rng.uniform(2, 6)) * typical * rng.uniform(0, 0.2)
        light += 0.1 * np.abs(self.fixtures)
        return np.exp(-light) if rng.random() < 0.12 else 1 + light

    def _membrane(self, matter: np.ndarray, specimen: Specimen) -> np.ndarray:
        """Stained membranes or junctions, brighter in some places than in others."""
        rim = specimen.rim * np.exp(self._field(self.radius) * self.rng.uniform(0.1, 0.5))
        light = blurred(rim + specimen.matter * 0.35 * self.rng.random() ** 2, self.blur)
        return np.exp(-light) if self.rng.random() < 0.2 else 1 + light

    def _arbitrary(self, matter: np.ndarray, specimen: Specimen) -> np.ndarray:
        """No real microscope: any mixture of the cues, so that the network relies on none."""
        body = blurred(matter, self.blur)
        cues = [body, body - blurred(matter, self.halo), self._slope(matter)]
        cues += [blurred(part, self.blur) for part in (specimen.rim, specimen.organelles)]
        return 1 + np.sum([0.1 * self.rng.normal() * cue / (cue.std() + 1e-3) for cue in cues], axis=0)

    def _field(self, length: float) -> np.ndarray:
        return smooth_field(self.rng, self.shape[0], length)
