"""Measures repainted masks again. A label is a track's id, so the links and the lineage are kept."""

import logging
import zlib
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from deeptrack_e2e.analysis.editing import Editor
from deeptrack_e2e.analysis.paths import numbers
from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.data.regions import intensity_columns, shape_columns, shape_of
from deeptrack_e2e.data.video import Video
from deeptrack_e2e.detection.masks import objects_in
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats.labels import masks_in, numbered
from deeptrack_e2e.io.placing import with_calibration
from deeptrack_e2e.io.video import open_labels
from deeptrack_e2e.preprocessing.holes import filled
from deeptrack_e2e.report.footage import open_tracked

log = logging.getLogger("deeptrack_e2e")

_SAME_SHAPE = 0.1  # pixels, which allows for a table that was saved with fewer digits
_OF_THE_TRACK = ("parent", "parent_score", "merged_into")
_PHOTOMETRY = r"(intensity|background)(_\d+)?"


@dataclass
class Painting:
    """Some frames of labels, compared with the rows of a table.

    Attributes:
        masks: The masks that were found, in the order of `rows`.
        rows: Each mask's row in the table, or -1 if it is new.
        measured: The `frame, particle` and shape of each new or changed mask, by its place in `masks`.
        erased: The rows that have no mask any more.
        displaced: How many masks lie away from their rows.
    """

    tracks: TrackGraph
    masks: Masks
    rows: list[int] = field(default_factory=list)
    measured: dict[int, dict[str, Any]] = field(default_factory=dict)
    erased: list[int] = field(default_factory=list)
    displaced: int = 0

    @classmethod
    def of(cls, tracks: TrackGraph, frames: Iterable[tuple[int, np.ndarray]], masks: Masks) -> Painting:
        """`masks` are added to, after those that it has."""
        painting = cls(tracks, masks, [-1] * len(masks))
        in_frame = pd.Series(tracks.columns["frame"]).groupby(tracks.columns["frame"]).indices
        found = (painting._compare(number, labels, in_frame.get(number, ())) for number, labels in frames)
        masks.extend(mask for each in found for mask in each)
        return painting

    def _compare(self, number: int, labels: np.ndarray, rows: Iterable[int]) -> list[Mask]:
        columns, found = self.tracks.columns, masks_in(labels, "the painted stack")
        row_of = {int(columns["particle"][row]): int(row) for row in rows}
        self.erased += [row for label, row in row_of.items() if label not in found]
        for label, mask in found.items():
            row, shape = (
                row_of.get(label, -1),
                dict(zip(shape_columns(labels.ndim), shape_of(mask), strict=True)),
            )
            if row < 0 or self._differs(row, shape):
                self.measured[len(self.rows)] = {"frame": number, "particle": label} | shape
            if row >= 0:
                # A merge or a split moves the centre by about a radius.
                area = min(shape["area"], columns["area"][row]) if self._has_areas else shape["area"]
                shift = np.hypot(shape["y"] - columns["y"][row], shape["x"] - columns["x"][row])
                self.displaced += bool(shift > 2 * np.sqrt(area / np.pi) + 1)
            self.rows.append(row)
        return list(found.values())

    @property
    def _has_areas(self) -> bool:
        return "area" in self.tracks.columns and self.tracks.columns["area"].dtype.kind in "iuf"

    def _differs(self, row: int, shape: dict[str, float]) -> bool:
        """A table without areas was not measured on masks, and keeps its positions."""
        stated = (name for name in shape if name != "orientation" and name in self.tracks.columns)
        return self._has_areas and not all(
            abs(self.tracks.columns[name][row] - shape[name]) < _SAME_SHAPE for name in stated
        )


def with_stack(tracks: TrackGraph, source: Any, video: Any = None) -> TrackGraph:
    """Tracks with the masks of a whole stack, of the frames that were tracked or of all the video's."""
    with open_labels(source) as stack:
        held = tracks.frames if len(stack) == len(tracks.frames) else stack.numbers
        if not np.isin(tracks.columns["frame"], held).all():
            last = tracks.columns["frame"].max()
            raise InputError(f"{stack.name} has {len(stack)} frames, but the tracks reach frame {last}")
        if tuple(tracks.settings.get("shape") or stack.shape) != stack.shape:
            raise InputError(f"the frames of {stack.name} are not the size of those that were tracked")
        frames = ((number, np.asarray(stack[i])) for i, number in enumerate(held) if number in tracks.frames)
        painting = Painting.of(tracks, frames, Masks(stack.shape))
    matched = len(tracks) - len(painting.erased)
    few = matched < 0.5 * min(len(tracks), len(painting.rows) or len(tracks))
    if few or painting.displaced > 0.2 * matched:
        raise InputError(
            f"the labels in {stack.name} are not these tracks' ids; give the masks that were saved with them"
        )
    if len(tracks) < tracks.settings.get("points", 0) and -1 in painting.rows:
        log.warning("Warning: rows were taken out of the table, so masks that have no row are left out")
        painting.measured = {at: new for at, new in painting.measured.items() if painting.rows[at] >= 0}
    return _applied(painting, video)


def with_frames(tracks: TrackGraph, frames: dict[int, np.ndarray], video: Any = None) -> TrackGraph:
    """Tracks that have masks, with these frames of labels in place of their own."""
    assert tracks.masks is not None
    return _applied(Painting.of(tracks, frames.items(), copy(tracks.masks)), video)


