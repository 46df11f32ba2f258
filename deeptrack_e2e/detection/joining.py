"""Joins the cells that a 2D segmenter finds in each slice into cells in 3D.

Following overlaps from slice to slice would chain nuclei that lie on each other, and break at every slice
that was missed or cut in two. So the sections are first turned into one coarse relief, which is high inside
large and bright ones. Its basins are the cells, and the sections are shared out among them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from skimage.morphology import reconstruction
from skimage.segmentation import watershed

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.edges import components
from deeptrack_e2e.data.masks import Mask
from deeptrack_e2e.preprocessing.rescaling import depths, maximum_by, typical_diameter

# The relief has this many points across a cell, and is smoothed over this share of one.
_ACROSS, _SMOOTHING = 8, 0.1
# Two peaks are two cells if the pass between them is below this share of the lower.
_PASS = 0.92
# A section is cut between basins that each have this share of it.
_SHARE = 0.2
# Basins are one cell if this share of the smaller lies in sections that they have in common.
_COMMON = 0.6
# Cells that are this many slices thick can be told from a missed slice between two.
_THICK = 3.5
# A cell ends where its light falls to this share: beyond that it is only out of focus.
_IN_FOCUS = 0.5
# Of the typical volume.
_CRUMB = 0.04


@dataclass(frozen=True)
class Joined:
    """The cells of a volume, as the sections of each slice.

    Attributes:
        parts: Masks, each with its slice as `front`, and `cell`, the number from 1 of each one's cell.
        score: By that number, the probability that it is a cell.
    """

    shape: tuple[int, ...]
    parts: list[Mask]
    cell: np.ndarray
    score: np.ndarray

    def planes(self) -> Iterator[np.ndarray]:
        """The labels in each slice."""
        depth = np.array([part.front for part in self.parts])
        for z in range(self.shape[0]):
            plane = np.zeros(self.shape[1:], np.int32)
            for row in np.flatnonzero(depth == z)[::-1]:
                plane[self.parts[row].box][self.parts[row].pixels] = self.cell[row]
            yield plane


def joined(sections: Detections, shape: tuple[int, ...], trim: bool) -> Joined:
    """From sections with masks and perhaps intensities, whose `frame` is their slice.

    Args:
        trim: Whether to drop those at a cell's ends that are out of focus.
    """
    if not len(sections):
        return Joined(shape, [], np.empty(0, int), np.zeros(1))
    assert sections.masks is not None
    masks, light = list(map(Mask.unpack, sections.masks)), _light(sections)
    diameter = typical_diameter(sections.measurements["area"])
    step = max(int(diameter / _ACROSS), 1)
    relief = _relief(masks, sections.frame, light * sections.score, shape, step)
    thickness = _thickness(relief > 0)
    basins = _basins(relief, thickness, diameter / step)
    parts, section, basin = _shared_out(masks, sections.frame, basins, step)
    if not parts:
        return joined(sections[section], shape, trim)
    area = np.array([np.count_nonzero(part.pixels) for part in parts])
    cell = _reunited(section, basin, area)
    kept = _in_focus(cell, sections.frame[section], light[section], area) if trim else area > 0
    volume = np.bincount(cell, area * kept)
    kept &= volume[cell] > _CRUMB * np.quantile(volume, 0.5, weights=volume, method="inverted_cdf")
    cell = np.unique(cell[kept], return_inverse=True)[1] + 1
    weight = area[kept] * light[section[kept]]
    score = np.bincount(cell, weight * sections.score[section[kept]]) / (np.bincount(cell, weight) + 1e-9)
    return Joined(shape, *_without_gaps([parts[row] for row in np.flatnonzero(kept)], cell), score)


def _light(sections: Detections) -> np.ndarray:
    """Each section's contrast over the typical, or 1 unless cells are brighter than their surroundings."""
    if "intensity" not in sections.measurements:
        return np.ones(len(sections))
    excess = sections.measurements["intensity"] - sections.measurements["background"]
    if np.mean(excess > 0) < 0.8:
        return np.ones(len(sections))
    return np.nan_to_num(excess / np.median(excess[excess > 0]), nan=1).clip(min=0.02)


