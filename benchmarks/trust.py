"""Can the numbers that users compute from our tracks be trusted?

    python benchmarks/trust.py [--adapt]

Prints a Markdown table, with a column for each signal-to-noise ratio (a spot's peak over the background's
noise). With `--adapt`, each column's model is first trained on one more video of such spots.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import click
import numpy as np
import pandas as pd
from accuracy import adapted
from scipy.spatial import cKDTree

from deeptrack_e2e.api.tracking import track
from deeptrack_e2e.errors import RangeWarning
from deeptrack_e2e.simulate.spots import BACKGROUND, film, tracks_of

SIDE, FRAMES, COUNT, WIDTH, STEP = 256, 100, 49, 1.7, 1.0
RATIOS = (2, 3, 5, 10, 20)
LAGS = np.arange(1, 9)
Figures = Iterator[tuple[str, float]]


class Bench:
    """Films spots of one brightness along given paths, and tracks them."""

    def __init__(self, ratio: float, adapt: bool):
        self.ratio, self.rng = ratio, np.random.default_rng(ratio)
        self.homes = (np.indices((7, 7)).reshape(2, -1).T + 1) * SIDE / 8 + self.rng.random((COUNT, 2))
        self.model = adapted(self.film(self.walk(STEP)[:, None])) if adapt else "particles"

    def walk(self, step: float, moments: int = FRAMES) -> np.ndarray:
        return self.homes + np.cumsum(self.rng.normal(0, step, (moments, COUNT, 2)), axis=0)

    def film(self, exposures: np.ndarray) -> np.ndarray:
        count = exposures.shape[2]
        return film(exposures, (SIDE, SIDE), np.full(count, WIDTH), np.full(count, self.ratio), self.rng)

    def observe(self, paths: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Our table, with each point's nearest true one (`row`, and the errors `dy`, `dx`), and the truth."""
        exposures = paths if paths.ndim == 4 else paths[:, None]
        truth = tracks_of(exposures.mean(axis=1)).to_dataframe()
        found = track(self.film(exposures), self.model).to_dataframe()
        places = [table[["frame", "y", "x"]].to_numpy() * [100, 1, 1] for table in (truth, found)]
        distance, row = cKDTree(places[0]).query(places[1])
        dy, dx = (places[1] - places[0][row]).T[1:]
        return found.assign(row=row, real=(distance < 3), dy=dy, dx=dx), truth


def displacement(table: pd.DataFrame) -> np.ndarray:
    """The mean squared displacement at `LAGS`."""
    table = table[["particle", "frame", "y", "x"]]
    pairs = (table.merge(table.assign(frame=table.frame - lag), on=["particle", "frame"]) for lag in LAGS)
    return np.array([np.mean((p.y_x - p.y_y) ** 2 + (p.x_x - p.x_y) ** 2) for p in pairs])


def diffusion(squared: np.ndarray) -> float:
    return np.polyfit(LAGS[:4], squared[:4], 1)[0] / 4


def exponent(squared: np.ndarray) -> float:
    return np.polyfit(np.log(LAGS), np.log(squared), 1)[0]


def radius(squared: np.ndarray) -> float:
    return np.sqrt(max(0, squared[-3:].mean() / 2))


def motions(bench: Bench) -> Figures:
    """What our tracks give, over what the true positions give.

    Position noise is allowed for as in an experiment: by a control video of immobile spots.
    """
    rng, shape = bench.rng, (FRAMES, COUNT, 2)
    lag = np.abs(np.subtract.outer(*[np.arange(FRAMES)] * 2))
    time = np.arange(1, FRAMES + 1) ** 0.6

    def correlated(covariance: np.ndarray) -> np.ndarray:
        return bench.homes + np.tensordot(np.linalg.cholesky(covariance), rng.normal(size=shape), 1)

    still = np.broadcast_to(bench.homes, shape)
    noise = displacement(bench.observe(still)[0]).mean()
    blurred = bench.walk(1.5 / 6**0.5, 6 * FRAMES).reshape(FRAMES, 6, COUNT, 2)
    for name, paths, measures in (
        ("Brownian", bench.walk(STEP), [diffusion]),
        ("Confined", correlated(2.25 * 0.7**lag), [radius, exponent]),
        ("Subdiffusive", correlated((time[:, None] + time - lag**0.6) / 2), [exponent]),
        ("Motion-blurred", blurred, [diffusion, exponent]),
    ):
        found, truth = map(displacement, bench.observe(paths))
        for measure in measures:
            yield f"{name}: {measure.__name__} over the truth's", measure(found - noise) / measure(truth)
    found = displacement(bench.observe(still)[0]) - noise
    yield "Immobile: diffusion, px² a frame", diffusion(found)
    yield "Immobile: radius, px", radius(found)


