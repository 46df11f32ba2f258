"""Masks of sheets, nuclei, rods and yeast with a known lineage, and a segmenter's mistakes."""

from dataclasses import dataclass

import cv2
import numpy as np

from deeptrack_e2e.simulate.colony import Colony, Habit, direction, half_axes
from deeptrack_e2e.simulate.movers import MovingShapes
from deeptrack_e2e.simulate.sheets import Tissue, sheet_masks

KINDS = ("sheet", "nuclei", "rods", "yeast", "runners", "sparse", "movers")
type Parents = dict[int, int]


@dataclass(frozen=True)
class Scene:
    """Labels (T, H, W) that are true ids, each id's mother, and the cell that each stray piece is of."""

    labels: np.ndarray
    parents: Parents
    pieces: Parents


def scene(kind: str, seed: int, mistakes: float, frames: int = 12, slowed: float = 1) -> Scene:
    """Each seed draws another tissue and time step. About the share `mistakes` of the masks is wrong."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    labels, parents = {"rods": _colony, "yeast": _colony, "movers": _movers}.get(kind, _sheet)(
        kind, frames, slowed, rng
    )
    if rng.random() < 0.3:
        labels = np.array([_with_walls(frame) for frame in labels])
    roughness = rng.uniform(0, 0.6) + (mistakes > 0) * rng.uniform(0, 0.7)
    labels = np.array([_roughened(frame, roughness, rng) for frame in labels])
    return Scene(labels, parents, _spoil(labels, parents, mistakes, rng) if mistakes else {})


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _sheet(kind: str, frames: int, slowed: float, rng: np.random.Generator) -> tuple[np.ndarray, Parents]:
    nucleus = 0.0 if kind == "sheet" else _between(rng, 0.08, 0.7)
    tissue = Tissue(
        diameter=rng.uniform(9, 12) / np.sqrt(nucleus) if nucleus else rng.uniform(13, 19),
        cycle=slowed * _between(rng, 5, 60),
        motility=_between(rng, 0.3, 1.5) if kind == "runners" else _between(rng, 0.01, 0.35),
        flow=_between(rng, 0.02, 0.5),
        stretch=rng.uniform(0.15, 0.7),
        rounding=rng.uniform(0.75, 1.6),
        unequal=rng.uniform(0.05, 0.4),
        shrinking=rng.uniform(0, 0.85),
        nucleus=nucleus,
    )
    across = rng.uniform(3, 6) if kind == "runners" else rng.uniform(4, 8)
    labels, parents = sheet_masks(tissue, frames, int(tissue.diameter * across), rng.integers(2**31))
    if kind == "sparse":
        kept = rng.random(max(labels.max(), *parents, 0) + 1) < rng.uniform(0.1, 0.5)
        for child, mother in parents.items():
            kept[child] = kept[mother]
        labels *= kept[labels]
    return labels, parents


def _movers(kind: str, frames: int, slowed: float, rng: np.random.Generator) -> tuple[np.ndarray, Parents]:
    """Shapes that never divide, but enter, leave and pass over each other."""
    shapes = MovingShapes(
        frames,
        side=int(rng.uniform(110, 200)),
        count=int(_between(rng, 2, 22)),
        diameter=22,
        step=_between(rng, 4, 24) / slowed,
        outline=rng.choice(["amoeboid", "amoeboid", "frozen", "arrow"]),
        clumping=rng.random() < 0.3,
        jump=rng.uniform(0, 0.2) * (rng.random() < 0.3),
        seed=rng.integers(2**31),
    )
    return shapes.resolve()[1], {}


def _colony(kind: str, frames: int, slowed: float, rng: np.random.Generator) -> tuple[np.ndarray, Parents]:
    rods, cycle = kind == "rods", slowed * _between(rng, 3, 16)
    habit = Habit(
        budding=not rods,
        diameter=22,
        aspect=rng.uniform(2.5, 7) if rods else rng.uniform(1.05, 1.4),
        variety=rng.uniform(0.03, 0.15),
        cycle=cycle,
        spacing=rng.uniform(0.9, 1.15 if rods else 1),
        motility=_between(rng, 0.005, 0.15) / slowed,
        arrivals=0.05,
    )
    count = int(np.ceil(rng.uniform(20, 70) / 2 ** (frames / cycle)))
    places = 11 * np.sqrt(np.arange(count) + 0.5)[:, None] * direction(2.4 * np.arange(count))
    side = int(rng.uniform(150, 240))
    colony = Colony(habit, side / 2 + places, np.empty((0, 2, 2)), rng)
    labels, drift = np.zeros((frames, side, side), "uint16"), _between(rng, 0.1, 5)
    # Real sisters are not of one length.
    lengths = rng.lognormal(0, rng.uniform(0, 0.15) * rods, 5000)
    # Agar holds a colony together.
    pull = rng.uniform(0, 0.3) / cycle * rods
    for frame in labels:
        _draw(frame, colony.cells, rods, lengths)
        colony.cells["centre"] += pull * (colony.cells["centre"].mean(axis=0) - colony.cells["centre"])
        colony.cells["centre"] += rng.normal(0, drift, 2)
        colony.advance()
    return labels, colony.parents


def _draw(frame: np.ndarray, cells: np.ndarray, rods: bool, lengths: np.ndarray) -> None:
    depth, grid = np.zeros(frame.shape), np.moveaxis(np.indices(frame.shape), 0, -1)
    for cell, long, short in zip(cells, *half_axes(cells), strict=True):
        long *= lengths[cell["id"]]
        box = tuple(slice(max(int(at - long - 1), 0), max(int(at + long + 2), 0)) for at in cell["centre"])
        along, across = ((grid[box] - cell["centre"]) @ direction(cell["angle"] + t) for t in (0, np.pi / 2))
        along = np.maximum(abs(along) - long + short, 0) if rods else along * short / long
        inside = short - np.hypot(along, across)
        frame[box][inside > depth[box]] = cell["id"]
        depth[box] = np.maximum(depth[box], inside)


def _with_walls(frame: np.ndarray) -> np.ndarray:
    """Some segmenters leave a line between cells."""
    return frame * (cv2.dilate(frame, np.ones((2, 2), "uint8")) == frame)


def _roughened(frame: np.ndarray, pixels: float, rng: np.random.Generator) -> np.ndarray:
    coarse = rng.normal(0, pixels, (frame.shape[0] // 6, frame.shape[1] // 6, 2))
    moved = cv2.resize(coarse, frame.shape, interpolation=cv2.INTER_CUBIC) + np.indices(frame.shape).T
    return cv2.remap(frame, moved.astype("float32"), None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)


def _spoil(labels: np.ndarray, parents: Parents, share: float, rng: np.random.Generator) -> Parents:
    """Miss, merge, cut and invent masks, in place, for a frame or two. Returns what each piece is of."""
    pieces: Parents = {}
    for time, frame in enumerate(labels):
        ids = [cell for cell in np.unique(frame)[1:].tolist() if cell not in pieces]
        for cell in rng.permutation(ids)[: rng.binomial(len(ids), share)].tolist():
            own, frames, mistake = frame == cell, labels[time : time + rng.choice([1, 1, 1, 2])], rng.random()
            beside = np.setdiff1d(
                frame[cv2.dilate(own.view("uint8"), np.ones((5, 5), "uint8")) > 0], [0, cell]
            )
            spare = 30_000 + len(pieces)
            if mistake < 0.3:
                frames[frames == cell] = 0
            elif mistake < 0.6 and len(beside):
                other = int(rng.choice(beside))
                newborn = (
                    cell in parents and parents.get(other) == parents[cell] and cell not in labels[time - 1]
                )
                frames[np.isin(frames, [cell, other])] = parents[cell] if newborn else other
            elif mistake < 0.85 and own.sum() > 20:
                pixels, pieces[spare] = np.argwhere(own), cell
                along = pixels @ (np.linalg.eigh(np.cov(pixels.T))[1][:, 1] + rng.normal(0, 0.2, 2))
                frame[*pixels[along < np.quantile(along, rng.uniform(0.1, 0.5))].T] = spare
            elif mistake > 0.85:
                apart, pieces[spare] = np.indices(frame.shape).T - rng.uniform(0, len(frame), 2), -1
                frame[(np.linalg.norm(apart, axis=-1) < rng.uniform(2, 8)) & (frame == 0)] = spare
    return pieces
