"""What the appearance of two objects says about their being the same one."""

from dataclasses import dataclass, replace

import numpy as np

from deeptrack_e2e.linking.motion.points import Similarity

TOP_LOGIT = 10.0
# Before the video has spoken, a little trust in the logit and in each feature.
PRIOR_LOGIT_SLOPE = 0.3
PRIOR_FEATURE_SLOPE = 0.3
PRIOR_PRECISION = 2.0
# The share of true links whose appearance misleads, as when a neighbour overlaps one end.
MISLEADING = 0.002


@dataclass(frozen=True)
class Appearance:
    """A log likelihood ratio that is linear in some cues of likeness.

    It is fitted by logistic regression, which weighs cues that repeat each other only once.
    """

    similarity: Similarity | None
    features: np.ndarray
    scales: np.ndarray | None = None
    slopes: np.ndarray | None = None
    offsets: np.ndarray | None = None
    end_slopes: np.ndarray | None = None

    def compare(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For pairs of detections, the difference in each feature, then the logit if there is one."""
        differences = (self.features.take(first, axis=0) - self.features.take(second, axis=0)).T
        if self.similarity is None:
            return differences
        return np.vstack([differences, self.similarity(first, second) if len(first) else np.empty(0)])

    def ratio(self, compared: np.ndarray) -> np.ndarray:
        """How much likelier each comparison is for one object than for two."""
        if self.slopes is None:
            return np.ones(compared.shape[1])
        return MISLEADING + (1 - MISLEADING) * np.exp(np.clip(self.slopes @ self._cues(compared), -20, 8))

    def refitted(
        self, links: np.ndarray, same: np.ndarray, strangers: np.ndarray, different: np.ndarray
    ) -> Appearance:
        """Calibrate on comparisons of one object and of two, each with its weight."""
        count, compared = self.features.shape[1], np.hstack([links, strangers])
        # Cells grow and dyes bleach, so the usual change need not be zero.
        offsets = links[:count] @ same / (same.sum() + PRIOR_PRECISION)
        usual = np.abs(links[:count] - offsets[:, None]) @ same / same.sum()
        scales = 2 * usual + 0.05 * np.abs(compared[:count]).mean(axis=1) + 1e-9
        appearance = replace(self, offsets=offsets, scales=scales)
        cues = appearance._cues(compared).astype(float)
        prior = [0.0] + [PRIOR_FEATURE_SLOPE] * 2 * count + [PRIOR_LOGIT_SLOPE, 0] * (len(links) - count)
        # The prior says that the average link looks neither better nor worse than chance.
        centre = np.append(0, cues[1:, : len(same)] @ same / same.sum())
        yes, no = np.append(same, 0 * different), np.append(0 * same, different)
        odds = np.log(same.sum() / max(different.sum(), 1e-3))
        slopes = _regress(cues - centre[:, None], yes, no, odds, np.array(prior))
        slopes[0] -= slopes @ centre
        return replace(appearance, slopes=slopes)

    def rate_factors(self, rows: np.ndarray) -> np.ndarray:
        """How much likelier than usual each detection is to start a track and to end one, (2, N)."""
        if self.end_slopes is None:
            return np.ones((2, len(rows)))
        exponent = self.end_slopes[:, :1] + self.end_slopes[:, 1:] @ self.features.take(rows, axis=0).T
        return np.exp(np.clip(exponent, -4, 3))

    def with_ends(self, rows: np.ndarray, ends: np.ndarray, real: np.ndarray) -> Appearance:
        """Learn what newcomers and leavers look like: a new cell, for one, is small."""
        values = self.features.take(rows, axis=0)
        if not values.size:
            return self
        mean, deviation = values.mean(axis=0), values.std(axis=0) + 1e-9
        cues, slopes = np.vstack([np.ones(len(rows)), ((values - mean) / deviation).T]), []
        for ending in ends:
            odds = np.log((ending.sum() + 1e-3) / (real.sum() + 1e-3))
            level, *slope = _regress(cues, ending, real, odds, np.zeros(len(cues)))
            slopes.append([level - (slope / deviation) @ mean, *(slope / deviation)])
        return replace(self, end_slopes=np.array(slopes))

    def _cues(self, compared: np.ndarray) -> np.ndarray:
        assert self.scales is not None
        assert self.offsets is not None
        # Single precision is ample here, and several times as fast.
        differences, logits = np.split(compared.astype(np.float32), [len(self.scales)])
        change = (differences - self.offsets[:, None].astype(np.float32)) / self.scales[:, None].astype(
            np.float32
        )
        agreement = -np.log(1 + change**2)
        closeness = -np.log(np.maximum(TOP_LOGIT - logits, 0) + 0.01)
        ones = np.ones(compared.shape[1], np.float32)
        return np.vstack([ones, agreement * (change < 0), agreement * (change > 0), logits, closeness])


def _regress(
    cues: np.ndarray, yes: np.ndarray, no: np.ndarray, offset: float, prior: np.ndarray
) -> np.ndarray:
    """Weighted logistic regression with a Gaussian prior, by Newton's method from zero."""
    slopes = np.zeros(len(cues))
    for _ in range(7):
        chance = 1 / (1 + np.exp(-np.clip(slopes @ cues + offset, -30, 30)))
        gradient = cues @ (yes - (yes + no) * chance) - PRIOR_PRECISION * (slopes - prior)
        curvature = (cues * ((yes + no) * chance * (1 - chance))) @ cues.T + PRIOR_PRECISION * np.eye(
            len(cues)
        )
        change = np.linalg.solve(curvature, gradient)
        slopes += change / max(1, np.abs(change).max() / 2)
    return slopes
