"""Links the points or masks that another program found."""

import os
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e import __version__
from deeptrack_e2e.detection.masks import measure_masks
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.frames import Video
from deeptrack_e2e.io.placing import in_source
from deeptrack_e2e.io.suffixes import TABLES
from deeptrack_e2e.io.video import open_labels, open_video
from deeptrack_e2e.linking.tables import link_table
from deeptrack_e2e.options import Options
from deeptrack_e2e.tracks import Tracks

DEFAULT_MODEL = "cells"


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
    progress: bool = False,
    **selection: Any,
) -> Tracks:
    """Join points or masks into tracks, keeping every row and column.

    Args:
        source: A table with `frame, y, x` and perhaps `z`, as a DataFrame or a CSV file; or a stack
            of label masks, as an array or anything that `track` reads.
        images: The masks' video. It is measured, and a model's local tracker does the linking.
        model: That model, by default `cells`, or `yeast` for budding.
        keep_ids: Whether the masks' labels, or the table's `particle`, already are the tracks.
        lineage: "none" (the default), "division" or "budding".
        search_range: The longest link, in the positions' unit. Estimated if not given.
        memory: The most frames that an object may go unseen. Estimated if not given.
        similarity: As for `track`, and so is `tracking_range`. They need `images`.
        fill_gaps: Whether missed frames get interpolated rows. By default, only the local tracker's do.
        progress: Whether to show a progress bar.
        **selection: As for `track`. `channel, z` and `position` are the images', if there are any.
    """
    options = Options(
        search_range=search_range,
        memory=memory,
        lineage=lineage or "none",
        similarity=similarity,
        tracking_range=tracking_range,
        fill_gaps=fill_gaps,
    )
    follows = images is not None and not keep_ids
    if not follows and not (model is similarity is tracking_range is None):
        raise InputError("--model, --similarity and --tracking-range need --images, and no --keep-ids")
    selection = {name: value for name, value in selection.items() if value is not None}
    if _is_table(source):
        if images is not None:
            raise InputError("--images goes with masks; a table has no outlines to follow or measure")
        return _recorded(_link_points(source, options, keep_ids, selection), source, None)
    with ExitStack() as files:
        labels, video = _open_masks(source, images, selection, files)
        if follows and video:
            usual = "yeast" if lineage == "budding" else DEFAULT_MODEL
            tracks = _follow(video, labels, usual if model is None else model, options, progress)
        else:
            columns, masks = measure_masks(labels, video, split_binary=not keep_ids)
            table = Tracks(columns | ({"particle": columns["label"]} if keep_ids else {}), masks=masks)
            tracks = link_table(
                table, options.rules(labels.shape), options.get("lineage"), keep_ids, fill_gaps
            )
            tracks = in_source(tracks, video or labels)
            tracks.settings["calibration"] = (video or labels).calibration.describe()
    return _recorded(tracks, source, images)


def _is_table(source: Any) -> bool:
    return (
        Path(source).suffix.lower() in TABLES
        if isinstance(source, str | PathLike)
        else hasattr(source, "columns")
    )


def _link_points(source: Any, options: Options, keep_ids: bool, selection: dict[str, Any]) -> Tracks:
    from deeptrack_e2e.data.calibration import Calibration
    from deeptrack_e2e.io.placing import calibrated
    from deeptrack_e2e.io.points import read_points, standard_points

    calibration = Calibration().overridden(selection.pop("pixel_size", None), selection.pop("fps", None))
    if selection:
        raise InputError(f"--{next(iter(selection))} selects from a video or masks, and not from a table")
    table = read_points(Path(source)) if isinstance(source, str | PathLike) else standard_points(source)
    # Through `object`, whole numbers with blanks between them stay whole.
    columns = {n: c.to_numpy(None if isinstance(c.dtype, np.dtype) else object) for n, c in table.items()}
    tracks = link_table(
        Tracks(columns), options.rules(None), options.get("lineage"), keep_ids, options.fill_gaps
    )
    return calibrated(tracks, calibration.pixel_size, calibration.frame_interval)


def _open_masks(
    source: Any, images: Any, selection: dict[str, Any], files: ExitStack
) -> tuple[Video, Video | None]:
    if images is None:
        return files.enter_context(open_labels(source, **selection)), None
    video = files.enter_context(open_video(images, **selection))
    shared = {name: selection[name] for name in ("frames", "roi") if name in selection}
    labels = files.enter_context(open_labels(source, **shared))
    if (len(labels), labels.whole_shape) != (len(video), video.whole_shape):
        raise InputError(
            f"{labels.name} has {len(labels)} frames of {labels.whole_shape}, "
            f"but {video.name} has {len(video)} of {video.whole_shape}"
        )
    return labels, video


def _follow(video: Video, labels: Video, model: Any, options: Options, progress: bool) -> Tracks:
    from deeptrack_e2e.detection.cells.appearance import GivenMasks
    from deeptrack_e2e.pipeline import model_name, travel
    from deeptrack_e2e.runtime.network import load_network

    network = load_network(model)
    if network.card["kind"] != "cells":
        raise InputError(
            f"{model} is a model of particles, and has no local tracker; use --model cells or yeast"
        )
    tracks = travel(video, GivenMasks(video, labels, network, options), progress)
    return replace(tracks, settings=tracks.settings | {"model": model_name(model), "warnings": []})


def _recorded(tracks: Tracks, source: Any, images: Any) -> Tracks:
    inputs = {"source": source, "images": images}
    paths = {
        name: os.path.abspath(path) if isinstance(path, str | PathLike) else None
        for name, path in inputs.items()
    }
    return Tracks.of(replace(tracks, settings=tracks.settings | paths | {"version": __version__}))
