"""The one road from a video to its tracks."""

import os
import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e import __version__, zoo
from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.errors import InputError, RangeWarning
from deeptrack_e2e.io.formats import load_settings
from deeptrack_e2e.io.frames import Video
from deeptrack_e2e.io.placing import in_source
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.kinds import Kind, survey
from deeptrack_e2e.linking.gaps import with_gaps_filled
from deeptrack_e2e.linking.lineage.budding import NECK
from deeptrack_e2e.linking.lineage.parents import with_lineage
from deeptrack_e2e.linking.motion.linker import Rules
from deeptrack_e2e.linking.windows import DetectionStore
from deeptrack_e2e.options import Options
from deeptrack_e2e.runtime.batches import find_all
from deeptrack_e2e.runtime.network import Network, load_network
from deeptrack_e2e.tracks import Tracks


def track(
    video: Any,
    model: Any = None,
    *,
    diameter: float | None = None,
    polarity: str | None = None,
    search_range: float | None = None,
    memory: int | None = None,
    threshold: float | None = None,
    link_by: str | None = None,
    lineage: str | None = None,
    similarity: str | None = None,
    tracking_range: int | None = None,
    fill_gaps: bool | None = None,
    apr_error: float | None = None,
    settings_from: Tracks | str | PathLike[str] | None = None,
    progress: bool = False,
    client: Any = None,
    **selection: Any,
) -> Tracks:
    """Find the objects in a video and link them. What is left at None is estimated, or is the model's choice.

    Args:
        video: A file, a folder or glob of images, an array (T, H, W) or a list of frames.
        model: A zoo name, a `.keras` file or a tracker. By default `particles`, or that of `settings_from`.
        diameter: The objects' typical width in pixels.
        polarity: Of particles: "bright", "dark" or "both".
        search_range: The longest step from one frame to the next, in pixels.
        memory: The most frames that an object may be missing from its track.
        threshold: How probable a point must be, given its neighbouring frames, to be kept. By default 0.5.
        link_by: Of particles: "both", or "motion" or "attention" to see what each achieves alone.
        lineage: "none", "division" or "budding".
        similarity: Of cells: "ts+motion", "ts", "ts-l2", "ts-shape" or "kalman".
        tracking_range: Of cells: how many frames a local track reaches each way.
        fill_gaps: Whether missed frames get interpolated rows. By default cells do, and particles don't.
        apr_error: Of a graph network: how far the image may vary within a node, in units of its noise.
        settings_from: Earlier tracks, or their file, whose settings take the place of the estimates.
        progress: Whether to show a progress bar.
        client: A `dask.distributed.Client`, whose workers share the frames.
        **selection: `channel, z, position, frames, roi, pixel_size` and `fps`, as `open_video` takes them.
    """
    given = {name: value for name, value in locals().items() if hasattr(Options, name)}
    model, options, selection = resolve(model, settings_from, **given, **selection)
    tracks = track_quietly(
        video, load_network(model), model_name(model), options, selection, progress, client
    )
    return with_warnings_raised(tracks)


def resolve(
    model: Any = None, settings_from: Tracks | str | PathLike[str] | None = None, **keywords: Any
) -> tuple[Any, Options, dict[str, Any]]:
    """From `track`'s keywords, the model to use, the options, and the selection."""
    options = Options(
        **{name: keywords.pop(name) for name in list(keywords) if hasattr(Options, name)},
        frozen={} if settings_from is None else _frozen_settings(settings_from),
    )
    if model is None and (model := options.frozen.get("model", zoo.DEFAULT)) is None:
        raise InputError("those settings are of a model that was not saved; give the model too")
    return model, options, keywords


def track_quietly(
    source: Any,
    network: Network,
    name: str | None,
    options: Options,
    selection: dict[str, Any],
    progress: bool = False,
    client: Any = None,
    threads: int | None = None,
) -> Tracks:
    """As `track`, but warnings are only listed in the settings, so that it can run on another machine."""
    with open_video(source, **selection) as video:
        kind = survey(video, network, options)
        tracks = travel(video, kind, progress, client, threads)
    return Tracks.of(replace(tracks, settings={"model": name} | tracks.settings))


def travel(
    video: Video, kind: Kind, progress: bool = False, client: Any = None, threads: int | None = None
) -> Tracks:
    """From a surveyed video to finished tracks."""
    options = kind.options
    tracks = kind.link(DetectionStore(find_all(video, kind, progress, client, threads)), threads)
    lineage = options.get("lineage", kind.network.card.get("lineage", "none"))
    diameter = None if tracks.masks is None else tracks.settings["diameter"]
    tracks = with_lineage(tracks, lineage, Rules(video.shape, diameter=diameter))
    tracks = replace(tracks, columns={name: c for name, c in tracks.columns.items() if name not in NECK})
    if fill_gaps := options.get("fill_gaps", tracks.masks is not None):
        tracks = with_gaps_filled(tracks)
    empty = f"no objects were found in {video.name}; if it has some, give --diameter or lower --threshold"
    rules = options.rules(None)
    settings = tracks.settings | {
        "version": __version__,
        "threshold": rules.threshold,
        "search_range_given": rules.search_range_given,
        "fill_gaps": fill_gaps,
        "calibration": video.calibration.describe(),
        "warnings": kind.warnings + [empty] * (not len(tracks)),
    }
    tracks = in_source(replace(tracks, settings=settings), video)
    tracks.settings["source"] = video.source and os.path.abspath(video.source)
    return tracks


def with_warnings_raised(tracks: Tracks) -> Tracks:
    """Warn the caller's caller of what a run noticed."""
    for message in tracks.settings.get("warnings", ()):
        warnings.warn(message, RangeWarning, stacklevel=3)
    return tracks


def _frozen_settings(result: Tracks | str | PathLike[str]) -> dict[str, Any]:
    if not isinstance(result, Tracks) and not Path(result).exists():
        raise InputError(f"{result} does not exist")
    settings = result.settings if isinstance(result, Tracks) else load_settings(Path(result))
    if not settings.get("diameter"):
        raise InputError(
            f"{result} has no settings to take; give a result of predict in which objects were found"
        )
    return settings


def model_name(model: Any) -> str | None:
    """A zoo name or a file's full path. None for a model in memory."""
    if not isinstance(model, str | PathLike):
        return None
    return model if isinstance(model, str) and model in zoo.manifest() else os.path.abspath(model)


def detect(
    images: Any,
    model: Any,
    *,
    diameter: float | None = None,
    polarity: str | None = None,
    threshold: float = 0.5,
) -> list[np.ndarray]:
    """The positions (n, 2) in each image, from that image's evidence alone. Arguments are as for `track`."""
    with open_video(images) as video:
        kind = survey(video, load_network(model), Options(diameter, polarity, threshold=threshold))
        detections = Detections.concatenate(list(find_all(video, kind)))
    for message in kind.warnings:
        warnings.warn(message, RangeWarning, stacklevel=3)
    kept = kind.alone(detections)
    return np.split(
        detections.position[kept], np.searchsorted(detections.frame[kept], np.arange(1, len(video)))
    )
