"""Videos of growing cells, with their masks, identities and lineage."""

from collections.abc import Callable
from typing import Any

import numpy as np

from deeptrack_e2e.errors import check_choice
from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.simulate.anatomy import Anatomy
from deeptrack_e2e.simulate.colony import Colony, Habit, direction
from deeptrack_e2e.simulate.microscope import CONTRASTS, Microscope


class CellVideo(dt.Feature):
    """Cells that grow, bud or divide, and jostle, with vacuoles, halos, dirt and chip walls.

    Resolves to (frames, labels, parents): uint16 (T, H, W), ids (T, H, W), and each id's parent in a dict.
    The strain's looks and the microscope's set-up are drawn anew for each video. As in any DeepTrack
    feature, an argument may be a function that draws its value.

    Args:
        frames: T.
        side: H and W.
        count: The grown cells in the first frame.
        habit: Their size and shape, and how they grow and move.
        contrast: "phase", "brightfield", "dic" or "fluorescence".
        scatter: 0 for one packed colony, up to 1 for cells all over the field of view.
        walls: The number of chip walls and pillars.
        drift: The standard deviation of the stage's step, as a share of the cells' diameter.
        seed: Fixes the video. By default each update draws a new one.
        dirt: The least amount of specks and fibres. 1 is the most that is otherwise drawn.
    """

    __distributed__ = False

    def __init__(
        self,
        frames: int = 100,
        side: int = 512,
        count: int | Callable[..., int] = 6,
        habit: Habit | Callable[[], Habit] = Habit(),  # noqa: B008
        contrast: str | Callable[[], str] = "phase",
        scatter: float | Callable[[], float] = 0.0,
        walls: int | Callable[[], int] = 2,
        drift: float | Callable[[], float] = 0.02,
        seed: int | None = None,
        dirt: float = 0.0,
    ):
        settings = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        super().__init__(**settings | {"seed": (lambda: np.random.randint(2**31)) if seed is None else seed})

    def get(self, _: Any, frames: int, side: int, habit: Habit, seed: int, **scene: Any) -> list[Any]:
        check_choice("contrast", scene["contrast"], CONTRASTS)
        rng, shape = np.random.default_rng(seed), (side, side)
        walls = chip_walls(scene["walls"], side, habit.diameter, rng)
        colony = Colony(habit, founders(scene["count"], scene["scatter"], side, habit, rng), walls, rng)
        anatomy = Anatomy(habit, rng)
        half_width = habit.diameter / 2 / np.sqrt(habit.aspect)
        microscope = Microscope(scene["contrast"], shape, half_width, walls, rng, scene["dirt"])
        video, labels = np.empty((frames, *shape), "float32"), np.empty((frames, *shape), "uint16")
        for frame, ids in zip(video, labels, strict=True):
            specimen = anatomy.specimen(colony.cells, shape)
            frame[:], ids[:] = microscope.image(specimen), specimen.labels
            colony.cells["centre"] += rng.normal(0, scene["drift"] * habit.diameter, 2)
            colony.keep(np.abs(colony.cells["centre"] - side / 2).max(axis=1) < side / 2 + 2 * habit.diameter)
            colony.advance()
        video -= video.min()
        return [(100 + video * (4000 / video.max())).astype("uint16"), labels, colony.parents]


def founders(count: int, scatter: float, side: int, habit: Habit, rng: np.random.Generator) -> np.ndarray:
    """A sunflower of cells about the middle, of which a share is scattered."""
    radius = (
        (0.56 if habit.budding else 0.52) * habit.diameter * habit.spacing * np.sqrt(np.arange(count) + 0.5)
    )
    centres = side * rng.uniform(0.4, 0.6, 2) + radius[:, None] * direction(2.4 * np.arange(count))
    centres += rng.normal(0, 0.2 * habit.diameter, centres.shape)
    return np.where(rng.random((count, 1)) < scatter, rng.uniform(0, side, (count, 2)), centres)


def chip_walls(count: int, side: int, diameter: float, rng: np.random.Generator) -> np.ndarray:
    """Rectangles around the edge of a square field, (count, 2: centre and half sides, 2)."""
    half = diameter * np.exp(rng.uniform(np.log(0.3), np.log(5), (count, 2)))
    half[:, 0] = np.where(half.max(axis=1) < 0.7 * diameter, diameter, half[:, 0])
    away = direction(rng.uniform(0, 2 * np.pi, count)) * (half + side * rng.uniform(0.3, 0.55, (count, 1)))
    return np.stack([side / 2 + away, half], axis=1)


def varied_yeast(frames: int = 3, side: int = 144, dirt: float = 0.0) -> CellVideo:
    """Short clips of every kind of yeast colony and set-up, for training."""
    draw = np.random.uniform
    return _varied(
        frames,
        side,
        lambda: Habit(
            diameter=draw(20, 32),
            aspect=1 + 0.5 * draw(0.3, 1) ** 2,
            variety=draw(0.06, 0.25),
            cycle=np.exp(draw(np.log(5), np.log(50))),
            spacing=draw(0.8, 1.04),
            motility=0.12 * draw() ** 3,
            arrivals=0.05,
        ),
        (0.47, 0.43, 0.06, 0.04),
        dirt,
    )


def varied_cells(frames: int = 3, side: int = 144) -> CellVideo:
    """Short clips of nuclei, compact cells and rods in every contrast, for training."""
    draw = np.random.uniform

    def habit() -> Habit:
        rod = draw() < 0.35
        return Habit(
            budding=False,
            diameter=draw(22, 34),
            aspect=draw(2.5, 7) if rod else draw(1.1, 1.8),
            variety=draw(0.04, 0.12 if rod else 0.25),
            cycle=np.exp(draw(np.log(10), np.log(100))),
            spacing=draw(0.9, 1.1) if rod else draw(0.75, 1.0) if draw() < 0.55 else draw(1.0, 1.4),
            motility=(0.15 if rod else 0.45) * draw() ** 2,
        )

    return _varied(frames, side, habit, (0.25, 0.1, 0.05, 0.6))


def _varied(
    frames: int, side: int, habit: Callable[[], Habit], shares: tuple[float, ...], dirt: float = 0.0
) -> CellVideo:
    draw = np.random.uniform
    return CellVideo(
        frames,
        side,
        count=lambda habit: 1 + int((side / habit.diameter / habit.spacing) ** 2 * 0.9 * draw() ** 1.7),
        habit=habit,
        contrast=lambda: str(np.random.choice(CONTRASTS, p=shares)),
        scatter=lambda: np.random.choice([0, 0.2, 1]),
        walls=lambda: np.random.choice([0, 0, 1, 3]),
        drift=lambda: 0.7 * draw() ** 6,
        dirt=dirt,
    )
