"""From frames to the hypotheses of a particle model."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from deeptrack_e2e.data.spec import SLIM_GRAPH, TRAITS, UNSURE_POPULATION, ParticleSpec
from deeptrack_e2e.data.volume import Box
from deeptrack_e2e.preprocessing.particles import Scale
from deeptrack_e2e.runtime.network import Graph, Network
from deeptrack_e2e.runtime.tiles import HALO, SLIM_HALO, tiles

Found = dict[str, np.ndarray]
_COINCIDING_PAIR_SCORE, _DOUBT, _CERTAIN = 0.3, 0.15, 0.02
# Keeps what a ruined model says finite.
_SANE = 1e-6, 1e6
# More at once would no longer fit the processor's cache.
_PIXELS_A_RUN = 512**2


def graph_inputs(
    frames: np.ndarray,
    spec: ParticleSpec,
    population: Sequence[float] = (),
    context: np.ndarray | None = None,
) -> list[np.ndarray]:
    """What a model's `detect` takes for normalised frames (F, [D,] H, W, 1). What isn't known is zero."""
    if not spec.pyramid:
        return [frames]
    known = np.array([population or [0] * (TRAITS + 1)], "float32")
    if spec.dimensions == 3:
        return [frames, known]
    return [frames, known, np.zeros(frames[:, ::2, ::2].shape, "float32") if context is None else context]


def detect_graph(network: Network, slim: bool) -> Graph:
    """A model's `detect`, or its slim one, as a function of `graph_inputs`."""
    return (lambda *given: network.graphs[SLIM_GRAPH](*given[:2])) if slim else network.graphs["detect"]


def population_of(found: Found) -> tuple[float, ...]:
    """The mean traits of the sure objects that a pyramid has found, and how sure it is that there are any."""
    # Noise alone gives a few likely candidates, but no certain one.
    if "evidence" not in found or not (found["count"][:, 0] < _CERTAIN).any():
        return ()
    # Doubtful candidates weigh little, but a whole sample of them would pass for a population of dim objects.
    total = found["evidence"][found["count"][:, 0] < _DOUBT].sum(axis=0, dtype=float)
    return tuple((total / (total[-1:] + UNSURE_POPULATION)).round(4).tolist())


@dataclass(frozen=True)
class Search:
    """A model's `detect` at one scale, on a few small frames or one tile at a time."""

    detect: Graph
    spec: ParticleSpec
    scale: Scale
    population: tuple[float, ...] = ()
    slim: bool = False

    @classmethod
    def of(
        cls, network: Network, scale: Scale, population: tuple[float, ...] = (), slim: bool = False
    ) -> Self:
        return cls(detect_graph(network, slim), network.spec, scale, population, slim)

    def __call__(
        self, frames: Sequence[np.ndarray], contexts: Sequence[np.ndarray] = (), only: Box | None = None
    ) -> Found:
        """What `PointTracker.detect` describes, in the video's pixels and units, and the `clarity` of each.

        That is its contrast in units of the noise. `only` is a part to search, in reduced pixels.
        """
        shape, tile_scale = self.scale.shape_of(frames[0].shape), self.spec.tile_scale
        count = max(1, int(_PIXELS_A_RUN * min(tile_scale, 1) ** 2) // math.prod(shape))
        halo = SLIM_HALO if self.slim else HALO
        found = joined(
            self._in_tile(frames[first : first + count], contexts[first : first + count], first, *boxes)
            for first in range(0, len(frames), count)
            for boxes in ([(only, only)] if only else tiles(shape, tile_scale, halo))
        )
        found["position"] = self.scale.to_video(found["position"])
        return found | {name: found[name] * self.scale.reduction for name in ("size", "uncertainty")}

    def _in_tile(
        self, frames: Sequence[np.ndarray], contexts: Sequence[np.ndarray], first: int, box: Box, own: Box
    ) -> Found:
        pixels, units = zip(*(self.scale.shown(frame, box) for frame in frames), strict=True)
        halved = tuple(slice(side.start // 2, (side.stop + 1) // 2) for side in box)
        pairs, noise = zip(contexts, units, strict=False), np.float32(self.scale.noise)
        context = np.array([each[halved] * (noise / unit[::2, ::2]) for each, unit in pairs])[..., None]
        shown = np.ascontiguousarray(pixels[0][None] if len(pixels) == 1 else pixels)[..., None]
        found = self.detect(
            *graph_inputs(shown, self.spec, self.population, context if len(context) else None)
        )
        found |= {name: np.clip(found[name], *_SANE) for name in ("size", "contrast")}
        frame, corner = found["frame"].astype(int), np.array([side.start for side in box])
        pixel = np.clip(
            np.rint(np.nan_to_num(found["position"][:, 0])), 0, np.subtract(pixels[0].shape, 1)
        ).astype(int)
        unit = np.concatenate([each[tuple(pixel[frame == n].T)] for n, each in enumerate(units)])
        found |= {"frame": frame + first, "position": found["position"] + corner.astype(float)}
        found |= {"clarity": found["contrast"], "contrast": found["contrast"] * unit[:, None].astype(float)}
        low, high = np.transpose([(side.start, side.stop) for side in own]) - corner
        return taken(found, ((pixel >= low) & (pixel < high)).all(axis=1))


def taken(found: Found, chosen: np.ndarray) -> Found:
    """Some of the candidates."""
    return {name: values[chosen] for name, values in found.items()}


def joined(pieces: Iterable[Found]) -> Found:
    """Candidates as one, in an order that doesn't depend on the pieces."""
    pieces = list(pieces)
    found = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    return taken(found, np.lexsort((*np.rint(found["position"][:, 0]).T[::-1], found["frame"])))


def hypothesis_scores(found: Found) -> np.ndarray:
    """For each hypothesis (M, 1 or 3), the probability of at least one object, or of two."""
    count, position = found["count"], found["position"]
    if position.shape[1] == 1:
        return 1 - count[:, :1]
    # Two objects in one place look like a brighter one, so only their tracks may tell them apart.
    coincide = np.linalg.norm(position[:, 1] - position[:, 2], axis=1) < found["size"][:, 0] / 2
    two = np.minimum(count[:, 2], np.where(coincide, _COINCIDING_PAIR_SCORE, 1))
    return np.stack([1 - count[:, 0], two, two], axis=1)
