"""Microscopy video in, tracks out, with nothing to tune."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deeptrack_e2e.api import link as link
    from deeptrack_e2e.errors import InputError as InputError
    from deeptrack_e2e.many import track_many as track_many
    from deeptrack_e2e.models.loading import load as load
    from deeptrack_e2e.pipeline import track as track
    from deeptrack_e2e.tracks import Tracks as Tracks

__version__ = "0.2.0"

# Imported on first use: tracking must not pay for TensorFlow, nor `--help` for NumPy.
_HOMES = {
    "InputError": "errors",
    "Tracks": "tracks",
    "link": "api",
    "load": "models.loading",
    "track": "pipeline",
    "track_many": "many",
}
_SUBPACKAGES = ("bias", "layers", "metrics", "models", "simulate", "training")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_SUBPACKAGES, "__version__"]
