"""Whether a tracker finds objects as well near the edge as in the centre (Szabó's dissertation, 2a)."""

from deeptrack_e2e.bias.measure import Bias, measure_bias

__all__ = ["Bias", "measure_bias"]
