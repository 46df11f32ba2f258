"""Libraries that only some formats need."""

from importlib import import_module
from typing import Any

from deeptrack_e2e.errors import InputError


def require(module: str, extra: str, purpose: str) -> Any:
    """Import a module, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs an extra: in the clone, run pip install -e '.[{extra}]'"
        ) from error
