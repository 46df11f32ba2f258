"""Time `predict` beside trackpy on simulated videos of spots in 3D, as whole processes.

    python benchmarks/volumes.py

Prints a Markdown table. Run it on an idle machine. Memory is that of the largest process.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from timing import PROGRAM, measured, print_table

from deeptrack_e2e import Tracks
from deeptrack_e2e.metrics import gated_metrics

VIDEOS = (10, 12, 64, 12), (60, 32, 256, 600)
# Of some dozens of settings, these scored best against the truth of another seed.
# The slices are two pixels apart.
TRACKPY = """
import sys, tifffile, trackpy
trackpy.quiet()
video = tifffile.imread(sys.argv[1])
points = trackpy.batch(video, (5, 7, 7), separation=(2, 4, 4), minmass=400, processes=2, characterize=False)
trackpy.link(points, (3, 6, 6), memory=2, adaptive_stop=0.3).to_csv(sys.argv[2], index=False)
"""


def compared(folder: Path, frames: int, slices: int, side: int, count: int) -> list[list[Any]]:
    video, output = folder / "video.tif", folder / "tracks.csv"
    size = "--frames", frames, "--slices", slices, "--side", side, "--count", count
    measured(PROGRAM, "simulate", "spots", *size, "--seed", 0, "-o", video)
    truth, rows = Tracks.load(video.with_suffix(".truth.csv")), []
    for name, command in (
        ("`predict`", (PROGRAM, "predict", video, "-o", output)),
        ("trackpy", (sys.executable, "-c", TRACKPY, video, output)),
    ):
        cost, scores = measured(*command), gated_metrics(pd.read_csv(output), truth)
        shape = f"{slices} x {side} x {side}"
        rows.append([frames, shape, count, name, *cost, scores["link_f1"], scores["error"]])
    return rows


def main() -> None:
    rows = []
    for video in VIDEOS:
        with TemporaryDirectory() as folder:
            rows += compared(Path(folder), *video)
    print_table(["Frames", "Volume", "Spots", "Tracker", "Seconds", "MB", "Link F1", "Error, px"], rows)


if __name__ == "__main__":
    main()
