"""Registers a stage that jumps, from the masks of successive frames, seen from above if they are in 3D."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from deeptrack_e2e.data.detections import Columns, Detections
from deeptrack_e2e.data.masks import Mask
from deeptrack_e2e.data.neighbours import by_frame
from deeptrack_e2e.data.protocols import Decisions, FieldOfView
from deeptrack_e2e.linking.motion.linker import MotionLinker, MotionSettings

# Columns for linking alone: how far the stage has carried the scene since the first frame.
STAGE = ("stage_y", "stage_x")
# Frames are compared with cells about this many pixels wide.
_DIAMETER = 8
# A jump must raise the frames' correlation by this much.
_GAIN = 0.2
# The correlation must beat chance, which falls with the root of the cells in view. `_SURE` is always enough.
_FLOOR, _CHANCE, _SURE = 0.2, 0.95, 0.75
# The share of the cells that must stay in view.
_IN_VIEW = 0.3
# With fewer cells, those that come after a blank frame may well be others.
_FEWEST_ACROSS_BLANKS = 3


def with_stage(batches: Iterable[Detections], shape: tuple[int, ...]) -> Iterator[Detections]:
    """Add the `STAGE` columns to a video's batches, if they have masks."""
    offset, last, last_time = np.zeros(2), None, 0
    for batch in batches:
        if batch.masks is None:
            yield batch
            continue
        offsets = np.tile(offset, (len(batch), 1))
        for time, rows in by_frame(batch.frame, batch.likelier()):
            scene = _Scene.of(batch.masks[rows], batch.position[rows, -2:], shape[-2:])
            if last is not None and (time == last_time + 1 or len(rows) >= _FEWEST_ACROSS_BLANKS):
                offset = offset + _jump(last, scene)
            offsets[batch.frame >= time], last, last_time = offset, scene, time
        yield replace(batch, measurements=batch.measurements | dict(zip(STAGE, offsets.T, strict=True)))


def stage_offsets(columns: Columns, count: int) -> np.ndarray:
    """The `STAGE` columns (count, 2), or zeros."""
    return np.column_stack([columns.get(name, np.zeros(count)) for name in STAGE])


def without_stage(detections: Detections) -> Detections:
    """Where the objects would be if the stage had stood still."""
    offsets = stage_offsets(detections.measurements, len(detections))
    offsets = np.pad(offsets, [(0, 0), (detections.position.shape[1] - 2, 0)])
    return replace(detections, position=detections.position - offsets) if offsets.any() else detections


@dataclass(frozen=True)
class Registered:
    """The motion linker, which is shown the positions without the stage's jumps."""

    inner: MotionLinker

    def fit(self, sample: Detections, view: FieldOfView) -> MotionSettings:
        still = without_stage(sample)
        # The frame's edges are no longer where objects come and go.
        return self.inner.fit(still, view if still is sample else replace(view, shape=()))

    def link(self, window: Detections, settings: MotionSettings) -> Decisions:
        return self.inner.link(without_stage(window), settings)


@dataclass(frozen=True)
class _Scene:
    """The cells of a frame, less their rims, so that a confluent sheet has a pattern too."""

    inside: np.ndarray
    centres: np.ndarray
    areas: np.ndarray

    @property
    def diameter(self) -> float:
        return 2 * np.sqrt(self.areas.mean() / np.pi)

    @classmethod
    def of(cls, packed: np.ndarray, centres: np.ndarray, shape: tuple[int, ...]) -> _Scene:
        import cv2  # Linking a table need not wait for it.

        labels, areas = np.zeros(shape, "float32"), np.empty(len(packed))
        for label, mask in enumerate((Mask.unpack(each).from_above() for each in packed), 1):
            labels[mask.box][mask.pixels] = label
            areas[label - 1] = np.count_nonzero(mask.pixels)
        square = np.ones((2 * int(np.sqrt(areas.mean()) / 14 + 0.7) + 1,) * 2, "uint8")
        inside = (cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, square) == 0) & (labels > 0)
        return cls(inside, centres, areas)

    def reduced(self, factor: int) -> np.ndarray:
        import cv2

        padded = np.pad(self.inside, [(0, -side % factor) for side in self.inside.shape], "edge")
        size = padded.shape[1] // factor, padded.shape[0] // factor
        small = cv2.resize(padded.astype("float32"), size, interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(small, (0, 0), 0.8)


def _jump(earlier: _Scene, later: _Scene) -> np.ndarray:
    """The shift in pixels that most cells share, or zeros unless it is clearly better than none."""
    factor, none = max(round(earlier.diameter / _DIAMETER), 1), np.zeros(2, int)
    first, second = earlier.reduced(factor), later.reduced(factor)
    if (at_rest := _correlation(first, second, none)) > 1 - _GAIN:
        return none
    shift = _peak(first, second)
    places = earlier.centres / factor + shift
    seen = ((places >= 0) & (places < second.shape)).all(axis=1)
    if seen.mean() < _IN_VIEW:
        return none
    # A short shift may be the steps of some cells that head the same way.
    short = factor * np.hypot(*shift) < earlier.diameter
    needed = _SURE if short else min(_FLOOR + _CHANCE / np.sqrt(seen.sum()), _SURE)
    # Dirt on the camera stays behind, and one large cell that moves among others is no stage.
    lands = second[*places[seen].astype(int).T] > 0.1
    shared = lands.sum() >= min(len(places), 2) and np.average(lands, weights=earlier.areas[seen]) > 0.5
    return (
        factor * shift
        if shared and _correlation(first, second, shift) > max(at_rest + _GAIN, needed)
        else none
    )


def _peak(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    from scipy import fft

    size = np.array([fft.next_fast_len(2 * side, real=True) for side in first.shape])
    one, other = (fft.rfft2(image - image.mean(), size) for image in (first, second))
    peak = np.unravel_index(fft.irfft2(other * one.conj(), size).argmax(), size)
    return (peak + size // 2) % size - size // 2


def _correlation(first: np.ndarray, second: np.ndarray, shift: np.ndarray) -> float:
    """Pearson's, where the frames overlap."""
    one, other = (
        image[max(down, 0) :, max(right, 0) :][tuple(map(slice, np.maximum(first.shape - abs(shift), 0)))]
        for image, (down, right) in ((first, -shift), (second, shift))
    )
    if not one.size or not one.std() * other.std():
        return 0.0
    return float(np.mean((one - one.mean()) * (other - other.mean())) / (one.std() * other.std()))
