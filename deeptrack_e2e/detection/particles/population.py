"""What a video's clear objects say about its doubtful candidates.

The network judges each spot by its surroundings alone, as if any kind of object were as likely as
in training. A video holds few kinds, and a candidate unlike them is more probably dirt or noise.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from deeptrack_e2e.data.detections import Detections

CLEAR = 0.95
_MINORITY = 0.1
# Odds start to fall for candidates that carry less than this share of a typical object's signal.
_FAINT = 0.3
_LEAST_FACTOR = 0.003
# Of the objects that overlap by more than half, at most this share can be told apart in one frame.
_RESOLVED_SHARE = 0.5


@dataclass(frozen=True)
class Population:
    """The objects of one video.

    Attributes:
        bright_share: The share of them that are brighter than the background.
        signal: Their typical contrast times diameter, or 0 if none was clear.
        only: A polarity that the user gave. Only that rules the other sign out.
        pair_odds: The factor on the odds that a spot is two.
        smoothed: Whether the video's noise is in blotches, about which the network is too sure.
    """

    bright_share: float = 0.5
    signal: float = 0.0
    only: str | None = None
    pair_odds: float = 1.0
    smoothed: bool = False

    @classmethod
    def of(cls, detections: Detections, polarity: str | None) -> Population:
        clear = (detections.score > CLEAR) & (detections.part_of < 0)
        share = (np.sum(detections.features["polarity"][clear] > 0) + 1) / (np.sum(clear) + 2)
        signal = float(np.median(_signal(detections)[clear])) if clear.any() else 0.0
        return cls(0.5 if polarity else float(share), signal, polarity)

    @property
    def polarity(self) -> str:
        """As the option names it."""
        share = self.bright_share
        return self.only or ("bright" if share > 1 - _MINORITY else "dark" if share < _MINORITY else "both")

    def weigh(self, detections: Detections) -> Detections:
        """Lower the odds of candidates of a rare sign or far too faint. A clear object overcomes this."""
        bright, share = (detections.features["polarity"] + 1) / 2, self.bright_share
        factor = np.minimum(1, 4 * (bright * share + (1 - bright) * (1 - share)), dtype=float)
        faint = np.minimum(1, _signal(detections) / (_FAINT * self.signal)) ** 4 if self.signal else 1.0
        factor = np.maximum(factor * faint, _LEAST_FACTOR * (faint if self.smoothed else 1))
        if self.only in ("bright", "dark"):
            factor *= (bright > 0.5) == (self.only == "bright")
        is_part = detections.part_of >= 0
        whole = np.where(is_part, detections.part_of, np.arange(len(detections)))
        factor, doubt = factor[whole], np.maximum(1e-6, _LEAST_FACTOR * self.smoothed * (1 - faint))
        score = np.minimum(detections.score.astype(float), 1 - doubt)[whole]
        score = np.minimum(detections.score * factor / (score * factor + 1 - score), 1)
        paired = score * self.pair_odds / (score * self.pair_odds + 1 - score)
        return replace(detections, score=np.where(is_part, paired, score))

    def with_overlaps_limited(self, detections: Detections, shape: tuple[int, ...]) -> Population:
        """Lower the odds of pairs until no more spots look double than chance meetings explain.

        Compression, motion blur and poor optics make single objects look double.
        """
        unlimited = replace(self, pair_odds=1.0)
        score, is_part = unlimited.weigh(detections).score, detections.part_of >= 0
        first, sure = np.flatnonzero(is_part)[::2], (score > 0.5) & ~is_part
        if not sure.any():
            return unlimited
        radius = np.median(detections.features["diameter"][sure]) / 2
        close = np.linalg.norm(detections.position[first] - detections.position[first + 1], axis=1) < radius
        pixels = math.prod(shape) * len(np.unique(detections.frame))
        meetings = float(sure.sum()) ** 2 / pixels * np.pi * radius**2 / 2
        allowed = int(_RESOLVED_SHARE * meetings + 0.002 * sure.sum() + 5)
        ranked = np.sort(score[first[close]])[::-1]
        if len(ranked) <= allowed or ranked[allowed] <= 0.5:
            return unlimited
        return replace(self, pair_odds=float(max(1 / ranked[allowed] - 1, _LEAST_FACTOR)))


def _signal(detections: Detections) -> np.ndarray:
    return detections.features["contrast"].astype(float) * detections.features["diameter"]
