"""The adaptive particle representation (APR) of an image or a volume (Cheeseman et al., 2018).

The local intensity scale is constant: the allowed error is the same everywhere, so tiles agree. Where the
paper leaves a choice, such as at the borders, we make that of its authors' library, pyapr.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Self

import numpy as np

# The share of the spline's impulse response that is dropped at a border.
_TOLERANCE = 1e-4
# How many steps of the recursive filter one matrix product takes.
_BLOCK = 32


@dataclass(frozen=True)
class APR:
    """Square or cubic particle cells, from the largest to the smallest and then in the pixels' order.

    Attributes:
        index: Each pixel's particle, in the image's shape.
        intensity: (N,): the mean of each cell.
        level: (N,): the log2 of each cell's side. The paper counts the other way, from the whole image.
    """

    index: np.ndarray
    intensity: np.ndarray
    level: np.ndarray

    @classmethod
    def from_image(cls, image: np.ndarray, error: float, smoothing: float) -> Self:
        """The representation of an image (H, W) or a volume (D, H, W).

        Args:
            image: Its pixels.
            error: By how much the smoothed image may vary within a cell.
            smoothing: The weight of smoothness in the spline from which gradients are taken, or 0.
        """
        image = np.asarray(image, "float32")
        squared_gradient = _squared_gradient(spline_coefficients(image, smoothing))
        return cls(*_sample(image, _pulling_scheme(_local_particle_cells(squared_gradient, error))))


def spline_coefficients(image: np.ndarray, smoothing: float) -> np.ndarray:
    """The coefficients of the cubic smoothing B-spline of an image that is mirrored at its borders.

    Each axis is filtered forwards and backwards (Unser et al., 1993), which together gives

        1 / ((z + 4 + 1/z) / 6 + smoothing (z - 2 + 1/z)^2).
    """
    coefficients = np.array(image, "float32", order="C")
    for axis, length in enumerate(image.shape):
        if smoothing > 0 and length > 2:
            first, last, step = _spline_filter(smoothing, length)
            # A view, whose rows are the steps along the axis.
            lines = np.moveaxis(coefficients, axis, -2)
            end = last @ lines[..., ::-1, :][..., : last.shape[1], :]
            _recurse(lines, first @ lines[..., : first.shape[1], :], step)
            _recurse(lines[..., ::-1, :], end, step)
    return coefficients


@lru_cache(maxsize=32)
def _spline_filter(smoothing: float, length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The matrices for the first two values of the forward pass, those of the backward pass, and a block."""
    roots = np.roots(np.array([0, 1, 4, 1, 0]) / 6 + smoothing * np.array([1, -4, 6, -4, 1]))
    poles = roots[np.abs(roots) < 1]
    feedback = np.poly(poles).real
    reach = max(2, int(np.ceil(np.log(_TOLERANCE) / np.log(np.abs(poles).max()))))
    size = max(_BLOCK, 3 * reach)
    causal = feedback.sum() * np.convolve(*poles[:, None] ** np.arange(size))[:size].real
    symmetric = np.correlate(causal, causal, "full")[size - 1 :]

    # A line that is shorter than the reach is mirrored once, and then held constant.
    position = np.arange(1 - reach, reach)
    mirror = np.minimum(np.abs(position), length - 1)[:, None] == np.arange(min(reach, length))
    lag = np.arange(2)[:, None] - position
    first, last = np.where(lag < 0, 0, causal[lag]) @ mirror, symmetric[np.abs(lag)] @ mirror

    inputs = np.tril(causal[np.subtract.outer(np.arange(_BLOCK), np.arange(_BLOCK))])
    # The two outputs before a block act as additions to its first two inputs.
    carried = -np.array([[feedback[2], feedback[1]], [0, feedback[2]]]) / feedback.sum()
    step = np.c_[inputs[:, :2] @ carried, inputs]
    return first.astype("float32"), last.astype("float32"), step.astype("float32")


