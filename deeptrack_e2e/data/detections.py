"""Objects that were found and are not yet linked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from deeptrack_e2e.errors import InputError

type Columns = dict[str, np.ndarray]
MOST_A_FRAME = 200_000


@dataclass(frozen=True)
class Detections:
    """Candidates in some frames, one row each, in order of frame.

    Attributes:
        frame: Each one's index in the video, (N,).
        position: (y, x) in pixels, or (z, y, x) with z in slices, (N, 2) or (N, 3).
        score: The probability, from its own frame alone, that the object is real. By default 1.
        part_of: -1 for an ordinary row. A spot that may be two overlapping objects is followed by
            two more rows that hold its row number here. They are the other hypothesis for that spot,
            and their score is the probability that it is the right one.
        measurements: Columns for the table of tracks. One named like a column of ours takes its place.
        uncertainty: Each position's standard deviation along one axis, (N,).
        features: Arrays for linkers alone. The motion linker uses `stable` (N, k), values that change slowly
            along a track, and `key` (N, D), whose dot products are logits of being the same object.
        masks: Each one's `Mask.pack()`, (N,).
    """

    frame: np.ndarray
    position: np.ndarray
    score: np.ndarray = field(default_factory=lambda: np.empty(0))
    part_of: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    measurements: Columns = field(default_factory=dict)
    uncertainty: np.ndarray | None = None
    features: Columns = field(default_factory=dict)
    masks: np.ndarray | None = None

    def __post_init__(self) -> None:
        for name, usual in (("score", 1.0), ("part_of", -1)):
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.full(len(self), usual))

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        """Some rows, by a boolean array or their numbers. Parts must come with their whole."""
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        taken = self._combined([self], lambda arrays: arrays[0].take(rows, axis=0))
        if (taken.part_of < 0).all():
            return taken
        place = np.empty(len(self), int)
        place[rows] = np.arange(len(rows))
        return replace(taken, part_of=np.where(taken.part_of < 0, -1, place[taken.part_of]))

    @classmethod
    def in_frame(cls, index: int, position: Any, **rest: Any) -> Self:
        """Those of one frame."""
        position = np.asarray(position, float) if np.ndim(position) > 1 or len(position) else np.empty((0, 2))
        return cls(np.full(len(position), index), position, **rest)

    @classmethod
    def concatenate(cls, pieces: Sequence[Self]) -> Self:
        """Join one or more pieces that have the same measurements and features."""
        # An empty list of positions doesn't tell how many axes they have.
        axes = max(piece.position.shape[-1] for piece in pieces)
        pieces = [piece if len(piece) else replace(piece, position=np.empty((0, axes))) for piece in pieces]
        starts = np.cumsum([0, *map(len, pieces[:-1])])
        parts = [np.where(p.part_of < 0, -1, p.part_of + s) for p, s in zip(pieces, starts, strict=True)]
        return replace(cls._combined(pieces, np.concatenate), part_of=np.concatenate(parts))

    def isotropic(self, voxel: Sequence[float]) -> Self:
        """With positions in the widths of a pixel along every axis. The table keeps their own."""
        sides = np.array(voxel[-self.position.shape[1] :])
        if (sides == 1).all():
            return self
        own = dict(zip("zyx"[-len(sides) :], self.position.T.round(4), strict=True))
        return replace(self, position=isotropic(self.position, voxel), measurements=own | self.measurements)

    def likelier(self, threshold: float = 0.5) -> np.ndarray:
        """The rows that pass `threshold` on their own frame's evidence, with one hypothesis for each spot."""
        is_part = self.part_of >= 0
        kept = self.score > np.where(is_part, max(threshold, 0.5), threshold)
        kept[self.part_of[kept & is_part]] = False
        return np.flatnonzero(kept)

    def check(self, indices: range) -> None:
        """Refuse what no linker could take as the detections of these frames."""
        if (
            self.position.shape not in ((len(self), 2), (len(self), 3))
            or not np.isfinite(self.position).all()
        ):
            raise InputError(f"a detector must give finite positions (n, 2 or 3); got {self.position.shape}")
        if len(self) and (np.diff(self.frame, prepend=indices.start, append=indices.stop - 1) < 0).any():
            raise InputError(f"a detector must give the indices of its frames in order, here {indices}")
        crowd = np.unique(self.frame[self.part_of < 0], return_counts=True)[1].max(initial=0)
        if crowd > MOST_A_FRAME:
            raise InputError(
                f"a frame has {crowd} objects, and the limit is {MOST_A_FRAME}; track a part with --roi"
            )

    @classmethod
    def _combined(cls, pieces: Sequence[Self], combine: Callable[[list[np.ndarray]], np.ndarray]) -> Self:
        def of(values: list[Any]) -> Any:
            if isinstance(values[0], dict):
                return {name: combine([each[name] for each in values]) for name in values[0]}
            return None if values[0] is None else combine(values)

        return cls(**{name: of([getattr(piece, name) for piece in pieces]) for name in vars(pieces[0])})


def isotropic(position: np.ndarray, voxel: Sequence[float]) -> np.ndarray:
    """Positions (..., 2 or 3) in the widths of a pixel. The frame still begins at -0.5."""
    sides = np.array(voxel[-position.shape[-1] :])
    return position * sides + (sides - 1) / 2


def size_features(sizes: np.ndarray) -> np.ndarray:
    """The `stable` features of positive sizes (N[, k]), whose noise may be a share of them or an amount."""
    return np.c_[np.log(sizes), sizes]


def stable_features(columns: Columns) -> np.ndarray:
    """The same, of the columns of trackpy, TrackMate and masks that change little from frame to frame."""
    names = ("area", "volume", "mass", "size", "radius", "mean_intensity_ch1")
    sizes = [c for name, c in columns.items() if name.lower() in names and c.dtype.kind in "iuf"]
    values = np.column_stack([np.empty((len(columns["y"]), 0)), *sizes])
    return size_features(values[:, (np.isfinite(values) & (values > 0)).all(axis=0)])


def positions(columns: Columns) -> np.ndarray:
    """(z, y, x) if a table has several depths, and else (y, x)."""
    deep = "z" in columns and len(np.unique(columns["z"])) > 1
    return np.column_stack([columns[axis] for axis in "zyx"[not deep :]]).astype(float)
