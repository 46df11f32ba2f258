"""The bias of `diffusion()`, and how often its interval and a track's own error hold the true D.

python benchmarks/diffusion.py [RUNS]
"""

import sys

import numpy as np
from timing import print_table

from deeptrack_e2e import Tracks

D = 0.5
# Tracks, frames, position noise, the share of points that go unseen, and whether the stage drifts.
CASES = {
    "25 tracks of 30 frames, 15% unseen, drifting": (25, 30, 0.5, 0.15, True),
    "100 tracks of 5 frames, drifting": (100, 5, 0.3, 0, True),
    "12 tracks of 80 frames, drifting": (12, 80, 3, 0, True),
    "8 tracks of 50 frames, drifting": (8, 50, 0.3, 0, True),
    "5 tracks of 60 frames": (5, 60, 0.3, 0, False),
    "1 track of 300 frames": (1, 300, 0.3, 0, False),
}


def simulated(
    rng: np.random.Generator, count: int, frames: int, noise: float, unseen: float, drifts: bool
) -> Tracks:
    stage = drifts * rng.normal([0.3, -0.4], 0.5, (frames, 1, 2))
    places = rng.normal(np.cumsum(stage + rng.normal(0, np.sqrt(2 * D), (frames, count, 2)), axis=0), noise)
    frame, particle = np.nonzero(rng.random((frames, count)) >= unseen)
    y, x = places[frame, particle].T
    return Tracks({"frame": frame, "particle": particle + 1, "y": y, "x": x})


def row(name: str, runs: int) -> list[str]:
    rng, values, held, own = np.random.default_rng(0), [], [], []
    for _ in range(runs):
        tracks = simulated(rng, *CASES[name])
        result, table = tracks.diffusion(), tracks.summary().dropna(subset="D")
        values.append(result.D)
        held.append(result.interval[0] < D < result.interval[1])
        own.extend(abs(table.D - D) < 2 * table.D_error)
    bias = f"{np.mean(values) / D - 1:+.1%}"
    return [name, str(CASES[name][2]), bias, f"{np.mean(held):.0%}", f"{np.mean(own):.0%}"]


if __name__ == "__main__":
    header = [f"Simulation, D = {D} px²/frame", "Noise (px)", "Bias", "Intervals that hold D"]
    runs = int(sys.argv[1]) if sys.argv[1:] else 600
    print_table([*header, "Tracks within two `D_error` of it"], (row(name, runs) for name in CASES))
