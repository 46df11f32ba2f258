"""Finds the sizes of a video's particles, by trying the default model at several scales."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from deeptrack_e2e.data.volume import Box
from deeptrack_e2e.detection.particles.candidates import Found, Search, joined, taken
from deeptrack_e2e.preprocessing.particles import Scale
from deeptrack_e2e.runtime import registry
from deeptrack_e2e.runtime.network import Network, zoo_network
from deeptrack_e2e.runtime.parallel import on_threads

# A model's size is a radius of gyration: the standard deviation, for a Gaussian spot.
DIAMETERS_A_SIZE = 3.0
SMALLEST_SIDE = 12
REDUCTIONS = (1, 2, 4, 8, 16)
# Objects too large for a scale are sought at one that is this much coarser.
COARSER = 4
_CONFIDENT, _SUITED = 0.8, (2.0, 4.6)
# A blur of smaller objects has about their light. A true object has far more than those that cross it.
_EXPLAINED = 0.25
# A gap among packed objects has the other sign, and about as much light around it as it lacks.
_WALLED = 0.75
# Reduced far enough, any shadow stands out from the noise. But its place is this vague, against its size.
_VAGUE = 0.15
# By rank, the part of a reduced frame that is searched.
_SEARCHED = {2: (1024, 1024), 3: (64, 224, 224)}
_MOST, _MOST_COMPARED = 0.8, 300


def default_network(rank: int) -> Network:
    """The zoo's model of images, or of volumes."""
    return zoo_network(registry.default_for(rank))


def reductions_for(shape: Sequence[int]) -> list[int]:
    """Those that leave enough of a frame."""
    return [n for n in REDUCTIONS if n == 1 or min(shape[-2:]) >= SMALLEST_SIDE * n]


