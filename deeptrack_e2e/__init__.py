"""Microscopy video in, tracks out, with nothing to tune."""

from typing import TYPE_CHECKING

import lazy_loader

from deeptrack_e2e._version import __version__ as __version__

if TYPE_CHECKING:
    from deeptrack_e2e.api.linking import link as link
    from deeptrack_e2e.api.tracking import track as track
    from deeptrack_e2e.api.tracking import track_many as track_many
    from deeptrack_e2e.data.detections import Detections as Detections
    from deeptrack_e2e.data.protocols import Decisions as Decisions
    from deeptrack_e2e.data.protocols import DetectorSettings as DetectorSettings
    from deeptrack_e2e.data.protocols import LinkerSettings as LinkerSettings
    from deeptrack_e2e.errors import InputError as InputError
    from deeptrack_e2e.models.loading import load as load
    from deeptrack_e2e.tracks import Tracks as Tracks

# Imported on first use: tracking must not pay for TensorFlow, nor `--help` for NumPy.
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    ["bias", "cli", "errors", "io", "layers", "linking", "metrics", "models", "simulate", "training", "zoo"],
    {
        "api.linking": ["link"],
        "api.tracking": ["track", "track_many"],
        "data.detections": ["Detections"],
        "data.protocols": ["Decisions", "DetectorSettings", "LinkerSettings"],
        "errors": ["InputError"],
        "models.loading": ["load"],
        "tracks": ["Tracks"],
    },
)
