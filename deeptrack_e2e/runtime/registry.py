"""The shipped models: their files, and the manifest that describes them."""

import json
from functools import cache
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

from deeptrack_e2e.errors import InputError

FOLDER = Path(str(files("deeptrack_e2e.zoo")))
DEFAULT, DEFAULT_FOR_VOLUMES = "particles", "particles-3d"


@cache
def manifest() -> dict[str, dict[str, Any]]:
    """Each model's description, checksums, recipe, valid range and scores, by name."""
    return json.loads((FOLDER / "manifest.json").read_text("utf-8"))


def locate(model: str | PathLike[str]) -> Path:
    """The `.keras` file of a zoo name or of a path."""
    if isinstance(model, str) and model in manifest():
        return FOLDER / f"{model}.keras"
    if not Path(model).is_file():
        raise InputError(f"{model} is neither a file nor a zoo model ({', '.join(manifest())})")
    return Path(model)


def default_for(rank: int) -> str:
    """The name of the model of particles in images, or in volumes."""
    return DEFAULT if rank == 2 else DEFAULT_FOR_VOLUMES
