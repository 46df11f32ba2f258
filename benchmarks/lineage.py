"""Links and divisions from simulated masks, beside LapTrack by overlap at its best.

    python benchmarks/lineage.py [ours] [laptrack]

LapTrack needs the `benchmarks` extra. Its cut-offs are chosen on the truth, for each row of the table.
"""

import sys
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
from lineage_scenes import Scene, scene

from deeptrack_e2e import link

ROWS, VIDEOS = list(product(("sheet", "nuclei", "rods", "yeast"), (0.0, 0.05))), 8
# The highest costs of a link, 1 - IoU, and of a split, 1 - the share of a daughter that her mother covered.
CUTOFFS = list(product((0.7, 0.9), (0.3, 0.6, 0.9)))


def ours(truth: Scene, lineage: str) -> list[pd.DataFrame]:
    return [link(truth.labels, lineage=lineage).to_dataframe()]


def laptrack(truth: Scene, lineage: str) -> list[pd.DataFrame]:
    """The costs of its `OverLapTrack`, from a table, which is quicker."""
    from laptrack import LapTrack

    costs: dict[tuple[int, int, int], tuple[float, float]] = {}
    areas = [np.bincount(frame.ravel()) for frame in truth.labels]
    for time in range(len(areas) - 1):
        pairs = Counter(zip(*truth.labels[time : time + 2].reshape(2, -1).tolist(), strict=True))
        for (a, b), shared in pairs.items():
            one, other = areas[time][a], areas[time + 1][b]
            costs[time, a, b] = 1 - shared / (one + other - shared), 1 - shared / other

    def cost(a: np.ndarray, b: np.ndarray, which: int) -> float:
        (time, one), (later, other) = sorted([a.tolist(), b.tolist()])
        return 1e-6 + (costs.get((time, one, other), (1, 1))[which] if later == time + 1 else 1)

    rows = [(time, cell) for time, area in enumerate(areas) for cell in np.flatnonzero(area[1:]) + 1]
    results = []
    for linking, splitting in CUTOFFS:
        found, splits, _ = LapTrack(
            metric=lambda a, b: cost(a, b, 0),
            cutoff=linking,
            gap_closing_cutoff=False,
            splitting_metric=lambda a, b: cost(a, b, 1),
            splitting_cutoff=lineage == "division" and splitting,
        ).predict_dataframe(pd.DataFrame(rows, columns=["frame", "label"]), ["frame", "label"])
        parents = dict(zip(splits.get("child_track_id", []), splits.get("parent_track_id", []), strict=True))
        results.append(found.assign(particle=found.track_id, parent=found.track_id.map(parents).fillna(-1)))
    return results


def counts(found: pd.DataFrame, truth: Scene) -> np.ndarray:
    """For links and for (mother, daughter) pairs: twice the right ones, and the true and claimed together.

    A track stands for the true cell that it is most often.
    """
    true, claimed = (
        {(frame, cell, following) for frame, cell, following in steps.dropna().to_numpy().tolist()}
        for steps in (
            found[["frame", "label"]].assign(following=found.groupby(ids).label.shift(-1))
            for ids in ("label", "particle")
        )
    )
    links = 2 * len(true & claimed), len(true) + len(claimed)
    meant, seen = found.groupby("particle").label.agg(lambda ids: ids.mode()[0]), set(found.label)
    true = {(mother, child) for child, mother in truth.parents.items() if {mother, child} <= seen}
    parents = found.groupby("particle").parent.first() if "parent" in found else pd.Series()
    pairs = [(meant[mother], meant[child]) for child, mother in parents.items() if mother >= 0]
    return np.array([links, (2 * len(true & set(pairs)), len(true) + len(pairs))])


if __name__ == "__main__":
    print("| Masks | Wrong masks | Tracker | Link F1 | Division F1 |\n|---|---|---|---|---|")
    for kind, mistakes in ROWS:
        scenes = [scene(kind, seed, mistakes) for seed in range(VIDEOS)]
        for name in sys.argv[1:] or ("ours", "laptrack"):
            tracker, lineage = (
                {"ours": ours, "laptrack": laptrack}[name],
                "none" if kind == "yeast" else "division",
            )
            totals = np.sum([[counts(found, each) for found in tracker(each, lineage)] for each in scenes], 0)
            links, divisions = (totals[..., 0] / totals[..., 1]).max(axis=0)
            shown = "" if kind == "yeast" else f"{divisions:.2f}"
            print(f"| {kind} | {mistakes:.0%} | {name} | {links:.3f} | {shown} |", flush=True)
