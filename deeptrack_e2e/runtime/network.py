"""A model's graphs, ready to run. Zoo models never import TensorFlow."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any
from zipfile import ZipFile

import numpy as np
import onnxruntime

from deeptrack_e2e.data.spec import ModelSpec
from deeptrack_e2e.runtime.registry import DEFAULT, FOLDER

SPEC = "spec.json"
EXPORT_SUFFIX = ".onnx.zip"
_PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")
Graph = Callable[..., dict[str, np.ndarray]]


@dataclass(frozen=True)
class Network[Spec: ModelSpec]:
    """What tracking needs of a model. It goes to other machines as its export.

    Attributes:
        graphs: The functions of `Tracker.graphs`, on arrays. Safe across threads.
        spec: What `Tracker.spec` says.
        exported: Gives the export.
    """

    graphs: dict[str, Graph]
    spec: Spec
    exported: Callable[[], bytes]

    def __reduce__(self) -> tuple[Any, ...]:
        return from_export, (self.exported(),)


def zoo_network(name: str = DEFAULT) -> Network:
    """That of a shipped model."""
    return from_export(FOLDER / f"{name}{EXPORT_SUFFIX}")


def checksum(path: Path) -> str:
    """A file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=8)
def from_export(export: Path | bytes) -> Network:
    """The network in an archive of ONNX graphs and a spec."""
    content = export.read_bytes() if isinstance(export, Path) else export
    with ZipFile(io.BytesIO(content)) as archive:
        graphs = {Path(name).stem: _runner(archive.read(name)) for name in archive.namelist() if name != SPEC}
        return Network(graphs, ModelSpec.loads(archive.read(SPEC)), lambda: content)


def _runner(graph: bytes) -> Graph:
    """It is loaded when it is first run."""
    lock, loaded = Lock(), cache(partial(_loaded, graph))

    def run(*arrays: np.ndarray) -> dict[str, np.ndarray]:
        with lock:
            session, inputs, outputs = loaded()
        return dict(zip(outputs, session.run(outputs, dict(zip(inputs, arrays, strict=True))), strict=True))

    return run


def _loaded(graph: bytes) -> tuple[onnxruntime.InferenceSession, list[str], list[str]]:
    options = onnxruntime.SessionOptions()
    # Whole frames in parallel scale better than one frame's layers do.
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    providers = [name for name in _PROVIDERS if name in onnxruntime.get_available_providers()]
    session = onnxruntime.InferenceSession(graph, options, providers=providers)
    inputs, outputs = ([end.name for end in ends] for ends in (session.get_inputs(), session.get_outputs()))
    return session, inputs, outputs
