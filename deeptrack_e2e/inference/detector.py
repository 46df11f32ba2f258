"""A model's detection graph, ready to run. Zoo models never import TensorFlow."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from pathlib import Path

import numpy as np
import onnxruntime

from deeptrack_e2e import __version__, zoo
from deeptrack_e2e.io.atomic import atomic

METADATA_KEY = "deeptrack_e2e"


@dataclass(frozen=True)
class Detector:
    """What the road from video to tracks needs of a model.

    Attributes:
        run: From normalised frames (F, H, W, 1) to what `Tracker.detect` returns. Safe across threads.
        reduction: The factor by which frames are reduced first. None: whatever suits the video.
        diameter_range: The objects that the model knows, in reduced pixels, if it has been measured.
    """

    run: Callable[[np.ndarray], dict[str, np.ndarray]]
    reduction: int | None
    diameter_range: tuple[float, float] | None


def load_detector(model: str | PathLike[str]) -> Detector:
    """The detector of a zoo name or a `.keras` file, which is exported on first use and cached."""
    path = zoo.locate(model)
    if isinstance(model, str) and model in zoo.manifest():
        return from_onnx(path.with_suffix(".onnx"))
    from platformdirs import user_cache_path

    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    exported = user_cache_path("deeptrack-e2e", ensure_exists=True) / f"{digest}-{__version__}.onnx"
    if not exported.exists():
        from deeptrack_e2e.models.export import to_onnx
        from deeptrack_e2e.models.loading import load

        graph = to_onnx(load(path))
        with atomic(exported) as scratch:
            scratch.write_bytes(graph)
    return from_onnx(exported)


@lru_cache(maxsize=8)
def from_onnx(graph: Path | bytes) -> Detector:
    """The detector of an exported graph."""
    options = onnxruntime.SessionOptions()
    # Whole frames in parallel scale better than one frame's layers do.
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    card = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
    return Detector(
        lambda frames: dict(zip(names, session.run(names, {"frames": frames}), strict=True)), **card
    )
