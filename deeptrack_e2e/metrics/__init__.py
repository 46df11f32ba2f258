"""Score tracks against the truth."""

from deeptrack_e2e.metrics.evaluation import evaluate
from deeptrack_e2e.metrics.gated import gated_metrics
from deeptrack_e2e.metrics.masks import mask_metrics
from deeptrack_e2e.metrics.thesis import thesis_metrics

__all__ = ["evaluate", "gated_metrics", "mask_metrics", "thesis_metrics"]