def _relief(
    masks: list[Mask], depth: np.ndarray, weight: np.ndarray, shape: tuple[int, ...], step: int
) -> np.ndarray:
    """At every `step`th pixel: how far it is inside its section, times that section's weight."""
    relief = np.zeros((shape[0], *(-(-side // step) for side in shape[1:])), np.float32)
    for mask, z, factor in zip(masks, depth, weight, strict=True):
        inside = depths(np.pad(mask.pixels, 1))[1:-1, 1:-1][
            -mask.top % step :: step, -mask.left % step :: step
        ]
        relief[z][Mask(-(-mask.top // step), -(-mask.left // step), inside).box] += factor * inside
    return relief


def _thickness(inside: np.ndarray) -> float:
    """A typical cell's, in slices. It is measured, since a file may not state how far apart they are."""
    ends = np.diff(np.moveaxis(inside, 0, -1).view(np.int8), prepend=np.int8(0), append=np.int8(0))
    runs = np.flatnonzero(ends < 0) - np.flatnonzero(ends > 0)
    return 1.2 * float(np.quantile(runs, 0.5, weights=runs, method="inverted_cdf")) if len(runs) else 1.0


def _basins(relief: np.ndarray, thickness: float, width: float) -> np.ndarray:
    """The relief's cells, numbered from 1. It is used up."""
    if thickness >= _THICK:
        # A slice that was missed or cut up is far below both of its neighbours. A waist is not.
        for z in range(1, len(relief) - 1):
            around = np.minimum(relief[z - 1], relief[z + 1])
            relief[z] = np.where(relief[z] < 0.6 * around, around, relief[z])
    basins, count = ndimage.label(relief > 0)
    for number, box in enumerate(ndimage.find_objects(basins), 1):
        inside = basins[box] == number
        widths = _SMOOTHING * np.array([thickness, width, width])
        smooth = ndimage.gaussian_filter(relief[box] * inside, widths, mode="nearest") * inside
        peaks, found = ndimage.label(_summits(smooth))
        if found > 1:
            basins[box][inside] = watershed(-smooth, peaks, mask=inside)[inside] + count
            count += found
    return basins


def _summits(relief: np.ndarray) -> np.ndarray:
    """The tops of the peaks from which every way to a higher one leads through a pass."""
    cross = ndimage.generate_binary_structure(3, 1)
    lowered = _PASS * relief
    flooded = reconstruction(lowered, relief, footprint=cross)
    plateaus = ndimage.label((flooded < relief) & (relief > 0))[0]
    return np.isin(plateaus, plateaus[(flooded == lowered) & (relief > 0)])


def _shared_out(
    masks: list[Mask], depth: np.ndarray, basins: np.ndarray, step: int
) -> tuple[list[Mask], np.ndarray, np.ndarray]:
    """The parts of the sections, the section that each is of, and its basin."""
    found = []
    for section, (mask, z) in enumerate(zip(masks, depth.tolist(), strict=True)):
        rows, columns = ((np.arange(side.start, side.stop) + step // 2) // step for side in mask.box)
        under = basins[z].take(rows, 0, mode="clip").take(columns, 1, mode="clip") * mask.pixels
        names, counts = np.unique(under[under > 0], return_counts=True)
        names = names[counts >= min(_SHARE * counts.sum(), counts.max(initial=0))]
        if len(names) > 1:
            away = [cv2.distanceTransform((under != name).view("uint8"), cv2.DIST_L2, 3) for name in names]
            under = names[np.argmin(away, axis=0)]
        for name in names.tolist():
            pixels = mask.pixels & (under == name) if len(names) > 1 else mask.pixels
            found.append((Mask(mask.top, mask.left, pixels, z), section, name))
    of_section, basin = np.array([row[1:] for row in found], int).reshape(-1, 2).T
    return [part for part, *_ in found], of_section, basin


def _reunited(section: np.ndarray, basin: np.ndarray, area: np.ndarray) -> np.ndarray:
    """Each part's cell. A bent or lobed nucleus has two basins, and is one section in most of its slices."""
    first = np.flatnonzero(np.diff(section) == 0)
    pairs, pair = np.unique(np.c_[basin[first], basin[first + 1]], axis=0, return_inverse=True)
    total = np.bincount(basin, area)
    shares = [np.bincount(pair, area[first + n], len(pairs)) / total[pairs[:, n]] for n in (0, 1)]
    one, other = pairs[np.maximum(*shares) > _COMMON].T
    return components(one, other, len(total))[basin]


def _in_focus(cell: np.ndarray, depth: np.ndarray, light: np.ndarray, area: np.ndarray) -> np.ndarray:
    """Which parts lie between the first and the last bright one of their cell."""
    count = cell.max() + 1
    large = area >= maximum_by(cell, area, count)[cell] / 2
    bright = light >= _IN_FOCUS * maximum_by(cell, light * large, count)[cell]
    last, first = (maximum_by(cell, each * bright, count)[cell] for each in (depth, depth.max() - depth))
    return (depth <= last) & (depth.max() - depth <= first)


def _without_gaps(parts: list[Mask], cell: np.ndarray) -> tuple[list[Mask], np.ndarray]:
    """With copies of the section before each slice that a cell lacks. They come last, and so cover none."""
    depth = np.array([part.front for part in parts], int)
    seen, last = set(zip(cell.tolist(), depth.tolist(), strict=True)), maximum_by(cell, depth, cell.max() + 1)
    missed = [
        row
        for row, (own, z) in enumerate(zip(cell, depth, strict=True))
        if z < last[own] and (own, z + 1) not in seen
    ]
    copies = [
        Mask(parts[row].top, parts[row].left, parts[row].pixels, parts[row].front + 1) for row in missed
    ]
    return parts + copies, np.r_[cell, cell[missed]]
