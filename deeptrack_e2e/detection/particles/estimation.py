"""What is estimated once for a video, from a few of its frames: the scales to search, and what they hold."""

import math
from dataclasses import dataclass

import numpy as np

from deeptrack_e2e.data.neighbours import FrameTree
from deeptrack_e2e.data.spec import SLIM_GRAPH, ParticleSpec
from deeptrack_e2e.data.video import Video
from deeptrack_e2e.detection.particles.candidates import Found, Search, hypothesis_scores, population_of
from deeptrack_e2e.detection.particles.size import COARSER, Sample, Sizes, default_network, reductions_for
from deeptrack_e2e.preprocessing.holes import is_masked
from deeptrack_e2e.preprocessing.particles import Scale
from deeptrack_e2e.runtime import registry
from deeptrack_e2e.runtime.network import Network

_PIXELS = 8 * 512**2
# Below this signal-to-noise ratio, a frame alone misses some objects.
_DIM = 12.0
# In fewer pixels, trying the slim layers would cost most of what it saves.
_WORTH_A_TRIAL = 4 * _PIXELS
_DISAGREEMENT = 0.005
# In units of the uncertainty. Two estimates that are each within 8% of the best possible are this far apart.
_TYPICAL_OFFSET = 0.7
# By rank, a share of a model's largest diameter that leaves room for objects larger than the typical one.
_ROOMY = {2: 0.6, 3: 0.8}
# Objects this many reduced pixels wide are placed as well as before the reduction.
_AMPLE = 5.0


@dataclass(frozen=True)
class Level:
    """A scale at which objects are sought, their population there, and whether `slim` suffices."""

    scale: Scale
    population: tuple[float, ...] = ()
    slim: bool = False


@dataclass(frozen=True)
class Estimate:
    """The objects' typical `diameter`, the one or two levels that suit them, and whether they are dim."""

    diameter: float | None
    levels: tuple[Level, ...]
    dim: bool


def estimate(
    video: Video, network: Network, diameter: float | None, reduction: int | None, larger: bool | None
) -> Estimate:
    """For a video and a model. A given diameter also rescales the frames for a model of fixed scale."""
    sample, spec = _sample(video), network.spec
    sizes = None if diameter else Sizes.of(sample)
    if sizes:
        diameter, reduction = _sized(sizes, reduction, spec, sample)
    reduction = reduction or _reduction_for(diameter, spec, sample)
    if not spec.pyramid:
        return Estimate(diameter, (Level(sample.scale(reduction, False)),), False)

    def searched(factor: int) -> tuple[Scale, Found]:
        if sizes and factor in sizes.scales and network is default_network(spec.dimensions):
            return sizes.scales[factor], sizes.found[factor]
        return (scale := sample.scale(factor, True)), sample.searched(Search.of(network, scale))

    if sizes and larger is None:
        larger = sizes.has_larger(reduction, sample)
    seen = [searched(factor) for factor in [reduction, COARSER * reduction][: 1 + bool(larger)]]
    first, *coarser = (Level(scale, population_of(found)) for scale, found in seen)
    dim = not video.deep and len(video) > 2 and _are_dim(seen[0][1], reduction)
    is_long = len(video) * math.prod(first.scale.shape_of(video.shape)) > _WORTH_A_TRIAL
    if SLIM_GRAPH in network.graphs and is_long and not dim:
        first = _slim_if_as_good(first, sample, network)
    return Estimate(diameter, (first, *coarser), dim)


def scale_for(video: Video, spec: ParticleSpec) -> Scale:
    """The one at which a model is to learn from a video."""
    sample = _sample(video)
    return sample.scale(spec.reduction or _sized(Sizes.of(sample), None, spec, sample)[1], spec.pyramid)


def _sized(sizes: Sizes, given: int | None, spec: ParticleSpec, sample: Sample) -> tuple[float | None, int]:
    """The diameter, and the reduction unless one is given."""
    diameter = sizes.diameter(given)
    reduction = given or spec.reduction or _reduction_for(diameter, spec, sample)
    # An object that two scales share may be found twice, so one that can hold both sizes is better.
    has_room = not (given or spec.reduction) and (diameter or 0) > _AMPLE * 2 * reduction
    if has_room and sizes.keeps(reduction, 2 * reduction) and sizes.has_larger(reduction, sample):
        return sizes.diameter(2 * reduction) or diameter, 2 * reduction
    return diameter, reduction


