"""The scenes that `e2e-track simulate` and `train symmetric --scene` know by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.detection.masks import measure_masks
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.placing import with_calibration
from deeptrack_e2e.io.video import open_labels
from deeptrack_e2e.simulate.cells import CellVideo
from deeptrack_e2e.simulate.colony import Habit
from deeptrack_e2e.simulate.movers import MovingShapes
from deeptrack_e2e.simulate.nuclei import NucleusVideo
from deeptrack_e2e.simulate.spots import SpotVideo
from deeptrack_e2e.tracks import Tracks

VOXEL = Calibration(pixel_size=0.25, voxel_depth=0.5)
_arrows = partial(MovingShapes, count=9, diameter=31, step=23, outline="arrow")
_clumps = partial(MovingShapes, count=20, diameter=47, step=35, phase_contrast=True, clumping=True)
_NUCLEI = Habit(budding=False, aspect=1.35, cycle=70, spacing=1.2, motility=0.1, arrivals=0)
_RODS = Habit(budding=False, diameter=24, aspect=5, variety=0.06, spacing=1, arrivals=0)

CELL_SCENES: dict[str, Callable[..., Any]] = {
    "arrows": _arrows,
    "arrows-tr-1": partial(_arrows, turning=0.1),
    "arrows-tr-2": partial(_arrows, turning=0.4),
    "amoeboids": MovingShapes,
    "amoeboids-pc": partial(MovingShapes, count=10, diameter=46, phase_contrast=True),
    "amoeboids-pcc": _clumps,
    "amoeboids-pcca": partial(_clumps, clutter=True),
    "amoeboids-rp-1-20": partial(MovingShapes, outline="frozen", jump=1 / 20),
    "amoeboids-rp-1-5": partial(MovingShapes, outline="frozen", jump=1 / 5),
    "yeast-phase": CellVideo,
    "yeast-brightfield": partial(CellVideo, contrast="brightfield"),
    "nuclei": partial(CellVideo, count=40, habit=_NUCLEI, contrast="fluorescence", scatter=1, walls=0),
    "rods": partial(CellVideo, habit=_RODS, walls=0),
}
SCENES: dict[str, Callable[..., Any]] = {
    "spots": lambda side=512, **changes: SpotVideo(shape=(side, side), **changes),
    **CELL_SCENES,
}
# Colonies are costly to draw, and clumps take time to form.
_TRAINING = {CellVideo: {"frames": 6, "side": 160, "count": 15}, MovingShapes: {"frames": 30}}


def scene(name: str, **changes: Any) -> Any:
    """A named scene's DeepTrack feature, with some of its arguments changed."""
    if name not in SCENES:
        raise InputError(f"there is no scene named {name}; choose from {', '.join(SCENES)}")
    return SCENES[name](**changes)


def for_training(name: str) -> Any:
    """A scene of cells in clips that are quick to make."""
    if name not in CELL_SCENES:
        raise InputError(f"there is no scene of cells named {name}; choose from {', '.join(CELL_SCENES)}")
    return scene(name, **_TRAINING[type(scene(name))])


def _in_depth(name: str, slices: int, side: int = 512, **changes: Any) -> tuple[Any, ...]:
    shape, depth = (slices, side, side), VOXEL.voxel[0]
    if name == "spots":
        return SpotVideo(shape=shape, depth=depth, **changes).resolve()
    if name != "nuclei":
        raise InputError("--slices goes with the scenes spots and nuclei")
    images, labels, born = zip(*NucleusVideo(shape=shape, depth=depth, **changes), strict=True)
    return (
        np.stack(images),
        np.stack(labels),
        {cell: mother for each in born for cell, mother in each.items()},
    )


def with_truth(name: str, slices: int | None = None, **changes: Any) -> tuple[np.ndarray, Tracks]:
    """One video of a scene, and its true tracks: for cells, with masks and any parents.

    Args:
        slices: Makes it a video of volumes, whose calibration is `VOXEL`.
    """
    video, truth, *lineage = (
        _in_depth(name, slices, **changes) if slices else scene(name, **changes).resolve()
    )
    if lineage:
        columns, masks = measure_masks(open_labels(truth, z="all" if slices else None), split_binary=False)
        ids = columns.pop("label")
        start = {"frame": columns["frame"], "particle": ids, "y": columns["y"], "x": columns["x"]}
        columns = start | {"score": np.ones(len(ids))} | columns
        if parents := {
            child: parent for child, parent in lineage[0].items() if parent in ids and child not in truth[0]
        }:
            columns["parent"] = np.array([parents.get(child, -1) for child in ids.tolist()])
        truth = Tracks(columns, masks=masks)
    truth.settings.update(
        scene=name, **changes | {"frames": [0, len(video), 1], "shape": list(video.shape[1:])}
    )
    return video, Tracks.of(with_calibration(truth, VOXEL)) if slices else truth
