"""What the zoo's models of cells learn from: public annotated stills and simulations, mixed and varied."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from zlib import crc32

import cv2
import numpy as np
import tifffile

from deeptrack_e2e.data.spec import LARGEST_ZOOM
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.models.symmetric.samples import Sample, rescaled
from deeptrack_e2e.preprocessing.rescaling import cell_diameter, resize, zoomed_shape
from deeptrack_e2e.simulate import CellVideo, cultures, varied_cells, varied_yeast
from deeptrack_e2e.simulate.cameras import dusty, in_relief, retaken, unevenly_stained
from deeptrack_e2e.simulate.collage import overlaid
from deeptrack_e2e.simulate.profiles import Rng, log_uniform

DIAMETER = 24.0
# How many samples each source gives. Those that are not simulated are folders of stills.
EVERY_KIND = {
    "nuclei": 1200,
    "nuclei-stained": 700,
    "nuclei-u2os": 150,
    "nuclei-tissue": 1100,
    "fibroblasts": 1900,
    "yeast-traps": 200,
    "bacteria-channels": 50,
    "bacteria-dapi": 200,
    "compact": 650,
    "spread": 600,
    "loose rods": 400,
    "packed rods": 500,
    "grown rods": 400,
    "sheet": 450,
    "empty": 350,
    "dividing": 550,
    "budding": 450,
}
# More of what the model gets wrong after those: crowds, and things that are no cells.
HARD_CASES = EVERY_KIND | {
    "nuclei": 500,
    "nuclei-stained": 450,
    "nuclei-u2os": 80,
    "nuclei-tissue": 700,
    "fibroblasts": 1700,
    "yeast-traps": 120,
    "bacteria-dapi": 120,
    "compact": 450,
    "empty": 200,
    "crowded nuclei": 700,
    "crowded nuclei-tissue": 700,
    "crowded nuclei-stained": 350,
    "crowded fibroblasts": 450,
    "noise": 450,
    "grainy": 350,
    "dusty": 350,
}
GRANULES = HARD_CASES | {"yolk": 1400, "noise": 800}
YEAST = {
    "yeast-traps": 800,
    "crowded yeast-traps": 300,
    "budding": 900,
    "compact": 150,
    "empty": 100,
    "noise": 200,
}
DIRTY_YEAST = YEAST | {"dirty budding": 1500, "yeast-traps": 600, "crowded yeast-traps": 150, "budding": 500}
TRAPPED_YEAST = DIRTY_YEAST | {
    "dirty budding": 1000,
    "yeast-traps": 2000,
    "crowded yeast-traps": 300,
    "budding": 300,
}
_VIDEOS: dict[str, Callable[[], CellVideo]] = {
    "dividing": varied_cells,
    "budding": varied_yeast,
    "dirty budding": partial(varied_yeast, 1, dirt=1.5),
}
_LARGEST_SIDE = 288
_CROWD_SIDE, _CROWD_DIAMETER = 240, 30.0


def samples(stills: Path, counts: dict[str, int], seed: int = 0) -> list[Sample]:
    """Samples from each source. `stills` holds SET/train/NAME.tif beside NAME-masks.tif."""
    makers = {source: _maker(stills, source) for source in counts}
    return [
        makers[source](np.random.default_rng([seed, crc32(source.encode()), number]))
        for source, count in counts.items()
        for number in range(count)
    ]


def _maker(stills: Path, source: str) -> Callable[[Rng], Sample]:
    if source in _VIDEOS:
        return partial(_video, source)
    if source in (*cultures.KINDS, "empty"):
        return partial(_simulated, source)
    if source in _DISTRACTIONS:
        return _DISTRACTIONS[source]
    make, source = _crowded if source.startswith("crowded ") else _real, source.removeprefix("crowded ")
    if not (masks := sorted((stills / source / "train").glob("*-masks.tif"))):
        raise InputError(
            f"{stills / source / 'train'} has no masks; docs/zoo.md says where the sets come from"
        )
    # Crowded images teach more.
    shares = np.sqrt([_read(path)[1].max() + 3.0 for path in masks])
    return partial(make, source, masks, shares / shares.sum())


def _video(source: str, rng: Rng) -> Sample:
    np.random.seed(rng.integers(2**31))
    frames, labels, parents = _VIDEOS[source]().update()()
    diameter = cell_diameter(labels) or DIAMETER
    zoom = min(_wanted(rng, 0.08) / diameter, LARGEST_ZOOM)
    return rescaled(frames[:, None], labels, diameter, zoom, 1)._replace(parents=parents)


def _simulated(source: str, rng: Rng) -> Sample:
    if source == "empty":
        image = cultures.empty_field(rng)
        return _varied(image, np.zeros(image.shape, int), log_uniform(rng, 10, 40), rng)
    image, labels = cultures.culture(rng, source)
    return _varied(image, labels, cell_diameter([labels]) or cultures.DIAMETER, rng)


def _noise(rng: Rng) -> Sample:
    image = cultures.noise_field(rng)
    return _varied(image, np.zeros(image.shape, int), log_uniform(rng, 10, 45), rng, faults=0.15)


def _grainy(rng: Rng) -> Sample:
    image, labels = cultures.grainy_culture(rng)
    return _varied(image, labels, cell_diameter([labels]) or cultures.DIAMETER, rng, 0.4, off_scale=0.5)


def _yolk(rng: Rng) -> Sample:
    """Mostly enlarged, which is when granules pass for nuclei."""
    image, labels = cultures.yolk(rng, int(rng.choice([0, 0, 1, 2, 4])))
    image = retaken(rng, image, cultures.DIAMETER) if rng.random() < 0.3 else image
    diameter = cell_diameter([labels]) or cultures.DIAMETER
    return rescaled([image[None]], [labels], diameter, log_uniform(rng, 0.55, 2.4), 1)


def _dusty(rng: Rng) -> Sample:
    image, labels = cultures.culture(rng, str(rng.choice(["loose rods", "grown rods", "spread"])))
    diameter = cell_diameter([labels]) or cultures.DIAMETER
    return _varied(dusty(rng, image, diameter), labels, diameter, rng, faults=0.3)


_DISTRACTIONS = {"noise": _noise, "grainy": _grainy, "yolk": _yolk, "dusty": _dusty}


@cache
def _read(masks: Path) -> tuple[np.ndarray, np.ndarray, float]:
    labels = tifffile.imread(masks)
    image = tifffile.imread(masks.with_name(masks.name.replace("-masks", "")))
    return image, labels, cell_diameter([labels]) or DIAMETER


def _real(source: str, masks: list[Path], shares: np.ndarray, rng: Rng) -> Sample:
    image, labels, diameter = _read(masks[rng.choice(len(masks), p=shares)])
    image = image.astype("float32")
    if rng.random() < (0.12 if source == "fibroblasts" else 0.02):
        image = in_relief(rng, image, diameter)
    elif rng.random() < (0.4 if source == "bacteria-dapi" else 0.08) and source != "yeast-traps":
        image = -image
    # The same cells, longer or rounder.
    width = round(image.shape[1] * (stretch := np.exp(rng.normal(0, 0.12))))
    image, labels = _resized(image, labels, (len(image), width))
    return _varied(image, labels, diameter * np.sqrt(stretch), rng, faults=0.6)


def _crowded(source: str, masks: list[Path], shares: np.ndarray, rng: Rng) -> Sample:
    """Up to four images of a set in one, all but the first at a smaller scale."""

    def part(diameter: float) -> tuple[np.ndarray, np.ndarray]:
        image, labels, own = _read(masks[rng.choice(len(masks), p=shares)])
        zoom = min(diameter / own, LARGEST_ZOOM)
        box, turns = _box(image.shape, int(_CROWD_SIDE / zoom) + 1, rng), rng.integers(4)
        both = _resized(image[box], labels[box], zoomed_shape(image[box].shape, zoom))
        image, labels = (np.rot90(each, turns)[:_CROWD_SIDE, :_CROWD_SIDE] for each in both)
        return np.ascontiguousarray(image), np.ascontiguousarray(labels)

    image, labels = part(_CROWD_DIAMETER)
    for _ in range(1 if source == "fibroblasts" else rng.integers(1, 4)):
        light, ids = part(_CROWD_DIAMETER * rng.uniform(0.55, 1.05))
        extra = [(0, max(ours - theirs, 0)) for ours, theirs in zip(image.shape, ids.shape, strict=True)]
        box = np.s_[: image.shape[0], : image.shape[1]]
        donor = np.pad(light, extra, "median")[box], np.pad(ids, extra)[box]
        image, labels = overlaid(rng, (image, labels), donor, _CROWD_DIAMETER)
    return _varied(image, labels, cell_diameter([labels]) or DIAMETER, rng, faults=0.4, off_scale=0.08)


def _box(shape: tuple[int, ...], side: int, rng: Rng) -> tuple[slice, ...]:
    return tuple(
        slice(start, start + side) for start in rng.integers(np.maximum(np.subtract(shape, side), 0) + 1)
    )


def _wanted(rng: Rng, off_scale: float) -> float:
    """Mostly near the model's diameter, and now and then far off, as when the size is being sought."""
    return DIAMETER * 2 ** (rng.uniform(-2.2, 2.2) if rng.random() < off_scale else rng.normal(0.05, 0.28))


def _resized(image: np.ndarray, labels: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    ids = cv2.resize(labels.astype("int32"), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return resize(image.astype("float32"), shape), ids


def _varied(
    image: np.ndarray,
    labels: np.ndarray,
    diameter: float,
    rng: Rng,
    faults: float = 0.85,
    off_scale: float = 0.15,
) -> Sample:
    """A part of a still, perhaps through a worse camera, normalised as tracking would."""
    zoom = min(_wanted(rng, off_scale) / diameter, LARGEST_ZOOM)
    box = _box(image.shape, int(_LARGEST_SIDE / zoom), rng)
    image, labels = image[box], labels[box]
    if rng.random() < faults:
        coarser = max(rng.uniform(0.3, 1), 12 / diameter, zoom / LARGEST_ZOOM) if rng.random() < 0.4 else 1
        coarser = min(coarser, 1)
        image = retaken(rng, resize(image, zoomed_shape(image.shape, coarser)), diameter * coarser)
        diameter, zoom = diameter * coarser, zoom / coarser
    if rng.random() < 0.16:
        image = unevenly_stained(rng, image, _resized(image, labels, image.shape)[1])
    return rescaled([image[None]], [labels], diameter, zoom, 1)
