"""Time what comes after tracking, on a small input and on one that is ten times as large.

    python benchmarks/commands.py [--beside PYTHON] [--seed N] [WORD ...]

Prints two Markdown tables: whole commands, and calls in Python without their imports. Times are the
processor's, in seconds. `--beside` also times the large inputs in another environment, such as an earlier
release's. With words, only the rows whose names hold one are run. `speed.py` times `predict` and `link`.

The small input is 10,000 points, or 30,000 for `report --summary`; 20 frames of 30 cells; or 10 frames to
simulate.
"""

import argparse
import json
import logging
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tifffile
from timing import measured, print_table

from deeptrack_e2e import Tracks, metrics

SIZES = {"small": 1, "large": 10}
# Each on the files of `write_inputs`. {} is a count of objects, which grows with the size.
COMMANDS = {
    "evaluate": "evaluate spots.csv truth.csv",
    "report --summary": "report many.csv --summary",
    "analyze": "analyze spots.csv -o spots",
    "edit": "edit spots.csv steps.txt -o edited.csv",
    "evaluate, cells": "evaluate cells.csv cells.csv --masks masks.tif --true-masks masks.tif",
    "report, cells": "report video.tif cells.csv --masks masks.tif",
    "analyze, cells": "analyze cells.csv -o cells",
    "simulate spots": "simulate spots --frames {} --side 256 -o spots.tif",
    "simulate nuclei": "simulate nuclei --frames {} --side 128 --count 4 -o nuclei.tif",
}
_ANALYSES = (
    "summary",
    "diffusion",
    "jumps",
    "states",
    "residence",
    "directions",
    "persistence",
    "msd",
    "drift",
)
_FORMATS = "csv", "parquet", "geff", "xml", "isbi.xml", "mot.txt"
_OPTICS = {"pixel_size": 0.16, "frame_interval": 0.01}


def molecules(rng: np.random.Generator, points: int, frames: int = 100) -> Tracks:
    """Tracks of about 25 points, a third of them bound, with noise, drift and gaps, at a fixed density."""
    begins = rng.random(round(points / 0.97)) < 1 / 25
    begins[::frames] = True
    track, frame = np.cumsum(begins) - 1, np.arange(len(begins)) % frames
    pace = np.where(rng.random(track[-1] + 1) < 1 / 3, 0.05, 1.2)[track, None]
    walked = np.cumsum(rng.normal(size=(len(track), 2)) * pace, axis=0)
    start = rng.uniform(0, 25 * np.sqrt(points / frames), (track[-1] + 1, 2)) - walked[begins]
    y, x = (rng.normal(start[track] + walked, 0.2) + 0.05 * frame[:, None]).T
    columns = {"frame": frame, "particle": track + 1, "y": y, "x": x, "score": rng.uniform(0.5, 1, len(y))}
    seen = rng.permutation(len(y))[:points]
    return Tracks(columns, dict(_OPTICS)).take(seen[np.argsort(frame[seen], kind="stable")])


def mistaken(rng: np.random.Generator, truth: Tracks) -> Tracks:
    """As a tracker might find them: a little off, with missed points and broken tracks."""
    columns = truth.columns | {axis: rng.normal(truth.columns[axis], 0.3) for axis in "yx"}
    breaks = rng.integers(0, 100, columns["particle"].max() + 1)[columns["particle"]]
    columns["particle"] = 2 * columns["particle"] + (columns["frame"] > breaks)
    return Tracks(columns, truth.settings).take(rng.random(len(truth)) > 0.01)


def cells(seed: int, copies: int) -> tuple[np.ndarray, Tracks]:
    """Dividing nuclei, with their video: copies of one field, side by side."""
    from deeptrack_e2e import link
    from deeptrack_e2e.simulate import scene

    video, labels, _ = scene("nuclei", frames=20, side=256, count=30, seed=seed).resolve()
    fields = [np.where(labels, labels + copy * labels.max(), 0) for copy in range(copies)]
    tracks = link(np.concatenate(fields, axis=2), keep_ids=True, lineage="division")
    return np.tile(video, copies), tracks


