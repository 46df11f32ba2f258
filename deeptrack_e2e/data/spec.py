"""What tracking must know of a model besides its graphs. It is saved with the weights."""

import json
from dataclasses import asdict, dataclass
from typing import Any

LARGEST_ZOOM = 3.0
# A population is the mean of this many traits of a video's objects, and of this many that have none.
TRAITS, UNSURE_POPULATION = 24, 0.3
# A faster graph beside `detect`, which some models have. It takes no context.
SLIM_GRAPH = "slim"


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """A model's range, thresholds and calibrations.

    Attributes:
        tile_scale: How large its tiles may be, against the usual.
        lineage: What tracking looks for by default.
    """

    tile_scale: float = 1.0
    lineage: str = "none"

    def dumps(self) -> str:
        """As JSON."""
        return json.dumps({"type": type(self).__name__, **asdict(self)})

    @staticmethod
    def loads(text: str | bytes) -> ModelSpec:
        """From JSON."""
        values: dict[str, Any] = json.loads(text)
        values = {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
        if "wiring" in values:
            values["wiring"] = WiringSpec(**values["wiring"])
        return {kind.__name__: kind for kind in (ParticleSpec, GraphSpec, CellSpec)}[values.pop("type")](
            **values
        )


@dataclass(frozen=True, kw_only=True)
class ParticleSpec(ModelSpec):
    """Of a model that finds points.

    Attributes:
        reduction: The factor by which frames are reduced first. None: whatever suits each video.
        diameter_range: The objects that it knows, in reduced pixels.
        chance_tracks: Noise gives it about this many tracks a pixel, times exp(-evidence).
        dimensions: 2 for a model of images, and 3 for one of volumes.
        pyramid: Whether it is shown frames in their local noise, the population, and neighbouring frames.
    """

    reduction: int | None
    diameter_range: tuple[float, float] | None
    chance_tracks: float
    dimensions: int = 2
    pyramid: bool = False


@dataclass(frozen=True)
class WiringSpec:
    """How frames become the graph network's input. `GNNTracker` describes the fields."""

    apr_error: float
    apr_smoothing: float
    supernodes: int
    supernode_placement: str
    supernode_reach: float | None
    time_window: int


@dataclass(frozen=True, kw_only=True)
class GraphSpec(ParticleSpec):
    """Of a graph network."""

    wiring: WiringSpec


@dataclass(frozen=True, kw_only=True)
class CellSpec(ModelSpec):
    """Of a segmenter with a local tracker.

    Attributes:
        channels: 1 for grey, or 3 for RGB.
        diameter: Frames are rescaled until their typical cell is this many pixels wide.
        tracking_range: How many frames a local track reaches each way.
        region_weights: The log odds that a region is a cell, for each of `Regions.cell_features`.
        join_weights: The log odds that two pieces are one cell, for each of `Regions.pair_features`. By
            default they are if their offsets point within five pixels of each other.
    """

    channels: int
    diameter: float
    tracking_range: int
    region_weights: tuple[float, ...]
    join_weights: tuple[float, ...] = (5, -1)

    def zoom_for(self, diameter: float | None) -> float:
        """The factor by which frames with cells of this diameter are rescaled."""
        return min(self.diameter / (diameter or self.diameter), LARGEST_ZOOM)
