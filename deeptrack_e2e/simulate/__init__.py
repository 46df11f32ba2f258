"""DeepTrack features and pipelines that simulate videos."""

from deeptrack_e2e.simulate.cells import CellVideo, varied_cells, varied_yeast
from deeptrack_e2e.simulate.colony import Habit
from deeptrack_e2e.simulate.mie import mie_clips
from deeptrack_e2e.simulate.movers import MovingShapes
from deeptrack_e2e.simulate.named import scene
from deeptrack_e2e.simulate.particles import ParticleScenes
from deeptrack_e2e.simulate.shifts import RandomShift
from deeptrack_e2e.simulate.spots import SpotVideo

__all__ = [
    "CellVideo",
    "Habit",
    "MovingShapes",
    "ParticleScenes",
    "RandomShift",
    "SpotVideo",
    "mie_clips",
    "scene",
    "varied_cells",
    "varied_yeast",
]
