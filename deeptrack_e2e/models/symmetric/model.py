"""The time-symmetric segmenter and tracker."""

from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from os import PathLike
from types import MappingProxyType
from typing import Any

import numpy as np

from deeptrack_e2e._tensorflow import keras, tf
from deeptrack_e2e.data.spec import CellSpec
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.layers.blocks import Tensor, ops, register
from deeptrack_e2e.layers.toroidal import PADDINGS
from deeptrack_e2e.linking.lineage import LINEAGES
from deeptrack_e2e.linking.symmetric.local_tracks import PLACES, STATE
from deeptrack_e2e.linking.symmetric.similarity import check_tracking_range
from deeptrack_e2e.models.base import Graphs, Tracker, check_keywords
from deeptrack_e2e.models.symmetric.local_tracker import EMBEDDING, Follow, MarkedObject
from deeptrack_e2e.models.symmetric.losses import segmenter_losses, tracker_losses
from deeptrack_e2e.models.symmetric.samples import Sample, annotation, cut_clips, prepare
from deeptrack_e2e.models.symmetric.segmenter import OFFSET_UNIT, SEGMENTERS, Segmenter
from deeptrack_e2e.models.symmetric.targets import batch_of
from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.training.dataset import Dataset

_GENERATOR = {
    "batch_function": itemgetter(0),
    "label_function": annotation,
    "min_data_size": 24,
    "max_data_size": 96,
    "max_epochs_per_sample": 60,
}


