"""Simulated nuclei in 3D: `link` on true and spoiled masks, and `predict --model cells` on their images.

python benchmarks/volume_cells.py [link] [spoiled] [predict] [--seed N] [--frames N]
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy import ndimage

from deeptrack_e2e import Tracks, link, track
from deeptrack_e2e.metrics import evaluate
from deeptrack_e2e.simulate.nuclei import NucleusVideo

COMMANDS = ["link", "spoiled", "predict"]
SCENES = {
    "sparse": NucleusVideo(count=25),
    "touching": NucleusVideo(count=90),
    "fast": NucleusVideo(count=60, step=0.25),
    "coarse slices": NucleusVideo(shape=(12, 160, 160), depth=6, count=60),
    "cubic voxels": NucleusVideo(shape=(48, 112, 112), depth=1, count=50, diameter=16),
    "dim and blurred": NucleusVideo(count=50, photons=12, blur=0.2),
}


def truth_of(labels: np.ndarray, parents: dict[int, int], **voxel: float) -> Tracks:
    truth = link(labels, keep_ids=True, **voxel)
    parent = np.array([parents.get(cell, -1) for cell in truth.columns["particle"].tolist()])
    return replace(truth, columns=truth.columns | {"parent": parent})


def spoiled(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As a segmenter might give them: of a frame's cells, 2% each are missed, merged with another, or cut."""
    labels = labels.copy()
    for cell in np.unique(labels)[1:]:
        own, fate = labels == cell, rng.integers(50)
        if fate == 0:
            labels[own] = 0
        elif fate == 1 and len(others := np.setdiff1d(labels[ndimage.binary_dilation(own)], [0, cell])):
            labels[own] = others[0]
        elif fate == 2 and own.any():
            middle = int(np.median(np.nonzero(own)[0]))
            labels[:middle][own[:middle]] = labels.max() + 1
    return labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", choices=COMMANDS)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--frames", type=int, default=12)
    given = parser.parse_args()
    print("| Scene | Command | Masks F | SEG | Link F1 | Divisions F | TRA |\n|---|---|---|---|---|---|---|")
    for name, scene in SCENES.items():
        images, labels, born = zip(*replace(scene, seed=given.seed, frames=given.frames), strict=True)
        voxel = {"pixel_size": 1, "voxel_depth": scene.depth}
        truth = truth_of(np.stack(labels), {k: v for each in born for k, v in each.items()}, **voxel)
        for command in given.commands or COMMANDS:
            if command == "link":
                found = link(np.stack(labels), lineage="division", **voxel)
            elif command == "spoiled":
                rng = np.random.default_rng(given.seed)
                found = link(np.stack([spoiled(each, rng) for each in labels]), lineage="division", **voxel)
            else:
                found = track(np.stack(images), "cells", **voxel)
            scores = evaluate(found, truth)
            masks, ctc = scores["masks"], scores["ctc"]
            row = masks["segmentation_f"], ctc["SEG"], masks["tracking_f"], ctc["BC(1)"], ctc["TRA"]
            print(f"| {name} | {command} |", " | ".join(f"{value:.3f}" for value in row), "|", flush=True)


if __name__ == "__main__":
    main()
