"""The Cell Tracking Challenge's folders: a label image for each frame, and a list of the labels' spans."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats import record
from deeptrack_e2e.io.formats.labels import tracks_in
from deeptrack_e2e.io.formats.painting import painted
from deeptrack_e2e.io.formats.table import check_frames_from_zero
from deeptrack_e2e.io.stack import MAX_FRAMES
from deeptrack_e2e.io.video import read_labels

LABEL = "ctc_label"
_TABLE = "tracks.csv"


def write(tracks: TrackGraph, folder: Path) -> None:
    """Masks from frame 0, as the challenge's tools count files. Our table goes with them."""
    import tifffile

    from deeptrack_e2e.io.formats import csv

    check_frames_from_zero(tracks, "the Cell Tracking Challenge")
    labels, spans = labelled(tracks)
    length = max(tracks.frames.stop, int(tracks.columns["frame"].max(initial=0)) + 1)
    if len(spans) > np.iinfo(np.uint16).max or length > MAX_FRAMES:
        raise InputError(
            f"these tracks need {len(spans):,} labels and {length:,} frames, and the Cell Tracking Challenge "
            f"holds 65,535 and {MAX_FRAMES:,}; save them as GEFF or Parquet"
        )
    folder.mkdir()
    digits = max(3, len(str(length - 1)))
    for number, frame in enumerate(painted(tracks, labels.astype(np.uint16), range(length))):
        path = folder / f"mask{number:0{digits}}.tif"
        tifffile.imwrite(path, frame, photometric="minisblack", compression="lzw", metadata=None)
    (folder / "res_track.txt").write_bytes(
        "\n".join(" ".join(map(str, span)) for span in spans.tolist()).encode()
    )
    table = replace(tracks, columns=tracks.columns | {LABEL: labels})
    csv.write(table, folder / _TABLE, checksum=_checksum(folder), discs=tracks.masks is None)


def labelled(tracks: TrackGraph) -> tuple[np.ndarray, np.ndarray]:
    """Each row's label, and each label's `label first last parent`.

    A label is in every frame of its span and ends before its children start, so a track gets a new one
    after each gap and each bud.
    """
    graph, frame = tracks.edges, tracks.columns["frame"]
    kept = graph.unbranched() & (frame[graph.target] - frame[graph.source] == 1)
    for name in {"particle", LABEL} & set(tracks.columns):
        kept &= tracks.columns[name][graph.source] == tracks.columns[name][graph.target]
    labels = graph.groups(kept)
    spans = np.zeros((labels.max(initial=0), 4), np.int64)
    spans[labels - 1] = np.column_stack([labels, frame, frame, graph.parents(labels, none=0)])
    np.minimum.at(spans[:, 1], labels - 1, frame)
    np.maximum.at(spans[:, 2], labels - 1, frame)
    return labels, spans


def read(path: Path) -> TrackGraph:
    """A result, or a ground truth's TRA. Our own table is used while the masks are unchanged."""
    listing = track_file(path) or path
    folder, found = listing.parent, read_record(path)
    if not found or not (folder / _TABLE).exists():
        return record.restored(_joined(_read_masks(folder), listing), found)
    from deeptrack_e2e.io.formats import csv

    tracks = csv.read(folder / _TABLE)
    if found.get("checksum") != _checksum(folder):
        return record.restored(_with_ids_of(tracks, _joined(_read_masks(folder), listing)), found)
    labels = tracks.columns.pop(LABEL)
    if found["discs"]:
        return tracks
    masks = _read_masks(folder)
    order = np.lexsort((labels, tracks.columns["frame"]))
    if masks.masks is None or not np.array_equal(labels[order], masks.columns["particle"]):
        raise InputError(f"{folder / _TABLE} no longer agrees with the masks; delete it to read them alone")
    return replace(tracks, masks=masks.masks.take(np.argsort(order)))


def was_changed(path: Path) -> bool:
    folder = (track_file(path) or path).parent
    table = folder / _TABLE
    return read_record(path).get("checksum") != _checksum(folder) or (
        table.exists() and record.was_changed(table)
    )


