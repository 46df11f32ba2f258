"""Nuclei that jostle and divide in a block of tissue, as a confocal microscope sees them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

_BACKGROUND = 10


@dataclass(frozen=True)
class NucleusVideo:
    """Iterating gives each frame's photon counts and labels (Z, H, W), and its newborns' parents by id.

    Attributes:
        depth: The distance between slices, in the widths of a pixel, as all lengths are.
        count: The nuclei at the start.
        step: The standard deviation of their steps along each axis, in diameters.
        cycle: The frames from one division to the next.
        photons: In a voxel of a typical nucleus in the first slice. The last slice has half of that.
        blur: The standard deviation of the point-spread function along z, in diameters.
    """

    frames: int = 20
    shape: tuple[int, int, int] = (24, 160, 160)
    depth: float = 3.0
    count: int = 40
    diameter: float = 22.0
    step: float = 0.08
    cycle: float = 30.0
    photons: float = 60.0
    blur: float = 0.12
    seed: int = 0

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray, dict[int, int]]]:
        rng = np.random.default_rng(self.seed)
        for labels, dye, parents in self._scenes():
            yield self._imaged(dye, rng), labels, parents

    def masks(self) -> Iterator[tuple[np.ndarray, dict[int, int]]]:
        """The same without the images."""
        return ((labels, parents) for labels, _, parents in self._scenes())

    def _scenes(self) -> Iterator[tuple[np.ndarray, np.ndarray, dict[int, int]]]:
        rng, sides = np.random.default_rng(self.seed), np.multiply(self.shape, (self.depth, 1, 1))
        cells = [self._born(n + 1, rng.uniform(0, sides), rng.random(), rng) for n in range(self.count)]
        self._relax(cells, sides, 30)
        for frame in range(self.frames):
            parents: dict[int, int] = {}
            for cell in list(cells):
                cell.centre += rng.normal(0, self.step * self.diameter, 3)
                cell.turn = Rotation.from_rotvec(rng.normal(0, 0.08, 3)) * cell.turn
                cell.age += rng.uniform(0.5, 1.5) / self.cycle
                if cell.age >= 1 and frame:
                    apart, last = 0.4 * self.diameter * cell.turn.apply([1, 0, 0]), cells[-1].name
                    cells += [
                        self._born(last + n, cell.centre + s * apart, 0, rng) for n, s in ((1, 1), (2, -1))
                    ]
                    parents |= {last + 1: cell.name, last + 2: cell.name}
                    cells.remove(cell)
            self._relax(cells, sides, 3)
            yield *self._painted(cells), parents

    def _born(self, name: int, centre: np.ndarray, age: float, rng: np.random.Generator) -> _Nucleus:
        axes = np.sort(np.exp(rng.normal(0, 0.15, 3)))[::-1]
        axes *= self.diameter / 2 * np.exp(rng.normal(0, 0.05)) / np.cbrt(axes.prod())
        chromatin = ndimage.gaussian_filter(rng.normal(size=(16,) * 3), 1, mode="wrap")
        dye = np.exp(rng.normal(0, 0.25) + 0.25 * chromatin / chromatin.std())
        return _Nucleus(name, centre, age, axes, Rotation.random(rng=rng), dye)

    def _relax(self, cells: list[_Nucleus], sides: np.ndarray, rounds: int) -> None:
        """Push apart those that overlap, until they about touch."""
        centre, radius = (
            np.array([cell.centre for cell in cells]),
            np.array([cell.radii.mean() for cell in cells]),
        )
        for _ in range(rounds):
            one, other = cKDTree(centre).query_pairs(2 * radius.max(), output_type="ndarray").T
            apart = centre[one] - centre[other]
            excess = ((radius[one] + radius[other]) / np.linalg.norm(apart, axis=1) - 1).clip(0, 2)
            np.add.at(centre, np.r_[one, other], 0.4 * np.r_[apart, -apart] * np.tile(excess, 2)[:, None])
            centre = centre.clip(0, sides - 1)
        for cell, place in zip(cells, centre, strict=True):
            cell.centre = place

    def _painted(self, cells: list[_Nucleus]) -> tuple[np.ndarray, np.ndarray]:
        labels, dye = np.zeros(self.shape, "uint16"), np.zeros(self.shape, "float32")
        nearest, voxel = np.ones(self.shape, "float32"), np.array([self.depth, 1, 1])
        for cell in cells:
            low, high = (((cell.centre + s * cell.radii[0]) / voxel).clip(0).astype(int) for s in (-1, 1))
            box = tuple(map(slice, low, np.minimum(high + 2, self.shape), strict=True))
            own = (
                (np.moveaxis(np.mgrid[box], 0, -1) * voxel - cell.centre) @ cell.turn.as_matrix() / cell.radii
            )
            distance = np.square(own).sum(axis=-1)
            inside = distance < nearest[box]
            nearest[box][inside], labels[box][inside] = distance[inside], cell.name
            dye[box][inside] = ndimage.map_coordinates(cell.dye, 7.5 * (own[inside].T + 1), order=1)
        return labels, dye

    def _imaged(self, dye: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        widths = np.array([self.blur * self.diameter / self.depth, 1, 1])
        haze = ndimage.gaussian_filter(dye, widths * (3, 4, 4))
        light = (0.8 * ndimage.gaussian_filter(dye, widths) + 0.2 * haze) * self.photons
        return rng.poisson(_BACKGROUND + light * np.geomspace(1, 0.5, len(dye))[:, None, None]).astype(
            "uint16"
        )


@dataclass(eq=False)
class _Nucleus:
    name: int
    centre: np.ndarray
    age: float
    axes: np.ndarray
    turn: Rotation
    dye: np.ndarray

    @property
    def radii(self) -> np.ndarray:
        """Its volume doubles in a cycle."""
        return self.axes * 2 ** ((self.age - 0.5) / 3)
