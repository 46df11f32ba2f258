"""A model's graphs, ready to run. Zoo models never import TensorFlow."""

import hashlib
import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import onnxruntime

from deeptrack_e2e import __version__, zoo
from deeptrack_e2e.io.atomic import atomic

CARD = "card.json"
EXPORT_SUFFIX = ".onnx.zip"
_PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")
Graph = Callable[..., dict[str, np.ndarray]]


@dataclass(frozen=True)
class Network:
    """What the road from video to tracks needs of a model. It travels to other machines as its export.

    Attributes:
        graphs: The functions of `Tracker.graphs`, on arrays. Safe across threads.
        card: What `Tracker.card` says.
        exported: Gives the export.
    """

    graphs: dict[str, Graph]
    card: dict[str, Any]
    exported: Callable[[], bytes]

    @property
    def tile_scale(self) -> float:
        """How large its tiles may be, against the usual."""
        return self.card.get("tile_scale", 1.0)

    def __reduce__(self) -> tuple[Any, ...]:
        return from_export, (self.exported(),)


def load_network(model: Any) -> Network:
    """That of a tracker, a zoo name, or a `.keras` file, which is exported on first use and cached."""
    if not isinstance(model, str | PathLike):
        return model if isinstance(model, Network) else model.network()
    path = zoo.locate(model)
    if isinstance(model, str) and model in zoo.manifest():
        return from_export(path.with_suffix(EXPORT_SUFFIX))
    from platformdirs import user_cache_path

    cache = user_cache_path("deeptrack-e2e", ensure_exists=True)
    exported = cache / f"{checksum(path)}-{__version__}{EXPORT_SUFFIX}"
    if not exported.exists():
        from deeptrack_e2e.models.loading import load

        content = load(path).network().exported()
        with atomic(exported) as scratch:
            scratch.write_bytes(content)
    return from_export(exported)


def checksum(path: Path) -> str:
    """A file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=8)
def from_export(export: Path | bytes) -> Network:
    """The network in an archive of ONNX graphs and a card."""
    content = export.read_bytes() if isinstance(export, Path) else export
    with ZipFile(io.BytesIO(content)) as archive:
        graphs = {Path(name).stem: _runner(archive.read(name)) for name in archive.namelist() if name != CARD}
        return Network(graphs, json.loads(archive.read(CARD)), lambda: content)


def _runner(graph: bytes) -> Graph:
    options = onnxruntime.SessionOptions()
    # Whole frames in parallel scale better than one frame's layers do.
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    providers = [name for name in _PROVIDERS if name in onnxruntime.get_available_providers()]
    session = onnxruntime.InferenceSession(graph, options, providers=providers)
    inputs, outputs = ([end.name for end in ends] for ends in (session.get_inputs(), session.get_outputs()))

    def run(*arrays: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(outputs, session.run(outputs, dict(zip(inputs, arrays, strict=True))), strict=True))

    return run
