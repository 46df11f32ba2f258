"""What the network's link scores and the fitted motion each contribute to linking.

    python benchmarks/link_cues.py [SCENE ...]

Prints link F1 as a Markdown table, for the default model on the videos of `accuracy.py`.
"""

import sys

from accuracy import SCENES
from timing import print_table

from deeptrack_e2e import track
from deeptrack_e2e.metrics import gated_metrics

CUES = {"Network alone": "attention", "Motion alone": "motion", "Both (default)": "both"}


def compared(name: str) -> list[str]:
    video, truth = SCENES[name]()
    scores = (gated_metrics(track(video, link_by=cue), truth)["link_f1"] for cue in CUES.values())
    return [name, *(f"{score:.3f}" for score in scores)]


if __name__ == "__main__":
    print_table(["Video", *CUES], map(compared, sys.argv[1:] or SCENES))
