"""What a clip is about. Training draws more often the themes that take longest to learn."""

from dataclasses import dataclass, replace

import numpy as np

from deeptrack_e2e.simulate.profiles import log_uniform

type Range = tuple[float, float]


@dataclass(frozen=True)
class Theme:
    """How likely each thing is in a clip. None leaves it to the rest of the scene.

    Attributes:
        clean: That there is nothing but objects and noise, which is the commonest and teaches precision.
        empty: That there are no objects.
        pinched: Whether rods are dim in the middle, as they are before they divide.
        looks: The shares of spots, fluorescent points, beads, discs, rings and Mie spheres.
        spots: That the objects are Gaussian spots whatever the `looks`, and `small`, that spots are narrow.
        varied: Whether their widths differ widely.
        oval: Whether they are stretched, each in its own direction.
        signs: That they are bright, of both signs, or dark.
        alike: Whether they have one brightness, among faint stray label.
        hard: That they can't overlap.
        crowding: A factor on their number, of which a share is `at_edges`.
        beyond: How far outside the outermost pixels' centres they are still labelled.
        dim: That they barely stand out, and `least_contrast`, a floor on their peak.
        foci: Whether they lie in cells that are sharp, and as bright as they are or more.
        rough: Whether those have bumps on their outlines.
        texture: The least strength of the texture that a cell then has.
    """

    clean: float = 0.25
    empty: float = 0
    rods: float = 0
    pinched: bool = False
    packed: float = 0
    looks: tuple[float, ...] | None = None
    spots: float = 0
    small: float = 0.85
    widths: Range | None = None
    varied: bool = False
    oval: bool = False
    signs: tuple[float, float, float] | None = (0.7, 0.08, 0.22)
    alike: bool = False
    hard: float | None = None
    crowding: float = 1
    at_edges: float = 0
    beyond: float = 1
    dim: float | None = None
    least_contrast: Range | None = None
    in_cells: float | None = None
    foci: bool = False
    rough: bool = False
    texture: float | None = None


_CLEAR = Theme(clean=1, spots=0.5, least_contrast=(4, 40))
_FOCI = Theme(clean=0, spots=1, signs=None, in_cells=1, foci=True)
THEMES = {
    "any": Theme(empty=0.14, rods=0.11, packed=0.08, small=0.7),
    "clear": _CLEAR,
    "edges": replace(_CLEAR, at_edges=0.5),
    "crowd": Theme(clean=1, spots=1, hard=0, crowding=1.4),
    "varied": replace(_CLEAR, spots=1, widths=(1.3, 2.6), varied=True, signs=(0.45, 0.5, 0.05), hard=0),
    "rods": Theme(rods=1),
    "dividing": Theme(clean=0.1, rods=1, pinched=True, widths=(1.2, 3), signs=(0.85, 0, 0.15)),
    "rings": Theme(clean=0.8, looks=(0, 0.25, 0.1, 0, 0.25, 0.4), crowding=1.2),
    # Colloids that touch, in a dyed liquid too.
    "spheres": Theme(
        clean=0.6,
        packed=0.7,
        looks=(0.45, 0, 0.1, 0.45, 0, 0),
        widths=(1.2, 3.2),
        signs=(0.45, 0, 0.55),
        hard=1,
        crowding=1.4,
        least_contrast=(3, 40),
    ),
    # Small, dim nuclei.
    "ovals": Theme(
        clean=0.7, spots=1, widths=(1.3, 2.6), oval=True, signs=None, hard=0.85, crowding=1.4, dim=0.8
    ),
    "stray": Theme(clean=0, spots=1, alike=True, least_contrast=(12, 60), in_cells=0.7),
    "foci": _FOCI,
    "rough": replace(_FOCI, rough=True),
    "rough and mottled": replace(_FOCI, rough=True, texture=0.06, least_contrast=(8, 80)),
    "mottled": replace(_FOCI, texture=0.06, least_contrast=(8, 80)),
}
# A network doubts what is near the end of its labels, so that must lie beyond the frame's own edge.
THEMES |= {
    f"{name}, cut": replace(THEMES[name], beyond=2.2, at_edges=share)
    for name, share in (("any", 0.2), ("clear", 0.4), ("rings", 0.2), ("ovals", 0.2), ("mottled", 0))
}


def happens(rng: np.random.Generator, chance: float) -> bool:
    """A draw, unless the outcome is sure."""
    return chance == 1 or (chance > 0 and rng.random() < chance)


def within(rng: np.random.Generator, bounds: Range | None, otherwise: float) -> float:
    """A log-uniform draw between the bounds that a theme has set."""
    return log_uniform(rng, *bounds) if bounds else otherwise
