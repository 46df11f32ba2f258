"""What the trackers of particles share: they give points, and learn from clips or a plain video."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from types import MappingProxyType
from typing import Any

import numpy as np

from deeptrack_e2e._tensorflow import tf
from deeptrack_e2e.data.spec import TRAITS, ParticleSpec
from deeptrack_e2e.detection.particles.candidates import Found, graph_inputs
from deeptrack_e2e.detection.particles.estimation import scale_for
from deeptrack_e2e.detection.particles.size import DIAMETERS_A_SIZE, default_network
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.layers.blocks import Tensor
from deeptrack_e2e.models.base import Graphs, Tracker
from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.training.dataset import Dataset
from deeptrack_e2e.training.known_tracks import read_known
from deeptrack_e2e.training.pseudo_labels import pseudo_labels
from deeptrack_e2e.training.samples import augmented_batch, overlaid_batch, prepare
from deeptrack_e2e.training.video_samples import cut_clips, read_runs, track_runs

_CLIPS_MEASURED = 64
# A model that adapts must not forget what it knows. The batch is by rank.
_ADAPTING_PACE, _ADAPTING_BATCH = 0.15, {2: 12, 3: 3}


class PointTracker(Tracker):
    """A tracker whose subclass supplies `losses_of`, and `detect` or else `graphs` and `found_in`.

    Args:
        reduction: The factor by which frames are reduced first. None: whatever suits each video.
        diameter_range: The objects that the model knows, in reduced pixels. `fit` measures it, unless
            `reduction` is None.
    """

    # Measured on `particles`, under the shot noise of a few photons and an EMCCD's spikes.
    calibration = MappingProxyType({"chance_tracks": 1e-4})

    def __init__(
        self,
        inputs: Tensor,
        outputs: Tensor,
        keywords: dict[str, Any],
        reduction: int | None = 1,
        diameter_range: Sequence[float] | None = None,
        name: str | None = None,
    ):
        super().__init__(inputs, outputs, keywords, name)
        self.reduction = reduction
        self.rank = len(keywords.get("input_shape", "THWC")) - 2
        self.diameter_range = (diameter_range[0], diameter_range[1]) if diameter_range else None

    def detect(self, frames: Tensor, *given: Tensor) -> dict[str, Tensor]:
        """Everything found in normalised frames (F, [D,] H, W, 1). This is the graph that is exported.

        For M candidates: `frame` (M,), and `count` (M, 3), the probabilities of no object, one and two.
        For each hypothesis (the one, and the two): `position` (M, 3, rank); `uncertainty`, `size`,
        `contrast` and `polarity` (M, 3); and, with attention, `key` (M, 3, D), whose dot products are the
        link scores. A model that never sees two objects in one gives only the first hypothesis.

        A pyramid is also `given` the population and the images' context, and adds each one's `evidence`.
        """
        raise NotImplementedError

    def graphs(self) -> Graphs:
        images = (None,) * (self.rank + 1) + (1,)
        shapes = {"frames": images, "population": (1, TRAITS + 1), "context": images}
        inputs = [tf.TensorSpec(shape, name=name) for name, shape in shapes.items()]
        return {"detect": (self.detect, inputs[: 5 - self.rank if self.spec().pyramid else 1])}

    def spec(self) -> ParticleSpec:
        known = self.diameter_range and (self.diameter_range[0], self.diameter_range[1])
        kind: dict[str, Any] = {"dimensions": self.rank, "pyramid": self.keywords.get("encoder") == "pyramid"}
        return ParticleSpec(**self._shared_spec(), **kind, reduction=self.reduction, diameter_range=known)

    def get_config(self) -> dict[str, Any]:
        known = self.diameter_range and [*self.diameter_range]
        return super().get_config() | {"reduction": self.reduction, "diameter_range": known}

    def dataset(self, x: Any, y: Any, rng: np.random.Generator) -> Dataset:
        """`y`, if any, is the positions (B, T, K, 2) in clips, NaN where absent, or a video's tracks."""
        prepared = partial(prepare, local_noise=self.spec().pyramid, rank=self.rank)
        dataset = partial(Dataset, prepare=prepared, batch=augmented_batch, batch_size=20)
        if isinstance(x, np.ndarray | list) and np.ndim(x[0]) == self.rank + 2:
            return dataset(
                [prepared(*pair) for pair in zip(x, [None] * len(x) if y is None else y, strict=True)]
            )
        if isinstance(x, dt.Feature):
            if y is not None:
                raise InputError("y goes with clips or a video; for a pipeline, give a label_function")
            return dataset(x)
        with open_video(x) as video:
            if len(video.shape) != self.rank:
                raise InputError(
                    f"{video.name} has {len(video.shape)} dimensions, and this model {self.rank}"
                )
            # A model that can't go by its own sizes takes on the scale that the default model would choose.
            spec, knows_sizes = self.spec(), self.diameter_range is not None and y is None
            scale = scale_for(
                video, spec if knows_sizes else replace(default_network(self.rank).spec, pyramid=spec.pyramid)
            )
            runs, tracks = (read_runs(video, scale), None) if y is None else read_known(video, y)
        self.reduction = scale.reduction
        if not knows_sizes:
            return dataset(cut_clips(runs, tracks, scale, rng))

        def self_labelled() -> list:
            labels = [pseudo_labels(each, video.voxel) for each in track_runs(runs, self, video.voxel)]
            if not sum(map(len, labels)):
                raise InputError(
                    f"the model finds no objects in {video.name}, so it has nothing to learn from"
                )
            return cut_clips(runs, labels, scale, rng)

        return dataset(
            self_labelled(),
            batch=overlaid_batch,
            batch_size=_ADAPTING_BATCH[self.rank],
            renewed=self_labelled,
            pace=_ADAPTING_PACE,
        )

    def found_in(self, clip: np.ndarray) -> Found:
        """What `detect` describes, for an array."""
        network = self.network()
        return network.graphs["detect"](*graph_inputs(clip, network.spec))

    def calibrate(self, samples: Sequence[Any]) -> None:
        if self.reduction is None:
            return
        found = [self.found_in(clip) for clip, _ in islice(samples, _CLIPS_MEASURED)]
        sizes = np.concatenate([objects["size"][objects["count"][:, 1] > 0.5, 0] for objects in found])
        self.diameter_range = None
        if len(sizes):
            low, high = np.quantile(sizes, (0.02, 0.98)) * DIAMETERS_A_SIZE * (0.8, 1.25)
            self.diameter_range = round(float(low), 1), round(float(high), 1)
