"""Fits the small sets of weights that the cell models use beside their networks.

    python benchmarks/calibration.py [buds gaps]

Prints `WEIGHTS` and `CELL_WEIGHTS` for `linking/lineage/budding.py`.
"""

import sys
from itertools import product
from typing import Any

import cv2
import numpy as np
from lineage_scenes import scene
from scipy.optimize import minimize
from scipy.spatial import cKDTree

from deeptrack_e2e import link
from deeptrack_e2e.api.networks import load_network
from deeptrack_e2e.assembly.options import Options
from deeptrack_e2e.assembly.parts import pipeline_for
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.linking.lineage import budding
from deeptrack_e2e.runtime.batches import Workers, detect_all
from deeptrack_e2e.simulate import Habit
from deeptrack_e2e.simulate.named import with_truth

# Apart from the seeds that any score is measured on.
SEED = 500
# Other segmenters and curators draw tighter outlines, and leave a line between cells.
AREA_SHARES = (1, 0.85, 0.7)
# What common sense expects of each cue. Simulated colonies are tidier than real ones, so it is held to.
BUD_PRIOR = np.array([4.0, -10.0, -10.0, -10.0, 5.0, 3.0, -4.0, -3.0, -3.0, 2.0, -3.0, 3.0])
# Segmenters draw far fewer gaps than these examples have.
CELLS_A_GAP = 5
Examples = tuple[np.ndarray, np.ndarray, np.ndarray]


def buds() -> Examples:
    """Every newcomer's candidates in tracked colonies, with and without necks, and with tighter outlines."""
    rng, cues, right, groups = np.random.default_rng(SEED), [], [], []
    for number in range(16):
        habit = Habit(cycle=rng.uniform(8, 30), spacing=rng.uniform(0.85, 1), aspect=rng.uniform(1.05, 1.35))
        name, frames = ("yeast-phase", "yeast-brightfield")[number % 2], round(1.6 * habit.cycle)
        video, truth = with_truth(name, frames=frames, side=224, count=14, habit=habit, seed=SEED + number)
        with open_video(video) as opened:
            pipeline = pipeline_for(load_network("yeast"), Options())
            settings = pipeline.detector.fit(opened)
            detections = detect_all(opened, pipeline.detector, settings, Workers())
            found, true = pipeline.link(detections, settings, opened).columns, truth.columns
        places = (np.c_[table["frame"] * 1e4, table["y"], table["x"]] for table in (true, found))
        distance, row = cKDTree(next(places)).query(next(places))
        identity, parent = (np.where(distance < 5, true[key][row], -2) for key in ("particle", "parent"))
        bare = {name: values for name, values in found.items() if name not in budding.NECK}
        for columns, share in product((found, bare), AREA_SHARES):
            cells = budding.Cells(columns | {"area": share * found["area"]}, video.shape[1:])
            bud, candidate = cells.pairs()
            # The truth names no mothers for the first frame.
            bud, candidate = (rows[cells.frame[bud] > 0] for rows in (bud, candidate))
            cues.append(cells.cues(bud, candidate)[0])
            right.append((parent[bud] > 0) & (parent[bud] == identity[candidate]))
            groups.append(bud + 10**6 * len(groups))
    return np.vstack(cues), np.concatenate(right), np.unique(np.concatenate(groups), return_inverse=True)[1]


def gaps() -> Examples:
    """Small newcomers in colonies some of whose gaps were drawn as cells, and whether each is a cell."""
    rng, cues, right = np.random.default_rng(SEED), [], []
    for number in range(24):
        labels = scene("yeast", SEED + number, 0, slowed=(1, 4)[number % 2]).labels
        for frame in labels:
            cells = (frame > 0).view("uint8")
            closing, opening = (
                cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (n, n)) for n in (11, 3 + number % 3)
            )
            between = cv2.morphologyEx(cells, cv2.MORPH_CLOSE, closing) - cells
            count, pieces = cv2.connectedComponents(cv2.morphologyEx(between, cv2.MORPH_OPEN, opening))
            drawn = np.append(False, rng.random(count - 1) < (0.3, 1)[number // 12])[pieces]
            frame[drawn] = 31_000 + pieces[drawn]
        columns = link(labels).columns
        colony = budding.Cells(columns, labels.shape[1:])
        new = np.unique(colony.pairs()[0])
        cues.append(colony.cell_cues(new))
        right.append(columns["label"][new] < 30_000)
    real = np.concatenate(right)
    rows = np.r_[np.flatnonzero(~real), np.resize(np.flatnonzero(real), CELLS_A_GAP * np.sum(~real))]
    return np.vstack(cues)[rows], real[rows], np.arange(len(rows))


def fitted(
    cues: np.ndarray, right: np.ndarray, group: np.ndarray, prior: Any, firmness: float
) -> list[float]:
    """Logistic regression in which at most one row of a group is right."""

    def loss(weights: np.ndarray) -> float:
        logits = cues @ weights
        return (
            np.log1p(np.bincount(group, np.exp(logits))).sum()
            - logits[right].sum()
            + firmness * np.sum((weights - prior) ** 2)
        )

    return minimize(loss, np.zeros(cues.shape[1])).x.round(2).tolist()


if __name__ == "__main__":
    fits = {"buds": (buds, BUD_PRIOR, 2.0), "gaps": (gaps, 0, 0.5)}
    for name in sys.argv[1:] or fits:
        examples, prior, firmness = fits[name]
        print(name, fitted(*examples(), prior, firmness), flush=True)