def _applied(painting: Painting, video: Any) -> TrackGraph:
    tracks, rows = painting.tracks, np.array(painting.rows, int)
    # Each row's place among the masks: its own, unless it was found again.
    place = np.arange(len(tracks))
    place[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    if not painting.measured and not painting.erased:
        return replace(tracks, masks=painting.masks.take(place))
    place[painting.erased] = len(painting.masks)
    painting.masks.extend([Mask.empty(axes := len(painting.masks.shape))])
    changed = np.array(list(painting.measured), int)
    target, new = rows[changed], rows[changed] < 0
    target[new] = len(tracks) + np.arange(new.sum())
    measured = pd.DataFrame(
        list(painting.measured.values()), target, ["frame", "particle", *shape_columns(axes)]
    )
    masks = painting.masks.take(np.r_[place, changed[new]])
    extended = replace(tracks, columns=_table(tracks, measured), masks=masks)
    _measure_intensities(extended, target, video)
    result = _relinked(extended, len(tracks), painting.erased)
    counts = f"{(~new).sum()} changed, {new.sum()} added, {len(painting.erased)} erased"
    log.info("Measured the repainted masks: %s", counts)
    check = zlib.crc32(measured.to_csv().encode() + repr(painting.erased).encode())
    frames = [*measured.frame, *tracks.columns["frame"][painting.erased]]
    done = [*tracks.settings.get("corrections", []), f"repaint {check:08x}: {counts}"]
    result = replace(result, settings=result.settings | {"corrections": done, "points": len(result)})
    return with_corrected_frames(result, frames)


def with_corrected_frames(tracks: TrackGraph, frames: Iterable[int]) -> TrackGraph:
    """Record frames that the user has gone over, which a model may learn from."""
    known = {*tracks.settings.get("corrected_frames", []), *map(int, frames)}
    return replace(tracks, settings=tracks.settings | {"corrected_frames": sorted(known)})


def _table(tracks: TrackGraph, measured: pd.DataFrame) -> dict[str, np.ndarray]:
    """The columns with the measured rows written in, or added after the last."""
    old, added = tracks.to_dataframe(), measured[measured.index >= len(tracks)]
    fresh = added[["frame", "particle"]].assign(score=1.0, label=0)
    for name in filter(old.__contains__, _OF_THE_TRACK):
        known = added.particle.map(old.groupby("particle")[name].first())
        fresh[name] = known if name == "parent_score" else known.fillna(-1)
    if numbers(tracks, "time_s") is not None:
        timed = Calibration.from_record(tracks.settings).with_times(old.frame, old.time_s, "the table")
        fresh["time_s"] = timed.seconds(added.frame.to_numpy(int))
    measured = measured.assign(interpolated=False)
    sizes = with_calibration(
        TrackGraph({name: measured[name].to_numpy(float) for name in measured}),
        Calibration.from_record(tracks.settings),
    ).columns
    measured = measured.assign(
        **{name: sizes[name] for name in sizes if name.endswith(("_um", "_um2", "_um3"))}
    )
    columns = {}
    for name, values in tracks.columns.items():
        if name in measured or name in fresh:
            given = measured[name] if name in measured else fresh[name]
            dtype = float if name in ("z", "y", "x") and values.dtype.kind != "f" else values.dtype
            columns[name] = np.append(values, np.zeros(len(added), values.dtype)).astype(dtype)
            columns[name][given.index] = given.to_numpy()
        else:
            blank = np.full(len(added), np.nan if values.dtype.kind in "iuf" else None)
            columns[name] = np.append(values, blank) if len(added) else values.copy()
            columns[name] = columns[name].astype(values.dtype) if values.dtype.kind == "f" else columns[name]
    return columns


def _measure_intensities(tracks: TrackGraph, rows: np.ndarray, video: Any) -> None:
    """Write those of some rows in place. What can't be measured is left blank, and not as it was."""
    names = pd.Index(list(tracks.columns))
    names = names[names.str.fullmatch(_PHOTOMETRY)]
    if names.empty or not len(rows):
        return
    for name in names:
        tracks.columns[name] = tracks.columns[name].astype(np.result_type(tracks.columns[name], np.float32))
        tracks.columns[name][rows] = np.nan
    if video is None:
        log.warning("Warning: repainted masks have no intensities, as there is no video to measure them in")
        return
    with open_tracked(tracks, video, whole=True) as opened:
        for number in np.unique(tracks.columns["frame"][rows]).tolist():
            own = rows[tracks.columns["frame"][rows] == number]
            for name, values in _intensities(tracks, own, opened, number).items():
                if name in names:
                    tracks.columns[name][own] = values


def _intensities(tracks: TrackGraph, rows: np.ndarray, video: Video, number: int) -> dict[str, np.ndarray]:
    assert tracks.masks is not None
    # The other cells of the frame are no background.
    every = np.flatnonzero(tracks.columns["frame"] == number)
    shown, labels = numbered(tracks.masks.paint(every, every + 1))
    frame = video.read(range(index := video.numbers.index(number), index + 1), all_channels=True)
    if video.deep:
        found = objects_in(labels, index, frame).measurements
    else:
        centres = np.c_[tracks.columns["y"], tracks.columns["x"]][shown - 1]
        found = intensity_columns(labels, filled(frame.images[0]), frame.channels[0], centres)
    return {name: values[np.searchsorted(shown - 1, rows)] for name, values in found.items()}


def _relinked(tracks: TrackGraph, earlier: int, erased: list[int]) -> TrackGraph:
    """Without the erased rows. Those after the first `earlier` are the user's, and so are their links."""
    editor, gone = Editor(tracks), np.isin(np.arange(len(tracks)), erased)
    editor.decided = (np.arange(len(tracks)) >= earlier) | (editor.previous >= earlier)
    touched = np.unique(tracks.columns["particle"][[*erased, *range(earlier, len(tracks))]]).tolist()
    editor.keep({track: editor.rows[track][~gone[editor.rows[track]]] for track in touched})
    return editor.result()
