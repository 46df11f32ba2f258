"""Objects that were found and are not yet linked."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Detections:
    """Objects found in frames and not yet linked, one row each, in order of frame.

    Attributes:
        frame: Frame numbers, (N,).
        position: (y, x) or (z, y, x) in pixels, (N, 2) or (N, 3).
        score: The probability, from its own frame alone, that the object is real, (N,).
        part_of: -1 for an ordinary row. A spot that may be two overlapping objects is followed by
            two more rows that hold its row number here. They are the other hypothesis of that spot,
            and their score is the probability that it is the right one.
        measurements: Further named values, each with N rows.
    """

    frame: np.ndarray
    position: np.ndarray
    score: np.ndarray
    part_of: np.ndarray
    measurements: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, chosen: np.ndarray) -> Detections:
        """Some rows, by a boolean array. Parts must come with their whole."""
        part_of = self.part_of[chosen]
        return Detections(
            self.frame[chosen],
            self.position[chosen],
            self.score[chosen],
            np.where(part_of < 0, -1, np.cumsum(chosen)[part_of] - 1),
            {name: values[chosen] for name, values in self.measurements.items()},
        )

    def likelier(self, threshold: float = 0.5) -> np.ndarray:
        """The rows that pass `threshold` on their own frame's evidence, with one hypothesis of each spot."""
        is_part = self.part_of >= 0
        kept = self.score > np.where(is_part, max(threshold, 0.5), threshold)
        kept[self.part_of[kept & is_part]] = False
        return np.flatnonzero(kept)

    @classmethod
    def concatenate(cls, pieces: Sequence[Detections]) -> Detections:
        """Join one or more pieces that have the same measurements."""
        starts = np.cumsum([0, *map(len, pieces[:-1])])
        parts = [np.where(p.part_of < 0, -1, p.part_of + s) for p, s in zip(pieces, starts, strict=True)]
        return cls(
            np.concatenate([piece.frame for piece in pieces]),
            np.concatenate([piece.position for piece in pieces]),
            np.concatenate([piece.score for piece in pieces]),
            np.concatenate(parts),
            {name: np.concatenate([p.measurements[name] for p in pieces]) for name in pieces[0].measurements},
        )
