"""DeepTrack features and pipelines that simulate videos."""

from deeptrack_e2e.simulate.mie import mie_clips
from deeptrack_e2e.simulate.particles import ParticleScenes
from deeptrack_e2e.simulate.spots import SpotVideo

__all__ = ["ParticleScenes", "SpotVideo", "mie_clips"]
