"""Time `e2e-track predict` as a whole process, beside trackpy on two cores.

    python benchmarks/speed.py

Prints a Markdown table. Run it on an idle machine.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import tifffile

from deeptrack_e2e.metrics import gated_metrics
from deeptrack_e2e.simulate import SpotVideo

# Frames, side, spots.
VIDEOS = ((20, 64, 4), (50, 256, 300), (500, 512, 200), (20, 2048, 3000))
TRACKPY = """
import sys, tifffile, trackpy
if __name__ == "__main__":
    trackpy.quiet()
    points = trackpy.batch(tifffile.imread(sys.argv[1]), 7, minmass=250, processes=2, characterize=False)
    trackpy.link(points, 5, memory=2).to_csv(sys.argv[2], index=False)
"""


def seconds(*command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    print("| Frames | Side | Spots | Seconds | trackpy's | Link F1 | trackpy's |\n" + "|---" * 7 + "|")
    program = Path(sys.executable).with_name("e2e-track")
    with TemporaryDirectory() as folder:
        source, ours, theirs = (Path(folder, name) for name in ("video.tif", "ours.csv", "theirs.csv"))
        for frames, side, count in VIDEOS:
            video, truth = SpotVideo(frames, (side, side), count, seed=0).resolve()
            tifffile.imwrite(source, video)
            times = (
                seconds(program, "predict", source, "-o", ours),
                seconds(sys.executable, "-c", TRACKPY, source, theirs),
            )
            scores = [gated_metrics(pd.read_csv(table), truth)["link_f1"] for table in (ours, theirs)]
            cells = [
                frames,
                side,
                count,
                *(f"{value:.1f}" for value in times),
                *(f"{value:.3f}" for value in scores),
            ]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
