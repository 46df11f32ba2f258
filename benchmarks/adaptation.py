"""How many of a model's errors on real videos adapting removes.

    git show f149598:zoo/particles.keras > old.keras
    python benchmarks/adaptation.py old.keras FOLDER/swimmers.mp4 FOLDER/water.tif

The videos have no truth, so the default model's tracks stand in for it. Errors are points missed and
points too many, within half a diameter.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from timing import print_table

from deeptrack_e2e import Tracks, load, track
from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.metrics import gated_metrics

FRAMES = 50


def errors(found: Tracks, reference: Tracks) -> int:
    f1 = gated_metrics(found, reference, max(2, reference.settings["diameter"] / 2))["detection_f1"]
    return round((1 - f1) * (len(found) + len(reference)))


def rows(start: Path, paths: list[Path]) -> Iterator[list[Any]]:
    for path in paths:
        with open_video(path, frames=f"0:{FRAMES}") as frames:
            video = np.array([frames[index] for index in range(len(frames))])
        keras.utils.set_random_seed(0)
        model, reference = load(start), track(video)
        before = errors(model.track(video), reference)
        model.fit(video, epochs=40, seed=0, verbose=False)
        yield [path.name, len(reference), before, errors(model.track(video), reference)]


if __name__ == "__main__":
    first, *videos = map(Path, sys.argv[1:])
    print_table(["Video", "Points", "Errors", "After adapting"], rows(first, videos))