def read_record(path: Path) -> record.Record:
    return record.read_sidecar((track_file(path) or path).parent / _TABLE)


def track_file(folder: Path) -> Path | None:
    """The list of tracks in a result's folder, a ground truth's, or the latter's TRA."""
    places = (folder / "res_track.txt", folder / "man_track.txt", folder / "TRA" / "man_track.txt")
    return next((place for place in places if place.is_file()), None)


def numbered_images(folder: Path) -> dict[int, Path]:
    """A folder's images by their frame numbers, in order."""
    matches = (
        (re.fullmatch(r"(?:mask|man_track|man_seg)(\d+)\.tiff?", path.name), path)
        for path in folder.glob("*")
    )
    return dict(sorted((int(match[1]), path) for match, path in matches if match))


def numbered_slices(folder: Path) -> dict[tuple[int, int], Path]:
    """The outlines of single slices in a ground truth's SEG, by frame and slice, in order."""
    matches = ((re.fullmatch(r"man_seg_(\d+)_(\d+)\.tiff?", path.name), path) for path in folder.glob("*"))
    return dict(sorted(((int(match[1]), int(match[2])), path) for match, path in matches if match))


def read_frames(images: dict[int, Path]) -> Iterator[tuple[int, np.ndarray]]:
    """Each numbered image's labels."""
    shape = None
    for number, path in images.items():
        labels = read_labels(path)
        if labels.shape != (shape := shape or labels.shape):
            raise InputError(f"{path} has shape {labels.shape}, but the first has {shape}")
        yield number, labels


def read_spans(listing: Path) -> np.ndarray:
    """The rows of `label first last parent`."""
    return np.array(listing.read_text(encoding="utf-8-sig").split(), np.int64).reshape(-1, 4)


def _read_masks(folder: Path) -> TrackGraph:
    if not (images := numbered_images(folder)):
        raise InputError(f"{folder} has no maskNNN.tif or man_trackNNN.tif")
    if missing := set(range(min(images), max(images))[:MAX_FRAMES]) - set(images):
        raise InputError(f"{folder} has no mask for frame {min(missing)}")
    shape = next(read_frames(images))[1].shape
    tracks = tracks_in(read_frames(images), shape, str(folder))
    tracks.settings["frames"] = [min(images), max(images) + 1, 1]
    return tracks


def _joined(tracks: TrackGraph, listing: Path) -> TrackGraph:
    """An only child is the same cell after a gap, and keeps its parent's id."""
    numbers = read_spans(listing)
    label, last = tracks.columns["particle"], numbers[:, 2].max(initial=0)
    if last >= tracks.frames.stop:
        raise InputError(f"{listing} has tracks up to frame {last}, but the masks end before it")
    parents = record.restored(tracks, {"parents": numbers[numbers[:, 3] > 0][:, [0, 3]].tolist()})
    graph = parents.edges
    group = graph.groups(graph.unbranched())
    particle = label[np.unique(group, return_index=True)[1]][group - 1]
    return replace(
        tracks,
        columns=tracks.columns | {"particle": particle, "parent": graph.parents(particle), LABEL: label},
    )


def _with_ids_of(table: TrackGraph, retouched: TrackGraph) -> TrackGraph:
    """The labels that our table knows keep their ids, which alone can tell a mother from her bud."""
    known, rows = np.unique(table.columns[LABEL], return_index=True)
    if "parent" not in table.columns or not len(known):
        return retouched
    label = retouched.columns[LABEL]
    row = rows[np.searchsorted(known, label).clip(max=len(known) - 1)]
    unused = table.columns["particle"].max() + retouched.columns["particle"]
    ids = {
        name: np.where(np.isin(label, known), table.columns[name][row], otherwise)
        for name, otherwise in (("particle", unused), ("parent", -1))
    }
    return replace(retouched, columns=retouched.columns | ids).with_edges(retouched.edges)


def _checksum(folder: Path) -> int:
    checksum = 0
    for path in (*numbered_images(folder).values(), *folder.glob("res_track.txt")):
        checksum = zlib.crc32(path.read_bytes(), checksum)
    return checksum
