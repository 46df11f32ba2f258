"""The experiments of Szabó's dissertation, on our simulations.

    python benchmarks/cells.py [sets ablation removal buds speed]

Prints Markdown tables. A model is trained for each synthetic set, and kept in the current folder.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tifffile
from timing import PROGRAM, measured, print_table

from deeptrack_e2e import Tracks, link, track
from deeptrack_e2e.data.edges import components
from deeptrack_e2e.linking.symmetric.kalman import kalman_links
from deeptrack_e2e.linking.symmetric.similarity import SIMILARITIES
from deeptrack_e2e.metrics import mask_metrics
from deeptrack_e2e.simulate import Habit
from deeptrack_e2e.simulate.named import with_truth
from deeptrack_e2e.zoo.scoring import right_parents

Rows = Iterator[list[Any]]
PUBLISHED = {
    "arrows": 0.899,
    "amoeboids": 0.661,
    "amoeboids-pc": 0.666,
    "amoeboids-pcc": 0.769,
    "amoeboids-pcca": 0.502,
}
# Training draws its seeds at random from 2^31.
SEEDS = (1, 2, 3, 4)
EPOCHS = 80
# The Kalman filter's gate in pixels, memory and agility.
KALMAN_GRID = list(product((20, 45, 80, 140, 220), (0, 2), (0.01, 1, 100)))
RUN = 3


def model_for(name: str) -> Path:
    path = Path(f"{name}.keras")
    if not path.exists():
        measured(PROGRAM, "train", "symmetric", "--scene", name, "--epochs", EPOCHS, "-o", path)
    return path


@cache
def video_of(name: str, seed: int, **changes: Any) -> tuple[np.ndarray, np.ndarray]:
    video, truth = with_truth(name, seed=seed, **changes)
    return video, labels_of(truth)


def labels_of(tracks: Tracks) -> np.ndarray:
    return np.array(list(tracks.label_frames()))


def mean_scores(name: str, results: list[Tracks]) -> dict[str, float]:
    pairs = zip(results, SEEDS, strict=True)
    scores = [mask_metrics(tracks.label_frames(), video_of(name, seed)[1]) for tracks, seed in pairs]
    return {key: float(np.mean([row[key] for row in scores])) for key in scores[0]}


def tracked(name: str, **options: Any) -> list[Tracks]:
    return [track(video_of(name, seed)[0], model_for(name), **options) for seed in SEEDS]


def sets() -> Rows:
    yield ["Set", "Segmentation F", "Tracking F", "Published", "HOTA"]
    for name, published in PUBLISHED.items():
        whole = mean_scores(name, tracked(name))
        yield [
            name,
            whole["segmentation_f"],
            whole["tracking_f"],
            published,
            whole["hota"],
        ]


def by_kalman(tracks: Tracks, *settings: Any) -> Tracks:
    columns, count = tracks.columns, len(tracks)
    source, target, _ = kalman_links(
        columns["frame"], np.c_[columns["y"], columns["x"]], np.arange(count), *settings
    )
    return replace(tracks, columns=columns | {"particle": components(source, target, count) + 1})


def ablation() -> Rows:
    yield [
        "100 - AF50",
        "Default",
        "TS",
        "TS-L2",
        "TS-Shape",
        "Kalman, as published",
        "Kalman, tuned on the truth",
    ]
    for name in ("arrows-tr-2", "amoeboids-rp-1-5"):
        runs = [tracked(name, similarity=s, fill_gaps=False) for s in SIMILARITIES]
        tuned = max(mean_scores(name, [by_kalman(t, *grid) for t in runs[0]])["af50"] for grid in KALMAN_GRID)
        yield [name, *(100 - mean_scores(name, results)["af50"] for results in runs), 100 - tuned]


def with_holes(tracks: Tracks, one_in: int, run: int, rng: np.random.Generator) -> np.ndarray:
    """Label frames that lack one instance in so many, in runs of successive frames of one object."""
    order, gone = (
        np.lexsort((tracks.columns["frame"], tracks.columns["particle"])),
        np.zeros(len(tracks), bool),
    )
    while gone.mean() < 1 / one_in:
        rows = order[rng.integers(len(order)) :][:run]
        gone[rows[tracks.columns["particle"][rows] == tracks.columns["particle"][rows[0]]]] = True
    return labels_of(tracks.take(~gone))


def removal() -> Rows:
    yield ["Tracking F", "Removed", "Before linking", "TR 1", "TR 4 (default)", "TR 7"]
    for name, model, changes in (
        ("yeast-phase", "yeast", {"frames": 60, "side": 256, "count": 12}),
        ("amoeboids", None, {}),
    ):
        video, truth = video_of(name, SEEDS[0], **changes)
        model = model or model_for(name)
        found = track(video, model, fill_gaps=False)
        patterns = {"none": labels_of(found)}
        for one_in, run in product((15, 5), (1, RUN)):
            how = f"1 in {one_in}, " + ("at random" if run == 1 else f"in runs of {run}")
            patterns[how] = with_holes(found, one_in, run, np.random.default_rng(0))
        for how, masks in patterns.items():
            relinked = (
                labels_of(link(masks, images=video, model=model, tracking_range=tr)) for tr in (1, 4, 7)
            )
            yield [name, how, *(mask_metrics(labels, truth)["tracking_f"] for labels in (masks, *relinked))]


def buds() -> Rows:
    yield ["Colonies", "Frames a cycle", "Buds", "Right mother", "From the true masks alone"]
    for name, cycle in product(("yeast-phase", "yeast-brightfield"), (30, 12)):
        ours, given = [], []
        for seed in range(11, 15):
            video, truth = with_truth(
                name, frames=2 * cycle, side=256, count=10, habit=Habit(cycle=cycle), seed=seed
            )
            ours += right_parents(track(video, "yeast"), truth)
            given += right_parents(link(labels_of(truth), keep_ids=True, lineage="budding"), truth)
        yield [name, cycle, len(ours), float(np.mean(ours)), float(np.mean(given))]


def speed() -> Rows:
    yield ["Frames of 512 x 512", "Cells a frame", "Seconds", "MB"]
    with TemporaryDirectory() as folder:
        source, table, masks = (Path(folder, name) for name in ("video.tif", "tracks.csv", "masks.tif"))
        for count, lengths in ((70, (100, 400)), (17, (100,)), (190, (100,))):
            video = with_truth(
                "yeast-phase", frames=25, count=count, habit=Habit(cycle=200), walls=0, seed=1
            )[0]
            for frames in lengths:
                tifffile.imwrite(source, np.resize([*video, *video[::-1]], (frames, 512, 512)))
                cost = measured(
                    PROGRAM,
                    "predict",
                    "--overwrite",
                    source,
                    "--model",
                    "yeast",
                    "-o",
                    table,
                    "--masks",
                    masks,
                )
                yield [frames, round(len(Tracks.load(table)) / frames), *cost]


if __name__ == "__main__":
    tables = {table.__name__: table for table in (sets, ablation, removal, buds, speed)}
    for name in sys.argv[1:] or tables:
        rows = tables[name]()
        print_table(next(rows), rows)
