"""The position-bias study of Szabó's dissertation, and the zoo's own bias.

    python benchmarks/position_bias.py [unet dim classifier segmenter zoo MODEL ...]

Prints Markdown tables, and draws position-bias.png. Finished runs are kept in the current folder.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from itertools import count, islice, product
from pathlib import Path
from typing import Any

import numpy as np
from canvases import SIDE, canvases, cells, digits
from matplotlib.figure import Figure
from timing import print_table

from deeptrack_e2e import layers
from deeptrack_e2e._tensorflow import keras, tf
from deeptrack_e2e.bias import measure_bias
from deeptrack_e2e.detection.cells.segmentation import Maps
from deeptrack_e2e.metrics import mask_metrics
from deeptrack_e2e.models.symmetric.losses import segmenter_losses
from deeptrack_e2e.models.symmetric.model import SymmetricTracker
from deeptrack_e2e.models.symmetric.segmenter import OFFSET_UNIT, Segmenter
from deeptrack_e2e.models.symmetric.targets import dense_targets, stacked
from deeptrack_e2e.runtime import registry

Rows = Iterator[list[Any]]
REGIONS = {"centre": (0, 0.3), "edge": (0.7, 1)}
CURES = ("zero padding", "shifts", "toroidal padding")
SEEDS, BANDS = (0, 1, 2), [(n / 10, (n + 1) / 10) for n in range(10)]
BATCH, MOST_ROUNDS, TESTS, GOOD_ENOUGH = 16, 4, 300, 0.9
L, ops = keras.layers, keras.ops


def convolution(hidden: Any, width: int) -> Any:
    return L.Conv2D(width, 3, padding="same", activation="relu", kernel_initializer="he_normal")(hidden)


def descent(images: Any) -> list[Any]:
    """Features at strides 1 to 8. The last see the frame's edge from its centre, as a full U-Net's do."""
    levels = [convolution(images, 12)]
    for width in (24, 32, 48):
        levels.append(convolution(convolution(L.MaxPool2D()(levels[-1]), width), width))
    return levels


class UNet:
    """Gives each pixel its digit's class. It is right if most of what it marks has the right one."""

    sprites, light, steps = staticmethod(digits), 1.0, 3000

    def __init__(self, toroidal: bool):
        images = keras.Input((SIDE, SIDE, 1))
        model = keras.Model(images, self.wire(images))
        self.model = layers.to_toroidal(model) if toroidal else model

    def wire(self, images: Any) -> Any:
        finest, *skips, hidden = descent(images)
        for skip in reversed(skips):
            hidden = convolution(L.UpSampling2D()(L.Conv2D(skip.shape[-1], 1)(hidden)) + skip, skip.shape[-1])
        return L.UpSampling2D()(L.Conv2D(11, 1)(hidden)) + L.Conv2D(11, 1)(finest)

    def targets(self, masks: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return masks

    def loss(self, outputs: Any, targets: Any) -> Any:
        return ops.mean(ops.sparse_categorical_crossentropy(targets, outputs, from_logits=True))

    def accuracy(self, outputs: Any, masks: np.ndarray, labels: np.ndarray) -> float:
        votes = [np.bincount(marks[marks > 0], minlength=1).argmax() for marks in np.argmax(outputs, axis=-1)]
        return float(np.mean(votes == labels))


class DimUNet(UNet):
    """The control: the photographs are dimmed, so a digit is the brightest thing, wherever it is."""

    light, steps = 0.5, 1500


class Classifier(UNet):
    """The U-Net's first half, with the global pooling of DenseNet."""

    def wire(self, images: Any) -> Any:
        return L.Dense(11)(L.GlobalAveragePooling2D()(descent(images)[-1]))

    def targets(self, masks: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return labels

    def accuracy(self, outputs: Any, masks: np.ndarray, labels: np.ndarray) -> float:
        return float(np.mean(np.argmax(outputs, axis=-1) == labels))


class CellSegmenter(UNet):
    """Our instance segmenter, at half its width. Its accuracy is the F of masks that pair at IoU 0.5."""

    sprites, steps = staticmethod(cells), 600

    def __init__(self, toroidal: bool):
        self.model = Segmenter(1, (16, 24, 40), "toroidal" if toroidal else "zero")

    def targets(self, masks: np.ndarray, labels: np.ndarray) -> Any:
        return stacked([dense_targets(mask, None, 0)[0] for mask in masks])

    def loss(self, outputs: Any, targets: Any) -> Any:
        return sum(segmenter_losses(outputs, targets).values())

    def accuracy(self, outputs: Any, masks: np.ndarray, labels: np.ndarray) -> float:
        found, spec = [], SymmetricTracker().spec()
        for dense, features in zip(np.asarray(outputs["maps"]), np.asarray(outputs["features"]), strict=True):
            regions, score = Maps(dense, features, features[..., :2] * OFFSET_UNIT).cells((SIDE, SIDE), spec)
            found.append(regions * (np.append(0, score) > 0.5)[regions])
        return mask_metrics(found, masks)["segmentation_f"]


def train_round(task: UNet, batches: Iterator[Any], rate: float) -> None:
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, task.steps - 50, warmup_target=rate, warmup_steps=50
    )
    optimizer, weights = keras.optimizers.Adam(schedule, beta_2=0.99), task.model.trainable_weights

    @tf.function(autograph=False)
    def step(images: Any, targets: Any) -> None:
        with tf.GradientTape() as tape:
            loss = task.loss(task.model(images, training=True), targets)
        optimizer.apply(tape.gradient(loss, weights), weights)

    for images, *truth in islice(batches, task.steps):
        step(images, task.targets(*truth))


def tested(task: UNet, band: tuple[float, float]) -> list[float]:
    """Loss and accuracy. Every band has the same objects on the same photographs."""
    images, *truth = canvases(task.sprites(True), TESTS, band, np.random.default_rng(99), light=task.light)
    outputs = task.model(images)
    return [float(task.loss(outputs, task.targets(*truth))), task.accuracy(outputs, *truth)]


def run(kind: type[UNet], region: str, cure: str, seed: int) -> dict[str, Any]:
    """Train in rounds until the trained region is good enough, and then test in each band."""
    path = Path(f"bias {kind.__name__} {region} {cure} {seed}.json".replace(" ", "-"))
    if path.exists():
        return json.loads(path.read_text())
    keras.utils.set_random_seed(seed)
    task, rng, band = kind(cure == "toroidal padding"), np.random.default_rng(seed), REGIONS[region]
    batches = (canvases(task.sprites(False), BATCH, band, rng, cure == "shifts", task.light) for _ in count())
    for rounds in range(1, MOST_ROUNDS + 1):
        train_round(task, batches, 4e-3 / rounds)
        if (own := tested(task, band))[1] >= GOOD_ENOUGH:
            break
    result = {"steps": rounds * task.steps, "own": own, "bands": [tested(task, band) for band in BANDS]}
    path.write_text(json.dumps(result))
    return result


def study(kind: type[UNet], regions: tuple[str, ...], cures: tuple[str, ...] = CURES) -> Rows:
    yield [
        kind.__name__,
        "Trained at",
        "Steps",
        "Accuracy there",
        "At the other extreme",
        "Loss there over its own",
    ]
    figure = Figure(figsize=(4.5 * len(regions), 3.2), layout="constrained")
    panels = dict(zip(regions, figure.subplots(1, len(regions), sharey=True, squeeze=False)[0], strict=True))
    for region, cure in product(regions, cures):
        runs = [run(kind, region, cure, seed) for seed in SEEDS]
        steps, own, bands = (np.array([result[key] for result in runs]) for key in ("steps", "own", "bands"))
        other = bands[:, -1 if region == "centre" else 0]
        ratios = ", ".join(f"{ratio:.3g}" for ratio in other[:, 0] / own[:, 0])
        yield [cure, region, round(steps.mean()), float(own[:, 1].mean()), float(other[:, 1].mean()), ratios]
        panels[region].semilogy(np.mean(BANDS, axis=1), bands[..., 0].mean(axis=0), "o-", label=cure)
        panels[region].set(title=f"Trained at the {region}", xlabel="Distance from the centre", ylabel="Loss")
    if kind is UNet:
        panels["centre"].legend()
        figure.savefig("position-bias.png", dpi=80)


def of_zoo(models: Iterable[str]) -> Rows:
    yield ["Recall by band", "0 to 0.3", *(f"{low:.1f}" for low, _ in BANDS[3:]), "Largest fall, points"]
    for name in models:
        recall = np.mean([measure_bias(name, seed=seed).bands().recall for seed in SEEDS], axis=0)
        centre = float(recall[:3].mean())
        yield [f"`{name}`", centre, *recall.tolist()[3:], round(100 * (centre - recall.min()), 1)]


if __name__ == "__main__":
    tables = {
        "unet": study(UNet, ("centre", "edge")),
        "dim": study(DimUNet, ("centre",), CURES[:1]),
        "classifier": study(Classifier, ("centre",)),
        "segmenter": study(CellSegmenter, ("centre",)),
        "zoo": of_zoo(registry.manifest()),
    }
    for name in sys.argv[1:] or tables:
        rows = tables.get(name) or of_zoo([name])
        print_table(next(rows), rows)
