"""Takes the ids that detections already have as their tracks."""

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.edges import successive_rows
from deeptrack_e2e.data.protocols import Decisions, FieldOfView, LinkerSettings
from deeptrack_e2e.errors import InputError

# A given track may have a gap of any length, so the whole video is one window.
_MARGIN = 2**40


class IdLinker:
    """Links the detections whose measurement `particle` is the same."""

    def fit(self, sample: Detections, view: FieldOfView) -> LinkerSettings:
        ids = sample.measurements.get("particle")
        if ids is None or (len(ids) and ids.dtype.kind not in "iu"):
            raise InputError(
                "--keep-ids needs masks, or a table with a column named particle of whole numbers"
            )
        return LinkerSettings(margin=_MARGIN, threshold=None)

    def link(self, window: Detections, settings: LinkerSettings) -> Decisions:
        ids, frame = window.measurements["particle"], window.frame
        if ids.min() < 0:
            raise InputError(f"--keep-ids needs whole numbers from 0, and a particle is {ids.min()}")
        source, target = successive_rows(ids)
        if len(twice := source[frame[source] == frame[target]]):
            raise InputError(
                f"particle {ids[twice[0]]} is in frame {frame[twice[0]]} twice, so its id can't be kept"
            )
        return Decisions.of(np.ones(len(window), bool), window.score, source, target)