def write_inputs(size: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    (truth := molecules(rng, 10_000 * size)).save("truth.csv")
    (spots := mistaken(rng, truth)).save("spots.csv")
    molecules(rng, 30_000 * size).save("many.csv")
    ids = np.unique(spots.columns["particle"])[: 20 * size]
    Path("steps.txt").write_text("".join(f"delete {each}\n" for each in ids))
    video, tracks = cells(seed, size)
    tifffile.imwrite("video.tif", video, photometric="minisblack")
    tracks.save("cells.csv")
    tracks.save_masks("masks.tif")


def calls() -> Iterator[tuple[str, Callable[[], Any]]]:
    """On the files in the current folder. An earlier release raises AttributeError for what it lacks."""
    spots, truth = Tracks.load("spots.csv"), Tracks.load("truth.csv")
    nuclei = Tracks.load("cells.csv", "masks.tif")
    few = spots.take(spots.columns["particle"] % 10 < 2)
    for name in _ANALYSES:
        yield name, lambda name=name: getattr(spots, name)()
    yield "runs, a fifth of the tracks", lambda: few.runs()
    yield "moduli", lambda: spots.moduli(0.5)
    yield "together", lambda: spots.together(truth)
    yield "filter", lambda: spots.filter(min_length=5, margin=2)
    yield "edit", lambda: spots.edit("steps.txt")
    yield "gated_metrics", lambda: metrics.gated_metrics(spots, truth)
    yield "summary, cells", nuclei.summary
    yield "cycles, cells", lambda: nuclei.cycles()
    yield "intensities, cells", lambda: nuclei.intensities("video.tif")
    yield "photometry, cells", lambda: nuclei.photometry("video.tif", aperture=4)
    yield "save_overlay, cells", lambda: nuclei.save_overlay("overlay.mp4", "video.tif")
    for tracks, endings, kind in ((spots, _FORMATS, ""), (nuclei, ("ctc", "mots.txt"), ", cells")):
        for ending in endings:
            yield f"save .{ending}{kind}", lambda tracks=tracks, ending=ending: tracks.save(f"saved.{ending}")
            yield f"load .{ending}{kind}", lambda ending=ending: Tracks.load(f"saved.{ending}")


def wanted(name: str, words: list[str]) -> bool:
    return not words or any(word in name for word in words)


def time_calls(words: list[str]) -> dict[str, dict[str, float]]:
    """By size and name. The small input comes twice, and the first time pays for the imports."""
    seconds: dict[str, dict[str, float]] = {size: {} for size in SIZES}
    for size in ("small", *SIZES):
        with chdir(size):
            for name, call in calls():
                if wanted(name, words):
                    start = time.process_time()
                    try:
                        call()
                    except AttributeError:
                        continue
                    seconds[size][name] = time.process_time() - start
    return seconds


def time_command(python: Path, line: str, size: str) -> tuple[float, float]:
    """The processor's seconds, and the peak MB."""
    with chdir(size):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        megabytes = measured(python.with_name("e2e-track"), *line.format(10 * SIZES[size]).split())[1]
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, megabytes


def command_rows(words: list[str], other: Path | None) -> Iterator[list[Any]]:
    for name, line in COMMANDS.items():
        if wanted(name, words):
            (small, _), (large, megabytes) = (
                time_command(Path(sys.executable), line, size) for size in SIZES
            )
            row: list[Any] = [f"`{name}`", small, large, large / small, megabytes]
            if other:
                known = subprocess.run([other.with_name("e2e-track")], capture_output=True, text=True)
                has = f"\n  {line.split()[0]} " in known.stdout + known.stderr
                row.append(time_command(other, line.replace("edited", "other"), "large")[0] if has else "")
            yield row


def call_rows(script: Path, words: list[str], other: Path | None) -> Iterator[list[Any]]:
    ours, *theirs = (
        json.loads(subprocess.check_output([python, script, "--calls", *words]))
        for python in filter(None, (sys.executable, other))
    )
    for name, large in ours["large"].items():
        small = ours["small"][name]
        yield [f"`{name}`", small, large, large / small, *(each["large"].get(name, "") for each in theirs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--beside", type=lambda name: Path(name).absolute())
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--calls", action="store_true", help=argparse.SUPPRESS)
    given, script = parser.parse_args(), Path(__file__).absolute()
    logging.disable()
    if given.calls:
        return print(json.dumps(time_calls(given.words)))
    beside = ["Beside, large"] if given.beside else []
    with TemporaryDirectory() as scratch, chdir(scratch):
        for name, size in SIZES.items():
            Path(name).mkdir()
            with chdir(name):
                write_inputs(size, given.seed)
        header = ["Small", "Large", "Large over small"]
        print_table(["Command", *header, "MB, large", *beside], command_rows(given.words, given.beside))
        print_table(["Call", *header, *beside], call_rows(script, given.words, given.beside))


if __name__ == "__main__":
    main()
