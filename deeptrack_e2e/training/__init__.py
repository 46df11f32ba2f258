"""Feeding and teaching the models."""

from deeptrack_e2e.training.generator import ContinuousGenerator

__all__ = ["ContinuousGenerator"]
