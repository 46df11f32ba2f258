"""Links the points or masks that another program found."""

import os
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from deeptrack_e2e.assembly.options import Options
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.protocols import Detector, Linker
from deeptrack_e2e.data.spec import CellSpec
from deeptrack_e2e.errors import InputError, warn
from deeptrack_e2e.io.suffixes import TABLES
from deeptrack_e2e.linking.ids import IdLinker
from deeptrack_e2e.linking.motion.linker import MotionLinker
from deeptrack_e2e.pipeline import Pipeline
from deeptrack_e2e.runtime.batches import Workers
from deeptrack_e2e.tracks import Tracks


def link(
    source: Any,
    *,
    images: Any = None,
    model: Any = None,
    keep_ids: bool = False,
    lineage: str | None = None,
    search_range: float | None = None,
    memory: int | None = None,
    similarity: str | None = None,
    tracking_range: int | None = None,
    fill_gaps: bool | None = None,
    linker: Linker | None = None,
    progress: bool = False,
    **selection: Any,
) -> Tracks:
    """Join points or masks into tracks, keeping every row and column.

    Args:
        source: A table with `frame, y, x` and perhaps `z`, as a DataFrame or a CSV file; or a stack
            of label masks in 2D or 3D, as an array or anything that `track` reads.
        images: The masks' video. It is measured, and in 2D a model's local tracker does the linking.
        model: That model, by default `cells`, or `yeast` for budding.
        keep_ids: Whether the masks' labels, or the table's ids, already are the tracks.
        lineage: "none" (the default), "division" or "budding".
        search_range: The longest link, in the input's unit. Estimated if not given.
        memory: The most frames that an object may go unseen. Estimated if not given.
        similarity: As for `track`, and so is `tracking_range`. They need `images`.
        fill_gaps: Whether missed frames get interpolated rows. By default, only the local tracker's do.
        linker: One of your own.
        progress: Whether to show a progress bar, in a terminal.
        **selection: As for `track`. `channel, z` and `position` are the images', if there are any.
    """
    given: dict[str, Any] = {name: value for name, value in locals().items() if hasattr(Options, name)}
    options, follows = (
        replace(Options(**given), lineage=lineage or "none"),
        images is not None and not keep_ids,
    )
    if not follows and not (model is similarity is tracking_range is None):
        raise InputError("--model, --similarity and --tracking-range need --images, and no --keep-ids")
    selection = {name: value for name, value in selection.items() if value is not None}
    record = {"source": _path(source), "images": _path(images)}
    workers = Workers(progress=progress)
    if _is_table(source):
        if images is not None:
            raise InputError("--images goes with masks; a table has no outlines to follow or measure")
        tracks = _link_table(source, options, keep_ids, workers, selection)
    else:
        # A table need not wait for these.
        from deeptrack_e2e.api.masks import open_masks
        from deeptrack_e2e.api.networks import model_name

        with ExitStack() as files:
            video, detector = open_masks(source, images, keep_ids, selection, files)
            pipeline = _by_motion(options, detector, keep_ids)
            if video.deep and not (model is similarity is tracking_range is None):
                raise InputError(
                    "the local tracker is 2D, so --model, --similarity and --tracking-range need --z"
                )
            if follows and not video.deep:
                model = ("yeast" if lineage == "budding" else "cells") if model is None else model
                pipeline, record["model"] = (
                    _following(model, replace(options, detector=detector)),
                    model_name(model),
                )
            tracks = pipeline.run(video, workers)
    warn(tracks.settings["warnings"])
    return Tracks(tracks.columns, tracks.settings | record, tracks.masks)


def _path(source: Any) -> Any:
    return os.path.abspath(source) if isinstance(source, str | PathLike) else None


def _is_table(source: Any) -> bool:
    return Path(source).suffix.lower() in TABLES if _path(source) else hasattr(source, "columns")


def _link_table(
    source: Any, options: Options, keep_ids: bool, workers: Workers, selection: dict[str, Any]
) -> TrackGraph:
    from deeptrack_e2e.api.tables import PointTable

    table = PointTable.open(source, keep_ids, **selection)
    detector = table.detector(keep_ids)
    reach = options.search_range and options.search_range * table.unit
    pipeline = _by_motion(replace(options, search_range=reach), detector, keep_ids)
    return table.placed(pipeline.run(detector.timeline, workers))


def _by_motion(options: Options, detector: Detector, keep_ids: bool) -> Pipeline:
    linker = options.linker or MotionLinker(options.search_range, options.memory, threshold=None)
    return Pipeline(
        detector, IdLinker() if keep_ids else linker, options.lineage or "none", bool(options.fill_gaps)
    )


def _following(model: Any, options: Options) -> Pipeline:
    from deeptrack_e2e.api.networks import load_network
    from deeptrack_e2e.assembly.parts import pipeline_for

    network = load_network(model)
    if not isinstance(network.spec, CellSpec):
        raise InputError(
            f"{model} is a model of particles, and has no local tracker; use --model cells or yeast"
        )
    return pipeline_for(network, options)
