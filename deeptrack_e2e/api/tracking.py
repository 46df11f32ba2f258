"""From videos to their tracks."""

import os
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from typing import Any

from deeptrack_e2e.api.networks import chosen_model, load_network, model_name
from deeptrack_e2e.assembly.options import Options
from deeptrack_e2e.assembly.runs import track_with
from deeptrack_e2e.data.protocols import Detector, Linker
from deeptrack_e2e.errors import InputError, warn
from deeptrack_e2e.io.selection import is_mask_file
from deeptrack_e2e.runtime.batches import Workers
from deeptrack_e2e.runtime.parallel import in_order
from deeptrack_e2e.tracks import Tracks

type Outcome = Tracks | InputError | OSError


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
    segmenter: str | Callable[[Any], Any] | None = None,
    segmenter_model: str | PathLike[str] | None = None,
    detector: Detector | None = None,
    linker: Linker | None = None,
    settings_from: Tracks | str | PathLike[str] | None = None,
    progress: bool | Callable[[int, int], None] = False,
    client: Any = None,
    **selection: Any,
) -> Tracks:
    """Find the objects in a video and link them. What is left at None is estimated, or is the model's choice.

    Args:
        video: A file, a folder or glob of images, an array (T, H, W) or (T, Z, H, W), or a list of frames.
        model: A zoo name, a `.keras` file or a tracker. By default `particles`, `particles-3d` for
            volumes, or that of `settings_from`.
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
        segmenter: "cellpose", "stardist", or a function from an image (H, W) to labels, to find the cells.
            The model, by default `cells`, then only follows them.
        segmenter_model: The name of Cellpose's or StarDist's model, or its file or folder.
        detector: One of your own, in place of the model's, and so is `linker`.
        settings_from: Earlier tracks, or their file, whose settings take the place of the estimates.
        progress: Whether to show a progress bar, in a terminal. Or a function, which is told how many frames
            are done of how many, and stops the run if it raises.
        client: A `dask.distributed.Client`, whose workers share the frames.
        **selection: `channel, z, position, frames, roi, pixel_size, voxel_depth, fps` and `interval`, as
            for `open_video`.
    """
    given = {name: value for name, value in locals().items() if hasattr(Options, name)}
    options, selection = Options.split(settings_from, **given, **selection)
    model, workers = chosen_model(model, options), Workers(client, progress=progress)
    tracks = track_with(video, load_network(model), model_name(model), options, selection, workers)
    warn(tracks.settings["warnings"])
    return tracks


def track_many(
    videos: Iterable[Any], model: Any = None, *, progress: bool = False, client: Any = None, **keywords: Any
) -> Iterator[Outcome]:
    """For each video in turn, its tracks or the error that it gave. The arguments are those of `track`.

    A Dask `client` gets one file a task if there are enough to keep it busy, and else chunks of each.
    """
    options, selection = Options.split(**keywords)
    model, workers, videos = chosen_model(model, options), Workers(client, progress=progress), list(videos)
    job = load_network(model), model_name(model), options, selection
    if client and all(isinstance(v, str | PathLike) for v in videos) and len(videos) >= max(2, workers.slots):
        selection |= {"roi": os.path.abspath(selection["roi"])} if is_mask_file(selection.get("roi")) else {}
        paths = map(os.path.abspath, videos)
        futures = (client.submit(_attempt, path, *job, Workers(threads=1), pure=False) for path in paths)
        outcomes = in_order(futures, 2 * workers.slots + 1)
    else:
        outcomes = (_attempt(video, *job, workers) for video in videos)
    for outcome in outcomes:
        warn(outcome.settings["warnings"] if isinstance(outcome, Tracks) else ())
        yield outcome


def _attempt(*arguments: Any) -> Outcome:
    try:
        return track_with(*arguments)
    except (InputError, OSError) as error:
        return error
