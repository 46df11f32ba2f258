"""Every measure that applies to two sets of tracks."""

import logging
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats import load_tracks
from deeptrack_e2e.io.formats.foreign import with_ids
from deeptrack_e2e.io.formats.mot import boxes as boxes_of
from deeptrack_e2e.io.formats.painting import painted
from deeptrack_e2e.io.formats.table import checked, diameters, ids_from_one, rows_by_frame
from deeptrack_e2e.io.lengths import is_in_microns
from deeptrack_e2e.io.points import standard_points
from deeptrack_e2e.io.stack import MAX_FRAMES
from deeptrack_e2e.io.video import read_labels
from deeptrack_e2e.metrics import challenge
from deeptrack_e2e.metrics.depth import DEPTH, with_depths
from deeptrack_e2e.metrics.gated import gated_metrics, paired_within
from deeptrack_e2e.metrics.hota import hota
from deeptrack_e2e.metrics.masks import mask_metrics
from deeptrack_e2e.metrics.pairs import Pairs, box_overlaps
from deeptrack_e2e.metrics.table import Table
from deeptrack_e2e.metrics.thesis import thesis_metrics
from deeptrack_e2e.metrics.truth import Truth
from deeptrack_e2e.metrics.units import half_spacing, in_one_unit

log = logging.getLogger("deeptrack_e2e")

type Source = TrackGraph | pd.DataFrame | str | PathLike[str]
_GATE = 3.0
_HOTA = ("det_a", "ass_a", "hota")


def evaluate(
    found: Source,
    truth: Source,
    *,
    masks: Any = None,
    true_masks: Any = None,
    gate: float | None = None,
    pixel_size: float | None = None,
    voxel_depth: float | None = None,
    border: bool = True,
    boxes: bool = False,
    ctc: bool = True,
) -> dict[str, dict[str, Any]]:
    """Score tracks against the truth. Each is a `Tracks`, a DataFrame, or a path in any format.

    Args:
        masks, true_masks: Label stacks that go with tables in files.
        gate: How near points must be to pair, in pixels. By default 3, or the radius of cells.
        pixel_size: In µm, for a side that has a unit of length. By default the other side's.
        voxel_depth: The distance between slices in µm. By default what either side states.
        border, boxes: As for `mask_metrics`.
        ctc: Whether to compute the challenge's measures.

    Returns:
        The measures in groups: `compared`, `points`, `thesis`, `masks` if both have outlines, `hota`
        and `ctc`.
    """
    found, truth = _from_table(found), _from_table(truth)
    ours, theirs = (
        found if isinstance(found, TrackGraph) else load_tracks(found, masks),
        Truth.of(truth, true_masks),
    )
    ours, true = with_depths(*in_one_unit(ours, theirs.tracks, pixel_size), pixel_size, voxel_depth)
    theirs = replace(theirs, tracks=true, outlined=_placed_like(theirs.outlined, true))
    frames = _common_frames(ours, theirs.tracks)
    if ours.masks and theirs.tracks.masks and ours.masks.shape != theirs.tracks.masks.shape:
        raise InputError(
            f"the result's frames are {ours.masks.shape}, and the truth's {theirs.tracks.masks.shape}"
        )
    ours = _within(ours, frames)
    if theirs.ignored:
        ours = ours.take(~_in_ignored(ours, frames, theirs.ignored))
    true = _within(theirs.outlined or theirs.tracks, frames)
    gate = _gate(ours, true if theirs.outlined or true.masks is None else None) if gate is None else gate
    scores: dict[str, dict[str, Any]] = {
        "compared": {"frames": len(frames), "points": len(ours), "true_points": len(true), "gate": gate},
        "points": gated_metrics(ours, true, gate),
        "thesis": thesis_metrics(ours, true),
    }
    if boxes and DEPTH in ours.columns and (ours.masks is None or theirs.outlined is None):
        raise InputError("in 3D, --boxes needs masks on both sides")
    if ours.masks is not None and theirs.outlined is not None:
        stacks = (painted(t, t.columns["particle"], t.frames) for t in map(ids_from_one, (ours, true)))
        scores["masks"] = mask_metrics(next(stacks), next(stacks), border, boxes=boxes)
        similarity, scores["hota"] = (
            "box IoU" if boxes else "mask IoU",
            {k: scores["masks"].pop(k) for k in _HOTA},
        )
    elif not border:
        raise InputError("tracks at the border can only be left out if both sides have masks")
    else:
        similarity, scores["hota"] = _hota(
            ours,
            true,
            gate,
            boxes or (_has_boxes(ours) and _has_boxes(true, theirs) and DEPTH not in ours.columns),
        )
    scores["compared"] |= {"hota_by": similarity} | ({"unit": "µm"} if is_in_microns(ours) else {})
    return scores | (_challenge(ours, theirs, frames, gate) if ctc else {})


def _from_table(source: Source) -> TrackGraph | str | PathLike[str]:
    if isinstance(source, pd.DataFrame):
        return checked(with_ids(standard_points(source), "the table"), "the table")
    return source


def _placed_like(outlined: TrackGraph | None, truth: TrackGraph) -> TrackGraph | None:
    """A truth's full outlines, with z as it is compared."""
    if outlined is None or "z" not in outlined.columns:
        return outlined
    columns = {name: values for name, values in outlined.columns.items() if name != "z"}
    if DEPTH in truth.columns:
        step = np.sum(truth.columns[DEPTH]) / (np.sum(truth.columns["z"]) or 1)
        columns |= {"z": outlined.columns["z"], DEPTH: outlined.columns["z"] * step}
    return replace(outlined, columns=columns)


