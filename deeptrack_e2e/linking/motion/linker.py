"""Links by motion and appearance, with a model that is fitted to the video."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.protocols import Decisions, FieldOfView, LinkerSettings
from deeptrack_e2e.errors import InputError, check_choice
from deeptrack_e2e.linking.motion.appearance import Appearance
from deeptrack_e2e.linking.motion.density import Occupancy
from deeptrack_e2e.linking.motion.fitting import fit
from deeptrack_e2e.linking.motion.flow import with_flow
from deeptrack_e2e.linking.motion.model import MotionModel
from deeptrack_e2e.linking.motion.points import Points, Similarity
from deeptrack_e2e.linking.motion.posterior import weigh
from deeptrack_e2e.linking.motion.selection import joined_within, select

LONGEST_GIVEN_MEMORY = 1000
# The memory where neighbours carry an unseen object along, and the part of it that is weighed with the steps.
TISSUE_MEMORY, _WEIGHED_IN_TISSUE = 50, 2
# Frames on either side of a window that only lend it evidence, on top of the memory.
OVERLAP = 5
_GUESSES = (
    "most links are guesses, since the points hardly go on from frame to frame; "
    "they may be noise, or move further than their spacing"
)


def key_similarity(detections: Detections, with_motion: bool) -> Similarity | None:
    """The dot products of the detections' keys, if they have any."""
    if (keys := detections.features.get("key")) is None:
        return None
    return lambda earlier, later: np.einsum("nk,nk->n", keys.take(earlier, axis=0), keys.take(later, axis=0))


@dataclass(frozen=True, kw_only=True)
class MotionSettings(LinkerSettings):
    """What `MotionLinker` was given or has estimated. `model` and `points` are None for an empty sample.

    Attributes:
        coherent: Whether neighbours move together.
        link_variance: What a doubtful link leaves out of its step: see `ambiguity`.
        stitches: Whether gaps beyond the model's own memory are left to `stitched`.
    """

    search_range: float
    search_range_given: bool
    memory: int
    link_by: str
    coherent: bool
    link_variance: float
    stitches: bool = field(repr=False)
    view: FieldOfView = field(repr=False)
    model: MotionModel | None = field(repr=False)
    points: Points | None = field(repr=False)

    def covering(self, longest: float) -> Self:
        return replace(self, search_range=max(self.search_range, longest))


@dataclass(frozen=True)
class MotionLinker:
    """Weighs every link by belief propagation, under a model that is fitted by expectation maximisation.

    Attributes:
        search_range: The longest link, and `memory`, the most frames that an object may go unseen.
            None: estimated.
        threshold: The probability that a point needs to be kept, given the other frames. None: all are kept.
        link_by: "both", or "motion" or "attention" to use the positions or the similarity alone.
        search_range_given: If so, loose ends within it are joined, whatever the fitted motion says.
        diameter: Of objects that touch and push each other, and so may jump a few times this far.
            By default, that of any masks.
        similarity: Gives a window's link logits, to use beside the motion or alone.
    """

    search_range: float | None = None
    memory: int | None = None
    threshold: float | None = 0.5
    link_by: str = "both"
    search_range_given: bool = True
    diameter: float | None = None
    similarity: Callable[[Detections, bool], Similarity | None] = key_similarity

    def __post_init__(self) -> None:
        if self.search_range is not None and not 0 < self.search_range < np.inf:
            raise InputError(f"the search range must be a positive number, not {self.search_range}")
        if self.memory is not None and self.memory not in range(LONGEST_GIVEN_MEMORY + 1):
            raise InputError(
                f"memory must be a number of frames from 0 to {LONGEST_GIVEN_MEMORY}, not {self.memory}"
            )
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise InputError(f"the threshold is a probability between 0 and 1; got {self.threshold}")
        check_choice("link_by", self.link_by, ("both", "motion", "attention"))

    def fit(self, sample: Detections, view: FieldOfView) -> MotionSettings:
        model, points, memory, reach, stitches = None, None, self.memory or 0, 0.0, False
        in_tissue = TISSUE_MEMORY if self.memory is None else self.memory
        if len(sample):
            points, appearance = self._points(sample, view), self._appearance(sample)
            if not self._moves and appearance.similarity is None:
                raise InputError("linking without motion needs a similarity, such as a model's attention")
            # Masks have their outlines to go by.
            stitches = points.deformation is not None and sample.masks is None
            weighed = min(in_tissue, _WEIGHED_IN_TISSUE) if stitches else self.memory
            diameter = self.diameter or _diameter_of_masks(sample)
            model = fit(points, appearance, self._moves, self.search_range, weighed, diameter)
            memory, reach = model.birth_death.memory, model.reach(points) if self._moves else 0.0
        guesses = model is not None and model.guesses
        return MotionSettings(
            margin=(1 if guesses else OVERLAP) + memory,
            threshold=self.threshold,
            warnings=(_GUESSES,) if guesses else (),
            search_range=self.search_range or reach,
            search_range_given=self.search_range_given and self.search_range is not None,
            memory=in_tissue if stitches else memory,
            link_by=self.link_by,
            coherent=points is not None and points.deformation is not None,
            link_variance=model.link_variance if model and sample.masks is None else 0.0,
            stitches=stitches,
            view=view,
            model=model,
            points=points,
        )

    def link(self, window: Detections, settings: MotionSettings) -> Decisions:
        model, points = settings.model, settings.points
        assert model is not None
        assert points is not None
        if not np.array_equal(window.position, points.position):
            calm_step = 0.0 if points.flow.any() else model.step
            points = self._points(window, settings.view, calm_step, points.occupancy, settings.coherent)
        seen = self._appearance(window)
        appearance = replace(model.appearance, similarity=seen.similarity, features=seen.features)
        weighed = weigh(points, replace(model, appearance=appearance))
        kept, score, links, chance = select(points, *weighed, self.threshold or 0, guess=not self._moves)
        if settings.search_range_given and self._moves:
            links = joined_within(points, kept, links, settings.search_range)
        chance = np.pad(np.minimum(chance, 1), (0, len(links) - len(chance)))
        return Decisions.of(kept, score, links.source, links.target, chance)

    @property
    def _moves(self) -> bool:
        return self.link_by != "attention"

    def _points(
        self,
        detections: Detections,
        view: FieldOfView,
        calm_step: float = 0.0,
        occupancy: Occupancy | None = None,
        coherent: bool = False,
    ) -> Points:
        points = Points.of(detections, view, occupancy)
        # Without positions, the whole field of view is one place.
        return (
            with_flow(points, calm_step, coherent)
            if self._moves
            else replace(points, density=points.density * points.volume)
        )

    def _appearance(self, detections: Detections) -> Appearance:
        """Before it is calibrated."""
        similarity = None if self.link_by == "motion" else self.similarity(detections, self._moves)
        stable = detections.features.get("stable") if self.link_by == "both" else None
        features = np.empty((len(detections), 0)) if stable is None else np.asarray(stable, float)
        return Appearance(similarity, np.nan_to_num(features, posinf=0, neginf=0))


def _diameter_of_masks(detections: Detections) -> float | None:
    if detections.masks is None or "area" not in detections.measurements:
        return None
    return 2 * np.sqrt(np.median(detections.measurements["area"]) / np.pi)
