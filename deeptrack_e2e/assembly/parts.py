"""Chooses the detector and the linker that go with a model."""

from deeptrack_e2e.assembly.options import Options
from deeptrack_e2e.data.protocols import Detector, Linker
from deeptrack_e2e.data.spec import CellSpec, GraphSpec, ParticleSpec
from deeptrack_e2e.data.video import Video
from deeptrack_e2e.detection.particles.detector import ParticleDetector
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.linking.motion.linker import MotionLinker, key_similarity
from deeptrack_e2e.linking.symmetric.linker import SymmetricLinker
from deeptrack_e2e.pipeline import Pipeline
from deeptrack_e2e.runtime import registry
from deeptrack_e2e.runtime.network import Network, zoo_network


def network_for(
    video: Video, network: Network, name: str | None, given: Options
) -> tuple[Network, str | None]:
    """The model and its name, or for volumes the default's counterpart. One of the wrong rank is refused."""
    spec = network.spec
    if given.detector or not isinstance(spec, ParticleSpec) or spec.dimensions == len(video.shape):
        return network, name
    other = registry.DEFAULT_FOR_VOLUMES
    if video.deep and name == registry.DEFAULT and not given.earlier:
        registry.locate(other)
        return zoo_network(other), other
    problem = (
        f"images, and {video.name} has depth; use --model {other}, or choose a slice or a projection with --z"
        if video.deep
        else f"volumes, and {video.name} has none; use --model {registry.DEFAULT}, or --z all for one stack"
    )
    raise InputError(f"{name or 'this'} is a model of {problem}")


def pipeline_for(network: Network, given: Options, deep: bool = False) -> Pipeline:
    """The model's own detector and linker, or the user's in their place. `deep` is the video's."""
    _refuse_idle_options(network, given)
    options = given.merged()
    if deep and isinstance(network.spec, CellSpec):
        return _for_cells_in_depth(network, given)
    detector = given.detector or _detector(network, given)
    linker = given.linker or _linker(network, detector, given)
    # The cell modules load libraries that tracking particles need not wait for.
    if follows_masks := isinstance(linker, SymmetricLinker):
        from deeptrack_e2e.detection.cells.appearance import WithAppearance
        from deeptrack_e2e.detection.cells.detector import CellDetector

        if not (isinstance(detector, CellDetector) and detector.network is linker.network):
            detector = WithAppearance(detector, linker.network)
    fill_gaps = follows_masks if options.fill_gaps is None else options.fill_gaps
    return Pipeline(detector, linker, options.lineage or network.spec.lineage, fill_gaps)


def _for_cells_in_depth(network: Network, given: Options) -> Pipeline:
    """Slices are segmented and joined. The local tracker is 2D, so motion and overlap do the linking."""
    from deeptrack_e2e.detection.volumes import SectionDetector, SliceDetector

    given.refuse("similarity", "tracking_range", kind="cells in 3D")
    options = given.merged()
    if given.segmenter is None:
        slices = SliceDetector(SectionDetector(network, options.diameter), trim=True)
    else:
        slices = SliceDetector(_detector(network, given))
    limits = options.search_range, options.memory, options.threshold or 0.5
    linker = given.linker or MotionLinker(*limits, search_range_given=given.search_range is not None)
    fill_gaps = given.linker is None if options.fill_gaps is None else options.fill_gaps
    return Pipeline(given.detector or slices, linker, options.lineage or network.spec.lineage, fill_gaps)


def _refuse_idle_options(network: Network, given: Options) -> None:
    if given.detector:
        given.refuse("diameter", "polarity", "apr_error", "segmenter", kind="a detector of your own")
    if given.segmenter is None:
        given.refuse("segmenter_model", kind="a run without --segmenter")
    if given.linker:
        names = "search_range", "memory", "threshold", "link_by", "similarity", "tracking_range"
        given.refuse(*names, kind="a linker of your own")
    if not isinstance(network.spec, GraphSpec):
        given.refuse("apr_error", kind="a model that is no graph network")
    if isinstance(network.spec, CellSpec):
        given.refuse("polarity", "link_by", kind="a model of cells")
        return
    given.refuse("similarity", "tracking_range", "segmenter", kind="a model of particles")
    if given.merged().lineage == "budding" and not given.detector:
        raise InputError("buds are told by their size, so --lineage budding needs a model of cells")


def _detector(network: Network, given: Options) -> Detector:
    options, earlier = given.merged(), given.earlier
    if given.segmenter is not None:
        from deeptrack_e2e.detection.segmenters import SegmenterDetector

        model = (options if given.segmenter == earlier.get("segmenter") else given).segmenter_model
        return SegmenterDetector(given.segmenter, None if model is None else str(model), given.diameter)
    if isinstance(network.spec, CellSpec):
        from deeptrack_e2e.detection.cells.detector import CellDetector

        return CellDetector(network, options.diameter)
    frozen = {} if given.diameter else {name: earlier.get(name) for name in ("reduction", "larger_objects")}
    frozen["neighbours"] = earlier.get("neighbours")
    if isinstance(network.spec, GraphSpec):
        from deeptrack_e2e.detection.graph.detector import GraphDetector

        return GraphDetector(network, options.diameter, given.polarity, **frozen, apr_error=options.apr_error)
    return ParticleDetector(network, options.diameter, given.polarity, **frozen)


def _linker(network: Network, detector: Detector, given: Options) -> Linker:
    options = given.merged()
    shared = options.search_range, options.memory, options.threshold or 0.5
    if isinstance(network.spec, CellSpec):
        return SymmetricLinker(network, *shared, options.similarity or "ts+motion", options.tracking_range)
    # A search range that was only estimated stays a limit, as it was then.
    range_given = given.search_range is not None or given.earlier.get("search_range_given", False)
    similarity = getattr(detector, "similarity", key_similarity)
    return MotionLinker(*shared, options.link_by or "both", range_given, similarity=similarity)
