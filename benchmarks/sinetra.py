"""Compare `predict --fill-gaps` with KOFT on SINETRA's springs, a simulation of tissue that others made.

    python benchmarks/sinetra.py FOLDER --peers PYTHON [--seeds 111 222] [--volume]

PYTHON is that of an environment with sinetra 0.1.5, byotrack 2.0.7, pandas, scikit-image and threadpoolctl.
The videos, and KOFT's tracks and seconds, are kept in FOLDER, and made only if they are not there.
Our seconds are those of the whole process. KOFT's leave out starting Python and reading the video.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from timing import PROGRAM, measured, print_table

from deeptrack_e2e.metrics.hota import hota
from deeptrack_e2e.metrics.pairs import Pairs, shared_frames

# SINETRA's similarity falls from 1 to 0 over 5 pixels, and a point is found within 2.
UNLIKE, GATE = 5.0, 2.0
# Frames, side and axes.
PLANE, VOLUME = (100, 1024, 2), (20, 200, 3)


def hota_at_gate(found: pd.DataFrame, truth: pd.DataFrame) -> float:
    """Interpolated rows count."""
    axes, pieces = [axis for axis in "zyx" if axis in truth], []
    for true_rows, rows in shared_frames(truth["frame"].to_numpy(), found["frame"].to_numpy()):
        likeness = 1 - cdist(truth[axes].iloc[true_rows], found[axes].iloc[rows]) / UNLIKE
        i, j = np.nonzero(likeness > 0)
        pieces.append((true_rows[i], rows[j], likeness[i, j]))
    tracks = truth["particle"].to_numpy(), found["particle"].to_numpy()
    return hota(Pairs.join(pieces), *tracks, thresholds=np.array([1 - GATE / UNLIKE]))["hota"] / 100


def compared(folder: Path, peers: Path, seed: int, volume: bool) -> list[object]:
    stem = folder / f"springs{'-3d' * volume}-{seed}"
    if not Path(f"{stem}.koft.txt").exists():
        folder.mkdir(parents=True, exist_ok=True)
        # Without -P, this file would be imported in place of the sinetra package.
        command = (
            peers,
            "-P",
            Path(__file__).with_name("springs.py"),
            stem,
            seed,
            *(VOLUME if volume else PLANE),
        )
        subprocess.run(list(map(str, command)), check=True)
    with TemporaryDirectory() as scratch:
        seconds, megabytes = measured(
            PROGRAM, "predict", f"{stem}.tif", "--fill-gaps", "-o", f"{scratch}/ours.csv"
        )
        truth, *results = map(pd.read_csv, (f"{stem}.csv", f"{scratch}/ours.csv", f"{stem}.koft.csv"))
    scores = [f"{hota_at_gate(found, truth):.4f}" for found in results]
    return [stem.name, *scores, seconds, float(Path(f"{stem}.koft.txt").read_text()), megabytes]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", type=Path, default=sys.executable)
    parser.add_argument("--seeds", type=int, nargs="+", default=[111])
    parser.add_argument("--volume", action="store_true", help="20 frames of 200 x 200 x 200")
    given = parser.parse_args()
    print_table(
        ["Video", "HOTA", "KOFT's", "Seconds", "KOFT's", "MB"],
        (compared(given.folder, given.peers, seed, given.volume) for seed in given.seeds),
    )
