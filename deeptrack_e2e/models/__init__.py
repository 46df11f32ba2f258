"""The trackers, as Keras models."""

from deeptrack_e2e.models.gnn import GNNTracker
from deeptrack_e2e.models.mvae import MVAETracker
from deeptrack_e2e.models.symmetric import SymmetricTracker

__all__ = ["GNNTracker", "MVAETracker", "SymmetricTracker"]
