"""Fine-tunes a model of cells on corrected frames, with `train symmetric` in a process of its own."""

import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
import tifffile

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.atomic import atomic
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.napari.jobs import Progress

_COMMAND = [sys.executable, "-c", "from deeptrack_e2e.cli.main import main; main()", "train", "symmetric"]


def check_learnable(tracks: TrackGraph, video: Any) -> None:
    if tracks.masks is None or video is None:
        raise InputError("learning takes cells with masks, and their video")
    if len(tracks.masks.shape) == 3:
        raise InputError("the model learns from images, and these masks are in 3D")
    if not tracks.settings.get("corrected_frames"):
        raise InputError("correct a few frames first, or call their doubts fine")


def learn(tracks: TrackGraph, video: Any, output: Path, epochs: int | None, progress: Progress) -> None:
    """Start from the model that made the tracks, and write the new one to `output`."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_annotated(tracks, video, folder / "video.tif", folder / "labels.tif")
        options = {"model": tracks.settings.get("model"), "lineage": tracks.settings.get("lineage")}
        options |= {"epochs": epochs, "data": "video.tif", "labels": "labels.tif", "output": "model.keras"}
        _run([*_COMMAND, *(f"--{key}={value}" for key, value in options.items() if value)], folder, progress)
        with atomic(output) as scratch:
            shutil.copyfile(folder / "model.keras", scratch)


def write_annotated(tracks: TrackGraph, source: Any, images: Path, labels: Path) -> None:
    """The corrected frames. Those beside them come with blank labels, which keeps separate runs apart."""
    assert tracks.masks is not None
    corrected, frames, masks = set(tracks.settings["corrected_frames"]), [], []
    with open_video(source, **tracks.settings.get("selection") or {}) as video:
        for index, number in enumerate(video.numbers):
            if corrected.isdisjoint(video.numbers[max(index - 1, 0) : index + 2]):
                continue
            rows = np.flatnonzero((tracks.columns["frame"] == number) & (number in corrected))
            ids = tracks.masks.paint(rows, tracks.columns["particle"][rows], np.int32)[video.box]
            masks.append(ids if video.region is None else np.where(video.region, ids, -1))
            frames.append(video[index])
    for path, stack in ((images, frames), (labels, masks)):
        tifffile.imwrite(path, np.stack(stack), photometric="minisblack", metadata={"axes": "TYX"})


def _run(command: list[str], folder: Path, progress: Progress) -> None:
    log = folder / "log.txt"
    with (
        log.open("wb") as file,
        psutil.Popen(command, cwd=folder, stdout=file, stderr=subprocess.STDOUT) as run,
    ):
        try:
            while run.poll() is None:
                progress(0, 0)
                with suppress(psutil.TimeoutExpired):
                    run.wait(0.2)
        finally:
            # With the workers that make its samples.
            with suppress(psutil.NoSuchProcess):
                for process in [*run.children(recursive=True), run]:
                    process.kill()
    if run.returncode:
        last = log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"the training failed: {last.removeprefix('Error: ')}")
