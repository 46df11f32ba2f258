"""Puts a trained model in the zoo: its weights, their export, and its entry in the manifest."""

import hashlib
import json
import shutil

import click

from deeptrack_e2e import zoo
from deeptrack_e2e.inference.survey import REDUCTIONS
from deeptrack_e2e.models.export import to_onnx
from deeptrack_e2e.models.loading import load
from deeptrack_e2e.zoo.scoring import on_mie, on_spots

_CARDS = {
    "particles": (
        "Spots, beads and rings, bright or dark. Frames are rescaled to suit it.",
        (on_spots, on_mie),
    ),
    "mvae-mie": ("The thesis's brightfield Mie spheres, learned without labels.", (on_mie,)),
}


@click.command()
@click.argument("name", type=click.Choice(list(_CARDS)))
def main(name: str) -> None:
    """Copy NAME.keras from the current folder into the zoo, export it and score it."""
    weights, graph = zoo.FOLDER / f"{name}.keras", zoo.FOLDER / f"{name}.onnx"
    shutil.copyfile(weights.name, weights)
    model = load(weights)
    graph.write_bytes(to_onnx(model))
    description, scorers = _CARDS[name]
    card = zoo.manifest().setdefault(name, {})
    low, high = model.diameter_range or (0, 0)
    scores = {scene: figures for scorer in scorers for scene, figures in scorer(name).items()}
    card |= {
        "description": description,
        "recipe": f"python -m deeptrack_e2e.zoo.recipes {name}",
        "sha256": {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in (weights, graph)},
        "valid_range": {"diameter_px": [low, high * (model.reduction or REDUCTIONS[-1])]},
        "scores": {
            scene: {key: round(value, 4) for key, value in row.items()} for scene, row in scores.items()
        },
    }
    (zoo.FOLDER / "manifest.json").write_text(json.dumps(zoo.manifest(), indent=2) + "\n", "utf-8")


if __name__ == "__main__":
    main()