@dataclass(frozen=True)
class Sample:
    """A few frames of a video, with its `voxel`, and whether its zeros are `masked` pixels."""

    frames: Sequence[np.ndarray]
    voxel: tuple[float, ...]
    masked: bool

    def scale(self, reduction: int, local: bool) -> Scale:
        """With its noise."""
        # Slices are binned less, since they may be further apart than the file says.
        deep = [
            int(np.clip(round(reduction / 1.2 / side), 1, len(self.frames[0]) // 4 or 1))
            for side in self.voxel[:-2]
        ]
        scale = Scale((*deep, reduction, reduction), local, self.masked)
        return scale.fitted(self.frames, self._middle(scale))

    @property
    def halves(self) -> list[slice]:
        """Of the frames, for two cores."""
        return [slice(start, None, 2) for start in range(min(len(self.frames), 2))]

    def searched(self, search: Search, chosen: slice | None = None) -> Found:
        """What is found in the middle of the frames, or of some."""
        if chosen is None:
            return joined(on_threads(partial(self.searched, search), self.halves))
        found = search(self.frames[chosen], only=self._middle(search.scale))
        return found | {"frame": np.arange(len(self.frames))[chosen][found["frame"]]}

    def _middle(self, scale: Scale) -> Box:
        shape = scale.shape_of(self.frames[0].shape)
        starts = np.maximum(np.subtract(shape, sides := _SEARCHED[len(shape)]), 0) // 64 * 32
        return tuple(map(slice, starts.tolist(), np.minimum(starts + sides, shape).tolist(), strict=True))


@dataclass(frozen=True)
class Sizes:
    """What the default model finds in a sample.

    Attributes:
        scales: By reduction, and so is `found`.
        objects: The sure ones at every scale, with their `reduction`, less the bodies that hold smaller ones.
        with_bodies: The reductions at which there were such bodies.
    """

    scales: dict[int, Scale]
    found: dict[int, Found]
    objects: Found
    with_bodies: set[int]

    @classmethod
    def of(cls, sample: Sample) -> Self:
        network, reductions = default_network(len(sample.voxel)), reductions_for(sample.frames[0].shape)
        scales = dict(zip(reductions, on_threads(lambda n: sample.scale(n, True), reductions), strict=True))
        # Most of the work is at full size, so that is shared out.
        jobs = [(1, half) for half in sample.halves]
        jobs += [(reduction, slice(None)) for reduction in reductions[1:]]
        pieces = list(
            on_threads(lambda job: sample.searched(Search.of(network, scales[job[0]]), job[1]), jobs)
        )
        found = {
            n: joined(piece for piece, job in zip(pieces, jobs, strict=True) if job[0] == n)
            for n in reductions
        }
        sure = joined(
            taken(each | {"reduction": np.full(len(each["frame"]), n)}, each["count"][:, 1] > _CONFIDENT)
            for n, each in found.items()
        )
        bodies = _are_bodies(sure, sample)
        return cls(scales, found, taken(sure, ~bodies), set(sure["reduction"][bodies].tolist()))

    def diameter(self, reduction: int | None = None) -> float | None:
        """That of the objects that stand out most, at one scale or at all, if there are any."""
        factor, reduced = self.objects["reduction"], self.objects["size"][:, 0] / self.objects["reduction"]
        # An object is seen at several scales, and counts at the one or two that suit it.
        suited = ((reduced > _SUITED[0]) | (factor == 1)) & (
            (reduced < _SUITED[1]) | (factor == max(self.scales))
        )
        chosen = factor == reduction if reduction else suited if suited.any() else slice(None)
        size, contrast = (self.objects[name][chosen, 0].astype(float) for name in ("size", "contrast"))
        if not len(size):
            return None
        # Capped, so that one bead outvotes some dirt and one bright clump does not outvote many spots.
        weight = np.minimum(contrast / np.median(contrast), 4) ** 2 + 1e-9
        trust = {n: _trust(found["count"][:, 0]) for n, found in self.found.items()}
        weight *= [trust[n] for n in factor[chosen].tolist()]
        return DIAMETERS_A_SIZE * float(np.quantile(size, 0.45, weights=weight, method="inverted_cdf"))

    def keeps(self, reduction: int, coarser: int) -> bool:
        """Whether a coarser scale finds about as many objects."""
        fine, coarse = (np.sum(self.objects["reduction"] == n) for n in (reduction, coarser))
        return bool(coarse > _MOST * fine)

    def has_larger(self, reduction: int, sample: Sample) -> bool:
        """Whether most frames have an object that is too large for a scale, and as clear as the others."""
        if COARSER * reduction not in self.found.keys() - self.with_bodies:
            return False
        fine = taken(self.objects, self.objects["reduction"] == reduction)
        large = larger_ones(self.found[COARSER * reduction], self.found[reduction], reduction)[0]
        both = joined([fine, large | {"reduction": np.full(len(large["frame"]), COARSER * reduction)}])
        if _are_bodies(both, sample).any():
            return False
        least = 0.3 * np.median(fine["contrast"][:, 0]) if len(fine["frame"]) else 0
        return 2 * len(np.unique(large["frame"][large["contrast"][:, 0] > least])) > len(sample.frames)


def _trust(doubt: np.ndarray) -> float:
    """Of a scale's sure objects. Where they are the tail of many doubtful ones, they may be texture too."""
    return float(np.clip(np.sum(doubt < 0.05) / (np.sum(doubt < 0.8) + 1) / 0.3, 0.1, 1) ** 2)


def larger_ones(coarse: Found, fine: Found, reduction: int) -> tuple[Found, Found]:
    """The likely objects of a coarse scale that a finer one has not found as well, whole or as their parts.

    Second come the finer scale's candidates, less its vaguer versions of those.
    """
    largest = (
        default_network(fine["position"].shape[-1]).spec.diameter_range[1] / DIAMETERS_A_SIZE * reduction
    )
    is_sharp = coarse["uncertainty"][:, 0] < _VAGUE * coarse["size"][:, 0]
    coarse = taken(coarse, (coarse["size"][:, 0] > 0.6 * largest) & (coarse["count"][:, 0] < 0.5) & is_sharp)
    kept, replaced = np.ones(len(coarse["frame"]), bool), np.zeros(len(fine["frame"]), bool)
    for row, frame in enumerate(coarse["frame"]):
        rows = slice(*np.searchsorted(fine["frame"], [frame, frame + 1]))
        apart = np.linalg.norm(fine["position"][rows, 0] - coarse["position"][row, 0], axis=1)
        size, own = fine["size"][rows, 0] / coarse["size"][row, 0], apart / coarse["size"][row, 0]
        light = fine["contrast"][rows, 0] / coarse["contrast"][row, 0] * size**2
        vaguer = (own < 1.7) & (size > 0.45) & (fine["uncertainty"][rows, 0] > coarse["uncertainty"][row, 0])
        found = (fine["count"][rows, 0] < 0.5) & ~vaguer
        is_whole = (found & (own < 0.6) & (size > 0.25)).any()
        walls = found & (own < 3) & (fine["polarity"][rows, 0] * coarse["polarity"][row, 0] < 0)
        is_gap = light[walls].sum() > _WALLED
        kept[row] = light[found & (own < 1.7)].sum() < _EXPLAINED and not (is_whole or is_gap)
        replaced[rows] |= vaguer & kept[row]
    return taken(coarse, kept), taken(fine, ~replaced)


def _are_bodies(objects: Found, sample: Sample) -> np.ndarray:
    """Whether each is of a size at which objects hold far smaller ones, as nuclei hold their foci."""
    size, place = objects["size"][:, 0], objects["position"][:, 0] * sample.voxel
    room = np.prod(np.multiply(sample.frames[0].shape, sample.voxel))
    bodies = np.zeros(len(size), bool)
    for reduction in np.unique(objects["reduction"])[1:]:
        large = np.flatnonzero((objects["reduction"] == reduction) & (size > 4 * size.min()))
        held = expected = share = 0.0
        for row in (compared := large[:: len(large) // _MOST_COMPARED + 1]):
            small = (
                (objects["frame"] == objects["frame"][row])
                & (size < size[row] / 4)
                & (objects["reduction"] == objects["reduction"].min())
            )
            radius = 1.7 * size[row]
            inside = np.sum(np.linalg.norm(place[small] - place[row], axis=1) < radius)
            held += inside
            share += inside / max(small.sum(), 1) * np.sum(objects["frame"][large] == objects["frame"][row])
            expected += small.sum() * min(
                np.pi * radius**2 * (4 * radius / 3 if len(sample.voxel) == 3 else 1) / room, 0.4
            )
        # Where bodies fill the frame, chance puts nearly as many in them. But then none lie outside.
        hold_all = share > _MOST * len(compared) and held > 2 * len(compared)
        bodies[large] = hold_all or held > 1.5 * expected + len(compared)
    return bodies
