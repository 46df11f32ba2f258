"""Puts a trained model in the zoo: its weights, their export, and its entry in the manifest."""

import json
import shutil
from typing import Any

import click

from deeptrack_e2e.data.spec import LARGEST_ZOOM, CellSpec
from deeptrack_e2e.detection.cells.size import ZOOMS
from deeptrack_e2e.detection.particles.size import REDUCTIONS
from deeptrack_e2e.models.loading import load
from deeptrack_e2e.runtime import registry
from deeptrack_e2e.runtime.network import EXPORT_SUFFIX, checksum
from deeptrack_e2e.zoo.recipes import REAL_IMAGE_RECIPES
from deeptrack_e2e.zoo.scoring import on_cells, on_mie, on_spots, on_volumes, on_yeast

_ENTRIES = {
    "particles": (
        "Spots, beads, rings and rods, bright or dark. Frames are rescaled to suit it.",
        (on_spots, on_mie),
    ),
    "particles-3d": ("The same in volumes, and the default for them.", (on_volumes,)),
    "mvae-mie": ("Jägenstedt's brightfield Mie spheres, learned without labels.", (on_mie,)),
    "gnn-mie": ("The same spheres, by the graph network.", (on_mie,)),
    "yeast": ("Budding yeast in phase contrast, brightfield or DIC: masks, tracks and mothers.", (on_yeast,)),
    "cells": ("Nuclei, bacteria and adherent cells: masks, tracks and divisions.", (on_cells,)),
}


@click.command()
@click.argument("name", type=click.Choice(list(_ENTRIES)))
def main(name: str) -> None:
    """Copy NAME.keras from the current folder into the zoo, export it and score it."""
    weights, graph = registry.FOLDER / f"{name}.keras", registry.FOLDER / f"{name}{EXPORT_SUFFIX}"
    shutil.copyfile(weights.name, weights)
    network = load(weights).network()
    graph.write_bytes(network.exported())
    description, scorers = _ENTRIES[name]
    entry = registry.manifest().setdefault(name, {})
    scores = {scene: figures for scorer in scorers for scene, figures in scorer(name).items()}
    entry |= {
        "description": description,
        "recipe": f"python -m deeptrack_e2e.zoo.recipes {name}"
        + " --stills FOLDER" * (name in REAL_IMAGE_RECIPES),
        "sha256": {path.name: checksum(path) for path in (weights, graph)},
        "valid_range": {"diameter_px": _diameters(network.spec)},
        "scores": {
            scene: {key: round(value, 4) for key, value in row.items()} for scene, row in scores.items()
        },
    }
    (registry.FOLDER / "manifest.json").write_text(json.dumps(registry.manifest(), indent=2) + "\n", "utf-8")


def _diameters(spec: Any) -> list[float]:
    if isinstance(spec, CellSpec):
        return [round(spec.diameter / LARGEST_ZOOM), round(1.4 * spec.diameter / ZOOMS[0])]
    low, high = spec.diameter_range
    return [low, high * (spec.reduction or REDUCTIONS[-1])]


if __name__ == "__main__":
    main()
