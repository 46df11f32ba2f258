"""The graph network on the adaptive particle representation."""

from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from functools import partial
from typing import Any

import numpy as np

from deeptrack_e2e._tensorflow import keras, tf
from deeptrack_e2e.data.spec import GraphSpec, WiringSpec
from deeptrack_e2e.detection.graph.detector import LOCATE_INPUTS, supernodes_in
from deeptrack_e2e.detection.graph.supernodes import PLACEMENTS, Wiring
from deeptrack_e2e.detection.particles.candidates import Found
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.layers.blocks import Tensor, ops, register
from deeptrack_e2e.models.base import Graphs, check_keywords
from deeptrack_e2e.models.gnn.encoder import GraphEncoder
from deeptrack_e2e.models.gnn.links import LinkHead, TimeBlocks
from deeptrack_e2e.models.gnn.losses import MATCHINGS, graph_losses
from deeptrack_e2e.models.gnn.message_passing import EdgeGatedConvolution
from deeptrack_e2e.models.gnn.samples import graph_batch, with_labels
from deeptrack_e2e.models.gnn.supernodes import SupernodeAttention, SupernodeHeads
from deeptrack_e2e.models.points import PointTracker
from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.training.dataset import Dataset

_GENERATOR = {"max_data_size": 4000, "max_epochs_per_sample": 10}
_INPUTS = {
    "nodes": (4, "float32"),
    "edges": (2, "int32"),
    "supernodes": (4, "float32"),
    "frame": (1, "int32"),
    "spokes": (2, "int32"),
    "nearest": (1, "float32"),
    "shape": (2, "float32"),
    "pairs": (2, "int32"),
}


