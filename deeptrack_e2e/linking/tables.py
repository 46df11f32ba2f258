"""Links a table that is all in memory, and keeps its own columns."""

from dataclasses import asdict, replace

import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.linking.entities import Links, link_entities
from deeptrack_e2e.linking.gaps import with_gaps_filled
from deeptrack_e2e.linking.lineage.parents import positions, with_lineage
from deeptrack_e2e.linking.motion.linker import Rules, size_features

# Columns of trackpy, TrackMate and masks that change little from frame to frame.
LASTING = ("area", "mass", "size", "radius", "mean_intensity_ch1")
# An earlier `parent` refers to earlier ids, so it moves aside even if there is no new one.
_OURS = ("particle", "parent", "parent_score", "link_score")


def link_table(
    table: TrackGraph, rules: Rules, lineage: str, keep_ids: bool, fill_gaps: bool | None
) -> TrackGraph:
    """Tracks from rows with `frame, y, x`. To `keep_ids` is to take their `particle` as it is."""
    count, features = len(table), _features(table.columns)
    if table.masks is not None and count:
        rules = replace(rules, diameter=2 * np.sqrt(np.median(table.columns["area"]) / np.pi))
    if keep_ids:
        links = _given_links(table.columns)
    else:
        detections = Detections(
            table.columns["frame"], positions(table.columns), np.ones(count), np.full(count, -1)
        )
        links = link_entities(detections, features=features, **asdict(rules))
    table = table.take(links.rows)
    theirs = dict(table.columns)
    columns = {
        "frame": theirs.pop("frame"),
        "particle": links.particle,
        "y": theirs.pop("y"),
        "x": theirs.pop("x"),
    }
    columns |= {"score": theirs.pop("score", np.ones(count)), "link_score": links.link_score}
    # Under the same ids, earlier parents still hold unless new ones are asked for.
    standing = _OURS[:1] + _OURS[1:3] * (lineage == "none") + _OURS[3:] if keep_ids else ()
    for name, values in theirs.items():
        while name not in standing and (name in _OURS or name in columns):
            name = f"source_{name}"
        columns[name] = columns[name] if name == "particle" else values
    tracks = replace(table, columns=columns, settings=links.settings)
    tracks = with_lineage(tracks, lineage, rules, features[links.rows], keep_ids)
    return with_gaps_filled(tracks) if fill_gaps else tracks


def _given_links(columns: dict[str, np.ndarray]) -> Links:
    ids, frame = columns.get("particle"), columns["frame"]
    if ids is None or (len(ids) and (ids.dtype.kind not in "iu" or ids.min() < 0)):
        raise InputError(
            "--keep-ids needs masks, or a table with a column named particle of whole numbers from 0"
        )
    rows = np.lexsort((ids, frame))
    twice = rows[1:][(np.diff(ids[rows]) == 0) & (np.diff(frame[rows]) == 0)]
    if len(twice):
        raise InputError(
            f"particle {ids[twice[0]]} is in frame {frame[twice[0]]} twice, so its id can't be kept"
        )
    link_score = np.ones(len(rows), "float32")
    link_score[np.unique(ids[rows], return_index=True)[1]] = np.nan
    return Links(rows, ids[rows].astype(int), np.ones(len(rows)), link_score, {})


def _features(columns: dict[str, np.ndarray]) -> np.ndarray:
    lasting = [c for name, c in columns.items() if name.lower() in LASTING and c.dtype.kind in "iuf"]
    values = np.column_stack([np.empty((len(columns["frame"]), 0)), *lasting])
    return size_features(values[:, (np.isfinite(values) & (values > 0)).all(axis=0)])
