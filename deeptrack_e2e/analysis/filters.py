"""Whole tracks, kept by their length, size, score and place."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from deeptrack_e2e.analysis.border import distance_to_border
from deeptrack_e2e.analysis.columns import filled_in, numbers, size_name
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.regions import in_region
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.selection import is_mask_file
from deeptrack_e2e.io.video import open_labels

_SIZES = ("diameter", "size")


@dataclass(frozen=True)
class Filters:
    """What a track must satisfy. Places and sizes are in the units of the table's `y` and `x`.

    Attributes:
        min_length: Measured points.
        min_size, max_size: Its median `volume` in 3D or `area`, or else `diameter` or `size`.
        min_score: Its mean score.
        roi: "Y0:Y1,X0:X1", or the name of a mask image, in which its median position lies.
        margin: How far all its points stay from the border.
    """

    min_length: int | None = None
    min_size: float | None = None
    max_size: float | None = None
    min_score: float | None = None
    roi: str | None = None
    margin: float | None = None

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def apply[T: TrackGraph](self, tracks: T) -> T:
        """The tracks that pass, with the filters and the counts added to `filters` in their record."""
        if not self.given:
            return tracks
        measured = tracks.take(~filled_in(tracks))
        passed = self._passed(measured)
        kept = tracks.take(np.isin(tracks.columns["particle"], passed.index[passed]))
        entry = self.given | {"tracks": tracks.count, "kept": kept.count}
        return replace(
            kept, settings=tracks.settings | {"filters": [*tracks.settings.get("filters", []), entry]}
        )

    def _passed(self, tracks: TrackGraph) -> pd.Series:
        def each(values: np.ndarray) -> Any:
            return pd.Series(values).groupby(tracks.columns["particle"])

        passed = each(tracks.columns["frame"]).size() >= (self.min_length or 0)
        if self.min_size is not None or self.max_size is not None:
            high = np.inf if self.max_size is None else self.max_size
            passed &= (
                each(_column(tracks, size_name(tracks), *_SIZES)).median().between(self.min_size or 0, high)
            )
        if self.min_score is not None:
            passed &= each(_column(tracks, "score")).mean() >= self.min_score
        if self.roi is not None:
            middle = np.column_stack([each(tracks.columns[axis]).median() for axis in "yx"])
            passed &= (
                _in_mask(tracks, self.roi, middle) if is_mask_file(self.roi) else _in_box(self.roi, middle)
            )
        if self.margin is not None:
            passed &= each(distance_to_border(tracks)).min() >= self.margin
        return passed


def _column(tracks: TrackGraph, *names: str) -> np.ndarray:
    for name in names:
        if (values := numbers(tracks, name)) is not None:
            return values
    raise InputError(f"these tracks have no {' or '.join(names)} to filter by")


def _in_box(roi: str, position: np.ndarray) -> np.ndarray:
    try:
        (top, bottom), (left, right) = (side.split(":") for side in roi.split(","))
        low, high = (
            [float(top or "-inf"), float(left or "-inf")],
            [float(bottom or "inf"), float(right or "inf")],
        )
    except ValueError as error:
        raise InputError(f"--roi is a box, Y0:Y1,X0:X1, or a mask image; got {roi}") from error
    return ((position >= low) & (position < high)).all(axis=1)


def _in_mask(tracks: TrackGraph, path: str, position: np.ndarray) -> np.ndarray:
    if tracks.settings.get("position_unit") == "µm":
        raise InputError("a mask is in pixels, and these positions are in µm; give --roi as a box in µm")
    with open_labels(path) as image:
        shape = tuple(tracks.settings.get("shape") or image.shape)[-2:]
        if len(image) > 1 or image.deep or shape != tuple(image.shape) or (position > image.shape).any():
            raise InputError(f"the --roi mask {path} must be one image of the size of the tracks' frames")
        return in_region(image[0] > 0, position)