def _recurse(lines: np.ndarray, first: np.ndarray, step: np.ndarray) -> None:
    """One pass of the recursive filter down the rows, in place, from its first two values."""
    lines[..., :2, :] = first
    for start in range(0, lines.shape[-2] - 2, _BLOCK):
        block = lines[..., start : start + _BLOCK + 2, :]
        rows = block.shape[-2]
        block[..., 2:, :] = step[: rows - 2, :rows] @ block


def _squared_gradient(coefficients: np.ndarray) -> np.ndarray:
    """From central differences, with the border's value repeated beyond it."""
    total, difference = np.zeros_like(coefficients), np.empty_like(coefficients)
    for axis in np.flatnonzero(np.array(coefficients.shape) > 1):
        values, out = coefficients.swapaxes(0, axis), difference.swapaxes(0, axis)
        np.subtract(values[2:], values[:-2], out=out[1:-1])
        out[0], out[-1] = values[1] - values[0], values[-1] - values[-2]
        total += np.square(difference, out=difference)
    total /= 4
    return total


def _local_particle_cells(squared_gradient: np.ndarray, error: float) -> list[np.ndarray]:
    """For each level from 1, the cells that are no smaller than the local resolution estimate in them.

    That estimate is error / |gradient|. Pixels need no entry, because they can't be divided.
    """
    # The whole image is always divided twice.
    depth = (max(squared_gradient.shape) - 1).bit_length()
    cells = []
    for level in range(1, depth - 1):
        squared_gradient = _halve(squared_gradient, np.maximum)
        cells.append(squared_gradient >= (error / 2**level) ** 2)
    return cells


def _pulling_scheme(local_cells: list[np.ndarray]) -> list[np.ndarray]:
    """For each level from 1, the cells that the optimal valid particle cell set divides.

    These are the local particle cells, and the parents of those one level finer with all their neighbours.
    """
    pulled = [cells | _with_neighbours(_halve(finer, np.maximum)) for finer, cells in pairwise(local_cells)]
    return local_cells[:1] + pulled


def _sample(image: np.ndarray, divided: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `APR`. A particle's cell is undivided, and its parent is divided."""
    means = [image]
    for _ in divided:
        means.append(_halve(means[-1], np.add) / 2**image.ndim)
    # A cell that has no particle yet is marked -1.
    index, count, intensities = np.full(means[-1].shape, -1, "int32"), 0, []
    for level in reversed(range(len(means))):
        free = index < 0
        cells = np.flatnonzero(free & ~divided[level - 1] if level else free)
        index.put(cells, np.arange(count, count := count + len(cells), dtype="int32"))
        intensities.append(means[level].take(cells))
        if level:
            index = _double(index, means[level - 1].shape)
    levels = np.arange(len(means))[::-1].repeat([len(values) for values in intensities])
    return index, np.concatenate(intensities), levels


def _halve(cells: np.ndarray, combine: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    """The parents of cells. On an odd side the last cell is its own sibling."""
    for axis in range(cells.ndim):
        cells = cells.swapaxes(0, axis)
        even, odd = cells[::2], cells[1::2]
        cells = combine(even, odd if len(odd) == len(even) else np.concatenate([odd, even[-1:]]))
        cells = cells.swapaxes(0, axis)
    return cells


def _double(cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The children of cells, as far as they lie within `shape`."""
    for axis in reversed(range(cells.ndim)):
        cells = cells.take(np.arange(shape[axis]) // 2, axis)
    return cells


def _with_neighbours(cells: np.ndarray) -> np.ndarray:
    """Binary dilation by a cube of side 3, which is several times slower in scipy.ndimage."""
    grown = cells.copy()
    for axis in range(cells.ndim):
        along = grown.swapaxes(0, axis)
        along[1:] |= along[:-1]
        along[:-1] |= along[1:]
    return grown
