"""Link the points or masks that another program found."""

import logging
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from deeptrack_e2e.io.masks import measure_masks
from deeptrack_e2e.io.points import as_spreadsheet_text, read_points, standard_points
from deeptrack_e2e.linking.linker import check_options, link_entities
from deeptrack_e2e.tracks import Entities, Tracks

log = logging.getLogger("deeptrack_e2e")

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
# Columns of trackpy, TrackMate and masks that change little from frame to frame.
LASTING = ("area", "mass", "size", "radius", "mean_intensity_ch1")


class LinkedTable(Tracks):
    """Tracks with a user's own columns, whose text must stay text in a spreadsheet."""

    def save(self, path: str | PathLike[str]) -> None:
        escaped = np.frompyfunc(as_spreadsheet_text, 1, 1)
        columns = {
            str(as_spreadsheet_text(name)): escaped(values) if values.dtype == object else values
            for name, values in self.columns.items()
        }
        Tracks(columns, self.settings).save(path)


def link(
    source: str | PathLike[str] | pd.DataFrame | np.ndarray,
    *,
    lineage: str = "none",
    search_range: float | None = None,
    memory: int | None = None,
) -> Tracks:
    """Join points or masks into tracks, keeping every row and column.

    Args:
        source: A table with `frame, y, x` and perhaps `z`, as a DataFrame or a CSV file; or a stack
            of label masks, as an array or anything that `track` reads.
        lineage: "division" ends a track where it splits in two, and adds a `parent` column.
        search_range: The longest link, in the positions' unit. Estimated if not given.
        memory: The most frames that an object may go unseen. Estimated if not given.
    """
    check_options(search_range, memory, lineage)
    table, frame_shape = _read(source)
    axes = ["z", "y", "x"] if "z" in table and table["z"].nunique() > 1 else ["y", "x"]
    links = link_entities(
        Entities(
            table["frame"].to_numpy(), table[axes].to_numpy(), np.ones(len(table)), np.full(len(table), -1)
        ),
        features=_features(table),
        frame_shape=frame_shape,
        search_range=search_range,
        memory=memory,
        lineage=lineage,
        diameter=2 * np.sqrt(table["area"].median() / np.pi) if frame_shape and len(table) else None,
    )
    log.info(
        "Linked with step %(step).3g, --search-range %(search_range).3g, --memory %(memory)d", links.settings
    )
    theirs = {name: _plain(values)[links.rows] for name, values in table.items()}
    columns = {
        "frame": theirs.pop("frame"),
        "particle": links.particle,
        "y": theirs.pop("y"),
        "x": theirs.pop("x"),
    }
    columns["score"] = theirs.pop("score", np.ones(len(table)))
    for name, values in theirs.items():
        # An earlier `parent` refers to earlier ids, so it moves aside even if there is no new one.
        while name in ("particle", "parent") or name in columns:
            name = f"source_{name}"
        columns[name] = values
    if links.parent is not None:
        columns["parent"] = links.parent
    return LinkedTable(columns, links.settings)


def _read(
    source: str | PathLike[str] | pd.DataFrame | np.ndarray,
) -> tuple[pd.DataFrame, tuple[int, ...] | None]:
    """The table of objects, and the size of the frames if it is known."""
    if isinstance(source, pd.DataFrame):
        return standard_points(source), None
    if not isinstance(source, np.ndarray) and Path(source).suffix.lower() in TABLE_SUFFIXES:
        return read_points(Path(source)), None
    from deeptrack_e2e.io.video import open_video  # tables need none of the video libraries

    with open_video(source) as masks:
        return measure_masks(masks), masks.shape


def _features(table: pd.DataFrame) -> np.ndarray:
    lasting = table[[name for name in table if name.lower() in LASTING]].select_dtypes("number")
    values = lasting.to_numpy(float, na_value=np.nan)
    values = values[:, (np.isfinite(values) & (values > 0)).all(axis=0)]
    return np.hstack([np.log(values), values])


def _plain(column: pd.Series) -> np.ndarray:
    """Through `object`, whole numbers with blanks between them stay whole."""
    return column.to_numpy(None if isinstance(column.dtype, np.dtype) else object)
