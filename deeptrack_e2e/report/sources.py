"""Saved tracks, together again with the masks and the video that they came from."""

import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path

from deeptrack_e2e.analysis.corrections import fingerprint
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.io.formats import load_settings, load_tracks
from deeptrack_e2e.io.formats.files import was_changed
from deeptrack_e2e.io.formats.labels import masks_for
from deeptrack_e2e.io.suffixes import TABLES, is_glob
from deeptrack_e2e.report.repainting import with_stack

log = logging.getLogger("deeptrack_e2e")


@dataclass(frozen=True)
class Sources:
    """Tracks, their video if they have one, and every file that no output may replace."""

    tracks: TrackGraph
    video: Path | None
    files: list[Path]


def gather(path: Path, masks: Path | None, video: Path | None, wants_video: bool = True) -> Sources:
    """Load tracks. Masks or a video that aren't given are looked for where the record of the run says.

    Masks that are given, or that another program has saved since the run, are measured again.
    """
    tracks = load_tracks(path)
    settings = tracks.settings
    source, images = settings.get("source"), settings.get("images")
    was_linked = "images" in settings  # which only `link` records
    labels = source if was_linked and source and Path(source).suffix.lower() not in TABLES else None
    if video and any(_same(video, stack) for stack in (path, masks, settings.get("masks"), labels)):
        labels, video, wants_video = labels and str(video), None, False
    own = (
        None
        if masks or tracks.masks is not None
        else _find(settings.get("masks"), path, "the masks", "--masks")
    )
    painted = masks or (own if own and (not load_settings(own) or was_changed(own)) else None)
    if video is None and (wants_video or (painted and "intensity" in tracks.columns)):
        video = _find(images if was_linked else source, path, "the video", "it")
    if masks := painted:
        tracks = _repainted(tracks, masks, video)
    elif masks := own:
        tracks = replace(tracks, masks=masks_for(tracks, masks))
    elif tracks.masks is None and (masks := _find(labels, path, "the linked masks", "--masks")):
        from deeptrack_e2e.report.linked_masks import linked_masks  # It loads the linkers.

        tracks = replace(tracks, masks=linked_masks(tracks, masks))
    recorded = [Path(name) for name in (source, images, settings.get("masks")) if name]
    return Sources(tracks, video, [file for file in (path, masks, video, *recorded) if file])


def _repainted(tracks: TrackGraph, masks: Path, video: Path | None) -> TrackGraph:
    """With a note that lets `edit` take steps that were made before the painting, or after it."""
    result = with_stack(tracks, masks, video)
    if result.settings == tracks.settings:
        return result
    note = {"masks": os.path.abspath(masks), "tracks": fingerprint(tracks)}
    return replace(result, settings=result.settings | {"painted_over": note})


def _same(given: Path, other: str | Path | None) -> bool:
    """Whether a file is another, or has taken the place of one that is gone."""
    if not other or not given.exists():
        return False
    return given.samefile(other) if Path(other).exists() else given.name == Path(other).name


def _find(recorded: str | None, tracks: Path, what: str, option: str) -> Path | None:
    """A recorded file, or its namesake beside the tracks if they were moved together."""
    if not recorded:
        return None
    for path in (Path(recorded), tracks.parent / Path(recorded).name):
        if path.exists() or (is_glob(path) and path.parent.exists()):
            return path
    log.warning("Warning: going on without %s, as %s is gone; give %s", what, recorded, option)
    return None