def _sample(video: Video) -> Sample:
    count = int(np.clip(_PIXELS // math.prod(video.shape), 2, 12))
    # Of a few large frames, not the first or last: those are the likeliest to be blank.
    chosen = video.spread(count) if count > 3 or len(video) < count + 2 else video.spread(count + 2)[1:-1]
    frames = [video[index] for index in chosen]
    middle = frames[len(frames) // 2]
    return Sample(frames, video.voxel, is_masked(middle[len(middle) // 2] if video.deep else middle))


def _are_dim(found: Found, reduction: int) -> bool:
    likely = found["count"][:, 0] < 0.5
    ratio = found["clarity"][likely, 0] * found["size"][likely, 0] / reduction * math.sqrt(math.pi)
    return bool(len(ratio) > found["frame"].max(initial=0) and np.quantile(ratio, 0.2) < _DIM)


def _slim_if_as_good(full: Level, sample: Sample, network: Network) -> Level:
    """The slim layers have traits of their own. Each is tried as it would be used, knowing the population."""
    unaided = sample.searched(Search.of(network, full.scale, slim=True))
    slim = Level(full.scale, population_of(unaided), True)
    found = (
        sample.searched(Search.of(network, each.scale, each.population, each.slim)) for each in (full, slim)
    )
    return slim if _agree(*found) else full


def _agree(full: Found, slim: Found) -> bool:
    """Whether each has, however doubtfully, nearly all that the other is sure of, and in the same places."""

    def points(found: Found, least: float) -> Found:
        score = hypothesis_scores(found)
        score[:, 0] -= score[:, 1]
        chosen = np.nonzero(score > least)
        each = {name: found[name][chosen] for name in ("position", "size", "uncertainty")}
        return each | {"frame": found["frame"][chosen[0]]}

    def offsets(sure: Found, other: Found) -> np.ndarray:
        other = points(other, 0.2)
        nearest = FrameTree(other["frame"], other["position"]).nearest(sure["frame"], sure["position"], 1)
        places = np.pad(other["position"], [(0, 1), (0, 0)], constant_values=np.inf)
        return np.linalg.norm(places[nearest[:, 0]] - sure["position"], axis=1)

    sure, claimed = points(full, 0.8), points(slim, 0.8)
    apart = offsets(sure, slim)
    lacking = np.sum(apart > sure["size"] / 2) + np.sum(offsets(claimed, full) > claimed["size"] / 2)
    # With few objects, agreement says little.
    if lacking + 0.2 >= _DISAGREEMENT * (len(apart) + len(claimed["size"])):
        return False
    return bool(np.median(apart / sure["uncertainty"]) < _TYPICAL_OFFSET)


def _reduction_for(diameter: float | None, spec: ParticleSpec, sample: Sample) -> int:
    if not diameter or not spec.diameter_range:
        return 1
    reductions = reductions_for(sample.frames[0].shape)
    if spec.reduction is None:
        widest = _ROOMY[spec.dimensions] * spec.diameter_range[1]
        enough = [n for n in reductions if diameter / n <= widest]
        return enough[0] if enough else reductions[-1]
    return int(np.clip(math.ceil(diameter / (0.8 * spec.diameter_range[1])), 1, reductions[-1]))


def out_of_range(diameter: float | None, reduction: int, spec: ParticleSpec) -> tuple[str, ...]:
    """A warning, with the remedy, if the video's objects are not of a size that the model knows."""
    if not diameter or not spec.diameter_range:
        return ()
    low, high = np.multiply(spec.diameter_range, reduction)
    if low / 1.3 <= diameter <= high * 1.3:
        return ()
    if spec.reduction is None:
        remedy = "record at another magnification, or "
    else:
        remedy = f"use --model {registry.DEFAULT}, or "
        if diameter > high or reduction > 1:
            remedy = f"give --diameter {diameter:.0f} to rescale, {remedy}"
    return (
        f"the objects are about {diameter:.1f} px wide, and this model is for {low:.1f} to {high:.1f} px: "
        f"{remedy}train on this video with `e2e-track train mvae --data VIDEO`",
    )
