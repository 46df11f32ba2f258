"""Saved tracks, together again with the masks and the video that they came from."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from deeptrack_e2e.analysis.paths import numbers
from deeptrack_e2e.io.formats import load_tracks
from deeptrack_e2e.io.formats.labels import masks_for
from deeptrack_e2e.io.suffixes import TABLES, is_glob
from deeptrack_e2e.masks import Mask, Masks
from deeptrack_e2e.tracks import Tracks

log = logging.getLogger("deeptrack_e2e")


@dataclass(frozen=True)
class Sources:
    """Tracks, their video if they have one, and every file that no output may replace."""

    tracks: Tracks
    video: Path | None
    files: list[Path]


def gather(path: Path, masks: Path | None, video: Path | None, wants_video: bool = True) -> Sources:
    """Load tracks. Masks or a video that aren't given are looked for where the record of the run says."""
    tracks = load_tracks(path, masks)
    settings = tracks.settings
    was_linked = not settings.get("model")
    source, images = settings.get("source"), settings.get("images")
    labelled = was_linked and numbers(tracks, "label") is not None
    labels = source if labelled and source and Path(source).suffix.lower() not in TABLES else None
    if video and any(_same(video, stack) for stack in (path, masks, settings.get("masks"), labels)):
        labels, video, wants_video = labels and str(video), None, False
    if tracks.masks is None:
        if masks := _find(settings.get("masks"), path, "the masks", "--masks"):
            tracks = replace(tracks, masks=masks_for(tracks, masks))
        elif masks := _find(labels, path, "the linked masks", "--masks"):
            tracks = replace(tracks, masks=_by_label(tracks, masks))
    if video is None and wants_video:
        video = _find(images or (None if was_linked else source), path, "the video", "it")
    recorded = [Path(name) for name in (source, images, settings.get("masks")) if name]
    return Sources(tracks, video, [file for file in (path, masks, video, *recorded) if file])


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


def _by_label(tracks: Tracks, stack: Path) -> Masks:
    """The masks that were linked, by each row's `label` in their stack."""
    columns = tracks.columns
    masks = masks_for(replace(tracks, columns=columns | {"particle": np.nan_to_num(columns["label"])}), stack)
    shared = tracks.to_dataframe().duplicated(["frame", "label"], keep=False).to_numpy()
    if not shared.any():
        return masks
    rows = zip(masks, shared, columns["y"], columns["x"], strict=True)
    return Masks(masks.shape, (_piece_at(mask, y, x) if split else mask for mask, split, y, x in rows))


def _piece_at(mask: Mask, y: float, x: float) -> Mask:
    """Of a binary frame's connected pieces, the one that is centred here."""
    pieces, count = ndimage.label(mask.pixels, np.ones((3, 3)))
    if not count:
        return mask
    centres = np.array(ndimage.center_of_mass(mask.pixels, pieces, range(1, count + 1)))
    nearest = int(np.hypot(*(centres - [y - mask.top, x - mask.left]).T).argmin())
    box = ndimage.find_objects(pieces)[nearest]
    return Mask(mask.top + box[0].start, mask.left + box[1].start, pieces[box] == nearest + 1)
