"""Many videos: each is tracked apart, and one that fails stops no other."""

import os
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from typing import Any

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.selection import is_mask_file
from deeptrack_e2e.pipeline import (
    model_name,
    resolve,
    track_quietly,
    with_warnings_raised,
)
from deeptrack_e2e.runtime.network import load_network
from deeptrack_e2e.runtime.parallel import in_order
from deeptrack_e2e.tracks import Tracks

Outcome = Tracks | InputError | OSError


def track_many(
    videos: Iterable[Any],
    model: Any = None,
    *,
    settings_from: Tracks | str | PathLike[str] | None = None,
    progress: bool = False,
    client: Any = None,
    **options: Any,
) -> Iterator[Outcome]:
    """For each video in turn, its tracks or the error that it gave. The arguments are those of `track`.

    A Dask `client` gets one file a task if there are enough to keep it busy, and else chunks of each.
    """
    model, given, selection = resolve(model, settings_from, **options)
    network, name, videos = load_network(model), model_name(model), list(videos)
    if client is not None and _fills(client, videos):
        selection |= {"roi": os.path.abspath(selection["roi"])} if is_mask_file(selection.get("roi")) else {}
        job = network, name, given, selection, False, None, 1
        futures = (client.submit(_attempt, os.path.abspath(video), *job, pure=False) for video in videos)
        outcomes = in_order(futures, 2 * sum(client.nthreads().values()) + 1)
    else:
        outcomes = (_attempt(video, network, name, given, selection, progress, client) for video in videos)
    for outcome in outcomes:
        yield with_warnings_raised(outcome) if isinstance(outcome, Tracks) else outcome


def _fills(client: Any, videos: Sequence[Any]) -> bool:
    files = all(isinstance(video, str | PathLike) for video in videos)
    return files and len(videos) >= max(2, sum(client.nthreads().values()))


def _attempt(*arguments: Any) -> Outcome:
    try:
        return track_quietly(*arguments)
    except (InputError, OSError) as error:
        return error
