"""What the user may decide in place of the estimates."""

from dataclasses import dataclass, field
from typing import Any

from deeptrack_e2e.errors import InputError, check_choice
from deeptrack_e2e.linking.lineage.parents import LINEAGES
from deeptrack_e2e.linking.motion.linker import Rules
from deeptrack_e2e.linking.symmetric.similarity import SIMILARITIES, check_tracking_range

_CHOICES = {
    "polarity": ("bright", "dark", "both"),
    "link_by": ("both", "motion", "attention"),
    "lineage": LINEAGES,
    "similarity": SIMILARITIES,
}


@dataclass(frozen=True)
class Options:
    """The keywords of `track`, which describes them. None leaves the choice to the video or the model.

    Attributes:
        frozen: An earlier result's settings, which stand in for this video's estimates.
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
    frozen: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (diameter := self.get("diameter")) is not None and not 0 < diameter <= 1000:
            raise InputError(f"the diameter must be above 0 and at most 1000 pixels; got {diameter}")
        if not 0 < self.get("apr_error", 1) <= 1000:
            raise InputError(f"the APR's error must be above 0 and at most 1000; got {self.get('apr_error')}")
        for name, allowed in _CHOICES.items():
            check_choice(name, self.get(name, allowed[0]), allowed)
        check_tracking_range(self.get("tracking_range", 1))
        self.rules(None)

    def get(self, name: str, default: Any = None) -> Any:
        """An option as it was given, or else as it was frozen, or else `default`."""
        return next(
            (value for value in (getattr(self, name), self.frozen.get(name)) if value is not None), default
        )

    def refuse(self, *names: str, kind: str) -> None:
        """Refuse options that mean nothing to a kind of model."""
        for name in names:
            if getattr(self, name) is not None:
                raise InputError(f"--{name.replace('_', '-')} doesn't apply to a model of {kind}")

    def rules(self, frame_shape: tuple[int, ...] | None, diameter: float | None = None) -> Rules:
        """For the linker. A search range that was only estimated stays a limit, as it was then."""
        return Rules(
            frame_shape,
            self.search_range if self.search_range is not None else self.frozen.get("search_range") or None,
            self.search_range is not None or self.frozen.get("search_range_given", False),
            self.get("memory"),
            self.get("threshold", 0.5),
            self.get("link_by") != "attention",
            diameter,
        )
