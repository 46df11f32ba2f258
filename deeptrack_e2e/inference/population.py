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
