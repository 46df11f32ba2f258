"""Durations of which some had not ended when they were last seen (Kaplan and Meier, 1958)."""

import numpy as np


def survival(length: np.ndarray, ended: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lengths that occur, and the share of durations that are longer than each."""
    from scipy import stats  # It takes a second, which the summary of particles need not wait for.

    curve = stats.ecdf(stats.CensoredData.right_censored(length, ~ended)).sf
    return curve.quantiles, curve.probabilities


def survival_quantile(length: np.ndarray, ended: np.ndarray, share: float = 0.5) -> float:
    """The length by which a `share` of the durations have ended, or NaN if so many never do."""
    if not len(length):
        return np.nan
    lengths, longer = survival(length, ended)
    reached, passed = (lengths[longer < 1 - share + margin] for margin in (1e-9, -1e-9))
    return float(np.mean([*reached[:1], *passed[:1]])) if len(reached) else np.nan
