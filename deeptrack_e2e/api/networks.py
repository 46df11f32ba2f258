"""Finds the network that a user names."""

import os
from os import PathLike
from typing import Any

from deeptrack_e2e._version import __version__
from deeptrack_e2e.assembly.options import Options
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.atomic import atomic
from deeptrack_e2e.runtime import registry
from deeptrack_e2e.runtime.network import EXPORT_SUFFIX, Network, checksum, from_export, zoo_network


def load_network(model: Any) -> Network:
    """That of a tracker, a zoo name, or a `.keras` file, which is exported on first use and cached."""
    if not isinstance(model, str | PathLike):
        return model if isinstance(model, Network) else model.network()
    if isinstance(model, str) and model in registry.manifest():
        return zoo_network(model)
    from platformdirs import user_cache_path

    path, cache = registry.locate(model), user_cache_path("deeptrack-e2e", ensure_exists=True)
    exported = cache / f"{checksum(path)}-{__version__}{EXPORT_SUFFIX}"
    if not exported.exists():
        from deeptrack_e2e.models.loading import load

        content = load(path).network().exported()
        with atomic(exported) as scratch:
            scratch.write_bytes(content)
    return from_export(exported)


def chosen_model(model: Any, options: Options) -> Any:
    """The one that was given, or else that of `settings_from`, or else the default."""
    if model is None and (model := options.earlier.get("model", registry.DEFAULT)) is None:
        raise InputError("those settings are of a model that was not saved; give the model too")
    return model


def model_name(model: Any) -> str | None:
    """A zoo name or a file's full path. None for a model in memory."""
    if not isinstance(model, str | PathLike):
        return None
    return model if isinstance(model, str) and model in registry.manifest() else os.path.abspath(model)
