"""In enough pixels, noise alone makes some convincing spots. This tells them from tracks."""

import numpy as np

_FALSE_SHARE = 0.05
# No noise reaches this many standard deviations.
_UNMISTAKABLE = 8.0


def significant(
    particle: np.ndarray, score: np.ndarray, contrast: np.ndarray, expected: float, threshold: float
) -> np.ndarray:
    """A mask of the points whose tracks are more than chance, by Benjamini and Hochberg's rule.

    A weak track passes in a video with many like it, and not where noise explains them all.

    Args:
        particle: Each point's track, from 1.
        score: Each point's probability from its own frame alone.
        contrast: Each point's contrast in units of the noise.
        expected: How many tracks noise gives in a video of this size, times exp(-evidence).
        threshold: The probability that points needed. Below 0.5, more false tracks are tolerated.
    """
    evidence = np.bincount(particle, -np.log(np.maximum(1 - score, 1e-9)))[1:]
    by_chance = expected * np.exp(-evidence)
    by_chance[particle[contrast > _UNMISTAKABLE] - 1] = 0
    ranked = np.sort(by_chance)
    tolerated = _FALSE_SHARE * ((1 - threshold) / threshold) ** 4 * np.arange(1, len(ranked) + 1)
    return np.append(False, by_chance <= ranked[ranked <= tolerated].max(initial=-1))[particle]
