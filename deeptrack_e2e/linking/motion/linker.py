"""Links by motion and appearance, with a model that is fitted to the video."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.linking.motion.appearance import Appearance
from deeptrack_e2e.linking.motion.fitting import fit
from deeptrack_e2e.linking.motion.flow import with_flow
from deeptrack_e2e.linking.motion.model import MotionModel
from deeptrack_e2e.linking.motion.points import Points, Similarity
from deeptrack_e2e.linking.motion.posterior import weigh
from deeptrack_e2e.linking.motion.selection import joined_within, select
from deeptrack_e2e.linking.windows import Decisions

LONGEST_GIVEN_MEMORY = 1000
# Frames on either side of a window that only lend it evidence, on top of the memory.
OVERLAP = 5


@dataclass(frozen=True)
class Evidence:
    """Some detections, and what is known of them besides their places.

    Attributes:
        detections: The candidates, weak ones included.
        similarity: For two arrays of row numbers, logits from -10 to 10 of how alike they look.
        features: Values that change slowly along a track, (N, k). Like `similarity`, they count
            for as much as they prove to be worth in this video.
        uncertainty: Each position's standard deviation along one axis, (N,).
    """

    detections: Detections
    similarity: Similarity | None = None
    features: np.ndarray | None = None
    uncertainty: np.ndarray | None = None

    def appearance(self) -> Appearance:
        """Before they are calibrated."""
        features = np.empty((len(self.detections), 0)) if self.features is None else self.features
        return Appearance(self.similarity, np.nan_to_num(np.asarray(features, float), posinf=0, neginf=0))


def size_features(sizes: np.ndarray) -> np.ndarray:
    """`Evidence.features` of positive sizes (N[, k]), whose noise may be a share of them or an amount."""
    return np.c_[np.log(sizes), sizes]


@dataclass(frozen=True)
class Rules:
    """What the user decides. What is left at None is estimated.

    Attributes:
        frame_shape: The field of view, at whose edges objects come and go. By default, the
            smallest box around the detections.
        search_range: The longest link.
        search_range_given: If so, loose ends within it are joined, whatever the fitted motion says.
        memory: The most frames that an object may go unseen.
        threshold: The probability that a point needs to be kept, given the other frames.
        motion: If false, positions are not used and the similarity decides.
        diameter: Of objects that touch and push each other, and so may jump a few times this far.
    """

    frame_shape: tuple[int, ...] | None = None
    search_range: float | None = None
    search_range_given: bool = True
    memory: int | None = None
    threshold: float = 0.5
    motion: bool = True
    diameter: float | None = None

    def __post_init__(self) -> None:
        if self.search_range is not None and not 0 < self.search_range < np.inf:
            raise InputError(f"the search range must be a positive number, not {self.search_range}")
        if self.memory is not None and self.memory not in range(LONGEST_GIVEN_MEMORY + 1):
            raise InputError(
                f"memory must be a number of frames from 0 to {LONGEST_GIVEN_MEMORY}, not {self.memory}"
            )
        if not 0 < self.threshold < 1:
            raise InputError(f"the threshold is a probability between 0 and 1; got {self.threshold}")

    def points(self, evidence: Evidence, calm_step: float = 0.0) -> Points:
        """The detections, with their flow."""
        points = Points.of(evidence.detections, evidence.uncertainty, self.frame_shape)
        # Without positions, the whole field of view is one place.
        if not self.motion:
            return replace(points, density=points.density * points.volume)
        return with_flow(points, calm_step)

    def fitted(self, points: Points, evidence: Evidence) -> MotionModel:
        """The model of these points' tracks."""
        if not self.motion and evidence.similarity is None:
            raise InputError("linking without motion needs a similarity, such as a model's attention")
        return fit(points, evidence.appearance(), self.motion, self.search_range, self.memory, self.diameter)


class MotionLinker:
    """Fitted once, to a sample of the video, and then called on each window.

    Attributes:
        memory: As given or estimated, and `reach`, how far an object is looked for.
    """

    def __init__(self, sample: Detections, evidence_of: Callable[[Detections], Evidence], rules: Rules):
        self._evidence_of, self._rules = evidence_of, rules
        self.memory, self.reach = rules.memory or 0, 0.0
        if len(sample):
            evidence = evidence_of(sample)
            self._sampled = rules.points(evidence)
            self._model = rules.fitted(self._sampled, evidence)
            self.memory, self.reach = self._model.birth_death.memory, self._model.reach(self._sampled)
        self.margin = OVERLAP + self.memory

    def __call__(self, detections: Detections) -> Decisions:
        rules, evidence = self._rules, self._evidence_of(detections)
        whole_video = np.array_equal(detections.position, self._sampled.position)
        calm_step = 0.0 if self._sampled.flow.any() else self._model.step
        points = self._sampled if whole_video else rules.points(evidence, calm_step)
        plain = evidence.appearance()
        appearance = replace(self._model.appearance, similarity=plain.similarity, features=plain.features)
        weighed = weigh(points, replace(self._model, appearance=appearance))
        kept, score, links, chance = select(points, *weighed, rules.threshold, guess=not rules.motion)
        if rules.search_range is not None and rules.motion and rules.search_range_given:
            links = joined_within(points, kept, links, rules.search_range)
        chance = np.pad(np.minimum(chance, 1), (0, len(links) - len(chance)))
        return Decisions.of(kept, score, links.source, links.target, chance)

    def settings(self, step: float, longest: float) -> dict[str, float]:
        """What was given or estimated, for links of this usual and longest length."""
        search_range = self._rules.search_range or max(self.reach * self._rules.motion, longest)
        return {"step": step, "search_range": search_range, "memory": self.memory}
