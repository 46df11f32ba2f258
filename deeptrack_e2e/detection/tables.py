"""Points that another program found."""

import numpy as np

from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.data.detections import Columns, Detections, positions, stable_features
from deeptrack_e2e.data.protocols import DetectorSettings
from deeptrack_e2e.data.video import Frames, Timeline

# An earlier `parent` refers to earlier ids, so it moves aside even if there is no new one.
_LINKED = ("particle", "parent", "parent_score", "merged_into", "link_score")
# Every row is an object by the user's word, so its score only makes it yield to surer ones.
_LEAST_SCORE = 0.7


class TableDetector:
    """A table's rows, with their scores and uncertainties. Every column comes back with the tracks.

    Args:
        columns: `frame, y, x`, and any others.
        keep_ids: Whether `particle` is to stand, and with it what else describes the tracks.
        numbers: The frames that were looked at. By default all, from 0.
        calibration: Where the axes have different spacings, distances are in the widths of a pixel.

    Attributes:
        timeline: What it is to be run on.
    """

    def __init__(
        self,
        columns: Columns,
        keep_ids: bool = False,
        numbers: range | None = None,
        calibration: Calibration | None = None,
    ):
        order = np.argsort(columns["frame"], kind="stable")
        columns = {name: values[order] for name, values in columns.items()}
        frame = columns.pop("frame")
        if numbers is None:
            numbers = range(int(frame.min(initial=0)), int(frame.max(initial=-1)) + 1)
        index = (frame - numbers.start) // numbers.step
        self.timeline = Timeline(numbers, index)
        self.timeline.calibration = calibration or Calibration()
        # `area` may be a copy of another program's `Area`.
        distinct = {n: values for n, values in columns.items() if n == "area" or n.lower() != "area"}
        self._rows = Detections(
            index,
            positions(columns),
            _evidence(columns.get("score")),
            measurements={"score": np.ones(len(frame))} | (columns if keep_ids else _moved_aside(columns)),
            uncertainty=_uncertainty(columns),
            features={"stable": stable_features(distinct if "area" in columns else columns)},
        )

    def fit(self, video: Timeline) -> DetectorSettings:
        return DetectorSettings()

    def detect(self, frames: Frames, settings: DetectorSettings) -> Detections:
        return self._rows[
            np.arange(*np.searchsorted(self._rows.frame, [frames.indices.start, frames.indices.stop]))
        ]


def _moved_aside(columns: Columns) -> Columns:
    moved: Columns = {}
    for name, values in columns.items():
        while name in _LINKED or name in moved:
            name = f"source_{name}"
        moved[name] = values
    return moved


def _evidence(score: np.ndarray | None) -> np.ndarray:
    """Another program's scores may be on any scale, so they count only against the typical one."""
    if score is None or score.dtype.kind not in "iuf" or (score < 0).any() or not (score > 0).any():
        return np.empty(0)
    share = np.nan_to_num(score / np.median(score[score > 0]), nan=1.0)
    return _LEAST_SCORE + (1 - _LEAST_SCORE) * np.minimum(share, 1)


def _uncertainty(columns: Columns) -> np.ndarray | None:
    """Ours, or trackpy's `ep`. A value that the other program couldn't estimate is the typical one."""
    for values in (columns[name] for name in ("uncertainty", "ep") if name in columns):
        if values.dtype.kind in "iuf" and (known := np.isfinite(values) & (values >= 0)).any():
            return np.where(known, values, np.median(values[known]))
    return None
