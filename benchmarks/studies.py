"""The ablation studies of Jägenstedt (2023), as `studies.toml` lists them.

    python benchmarks/studies.py [gnn mvae KEYWORD ...]

Prints a Markdown table and draws studies-MODEL.png for each model. Finished runs are kept in the current
folder, so a repeated command goes on where it stopped.
"""

import hashlib
import inspect
import json
import sys
import time
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from timing import print_table

from deeptrack_e2e import load, models
from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.runtime.network import from_export
from deeptrack_e2e.simulate import mie_clips
from deeptrack_e2e.zoo.scoring import on_clips

PLAN = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
MODELS = {"gnn": models.GNNTracker, "mvae": models.MVAETracker}
DATA = {"radii": "random", "length": 3, "seed": 0}
TRAINING_FRAMES, TEST_CLIPS = 1200, 100
COLUMNS = {
    "mae": "MAE, px",
    "missed_rate": "Missed",
    "false_rate": "False",
    "link_f1": "Link F1",
    "attention_link_f1": "Without motion",
    "seconds": "CPU s an epoch",
}


@cache
def clips(radii: str, length: int, count: int, seed: int) -> list[Any]:
    np.random.seed(seed)
    pipeline = mie_clips(radii, length, with_positions=True)
    return [tuple(map(np.array, pipeline.update()())) for _ in range(count)]


def file_of(name: str, changes: dict[str, Any], suffix: str) -> Path:
    key = json.dumps([PLAN["epochs"][name], changes], sort_keys=True)
    return Path(f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:10]}{suffix}")


def trained(name: str, changes: dict[str, Any]) -> tuple[Any, float]:
    """A model, and the processor's seconds for each epoch."""
    keywords, ends = DATA | changes, []
    radii, length = keywords.pop("radii"), keywords.pop("length")
    frames, positions = zip(*clips(radii, length, TRAINING_FRAMES // length, seed=0), strict=True)
    keras.utils.set_random_seed(keywords.pop("seed"))
    model = MODELS[name](**keywords)
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.process_time()))
    labels = positions if name == "gnn" else None
    model.fit(list(frames), labels, epochs=PLAN["epochs"][name], callbacks=[clock], verbose=False)
    model.save(file_of(name, changes, ".keras"))
    return model, float(np.median(np.diff(ends)))


def result(name: str, changes: dict[str, Any], retrain: bool = True) -> dict[str, float]:
    defaults = DATA | {key: p.default for key, p in inspect.signature(MODELS[name]).parameters.items()}
    changes = {key: value for key, value in changes.items() if not np.array_equal(value, defaults[key])}
    if not (path := file_of(name, changes, ".json")).exists():
        if retrain or not changes:
            model, seconds = trained(name, changes)
        else:
            seconds, model = result(name, {})["seconds"], load(file_of(name, {}, ".keras")).changed(**changes)
        tests = clips(changes.get("radii", DATA["radii"]), DATA["length"], TEST_CLIPS, seed=1)
        scores = on_clips(from_export(model.network().exported()), tests, changes.get("use_attention", True))
        path.write_text(json.dumps(scores | {"seconds": seconds}))
    return json.loads(path.read_text())


def runs(study: dict[str, Any]) -> dict[str, dict[str, float]]:
    found = {}
    for value in study["values"]:
        # TOML has no None.
        besides = {key: None if v is False else v for key, v in study.get(str(value), {}).items()}
        label = "-".join(map(str, value)) if isinstance(value, list) else str(value)
        found[label] = result(
            study["model"], {study["keyword"]: value, **besides}, study.get("retrain", True)
        )
    return found


def draw(results: dict[str, dict[str, dict[str, float]]], path: str) -> None:
    figure = Figure(figsize=(2.4 * len(results), 5.5), layout="constrained")
    panels = figure.subplots(3, len(results), sharex="col", sharey="row", squeeze=False)
    groups = ["mae"], ["missed_rate", "false_rate"], ["link_f1", "attention_link_f1"]
    for column, (keyword, scores) in zip(panels.T, results.items(), strict=True):
        column[0].set(title=keyword, yscale="log")
        column[-1].tick_params("x", labelrotation=30)
        for axes, names in zip(column, groups, strict=True):
            for name in names:
                axes.plot(list(scores), [row[name] for row in scores.values()], "o-", label=COLUMNS[name])
    for axes in panels[:, 0]:
        axes.legend(fontsize="small")
    figure.savefig(path, dpi=75)


if __name__ == "__main__":
    wanted = set(sys.argv[1:] or MODELS)
    for name in MODELS:
        studies = [s for s in PLAN["study"] if s["model"] == name and wanted & {name, s["keyword"]}]
        if results := {study["keyword"]: runs(study) for study in studies}:
            rows = (
                [f"`{keyword}`", label, *(row[column] for column in COLUMNS)]
                for keyword, scores in results.items()
                for label, row in scores.items()
            )
            print_table([name.upper(), "Value", *COLUMNS.values()], rows)
            draw(results, f"studies-{name}.png")
