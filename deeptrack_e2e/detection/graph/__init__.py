"""Particles, by the graph network."""
