"""Compare the linker with trackpy and LapTrack on simulated points.

    python benchmarks/linking.py [SCENE ...]

Prints link F1 as a Markdown table. The peers get the settings that score best against the truth.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.linking import link_entities
from deeptrack_e2e.metrics import gated_metrics

SIDE, FRAMES = 256, 16


@dataclass(frozen=True)
class Scene:
    """Lengths are in pixels a frame. `contrast` is a spot's signal over the noise of its detector."""

    count: int = 100
    steps: tuple[float, ...] = (1.5,)
    speed: float = 0.0
    switching: float = 0.0
    drift: float = 0.0
    jitter: float = 0.0
    swirl: float = 0.0
    hidden: float = 0.0
    contrast: float = 20.0
    resolution: float = 0.0


SCENES = {
    "brownian": Scene(count=200, steps=(2.0,)),
    "directed": Scene(steps=(0.7,), speed=7),
    "switching": Scene(steps=(0.7,), speed=7, switching=0.1),
    "mixed": Scene(steps=(0.3, 5.0)),
    "mostly stuck": Scene(steps=(0.05,) * 19 + (4.0,)),
    "drifting": Scene(drift=15),
    "shaking": Scene(jitter=12, hidden=0.05),
    "swirling": Scene(count=200, steps=(0.7,), swirl=10),
    "blinking": Scene(hidden=0.2),
    "faint": Scene(count=50, contrast=3.5),
    "overlapping": Scene(count=300, steps=(1.0,), resolution=3),
}


def move(scene: Scene, rng: np.random.Generator) -> pd.DataFrame:
    """The true tracks. An object that leaves comes back at the far side as a new one."""
    position, particle = rng.uniform(0, SIDE, (scene.count, 2)), np.arange(scene.count)
    step, heading = rng.choice(scene.steps, (scene.count, 1)), rng.uniform(0, 2 * np.pi, scene.count)
    running, frames = np.ones(scene.count, bool), []
    for frame in range(FRAMES):
        table = pd.DataFrame({"frame": frame, "particle": particle, "y": position[:, 0], "x": position[:, 1]})
        frames.append(table[rng.random(scene.count) >= scene.hidden])
        heading += rng.normal(0, 0.2, scene.count)
        running ^= rng.random(scene.count) < scene.switching
        run = scene.speed * running[:, None] * np.column_stack([np.sin(heading), np.cos(heading)])
        flow = scene.swirl * np.sin(2 * np.pi * position[:, ::-1] / SIDE) + rng.normal(0, scene.jitter, 2)
        position = position + run + flow + [0, scene.drift] + rng.normal(0, step, position.shape)
        left = ((position < 0) | (position >= SIDE)).any(axis=1)
        particle, position = particle + scene.count * left, position % SIDE
    return pd.concat(frames, ignore_index=True)


def detect(truth: pd.DataFrame, scene: Scene, rng: np.random.Generator) -> Detections:
    """What a calibrated detector would hand over."""
    pieces = []
    places = SIDE**2 // 25
    for frame, table in truth.groupby("frame"):
        signal = np.append(rng.normal(scene.contrast, 1, len(table)), rng.normal(0, 1, places))
        log_odds = scene.contrast * (signal - scene.contrast / 2) + np.log(scene.count / places)
        score = 1 / (1 + np.exp(-log_odds))
        position = np.vstack([table[["y", "x"]], rng.uniform(0, SIDE, (places, 2))])
        position += rng.normal(0, 1.5 / scene.contrast, position.shape)
        position, score = position[score > 0.05], score[score > 0.05]
        part_of = np.full(len(score), -1)
        for pair in cKDTree(position).query_pairs(scene.resolution, output_type="ndarray"):
            if (part_of[pair] < 0).all():
                # The nearer two spots are, the less they look like two.
                apart = np.linalg.norm(np.diff(position[pair], axis=0)) / scene.resolution
                part_of[pair], score[pair] = len(score), 0.02 + 0.9 * apart**3
                position = np.vstack([position, position[pair].mean(axis=0)])
                score, part_of = np.append(score, 1), np.append(part_of, -1)
        pieces.append(Detections(np.full(len(score), frame), position, score, part_of))
    return Detections.concatenate(pieces)


def ours(detections: Detections) -> pd.DataFrame:
    links = link_entities(detections, frame_shape=(SIDE, SIDE))
    return as_table(detections, links.rows).assign(particle=links.particle)


def as_table(detections: Detections, rows: np.ndarray) -> pd.DataFrame:
    y, x = detections.position[rows].T
    return pd.DataFrame({"frame": detections.frame[rows], "y": y, "x": x})


def reaches(points: pd.DataFrame) -> list[int]:
    """Search ranges to try. Beyond the objects' spacing they only slow the peers down."""
    return [reach for reach in (4, 6, 9, 13, 19) if reach < SIDE / np.sqrt(len(points) / FRAMES)]


def by_trackpy(points: pd.DataFrame) -> Iterator[pd.DataFrame]:
    import trackpy

    trackpy.quiet()
    for reach, memory, predict in product(reaches(points), (0, 3), (False, True)):
        link = trackpy.predict.NearestVelocityPredict().link_df if predict else trackpy.link
        yield link(points, reach, memory=memory, pos_columns=["y", "x"], adaptive_stop=1, adaptive_step=0.8)


def by_laptrack(points: pd.DataFrame) -> Iterator[pd.DataFrame]:
    from laptrack import LapTrack

    for reach, gaps in product(reaches(points), (False, True)):
        options: dict[str, Any] = {"cutoff": reach**2, "gap_closing_cutoff": gaps and reach**2}
        linker = LapTrack(gap_closing_max_frame_count=4, **options)
        yield linker.predict_dataframe(points, ["y", "x"])[0].rename(columns={"track_id": "particle"})


def main(names: list[str]) -> None:
    print("| Scene | trackpy | LapTrack | Ours |\n|---|---|---|---|")
    for name in names or SCENES:
        rng = np.random.default_rng(1)
        truth = move(SCENES[name], rng)
        detections = detect(truth, SCENES[name], rng)
        results = [
            list(peer(as_table(detections, detections.likelier()))) for peer in (by_trackpy, by_laptrack)
        ]
        results.append([ours(detections)])
        best = [max(gated_metrics(found, truth)["link_f1"] for found in tries) for tries in results]
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in best)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