def bound(ratio: float) -> float:
    """The Cramér-Rao bound on one coordinate of a Gaussian spot under shot noise."""
    y, x = np.indices((25, 25)) - 12.25
    spot = ratio * BACKGROUND**0.5 * np.exp(-(y**2 + x**2) / (2 * WIDTH**2))
    return np.sum((spot * x / WIDTH**2) ** 2 / (spot + BACKGROUND)) ** -0.5


def positions(bench: Bench) -> Figures:
    """Of isolated spots."""
    found, truth = bench.observe(bench.homes + bench.rng.normal(0, 0.7, (FRAMES, COUNT, 2)))
    real = found[found.real]
    errors, exact = real[["dy", "dx"]].to_numpy(), truth[["y", "x"]].to_numpy()[real.row]
    yield "Position error over the Cramér-Rao bound", np.sqrt(np.mean(errors**2)) / bound(bench.ratio)
    yield (
        "Position error over `uncertainty`",
        np.sqrt(np.mean((errors / real[["uncertainty"]].to_numpy()) ** 2)),
    )
    yield "Pull towards pixel centres, px", -2 * np.mean(errors * np.sin(2 * np.pi * exact))
    pairs = real.merge(real.assign(frame=real.frame - 1), on=["particle", "frame"])
    yield (
        "Correlation of successive errors",
        np.corrcoef([*pairs.dy_x, *pairs.dx_x], [*pairs.dy_y, *pairs.dx_y])[0, 1],
    )


def detections(bench: Bench) -> Figures:
    """Of spots that wander all over the frame, and along its edges."""
    along, inward = np.linspace(20, SIDE - 20, 10), np.abs((bench.walk(STEP)[:, :40, 0] % 14) - 7)
    rim = np.stack([np.broadcast_to(np.tile(along, 4), inward.shape), inward], axis=-1)
    rim[:, 20:, 1] = SIDE - 1 - rim[:, 20:, 1]
    rim[:, 10:30] = rim[:, 10:30, ::-1].copy()
    found, truth = bench.observe(np.concatenate([bench.walk(0.7), rim], axis=1))
    recalled, outer = truth.index.isin(found.row[found.real]), truth.particle > COUNT
    yield "Recall in the centre", recalled[~outer].mean()
    yield "Recall in the outer 8 px", recalled[outer].mean()
    bins = found.groupby(np.digitize(found.score, [0.7, 0.9, 0.99]))[["score", "real"]]
    yield "Calibration error of `score`", np.average(bins.mean().diff(axis=1).real.abs(), weights=bins.size())


def noise_alone(bench: Bench) -> Figures:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RangeWarning)
        yield "Tracks in noise alone", track(bench.film(np.empty((FRAMES, 1, 0, 2))), bench.model).count


@click.command()
@click.argument("ratios", nargs=-1, type=int)
@click.option("--adapt", is_flag=True)
def main(ratios: tuple[int, ...], adapt: bool) -> None:
    columns: dict[int, dict[str, Any]] = {}
    for ratio in ratios or RATIOS:
        bench = Bench(ratio, adapt)
        columns[ratio] = {
            k: v for test in (motions, positions, detections, noise_alone) for k, v in test(bench)
        }
    print(f"| Signal-to-noise ratio | {' | '.join(map(str, columns))} |\n{'|---' * (len(columns) + 1)}|")
    for name, row in pd.DataFrame(columns).iterrows():
        print(f"| {name} | {' | '.join(f'{round(value, 3) + 0:g}' for value in row)} |")


if __name__ == "__main__":
    main()
