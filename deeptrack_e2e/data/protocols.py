"""What a detector and a linker must do. Any detector goes with any linker."""

from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from deeptrack_e2e.data.detections import Columns, Detections
from deeptrack_e2e.data.video import Frames


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What was estimated or given. The fields that `repr` shows go into the record of the result."""

    def record(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        return {
            name: asdict(value) if is_dataclass(value) and not isinstance(value, type) else value
            for name, value in values.items()
        }


@dataclass(frozen=True, kw_only=True)
class DetectorSettings(Settings):
    """A detector's settings. The methods let it judge a candidate by the rest of the video.

    Attributes:
        all_channels: Whether its `Frames` have `channels`.
        diameter: The objects' typical width in pixels, if it is known.
        neighbours: How many frames `before` and `after` its own it is to be given.
        warnings: What the user should hear, each with its remedy.
    """

    all_channels: ClassVar[bool] = False
    diameter: float | None = None
    neighbours: int = 0
    warnings: tuple[str, ...] = ()

    def refitted(self, sample: Detections) -> Self:
        """With what a sample of the detections adds."""
        return self

    def significant(self, columns: Columns, own_score: np.ndarray, threshold: float) -> np.ndarray:
        """A mask of the linked rows whose tracks are more than chance."""
        return np.ones(len(own_score), bool)


class Detector[S: DetectorSettings](Protocol):
    """Finds objects. Each batch is judged alone, on any thread or machine."""

    def fit(self, video: Any) -> S:
        """Estimate the settings, once, from a `Video`."""

    def detect(self, frames: Frames, settings: S) -> Detections:
        """The candidates in some frames, doubtful ones included."""


@dataclass(frozen=True)
class FieldOfView:
    """What a linker knows besides the detections.

    Attributes:
        shape: The frames', at whose edges objects come and go. () if unknown. Like the positions that
            linkers get, it is in the widths of a pixel along every axis.
        diameter: As in `DetectorSettings`.
        clock: Each frame's time, in typical intervals. None if they are even.
        voxel: As in `Timeline`, for masks and tables, which count slices.
    """

    shape: tuple[int, ...] = ()
    diameter: float | None = None
    clock: np.ndarray | None = None
    voxel: tuple[float, ...] = (1.0, 1.0, 1.0)


@dataclass(frozen=True, kw_only=True)
class LinkerSettings(Settings):
    """A linker's settings.

    Attributes:
        margin: How many frames it needs on either side of those that its decisions count for.
        threshold: A track needs one point with this score of its own. None: every track stays.
        warnings: What the user should hear about the links.
    """

    margin: int = field(default=8, repr=False)
    threshold: float | None = 0.5
    warnings: tuple[str, ...] = field(default=(), repr=False)

    def covering(self, longest: float) -> Self:
        """As they are to be recorded, given the longest link that was made."""
        return self


@dataclass(frozen=True)
class Decisions:
    """What a linker decided for each detection of a window.

    Attributes:
        kept: Whether it is real, and `score`, how probably.
        previous: The row of the detection before it in its track or -1, and `link_score`, how sure that is.
    """

    kept: np.ndarray
    score: np.ndarray
    previous: np.ndarray
    link_score: np.ndarray

    @classmethod
    def of(cls, kept: np.ndarray, score: np.ndarray, source: Any, target: Any, link_score: Any = 1.0) -> Self:
        """From one-to-one links, from rows in `source` to later rows in `target`."""
        previous, scores = np.full(len(kept), -1), np.full(len(kept), np.nan)
        previous[target], scores[target] = source, link_score
        return cls(kept, score, previous, scores)


class Linker[S: LinkerSettings](Protocol):
    """Joins detections. Each window is judged alone, on any thread."""

    def fit(self, sample: Detections, view: FieldOfView) -> S:
        """Estimate the settings, once, from all of a short video or runs of frames of a long one."""

    def link(self, window: Detections, settings: S) -> Decisions:
        """Decide which of a window's detections are real, and which follow which."""
