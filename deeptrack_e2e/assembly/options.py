"""What the user may decide in place of the estimates."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.protocols import Detector, Linker
from deeptrack_e2e.errors import InputError, check_choice
from deeptrack_e2e.io.formats import load_settings
from deeptrack_e2e.linking.lineage import LINEAGES
from deeptrack_e2e.linking.motion.linker import MotionLinker
from deeptrack_e2e.linking.symmetric.similarity import SIMILARITIES, check_tracking_range

_CHOICES = {"polarity": ("bright", "dark", "both"), "lineage": LINEAGES, "similarity": SIMILARITIES}


@dataclass(frozen=True)
class Options:
    """The keywords of `track`, which describes them. None leaves the choice to the video or the model.

    Attributes:
        earlier: The record of the result that `settings_from` names, or the model that a segmenter implies.
    """

    diameter: float | None = None
    polarity: str | None = None
    search_range: float | None = None
    memory: int | None = None
    threshold: float | None = None
    link_by: str | None = None
    lineage: str | None = None
    similarity: str | None = None
    tracking_range: int | None = None
    fill_gaps: bool | None = None
    apr_error: float | None = None
    segmenter: str | Callable[[Any], Any] | None = None
    segmenter_model: str | PathLike[str] | None = None
    detector: Detector | None = None
    linker: Linker | None = None
    earlier: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.diameter is not None and not 0 < self.diameter <= 1000:
            raise InputError(f"the diameter must be above 0 and at most 1000 pixels; got {self.diameter}")
        if self.apr_error is not None and not 0 < self.apr_error <= 1000:
            raise InputError(f"the APR's error must be above 0 and at most 1000; got {self.apr_error}")
        for name, allowed in _CHOICES.items():
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), allowed)
        check_tracking_range(1 if self.tracking_range is None else self.tracking_range)
        MotionLinker(self.search_range, self.memory, self.threshold, self.link_by or "both")

    @classmethod
    def split(
        cls, settings_from: TrackGraph | str | PathLike[str] | None = None, **keywords: Any
    ) -> tuple[Self, dict[str, Any]]:
        """From keywords of `track`, the options, and the others: the selection."""
        own = {each.name: keywords.pop(each.name) for each in fields(cls) if each.name in keywords}
        earlier = {} if settings_from is None else _record_of(settings_from)
        if own.get("segmenter") is not None:
            earlier = {"model": "yeast" if own.get("lineage") == "budding" else "cells"} | earlier
        elif earlier.get("segmenter"):
            # A result that someone sent must not make us run the code that it names.
            raise InputError(
                f"those settings are of the segmenter {earlier['segmenter']}; give --segmenter too"
            )
        return cls(**own, earlier=earlier), keywords

    def merged(self) -> Self:
        """With the earlier result's value for each option that was not given."""
        earlier: Any = self.earlier | {"search_range": self.earlier.get("search_range") or None}
        return replace(
            self, **{name: earlier.get(name) for name, value in vars(self).items() if value is None}
        )

    def refuse(self, *names: str, kind: str) -> None:
        """Refuse options that would have no effect."""
        for name in names:
            if getattr(self, name) is not None:
                raise InputError(f"--{name.replace('_', '-')} doesn't apply to {kind}")


def _record_of(result: TrackGraph | str | PathLike[str]) -> dict[str, Any]:
    if not isinstance(result, TrackGraph) and not Path(result).exists():
        raise InputError(f"{result} does not exist")
    settings = result.settings if isinstance(result, TrackGraph) else load_settings(Path(result))
    if not settings.get("diameter"):
        raise InputError(
            f"{result} has no settings to take; give a result of predict in which objects were found"
        )
    return settings
