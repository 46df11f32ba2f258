"""What the zoo's models of particles learn from: simulations, on real cells too, and some real beads."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import pandas as pd
import tifffile

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.preprocessing.holes import filled
from deeptrack_e2e.preprocessing.normalisation import flatten, reduce
from deeptrack_e2e.preprocessing.particles import noise_of, normalised
from deeptrack_e2e.preprocessing.rescaling import cell_diameter
from deeptrack_e2e.simulate.particles import Clip, particle_clip
from deeptrack_e2e.simulate.particles.populations import MOST
from deeptrack_e2e.simulate.particles.specimens import Shape, Still
from deeptrack_e2e.simulate.particles.themes import THEMES
from deeptrack_e2e.simulate.profiles import Rng, log_uniform

LENGTH = 2
# How many images of each set of stills serve as backgrounds.
_BACKGROUNDS = {
    "nuclei": 40,
    "nuclei-stained": 16,
    "nuclei-u2os": 10,
    "nuclei-tissue": 24,
    "fibroblasts": 24,
    "yeast-traps": 10,
}
_SIDE = 224
_BEAD_SHARE, _CONTEXT_SHARE = 0.03, 0.3
# The beads nearer to the edge than this are mostly unmarked.
_UNMARKED, _BEAD_SIZE = 6, 3.3


@dataclass(frozen=True)
class RealImages:
    """Cells as backgrounds, and beads with their marks (n, 2)."""

    stills: list[Still]
    beads: list[tuple[np.ndarray, np.ndarray]]

    @classmethod
    @cache
    def read(cls, data: Path) -> Self:
        """From a folder with stills/SET/train and spots/beads-train."""
        stills = []
        for name, count in _BACKGROUNDS.items():
            if not (masks := sorted((data / "stills" / name / "train").glob("*-masks.tif"))):
                raise InputError(f"{data} lacks stills/{name}/train; docs/zoo.md says where it comes from")
            for path in masks[:: max(len(masks) // count, 1)][:count]:
                image = tifffile.imread(path.with_name(path.name.replace("-masks", "")))
                top, left = np.maximum(np.subtract(image.shape, _SIDE) // 2, 0)
                part = image[top : top + _SIDE, left : left + _SIDE].copy()
                stills.append((part, cell_diameter([tifffile.imread(path)]) or 30.0))
        images, marks = (
            tifffile.imread(data / "spots/beads-train.tif"),
            pd.read_csv(data / "spots/beads-train.csv"),
        )
        return cls(
            stills,
            [(images[number], rows[["y", "x"]].to_numpy(float)) for number, rows in marks.groupby("image")],
        )


def batch_of(
    number: int, seed: int, shape: Shape, size: int, themes: dict[str, float] | None, data: Path | None
) -> dict[str, np.ndarray]:
    """`frames`, `objects` and, in two dimensions, the `context`, of `size` clips that follow each other.

    `themes` gives the share of each of the `THEMES`.
    """
    real = RealImages.read(data) if data else None
    samples = [
        _sample(np.random.default_rng([seed, number, each]), shape, real, themes) for each in range(size)
    ]
    return {name: np.concatenate([sample[name] for sample in samples]) for name in samples[0]}


def _sample(
    rng: Rng, shape: Shape, real: RealImages | None, themes: dict[str, float] | None
) -> dict[str, np.ndarray]:
    if real and rng.random() < _BEAD_SHARE:
        clip = _beads(rng, *real.beads[rng.integers(len(real.beads))], shape[0])
    else:
        theme = THEMES[str(rng.choice(list(themes), p=list(themes.values()))) if themes else "any"]
        with_neighbours = len(shape) == 2 and rng.random() < _CONTEXT_SHARE * (1 + theme.oval)
        # Trimming would cut off the objects at the edges.
        sides = (
            tuple(rng.integers(np.minimum(32, np.floor_divide(shape, 2)), shape).tolist())
            if theme.at_edges
            else shape
        )
        clip = particle_clip(rng, sides, LENGTH, real.stills if real else (), with_neighbours, theme)
        clip = clip if theme.at_edges else _trimmed(rng, clip, theme.beyond)
    flat = [flatten(filled(frame)) for frame in clip.frames]
    # One estimate serves a whole video, although the light may change.
    noise = noise_of(flat[:1], True) * (
        log_uniform(rng, 0.3, 3.5) if rng.random() < 0.2 else rng.uniform(0.95, 1.05)
    )
    frames, units = map(np.array, zip(*(normalised(frame, noise, True) for frame in flat), strict=True))
    objects = np.pad(
        clip.objects, [(0, 0), (0, MOST - clip.objects.shape[1]), (0, 0)], constant_values=np.nan
    )
    pixels = np.clip(np.nan_to_num(objects[..., :-2]), 0, np.subtract(frames.shape[1:], 1)).astype(int)
    objects[..., -1] /= units[(np.arange(LENGTH)[:, None], *np.moveaxis(pixels, -1, 0))]
    sample = {"frames": _padded(frames, shape), "objects": objects.astype("float32")}
    if len(shape) == 2:
        context = np.zeros((LENGTH, 1, 1))
        if clip.neighbours is not None:
            context = np.array(
                [
                    reduce(flatten(filled(each)) / unit, 2)
                    for each, unit in zip(clip.neighbours, units, strict=True)
                ]
            )
        sample["context"] = _padded(context.clip(-1e4, 1e4), tuple(side // 2 for side in shape))
    return sample


def _padded(frames: np.ndarray, shape: Shape) -> np.ndarray:
    extra = [(0, wanted - side) for wanted, side in zip(shape, frames.shape[1:], strict=True)]
    return np.pad(frames, [(0, 0), *extra])[..., None].astype("float16")


def _trimmed(rng: Rng, clip: Clip, beyond: float) -> Clip:
    """The encoder pads frames to whole cells, and must have seen every remainder, and thin stacks."""
    sides = np.array(clip.frames.shape[1:])
    sides -= rng.integers(16, size=len(sides)) * (rng.random(len(sides)) < 0.3)
    if rng.random() < (0.06 if len(sides) == 2 else 0.25):
        sides = (
            np.array([rng.integers(4, sides[0]), *sides[1:]]) if len(sides) == 3 else rng.integers(12, 80, 2)
        )
    box = (slice(None), *map(slice, sides))
    clip.objects[(clip.objects[..., :-2] > sides - 1 + beyond).any(axis=-1)] = np.nan
    return Clip(clip.frames[box], clip.objects, None if clip.neighbours is None else clip.neighbours[box])


def _beads(rng: Rng, image: np.ndarray, marks: np.ndarray, side: int) -> Clip:
    inner, zoom = (
        image[_UNMARKED:-_UNMARKED, _UNMARKED:-_UNMARKED].astype("float32"),
        log_uniform(rng, 0.45, 1.15),
    )
    size = round(len(inner) * zoom)
    frame = cv2.resize(inner, (size, size), interpolation=cv2.INTER_AREA)[:side, :side]
    places = (marks - _UNMARKED + 0.5) * size / len(inner) - 0.5
    places = places[((places > -1) & (places < len(frame))).all(axis=1)][:MOST]
    peaks = frame[tuple(np.clip(np.rint(places), 0, len(frame) - 1).astype(int).T)] - frame.min()
    objects = np.c_[places, np.full(len(places), _BEAD_SIZE * zoom), peaks]
    mirrored = objects * (1, -1, 1, 1) + (0, len(frame) - 1, 0, 0)
    frames = np.array([frame, frame[:, ::-1]], float)
    frames += (
        rng.standard_normal(frames.shape)
        * np.ptp(frame)
        * log_uniform(rng, 0.002, 0.06)
        * (rng.random() < 0.4)
    )
    return Clip(frames, np.array([objects, mirrored]))
