"""The broad simulation that the models of particles learn from, in two dimensions and in three."""

from deeptrack_e2e.simulate.particles.scenes import Clip, ParticleScenes, particle_clip

__all__ = ["Clip", "ParticleScenes", "particle_clip"]