def _common_frames(found: TrackGraph, truth: TrackGraph) -> range:
    """Every frame of either, less those that the run was told to skip or that were not annotated."""
    frames = range(min(found.frames.start, truth.frames.start), max(found.frames.stop, truth.frames.stop, 1))
    if len(frames) > MAX_FRAMES:
        raise InputError(f"the tracks span {len(frames):,} frames; the limit is {MAX_FRAMES:,}")
    kept = np.array(frames)
    if "frames" in (found.settings.get("selection") or {}):
        kept = np.intersect1d(kept, found.frames)
    if "frames" in truth.settings:
        kept = np.intersect1d(kept, truth.frames)
    if not len(kept):
        raise InputError("the result and the truth have no frame in common")
    if len(kept) < len(frames):
        log.info("Scoring only the %d frames, from %d to %d, that both cover.", len(kept), kept[0], kept[-1])
    return range(kept[0], kept[-1] + 1, kept[1] - kept[0] if len(kept) > 1 else 1)


def _within(tracks: TrackGraph, frames: range) -> TrackGraph:
    """The rows in `frames`, which are renumbered from 0 so that neighbours in it differ by 1."""
    tracks = tracks.take(np.isin(tracks.columns["frame"], frames))
    columns = tracks.columns | {"frame": (tracks.columns["frame"] - frames.start) // frames.step}
    return replace(tracks, columns=columns, settings=tracks.settings | {"frames": [0, len(frames), 1]})


def _in_ignored(tracks: TrackGraph, frames: range, ignored: Callable[[int], np.ndarray]) -> np.ndarray:
    """Which objects lie mostly, or which points lie, where nothing was annotated."""
    inside = np.zeros(len(tracks), bool)
    for number, rows in zip(frames, rows_by_frame(tracks, tracks.frames), strict=True):
        if not len(rows) or not (region := ignored(number)).any():
            continue
        if tracks.masks is None:
            position = np.column_stack([tracks.columns["y"][rows], tracks.columns["x"][rows]])
            inside[rows] = region[tuple(position.round().clip(0, np.array(region.shape) - 1).astype(int).T)]
        else:
            inside[rows] = [
                2 * region[m.box][m.pixels].sum() > m.pixels.sum() for m in tracks.masks.take(rows)
            ]
    return inside


def _gate(found: TrackGraph, truth: TrackGraph | None) -> float:
    """Where the truth has sizes, they alone decide, so that different results get the same gate."""
    if is_in_microns(found) and truth is not None:
        radius = np.median(diameters(truth)) / 2 if len(truth) and "area" in truth.columns else 0
        return float(f"{radius or min(_GATE, half_spacing(truth)):.2g}")
    for tracks in (truth, found):
        if tracks and (tracks.masks is not None or "area" in tracks.columns):
            return max(_GATE, round(float(np.median(diameters(tracks))) / 2, 1))
        if tracks and "box_width" in tracks.columns:
            return max(_GATE, round(float(np.median(boxes_of(tracks)[:, 2:].min(axis=1))) / 2, 1))
    return _GATE


def _has_boxes(tracks: TrackGraph, truth: Truth | None = None) -> bool:
    """The boxes of a challenge's markers say nothing of the cells' sizes."""
    has_outlines = tracks.masks is not None and (truth is None or truth.outlined is not None)
    return has_outlines or "box_width" in tracks.columns


def _hota(found: TrackGraph, truth: TrackGraph, gate: float, boxes: bool) -> tuple[str, dict[str, float]]:
    if boxes:
        pairs = box_overlaps(truth.columns["frame"], boxes_of(truth), found.columns["frame"], boxes_of(found))
        return "box IoU", hota(pairs, truth.columns["particle"], found.columns["particle"])
    ours, theirs = Table(found), Table(truth)
    # As in TrackEval, similarity falls in a line with distance. It is 0.5 at the gate.
    near = theirs.near(ours, 2 * gate)
    return "distance", hota(replace(near, value=1 - near.value / (2 * gate)), theirs.track, ours.track)


def _challenge(found: TrackGraph, truth: Truth, frames: range, gate: float) -> dict[str, dict[str, float]]:
    true, seg = _within(truth.tracks, frames), None
    if "parent" not in true.columns:  # The truth says nothing of descent, so none can be wrong.
        found = replace(found, columns={name: v for name, v in found.columns.items() if name != "parent"})
    if found.masks is None or true.masks is None:
        found, true = (t.take(np.sort(Table(t).rows)) for t in (found, true))
        ours, theirs = Table(found), Table(true)
        near = paired_within(ours, theirs, gate)
        pairs = Pairs(theirs.rows[near.true], ours.rows[near.found], near.value)
    else:
        pairs = challenge.covering_rows(found, true, found.frames)
        if gold := {place: path for place, path in truth.gold.items() if place[0] in frames}:
            ours_in = painted(found, np.arange(1, len(found) + 1), [frames.index(t) for t, *_ in gold])
            seen = (frame[*depth] for frame, (_, *depth) in zip(ours_in, gold, strict=True))
            seg = challenge.segmentation(seen, map(read_labels, gold.values()))
        elif not truth.gold and len(true):
            seg = float(pairs.value.sum() / len(true))
    return {"ctc": challenge.challenge_metrics(found, true, pairs, seg)}
