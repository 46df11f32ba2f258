"""Cellpose, StarDist, or any function from an image to labels, as a detector."""

import io
import runpy
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import cv2
import numpy as np

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.video import Frames, Video
from deeptrack_e2e.detection.masks import BINARY, PhotometrySettings, detections_of
from deeptrack_e2e.errors import InputError, check_choice
from deeptrack_e2e.io.formats.labels import numbered, whole_labels
from deeptrack_e2e.io.optional import require

type Function = Callable[[np.ndarray], Any]
# From a grey frame, the same in colour (H, W, 3) if it has any, and the cells' diameter if it was given.
type _Segment = Callable[[np.ndarray, np.ndarray | None, float | None], Any]

# Segmenters use every core themselves, and few are safe across threads.
_ONE_AT_A_TIME = Lock()
_STARDIST_TILE = 1024


@dataclass(frozen=True, kw_only=True)
class SegmenterSettings(PhotometrySettings):
    """What made the masks."""

    segmenter: str
    segmenter_model: str | None


@dataclass(frozen=True)
class SegmenterDetector:
    """The objects that another segmenter finds. The attributes are options of `track`."""

    segmenter: str | Function
    model: str | None = None
    diameter: float | None = None

    def __post_init__(self) -> None:
        if self.model is not None and self.name not in _PACKAGES:
            raise InputError("--segmenter-model goes with --segmenter cellpose or stardist")
        if not callable(self.segmenter) and self.name not in _PACKAGES and not _file_of(self.name).is_file():
            raise InputError(
                f"--segmenter is cellpose, stardist or FILE.py:NAME; there is no file {_file_of(self.name)}"
            )

    @property
    def name(self) -> str:
        if callable(self.segmenter):
            return getattr(self.segmenter, "__name__", type(self.segmenter).__name__)
        return str(self.segmenter)

    def fit(self, video: Video) -> SegmenterSettings:
        return SegmenterSettings(diameter=self.diameter, segmenter=self.name, segmenter_model=self.model)

    def detect(self, frames: Frames, settings: SegmenterSettings) -> Detections:
        pieces = []
        for (index, image), channels in zip(frames, frames.channels, strict=True):
            labels = self._labels(image, np.moveaxis(channels[:3], 0, -1) if frames.coloured else None)
            names, ids = numbered(whole_labels(labels, f"the result of {self.name}"))
            if len(names) == 1 and names[0] in BINARY:
                ids = cv2.connectedComponents(ids.astype("uint8"))[1]
            pieces.append(detections_of(ids, index, frames))
        return Detections.concatenate(pieces)

    def _labels(self, image: np.ndarray, colour: np.ndarray | None) -> np.ndarray:
        # The frame is measured afterwards, so a segmenter gets a copy that it may change.
        try:
            with _ONE_AT_A_TIME:
                if callable(self.segmenter):
                    labels = self.segmenter(image.copy())
                else:
                    segment = _loaded(self.name, self.model, _changed(self.model or _file_of(self.name)))
                    labels = segment(image.copy(), None if colour is None else colour.copy(), self.diameter)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"the segmenter {self.name} failed: {error!r}") from error
        if (shape := getattr(labels, "shape", None)) != image.shape:
            got = type(labels).__name__ if shape is None else tuple(shape)
            raise InputError(
                f"the segmenter {self.name} must return labels of shape {image.shape}; got {got}"
            )
        return np.asarray(labels)


def _file_of(address: str) -> Path:
    return Path(address.rpartition(":")[0] or address)


def _changed(source: str | Path) -> tuple[tuple[Path, int], ...]:
    """Tells a file or folder from what it was before an edit."""
    paths = [Path(source), *sorted(Path(source).glob("*"))]
    return tuple((path.absolute(), path.stat().st_mtime_ns) for path in paths if path.exists())


@lru_cache(maxsize=1)
def _loaded(name: str, model: str | None, version: object) -> _Segment:
    """Once for a batch of videos, and once on each worker of a cluster."""
    if name in _PACKAGES:
        return _PACKAGES[name](model)
    file, wanted = _file_of(name), name.rpartition(":")[2]
    sys.path.insert(0, str(file.resolve().parent))
    if not callable(function := runpy.run_path(str(file)).get(wanted)):
        raise InputError(f"--segmenter is given as FILE.py:NAME, and {file} has no function named {wanted}")
    return lambda image, colour, diameter: function(image)


def _cellpose(model: str | None) -> _Segment:
    models = require("cellpose.models", "cellpose", "--segmenter cellpose")
    if model is not None and not Path(model).is_file():
        # Cellpose would run its default model in place of one that it can't find.
        check_choice("a Cellpose model that is no file", model, models.MODEL_NAMES + models.get_user_models())
    network = models.CellposeModel(gpu=True, **{"pretrained_model": model} if model else {})

    def segment(image: np.ndarray, colour: np.ndarray | None, diameter: float | None) -> Any:
        if colour is None:
            return network.eval(image, diameter=diameter)[0]
        return network.eval(colour, channel_axis=2, diameter=diameter)[0]

    return segment


def _stardist(model: str | None) -> _Segment:
    stardist = require("stardist.models", "stardist", "--segmenter stardist").StarDist2D
    from csbdeep.models.pretrained import get_registered_models
    from csbdeep.utils import normalize

    model = model or "2D_versatile_fluo"
    # It reports on loading where our results go.
    with redirect_stdout(io.StringIO()):
        if (folder := Path(model).resolve()).is_dir():
            network = stardist(None, folder.name, folder.parent)
        else:
            check_choice("a StarDist model that is no folder", model, get_registered_models(stardist)[0])
            network = stardist.from_pretrained(model)

    def segment(image: np.ndarray, colour: np.ndarray | None, diameter: float | None) -> Any:
        if network.config.n_channel_in > 1:
            if colour is None:
                raise InputError(f"the StarDist model {model} needs a video in colour")
            image = colour
        tiles = tuple(-(-side // _STARDIST_TILE) for side in image.shape)
        scaled = normalize(image, 1, 99.8, axis=(0, 1))
        return network.predict_instances(scaled, n_tiles=tiles, show_tile_progress=False)[0]

    return segment


_PACKAGES = {"cellpose": _cellpose, "stardist": _stardist}
