"""The position-bias study of Szabó's thesis group 2, and the zoo's own bias.

    python benchmarks/position_bias.py [unet classifier segmenter zoo]

Prints Markdown tables, and draws position-bias.png. Finished runs are kept in the current folder.
"""

import json
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from canvases import SIDE, canvases, cells, digits
from matplotlib.figure import Figure
from timing import print_table

from deeptrack_e2e import layers, zoo
from deeptrack_e2e._tensorflow import keras, tf
from deeptrack_e2e.bias import measure_bias
from deeptrack_e2e.inference.segmentation import Maps
from deeptrack_e2e.layers.segmenter import OFFSET_UNIT
from deeptrack_e2e.metrics import mask_metrics
from deeptrack_e2e.training.cell_lessons import dense_targets
from deeptrack_e2e.training.cell_losses import segmenter_losses

Rows = Iterator[list[Any]]
REGIONS = {"centre": (0, 0.3), "edge": (0.7, 1)}
CURES = ("zero padding", "shifts", "toroidal padding")
SEEDS, BANDS = (0, 1, 2), [(n / 10, (n + 1) / 10) for n in range(10)]
BATCH, STEPS_A_ROUND, MOST_ROUNDS, TESTS, GOOD_ENOUGH = 16, 100, 40, 200, 0.9
L, ops = keras.layers, keras.ops


def convolution(hidden: Any, width: int, stride: int = 1) -> Any:
    convolved = L.Conv2D(width, 3, stride, "same", use_bias=False)(hidden)
    return L.ReLU()(L.BatchNormalization(momentum=0.9)(convolved))


def descent(images: Any) -> list[Any]:
    """Features at strides 2, 4 and 8. The last see the frame's edge from its centre, as a full U-Net's do."""
    half = convolution(images, 16, 2)
    quarter = convolution(convolution(half, 32, 2), 32)
    return [half, quarter, convolution(convolution(convolution(quarter, 48, 2), 48), 48)]


class UNet:
    """Gives each pixel its digit's class. It is right if most of what it marks has the right one."""

    sprites = staticmethod(digits)

    def __init__(self, toroidal: bool):
        images = keras.Input((SIDE, SIDE, 1))
        model = keras.Model(images, self.wire(images))
        self.model = layers.to_toroidal(model) if toroidal else model

    def wire(self, images: Any) -> Any:
        half, quarter, hidden = descent(images)
        for skip in (quarter, half):
            hidden = convolution(L.UpSampling2D()(L.Conv2D(skip.shape[-1], 1)(hidden)) + skip, skip.shape[-1])
        return L.Conv2DTranspose(11, 2, 2)(hidden)

    def targets(self, masks: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return masks

    def loss(self, outputs: Any, targets: Any) -> Any:
        return ops.mean(ops.sparse_categorical_crossentropy(targets, outputs, from_logits=True))

    def accuracy(self, outputs: Any, masks: np.ndarray, labels: np.ndarray) -> float:
        votes = [np.bincount(marks[marks > 0], minlength=1).argmax() for marks in np.argmax(outputs, axis=-1)]
        return float(np.mean(votes == labels))


class Classifier(UNet):
    """The U-Net's first half, with the global pooling of DenseNet."""

    def wire(self, images: Any) -> Any:
        return L.Dense(11)(L.GlobalAveragePooling2D()(descent(images)[-1]))

    def targets(self, masks: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return labels

    def accuracy(self, outputs: Any, masks: np.ndarray, labels: np.ndarray) -> float:
        return float(np.mean(np.argmax(outputs, axis=-1) == labels))


class Segmenter(UNet):
    """Our instance segmenter, at half its width. Its accuracy is the F of masks that pair at IoU 0.5."""

    sprites = staticmethod(cells)

    def __init__(self, toroidal: bool):
        self.model = layers.Segmenter(1, (16, 24, 40), "toroidal" if toroidal else "zero")

    def targets(self, masks: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.array([dense_targets(mask, None)[0] for mask in masks])

    def loss(self, outputs: Any, targets: Any) -> Any:
        return sum(segmenter_losses(*outputs, targets).values())

    def accuracy(self, outputs: Any, masks: np.ndarray, labels: np.ndarray) -> float:
        found = []
        for maps, features in zip(*map(np.asarray, outputs), strict=True):
            planes = (np.ascontiguousarray(plane) for plane in np.moveaxis(maps, -1, 0))
            regions, score = Maps(*planes, features, features[..., :2] * OFFSET_UNIT).cells((SIDE, SIDE))
            found.append(regions * (np.append(0, score) > 0.5)[regions])
        return mask_metrics(found, masks)["segmentation_f"]


def run(kind: type[UNet], region: str, cure: str, seed: int) -> dict[str, Any]:
    """Train until the trained region is good enough, and then test there and in each band."""
    path = Path(f"bias {kind.__name__} {region} {cure} {seed}.json".replace(" ", "-"))
    if path.exists():
        return json.loads(path.read_text())
    keras.utils.set_random_seed(seed)
    task, rng, optimizer = (
        kind(cure == "toroidal padding"),
        np.random.default_rng(seed),
        keras.optimizers.Adam(4e-3),
    )

    @tf.function(autograph=False)
    def step(images: Any, targets: Any) -> None:
        with tf.GradientTape() as tape:
            loss = task.loss(task.model(images, training=True), targets)
        weights = task.model.trainable_weights
        optimizer.apply(tape.gradient(loss, weights), weights)

    def tested(band: tuple[float, float], testing: bool = True) -> list[float]:
        images, *truth = canvases(task.sprites(testing), TESTS, band, np.random.default_rng(99))
        outputs = task.model(images)
        return [float(task.loss(outputs, task.targets(*truth))), task.accuracy(outputs, *truth)]

    rounds = 0
    while rounds < MOST_ROUNDS and (not rounds or tested(REGIONS[region])[1] < GOOD_ENOUGH):
        for _ in range(STEPS_A_ROUND):
            images, *truth = canvases(task.sprites(False), BATCH, REGIONS[region], rng, cure == "shifts")
            step(images, task.targets(*truth))
        rounds += 1
    result = {"steps": rounds * STEPS_A_ROUND, "own": tested(REGIONS[region]), "bands": [*map(tested, BANDS)]}
    path.write_text(json.dumps(result))
    return result


def study(kind: type[UNet], regions: tuple[str, ...]) -> Rows:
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
    for region, cure in product(regions, CURES):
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


def of_zoo() -> Rows:
    yield ["Recall by band", "0 to 0.3", *(f"{low:.1f}" for low, _ in BANDS[3:]), "Largest fall, points"]
    for name in zoo.manifest():
        bias = measure_bias(name)
        centre, recall = float(bias.sightings.query("band < 0.25").found.mean()), bias.bands().recall
        yield [f"`{name}`", centre, *recall.tolist()[3:], round(100 * (centre - recall.min()), 1)]


if __name__ == "__main__":
    tables = {
        "unet": study(UNet, ("centre", "edge")),
        "classifier": study(Classifier, ("centre",)),
        "segmenter": study(Segmenter, ("centre",)),
        "zoo": of_zoo(),
    }
    for name in sys.argv[1:] or tables:
        print_table(next(tables[name]), tables[name])
