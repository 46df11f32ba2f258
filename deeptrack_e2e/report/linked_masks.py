"""Finds the masks of saved tracks again, in the stack that was linked."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from deeptrack_e2e.analysis.columns import filled_in
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.detection.masks import measure_masks
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.placing import in_source
from deeptrack_e2e.io.video import open_labels, open_labels_of
from deeptrack_e2e.linking.gaps import with_gaps_filled

_SAME_PLACE = 0.1  # pixels, which allows for a table that was saved with fewer digits


def linked_masks(tracks: TrackGraph, stack: Path) -> Masks:
    """Each row's mask: the object that is centred where the row is, or what gap filling put there."""
    found, filled = _objects(tracks, stack), filled_in(tracks)
    match = _matches(tracks, found)
    if (lost := ~filled & (match < 0)).any():
        raise InputError(
            f"{stack} has changed since it was linked, first in frame {tracks.columns['frame'][lost].min()}; "
            "link it again, or give --masks"
        )
    if filled.any():
        ids = np.empty(len(found), np.int64)
        ids[match[~filled]] = tracks.columns["particle"][~filled]
        found = with_gaps_filled(
            replace(found, columns=found.columns | {"particle": ids}).take(np.unique(match[~filled]))
        )
        match = _matches(tracks, found)
    assert found.masks is not None
    found.masks.extend([Mask.empty(len(found.masks.shape))])  # for rows whose match is -1
    return found.masks.take(match)


def _objects(tracks: TrackGraph, stack: Path) -> TrackGraph:
    selection = tracks.settings.get("selection") or {}
    # Only the pieces of a binary mask share a label.
    binary = (
        "label" not in tracks.columns
        or tracks.to_dataframe()[~filled_in(tracks)].duplicated(["frame", "label"]).any()
    )
    of_video = tracks.settings.get("images")
    with open_labels_of(stack, selection) if of_video else open_labels(stack, **selection) as labels:
        columns, masks = measure_masks(labels, split_binary=bool(binary))
        return in_source(TrackGraph(columns, masks=masks), labels)


def _matches(tracks: TrackGraph, found: TrackGraph) -> np.ndarray:
    names = ["frame", *(axis for axis in "zyx" if axis in found.columns and axis in tracks.columns)]
    ours, theirs = (np.column_stack([each.columns[name] for name in names]) for each in (tracks, found))
    distance, nearest = KDTree(theirs).query(ours)
    return np.where(distance < _SAME_PLACE, nearest, -1)