@register
class GNNTracker(PointTracker):
    """Finds and links objects as supernodes of a graph, and learns from known positions.

    Jägenstedt (2023), section 3.1. As a Keras model it maps the arrays of `Wiring.inputs` and the `pairs` of
    `Wiring.pairs` to each supernode's `position`, `log_sigma` and `logit`, and each pair's `link` logit.
    `docs/gnn.md` describes it, and gives the keywords of the published configuration.

    Args:
        blocks: The blocks before the output block.
        width: The features of a node.
        attention_heads: The heads of both attentions.
        softmax_temperature: The factor on their cosines.
        time_window: How many frames the time attention reaches forward and back.
        supernodes: How many start at each salient node or, with another placement, in each frame.
        supernode_placement: "salient", "random" or "centre".
        supernode_reach: A supernode is joined to the nodes within this many pixels. None: to all.
        coordinates: "relative" or "absolute".
        matching: "one-to-one" or "nearest".
        loss_weights: Of placement, detection and linking.
        apr_error: By how many standard deviations of the noise the image may vary within a node.
        apr_smoothing: How much the image is smoothed to judge that.
        learning_rate: The peak rate of the optimiser.
        **kwargs: `reduction` and `diameter_range` as for `PointTracker`, and Keras's `name`.
    """

    def __init__(
        self,
        blocks: int = 3,
        width: int = 32,
        attention_heads: int = 4,
        softmax_temperature: float = 4.0,
        time_window: int = 2,
        supernodes: int = 2,
        supernode_placement: str = "salient",
        supernode_reach: float | None = 5.0,
        coordinates: str = "relative",
        matching: str = "one-to-one",
        loss_weights: Sequence[float] = (1.0, 1.0, 1.0),
        apr_error: float = 4.0,
        apr_smoothing: float = 2.0,
        learning_rate: float = 4e-3,
        **kwargs: Any,
    ):
        keywords = {
            name: value for name, value in locals().items() if name not in ("self", "kwargs", "__class__")
        }
        _check(keywords)

        self.wiring = Wiring(**{field.name: keywords[field.name] for field in fields(Wiring)})
        self.relative, attending = coordinates == "relative", (attention_heads, softmax_temperature)
        self.encoder = GraphEncoder(width, self.relative)
        self.passes = [EdgeGatedConvolution(width) for _ in range(2 * (blocks + 1))]
        self.attentions = [SupernodeAttention(width, *attending) for _ in range(blocks + 1)]
        self.heads = SupernodeHeads(width, self.relative)
        self.time_blocks = TimeBlocks(blocks + 1, width, *attending, time_window)
        self.link_head = LinkHead(*attending)
        inputs = {name: keras.Input((size,), dtype=kind, name=name) for name, (size, kind) in _INPUTS.items()}
        super().__init__(inputs, self._outputs(inputs), keywords, **kwargs)

    def locate(
        self, nodes: Tensor, edges: Tensor, supernodes: Tensor, spokes: Tensor, nearest: Tensor, shape: Tensor
    ) -> dict[str, Tensor]:
        """All that needs only one frame: what `SupernodeHeads` gives, and the `key` of `TimeBlocks`."""
        state, edge_codes, super_state, spoke_codes = self.encoder(nodes, edges, supernodes, spokes, shape)
        seen = []
        for block, attend in enumerate(self.attentions):
            for message_pass in self.passes[2 * block : 2 * block + 2]:
                state = message_pass(state, edges, edge_codes)
            super_state, attention = attend(state, super_state, spokes, spoke_codes, nearest)
            seen.append(super_state)
        return dict(self.heads(super_state, attention, nodes, spokes, shape), key=ops.stack(seen, axis=1))

    def _outputs(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        found = self.locate(*(inputs[name] for name in LOCATE_INPUTS))
        places = ops.concatenate([ops.cast(inputs["frame"], "float32"), found["position"]], axis=1)
        places, certainty = ops.stop_gradient(places), ops.stop_gradient(ops.sigmoid(found["logit"]))
        keys = self.time_blocks(found.pop("key"), certainty, places, inputs["pairs"])
        return found | {"link": self.link_head(keys, places, inputs["pairs"])}

    def graphs(self) -> Graphs:
        def locate(*arrays: Tensor) -> dict[str, Tensor]:
            found = self.locate(*arrays)
            return {
                "position": found["position"],
                "key": found["key"],
                "certainty": ops.sigmoid(found["logit"]),
                "uncertainty": ops.exp(found["log_sigma"]),
            }

        given = {name: tf.TensorSpec((None, size), kind, name) for name, (size, kind) in _INPUTS.items()}
        width, heads = self.keywords["width"], self.keywords["attention_heads"]
        seen = tf.TensorSpec((None, len(self.attentions), width), name="seen")
        keys = tf.TensorSpec((None, heads, width // heads), name="keys")
        between = [tf.TensorSpec((None, 3), name="places"), given["pairs"]]
        return {
            "locate": (locate, [given[name] for name in LOCATE_INPUTS]),
            "relate": (
                lambda *arrays: {"key": self.time_blocks(*arrays)},
                [seen, tf.TensorSpec((None,), name="score"), *between],
            ),
            "link": (lambda *arrays: {"logit": self.link_head(*arrays)}, [keys, *between]),
        }

    def spec(self) -> GraphSpec:
        # A frame of nothing but detail has a node for each pixel, and a node takes kilobytes.
        return GraphSpec(
            **vars(replace(super().spec(), tile_scale=0.5)), wiring=WiringSpec(**asdict(self.wiring))
        )

    def found_in(self, clip: np.ndarray) -> Found:
        return supernodes_in(clip, self.network(), self.wiring)

    def fit(self, x: Any, y: Any = None, *, generator_kwargs: Any = None, **kwargs: Any) -> Any:
        """As `Tracker.fit`. Without a `label_function`, a pipeline's positions are read from the pipeline."""
        if isinstance(x, dt.Feature):
            x, generator_kwargs = with_labels(x, _GENERATOR | (generator_kwargs or {}))
        elif y is None:
            raise InputError(
                "this tracker learns from labels: give y, the clips' positions or the video's tracks"
            )
        return super().fit(x, y, generator_kwargs=generator_kwargs, **kwargs)

    def dataset(self, x: Any, y: Any, rng: np.random.Generator) -> Dataset:
        return replace(
            super().dataset(x, y, rng), batch=partial(graph_batch, wiring=self.wiring), batch_size=6
        )

    def losses_of(self, batch: Any) -> dict[str, Tensor]:
        found = self({name: batch[name] for name in _INPUTS})
        losses = graph_losses(
            found, batch, self.keywords["matching"], self.wiring.supernode_reach, self.relative
        )
        weights = zip(("placement", "detection", "linking"), self.keywords["loss_weights"], strict=True)
        return losses | {name: weight * losses[name] for name, weight in weights}


def _check(keywords: dict[str, Any]) -> None:
    check_keywords(
        keywords,
        choices={
            "supernode_placement": PLACEMENTS,
            "coordinates": ("relative", "absolute"),
            "matching": MATCHINGS,
        },
        least={"blocks": 0, "width": 4, "attention_heads": 1, "time_window": 1, "supernodes": 1},
    )
    if keywords["width"] % keywords["attention_heads"]:
        raise InputError("attention_heads must divide width")
    if len(keywords["loss_weights"]) != 3:
        raise InputError("loss_weights are three: of placement, detection and linking")
    if keywords["apr_error"] <= 0 or (keywords["supernode_reach"] or 1) <= 0:
        raise InputError("apr_error and supernode_reach must be above 0")
