"""The trackers, as Keras models."""

from deeptrack_e2e.models.gnn.model import GNNTracker
from deeptrack_e2e.models.mvae.model import MVAETracker
from deeptrack_e2e.models.symmetric.model import SymmetricTracker

__all__ = ["GNNTracker", "MVAETracker", "SymmetricTracker"]
