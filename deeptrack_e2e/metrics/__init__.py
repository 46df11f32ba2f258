"""Score tracks against the truth."""

from deeptrack_e2e.metrics.gated import gated_metrics
from deeptrack_e2e.metrics.thesis import thesis_metrics

__all__ = ["gated_metrics", "thesis_metrics"]