@register
class SymmetricTracker(Tracker):
    """Segments cells, follows each through the frames before and after its own, and links those that agree.

    Szabó et al. (2023); `docs/cells.md` describes it. As a Keras model it takes normalised `frames`,
    `markers` in them, and `steps` of the local tracker with their `states`. It gives the segmenter's `maps`
    and `features`, the markers' `masks` and `embedding`, and the logits of the `steps`.

    Args:
        input_shape: (T, H, W, C), where C is 1 for grey or 3 for RGB. Tracking takes any size.
        tracking_range: TR, how many frames a local track reaches each way. Gaps of 2 TR are bridged.
        conv_layers_dimensions: The segmenter's channels at strides 2, 4, 8 and any beyond.
        tracker_width: The width of the local tracker's dense layers.
        diameter: Frames are rescaled until their typical cell is this many pixels wide.
        lineage: What tracking looks for by default: "none", "division" or "budding".
        padding: "zero", or "toroidal", with which convolutions see across the edges and frames are not tiled.
        learning_rate: The peak rate of the optimiser.
        name: Keras's name for the model.
        segmenter: "light", or "full" as in the zoo, which also says where cells touch and how large they are.
    """

    # Fitted to the first release's models. They serve any segmenter until it gets its own.
    calibration = MappingProxyType({"region_weights": (-1.16, -0.48, -8.73, 3.51, -2.79)})

    def __init__(
        self,
        input_shape: Sequence[int | None] = (None, None, None, 1),
        tracking_range: int = 4,
        conv_layers_dimensions: Sequence[int] = (32, 48, 80),
        tracker_width: int = 64,
        diameter: float = 22.0,
        lineage: str = "none",
        learning_rate: float = 4e-3,
        name: str | None = None,
        padding: str = "zero",
        segmenter: str = "light",
    ):
        keywords = {key: value for key, value in locals().items() if key not in ("self", "name", "__class__")}
        if len(input_shape) != 4 or input_shape[-1] not in (1, 3):
            raise InputError(f"input_shape must be (T, H, W, 1 or 3); got {tuple(input_shape)}")
        if len(conv_layers_dimensions) < 3:
            raise InputError("conv_layers_dimensions needs three widths or more")
        check_tracking_range(tracking_range)
        check_keywords(keywords, {"lineage": LINEAGES, "padding": PADDINGS, "segmenter": SEGMENTERS}, {})
        self.channels = input_shape[-1] or 1
        self.segmenter = Segmenter(self.channels, tuple(conv_layers_dimensions), padding, segmenter == "full")
        self.marked_object = MarkedObject(self.channels, 3 * tracker_width // 2)
        self.follow = Follow(tracker_width)
        inputs = {
            "frames": keras.Input((None, None, self.channels), name="frames"),
            "markers": keras.Input((3,), name="markers"),
            "steps": keras.Input((2 + PLACES,), dtype="int32", name="steps"),
            "states": keras.Input((STATE,), name="states"),
        }
        super().__init__(inputs, self.explain(inputs), keywords, name)

    def explain(self, given: dict[str, Tensor]) -> dict[str, Tensor]:
        """The whole graph. A step names its marked and last seen markers, then its places or -1."""
        dense = self.segmenter(given["frames"])
        masks, embedding = self.marked_object(dense["features"], given["markers"])
        chosen = ops.take(embedding, ops.maximum(given["steps"], 0), axis=0)
        logits = self.follow(chosen[:, 0], chosen[:, 1], chosen[:, 2:], given["states"])
        missing = ops.pad(ops.cast(given["steps"][:, 2:] < 0, "float32"), [(0, 0), (0, 1)])
        return dense | {
            "masks": masks,
            "embedding": embedding,
            "steps": logits - 1e4 * missing,
        }

    def graphs(self) -> Graphs:
        def segment(frames: Tensor) -> dict[str, Tensor]:
            dense = self.segmenter(frames)
            return dense | {"offsets": dense["features"][..., :2] * OFFSET_UNIT}

        def draw(features: Tensor, markers: Tensor) -> dict[str, Tensor]:
            return dict(zip(("masks", "embedding"), self.marked_object(features, markers), strict=True))

        def step(marked: Tensor, last: Tensor, places: Tensor, state: Tensor) -> dict[str, Tensor]:
            return {"logits": self.follow(marked, last, places, state)}

        def inputs(**shapes: tuple[int | None, ...]) -> list[tf.TensorSpec]:
            return [tf.TensorSpec((None, *shape), name=name) for name, shape in shapes.items()]

        return {
            "segment": (segment, inputs(frames=(None, None, self.channels))),
            "draw": (draw, inputs(features=(None, None, self.output["features"].shape[-1]), markers=(3,))),
            "step": (
                step,
                inputs(marked=(EMBEDDING,), last=(EMBEDDING,), places=(PLACES, EMBEDDING), state=(STATE,)),
            ),
        }

    def spec(self) -> CellSpec:
        told = {name: self.keywords[name] for name in ("tracking_range", "diameter", "lineage")}
        return CellSpec(**self._shared_spec(), channels=self.channels, **told)

    def dataset(self, x: Any, y: Any, rng: np.random.Generator) -> Dataset:
        """Frames with label masks whose values are the objects' ids.

        A feature resolves to (frames, labels), and perhaps a dict of parents. Clips come with labels
        (B, T, H, W). A video comes with its masks in any form that `link` takes, or is a Cell Tracking
        Challenge or MOTS folder. A folder of stills holds NAME-masks beside each image NAME.
        """
        scale = {"diameter": self.keywords["diameter"], "channels": self.channels}
        if isinstance(x, dt.Feature):
            if y is not None:
                raise InputError("a pipeline brings its own labels; give a label_function to pick them out")
            source = x
        elif isinstance(x, list) and isinstance(x[0], Sample):
            source = x
        elif y is None and not isinstance(x, str | PathLike):
            raise InputError(
                "this tracker learns from labels: give y, masks whose values are the objects' ids"
            )
        elif isinstance(x, np.ndarray | list) and np.ndim(x[0]) == 4:
            source = [prepare(*clip, **scale) for clip in zip(x, y, strict=True)]
        else:
            from deeptrack_e2e.models.symmetric.annotated import read_annotated

            source = read_annotated(x, y, **scale)
        stills = isinstance(source, list) and all(len(sample.frames) == 1 for sample in source)
        return Dataset(source, partial(prepare, **scale), self._batch, 8 if stills else 4, _GENERATOR)

    def _batch(self, samples: Sequence[Sample], rng: np.random.Generator) -> dict[str, np.ndarray]:
        return batch_of(
            cut_clips(samples, self.keywords["tracking_range"], rng), self.keywords["diameter"], rng
        )

    def losses_of(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        found = self.explain(batch)
        return segmenter_losses(found, batch) | tracker_losses(found, batch)
