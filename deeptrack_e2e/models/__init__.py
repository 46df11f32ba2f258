"""The trackers, as Keras models."""

from deeptrack_e2e.models.mvae import MVAETracker

__all__ = ["MVAETracker"]
