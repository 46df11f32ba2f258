"""Diffusive states beside saspt: the bound fraction, the free D and the time.

pip install saspt && python benchmarks/states.py
"""

import time

import numpy as np
import pandas as pd
from matplotlib import cm, colormaps

from deeptrack_e2e import Tracks

INTERVAL, DEPTH, NOISE, PIXEL = 0.01, 0.7, 0.03, 0.16
CASES = (0.35, 4.0), (0.1, 10.0), (0.7, 1.5)
BOUND = 0.1  # µm²/s, below which saspt's occupations count as bound


def simulate(bound: float, free: float, count: int = 60_000, frames: int = 30) -> pd.DataFrame:
    """Molecules that bleach, in a nucleus 4 µm deep. One that comes back into focus begins a new track."""
    rng = np.random.default_rng(0)
    step = np.sqrt(2 * INTERVAL * np.where(rng.random(count) < bound, 0.005, free))
    place = rng.uniform(0, 4, (count, 1, 3)) + np.cumsum(
        step[:, None, None] * rng.normal(size=(count, frames, 3)), 1
    )
    molecule, frame = np.nonzero(
        (place[..., 0] % 4 < DEPTH) & (np.arange(frames) < rng.exponential(8, (count, 1)))
    )
    track = np.cumsum((np.diff(molecule, prepend=-1) > 0) | (np.diff(frame, prepend=0) > 1))
    y, x = rng.normal(place[molecule, frame, 1:], NOISE).T / PIXEL
    return pd.DataFrame({"frame": frame + molecule // 2, "particle": track, "y": y, "x": x})


def ours(table: pd.DataFrame) -> tuple[float, float]:
    tracks = Tracks({name: values.to_numpy() for name, values in table.items()})
    states = tracks.states(DEPTH, pixel_size=PIXEL, interval=INTERVAL)
    return split(states.D.to_numpy(), states.fraction.to_numpy())


def saspt(table: pd.DataFrame) -> tuple[float, float]:
    from saspt import RBME, StateArray

    optics = {"pixel_size_um": PIXEL, "frame_interval": INTERVAL, "focal_depth": DEPTH}
    array = StateArray.from_detections(
        table.rename(columns={"particle": "trajectory"}), likelihood_type=RBME, progress_bar=False, **optics
    )
    return split(array.likelihood.diff_coefs, array.posterior_occs.sum(axis=1))


def split(constants: np.ndarray, fractions: np.ndarray) -> tuple[float, float]:
    free = constants >= BOUND
    return 1 - fractions[free].sum(), np.average(constants[free], weights=fractions[free])


def main() -> None:
    cm.get_cmap = colormaps.get_cmap  # saspt 0.4 imports what Matplotlib has removed
    for program in (ours, saspt):
        program(simulate(*CASES[0], count=1000))  # Neither is timed while it imports.
    print("| Truth | Tracks | Program | Bound | Free D (µm²/s) | CPU seconds |\n|---|---|---|---|---|---|")
    for bound, free in CASES:
        table = simulate(bound, free)
        for program in (ours, saspt):
            start = time.process_time()
            fraction, constant = program(table)
            cells = f"{fraction:.3f} | {constant:.2f} | {time.process_time() - start:.2f}"
            print(
                f"| {bound}, {free} | {table.particle.nunique()} | {program.__name__} | {cells} |", flush=True
            )


if __name__ == "__main__":
    main()
