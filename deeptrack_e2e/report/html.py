"""One page that holds the video, the tracks and the code that shows them."""

import json
import re
import zlib
from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from deeptrack_e2e.analysis.summary import Results
from deeptrack_e2e.io.atomic import atomic, check_output
from deeptrack_e2e.report.content import content
from deeptrack_e2e.report.footage import Footage, files_among, in_view, open_footage

_SCRIPTS = (
    "dom", "data", "editing", "steps", "saving", "viewer", "exports", "charts", "pedigree", "figures",
    "doubts", "panels", "controls", "app",
)  # fmt: skip
PICTURE_BYTES, MOST_PICTURES = 24 * 2**20, 3000
_LONGEST_SIDE = 2048
_QUALITIES = (90, 80, 65, 50, 35, 25)


def save_report(results: Results, video: Any, path: Path, name: str) -> None:
    """See `Tracks.save_report`."""
    check_output(path, files_among(video), ".html")
    if (tracks := in_view(results.tracks, video)) is not results.tracks:
        results = Results(tracks, results.drift)
    with open_footage(tracks, video) as footage:
        data = content(results, footage, name)
        pictures, shrunk = _pictures(footage)
    packed = zlib.compress(
        json.dumps(data | {"shrunk": shrunk}, separators=(",", ":"), allow_nan=False).encode(), 4
    )
    script = _script()
    page = Template(_asset("page.html")).substitute(
        title=escape(name),
        style=_asset("page.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        data=b64encode(packed).decode(),
        pictures=json.dumps(pictures),
    )
    with atomic(path) as scratch:
        scratch.write_bytes(page.encode(errors="replace"))


def _script() -> str:
    """The modules as one script, since a page that is opened as a file can't import any."""
    modules = "".join(_asset(f"{each}.js") for each in _SCRIPTS)
    return '"use strict";\n' + re.sub(r"^(import .*\n|export )", "", modules, flags=re.MULTILINE)


def _asset(name: str) -> str:
    return (files("deeptrack_e2e.report") / "page" / name).read_text("utf-8")


def _pictures(footage: Footage) -> tuple[dict[int, str], bool]:
    """JPEGs by frame number, as good as the page's budget allows, and whether they had to be made smaller."""
    frames = footage.spread(MOST_PICTURES)
    if not frames:
        return {}, False
    samples = [footage.picture(frame) for frame in footage.spread(4)]
    scale, quality = _affordable(samples, PICTURE_BYTES / len(frames))
    progress = tqdm(frames, "Report", unit="frame", delay=2, disable=None)
    return {
        frame: b64encode(_jpeg(footage.picture(frame), scale, quality)).decode() for frame in progress
    }, scale < 1


def _affordable(samples: list[np.ndarray], allowance: float) -> tuple[float, int]:
    """The scale and quality that fit so many bytes. Quality goes first, as small objects need pixels."""
    scale = min(_LONGEST_SIDE / max(samples[0].shape), 1.0)
    while True:
        for quality in _QUALITIES:
            if np.mean([len(_jpeg(sample, scale, quality)) for sample in samples]) <= allowance:
                return scale, quality
        scale *= 0.85


def _jpeg(picture: np.ndarray, scale: float, quality: int) -> bytes:
    size = [max(round(side * scale), 1) for side in picture.shape[::-1]]
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", cv2.resize(picture, size, interpolation=cv2.INTER_AREA), options)[1].tobytes()
