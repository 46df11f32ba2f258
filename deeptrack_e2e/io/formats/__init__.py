"""Tracks in the formats of other tools. Each format's module is imported only when it is used."""

from deeptrack_e2e.io.formats.earlier import check_replaceable
from deeptrack_e2e.io.formats.files import (
    check_tracks_output,
    format_of,
    holds_masks,
    is_tracks_folder,
    load_settings,
    load_tracks,
    save_tracks,
    suffix_of,
)
from deeptrack_e2e.io.formats.labels import save_masks
from deeptrack_e2e.io.formats.napari import to_napari

__all__ = [
    "check_replaceable",
    "check_tracks_output",
    "format_of",
    "holds_masks",
    "is_tracks_folder",
    "load_settings",
    "load_tracks",
    "save_masks",
    "save_tracks",
    "suffix_of",
    "to_napari",
]
