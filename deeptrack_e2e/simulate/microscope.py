"""How transmitted and fluorescent light show a specimen, with the faults of real recordings."""

import cv2
import numpy as np
from scipy import fft

from deeptrack_e2e.simulate.anatomy import Specimen

CONTRASTS = ("phase", "brightfield", "dic", "fluorescence")


class Microscope:
    """One random set-up of a kind of `contrast`, for cells of `radius` pixels among `walls`."""

    def __init__(
        self,
        contrast: str,
        shape: tuple[int, int],
        radius: float,
        walls: np.ndarray,
        rng: np.random.Generator,
        dirt: float = 0.0,
    ):
        self.contrast, self.shape, self.radius, self.rng = contrast, shape, radius, rng
        self.blur = max(0.4, radius * rng.uniform(0.025, 0.11))
        self.halo = self.blur + radius * np.exp(rng.uniform(np.log(0.06), np.log(0.45)))
        self.strength = np.exp(rng.uniform(np.log(0.3), np.log(1.6)))
        self.rim = rng.uniform(-0.1, 0.3) * (rng.random() < 0.6)
        self.defocus = rng.choice([-1, 1]) * rng.uniform(0.03, 0.18) ** 2
        self.mix = rng.random(5)
        self.shear = np.exp(2j * np.pi * rng.random())
        self.noise = np.exp(rng.uniform(np.log(0.015), np.log(0.6 if contrast == "fluorescence" else 0.35)))
        self.grain = rng.choice([0.01, 0.6, 1.0, 1.6], p=[0.55, 0.25, 0.15, 0.05])
        self.light = 1 + self._cloud(3) * 0.3 * rng.random() ** 3 + self._cloud(24) * 0.05 * rng.random() ** 2
        self.fixtures = self._walls(walls) + self._dirt(dirt)
        self.dust = self._dust()

    def image(self, specimen: Specimen) -> np.ndarray:
        """A frame (H, W), whose background is about 1."""
        matter = specimen.matter + self.rim * specimen.rim + self.fixtures
        self.defocus *= np.exp(self.rng.normal(0, 0.05))
        clean = getattr(self, f"_{self.contrast}")(matter, specimen)
        cells = specimen.labels > 0
        depth = max(float(clean[cells].std()) if cells.any() else 0, 0.5 * float(clean.std()), 0.02)
        depth = max(depth, 0.5 * float(np.abs(clean[cells] - 1).mean())) if cells.any() else depth
        noise = blurred(self.rng.standard_normal(self.shape, "float32"), float(self.grain))
        noise *= (
            self.noise
            * depth
            / noise.std()
            / max(self.grain, 1)
            * np.sqrt(0.5 + 0.5 * np.abs(clean) / (1 + depth))
        )
        return clean + depth * (self.dust + 3 * (self.light - 1)) + (clean - 1) * (self.light - 1) + noise

    def _phase(self, matter: np.ndarray, specimen: Specimen) -> np.ndarray:
        """The phase ring also shifts the coarse detail, which gives the halo and the shade-off."""
        sharp = blurred(matter, self.blur)
        coarse = (0.55 + 0.45 * self.mix[0]) * blurred(matter, self.halo)
        coarse += 0.45 * (1 - self.mix[0]) * blurred(matter, 3 * self.halo)
        relief = coarse - sharp
        if self.mix[1] < 0.25:
            # Thick cells wrap the phase.
            wave = np.exp(1j * matter * (0.8 + 1.4 * self.strength))
            direct = blurred(wave.real, self.halo) + 1j * blurred(wave.imag, self.halo)
            return blurred(np.abs((wave - direct) * (1.5 + 2 * self.mix[2]) + 1j * direct) ** 2, self.blur)
        amplitude = 1 + 9 * self.strength * relief * np.where(relief < 0, 0.1 + 0.6 * self.mix[2] ** 2, 1)
        light = np.where(amplitude < 0, 0.3 * self.mix[3] ** 2, 1) * amplitude**2
        vacuoles = blurred(np.tanh(-4 * specimen.organelles), self.blur)
        return blurred(light, 0.7 * self.blur) + vacuoles * self.mix[4] * 1.5 * self.strength

    def _brightfield(self, matter: np.ndarray, specimen: Specimen) -> np.ndarray:
        """Out of focus, a cell bends light into a bright and a dark ring."""
        margin = int(self.radius / 2) + 2
        wave = np.exp(np.pad(matter, margin, "edge") * (2.5j * self.strength - 0.25 * self.mix[0] ** 2))
        squared = sum(np.ix_(*(fft.fftfreq(side) ** 2 for side in wave.shape)))
        transfer = np.exp(squared * (-20j * self.defocus * self.radius**2 - 6 * self.blur**2))
        light = np.abs(fft.ifft2(fft.fft2(wave.astype("complex64")) * transfer.astype("complex64"))) ** 2
        light = blurred(light[margin:-margin, margin:-margin], 0.8 * self.blur)
        tilt = self._slope(matter) * self.mix[1] ** 3 * 0.3
        return light + tilt - 0.15 * self.mix[2] ** 2 * blurred(specimen.rim, self.blur)

    def _dic(self, matter: np.ndarray, specimen: Specimen) -> np.ndarray:
        return 1 + self.strength * self._slope(matter) + 0.5 * (self._brightfield(matter, specimen) - 1)

    def _fluorescence(self, matter: np.ndarray, specimen: Specimen) -> np.ndarray:
        dye = specimen.matter + 0.15 * np.abs(self.fixtures)
        if self.mix[0] < 0.15:
            dye = dye * self.mix[1] * 0.6 + specimen.rim
        light = blurred(dye, self.blur * (1 + self.mix[2])) + self.mix[3] * 0.7 * blurred(dye, 3 * self.halo)
        # A stain that absorbs, or a picture that was inverted.
        return np.exp(-light) if self.mix[4] < 0.1 else 1 + light

    def _slope(self, matter: np.ndarray) -> np.ndarray:
        down, right = np.gradient(blurred(matter, self.blur))
        return 0.3 * self.radius * (down * self.shear.imag + right * self.shear.real)

    def _cloud(self, cells: int) -> np.ndarray:
        knots = self.rng.standard_normal([2 + cells * side // 512 for side in self.shape], "float32")
        return cv2.resize(knots, self.shape[::-1], interpolation=cv2.INTER_CUBIC)

    def _walls(self, walls: np.ndarray) -> np.ndarray:
        """Chip walls and pillars, with rounded corners."""
        slabs, grid = np.zeros(self.shape, "float32"), np.ogrid[: self.shape[0], : self.shape[1]]
        corner, slope = self.radius * self.rng.uniform((0.1, 0.05), (0.6, 0.5))
        for centre, half in walls:
            y, x = (np.abs(grid[n] - centre[n]) - half[n] + corner for n in (0, 1))
            depth = corner - np.hypot(np.maximum(y, 0), np.maximum(x, 0)) - np.minimum(np.maximum(y, x), 0)
            slabs = np.maximum(slabs, np.clip(depth / slope, 0, 1))
        return slabs * self.rng.uniform(0.3, 1.2) * self.rng.choice([-1, 1], p=[0.3, 0.7])

    def _dirt(self, least: float) -> np.ndarray:
        """Specks, clumps of them, and fibres."""
        rng, dirt = self.rng, np.zeros(self.shape, "float32")
        for _ in range(rng.poisson(dirt.size / self.radius**2 * 0.04 * max(rng.random() ** 2, least))):
            place, strength = rng.uniform(0, self.shape[::-1]), [rng.uniform(-0.2, 0.7)]
            spread = self.radius * rng.uniform(0.1, 0.5, 2)
            pieces = (place + rng.normal(0, spread, (rng.choice([1, 1, 4, 12]), 2))).astype("int32")
            if rng.random() < 0.1:
                cv2.polylines(dirt, [(4 * pieces[:4] - 3 * place).astype("int32")], False, strength)
            for piece in pieces.tolist():
                cv2.circle(dirt, piece, int(self.radius * rng.uniform(0.03, 0.2)), strength, -1)
        return blurred(dirt, 0.6)

    def _dust(self) -> np.ndarray:
        """Shadows and rings of dust in the light's path."""
        rng, specks = self.rng, np.zeros(self.shape, "float32")
        count = rng.poisson(specks.size / self.radius**2 * 0.08 * rng.random() ** 2)
        specks.flat[rng.integers(specks.size, size=count)] = rng.exponential(0.7, count)
        size = self.radius * rng.uniform(0.1, 0.4)
        return (rng.random() * blurred(specks, 1.4 * size) - blurred(specks, size)) * 10 * size**2


def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur. A wide one is done on a smaller copy, which is much quicker."""
    image = np.ascontiguousarray(image, "float32")
    if sigma < 8:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    small = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return cv2.resize(blurred(small, sigma / 4), image.shape[::-1])
