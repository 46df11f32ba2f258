"""What a video's clear objects say about its doubtful candidates.

The network judges each spot by its surroundings alone, as if any kind of object were as likely as
in training. A video holds few kinds, and a candidate unlike them is more probably dirt or noise.
"""

from dataclasses import replace

import numpy as np

from deeptrack_e2e.tracks import Entities

POLARITIES = ("bright", "dark", "both")
CLEAR = 0.95
_MINORITY = 0.1
# Odds start to fall for candidates that carry less than this share of a typical object's signal.
_FAINT = 0.3
_LEAST_FACTOR = 0.003
# Of the objects that overlap by more than half, at most this share can be told apart in one frame.
_RESOLVED_SHARE = 0.5


def weigh_by_population(entities: Entities, polarity: str | None) -> tuple[Entities, str]:
    """Lower the odds of candidates of a rare sign or far too faint, and name the video's polarity.

    A clear object overcomes this. Only a given `polarity` rules the other sign out.
    """
    measured = entities.measurements
    clear = (entities.score > CLEAR) & (entities.part_of < 0)
    bright = (measured["polarity"] + 1) / 2
    share = 0.5 if polarity else (np.sum(bright[clear] > 0.5) + 1) / (np.sum(clear) + 2)
    factor = np.minimum(1, 4 * (bright * share + (1 - bright) * (1 - share)))
    if clear.any():
        signal = measured["contrast"].astype(float) * measured["diameter"]
        factor *= np.minimum(1, signal / (_FAINT * np.median(signal[clear]))) ** 4
    factor = np.maximum(factor, _LEAST_FACTOR)
    if polarity in ("bright", "dark"):
        factor *= (bright > 0.5) == (polarity == "bright")
    whole = np.where(entities.part_of < 0, np.arange(len(entities)), entities.part_of)
    score, factor = np.minimum(entities.score[whole].astype(float), 1 - 1e-6), factor[whole]
    rescored = np.minimum(entities.score * factor / (score * factor + 1 - score), 1)
    estimated = "bright" if share > 1 - _MINORITY else "dark" if share < _MINORITY else "both"
    return replace(entities, score=rescored), polarity or estimated


def limit_overlaps(entities: Entities, pixels: int) -> Entities:
    """Lower the odds of pairs until no more spots look double than chance meetings explain.

    Compression, motion blur and poor optics make single objects look double. `pixels` counts all frames'.
    """
    is_part = entities.part_of >= 0
    first, sure = np.flatnonzero(is_part)[::2], (entities.score > 0.5) & ~is_part
    if not sure.any():
        return entities
    radius = np.median(entities.measurements["diameter"][sure]) / 2
    close = np.linalg.norm(entities.position[first] - entities.position[first + 1], axis=1) < radius
    meetings = float(sure.sum()) ** 2 / pixels * np.pi * radius**2 / 2
    allowed = int(_RESOLVED_SHARE * meetings + 0.002 * sure.sum() + 5)
    ranked = np.sort(entities.score[first[close]])[::-1]
    if len(ranked) <= allowed or ranked[allowed] <= 0.5:
        return entities
    factor = max(1 / ranked[allowed] - 1, _LEAST_FACTOR)
    score = entities.score
    return replace(entities, score=np.where(is_part, score * factor / (score * factor + 1 - score), score))
