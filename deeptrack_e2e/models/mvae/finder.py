"""From frames to the candidates in them, as the zoo's MVAE finds them."""

from typing import Any

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.data.spec import TRAITS, UNSURE_POPULATION
from deeptrack_e2e.layers.blocks import Tensor, ops, padded_to, register
from deeptrack_e2e.models.mvae.context_readout import ContextReadout
from deeptrack_e2e.models.mvae.pyramid import Peaks, PyramidEncoder, SlimEncoder


@register
class PyramidFinder(keras.layers.Layer):
    """A `PyramidEncoder`, its `Peaks` and a `ContextReadout`, which reads twice: once for the population.

    Input: frames (F, [D,] H, W, 1), their `clip` (F,), in order, and perhaps their `context`. In training,
        one clip in `unaided_every` is read as if its population were unknown.
    Output: the readout's hypotheses for M candidates, with each one's `frame`, `centre` and `weight`;
        and the encoder's `logits`.

    Args:
        keywords: Those of an `MVAETracker`.
        slim: Whether it is the small one, for clear spots in frames.
    """

    def __init__(self, keywords: dict[str, Any], slim: bool = False, **kwargs: Any):
        super().__init__(**kwargs)
        rank, widths = len(keywords["input_shape"]) - 2, tuple(keywords["conv_layers_dimensions"])
        latent, padding = keywords["latent_dim"], keywords["padding"]
        if slim:
            self.encoder, self.selection = SlimEncoder(padding), Peaks(least=-3.0)
            self.readout = ContextReadout(latent, width=128, depth=3, slim=True)
        else:
            sizes = keywords["readout_width"], keywords["readout_depth"]
            self.encoder, self.selection = PyramidEncoder(widths, rank, padding), Peaks()
            self.readout = ContextReadout(latent, widths[1], *sizes, rank)
        self.built = True

    def call(self, frames: Tensor, clip: Tensor, context: Tensor = None, unaided_every: int = 0) -> dict:
        clues = self.clues(frames, context)
        unaided = self.read(clues, ops.zeros((1, TRAITS + 1)))
        owner = ops.take(clip, clues["frame"])
        sums = ops.segment_sum(unaided["evidence"], owner, ops.shape(clip)[0])
        population = ops.take(sums / (sums[:, -1:] + UNSURE_POPULATION), owner, axis=0)
        if unaided_every:
            population *= ops.cast(owner % unaided_every > 0, "float32")[:, None]
        return self.read(clues, population) | {name: clues[name] for name in ("logits", "blocks")}

    def compute_output_spec(self, frames: Tensor, clip: Tensor, **_: Any) -> dict:
        """Keras pairs these with the real outputs by their order, so none may be left out."""
        latent, rank = (3, self.readout.latent_dim), self.encoder.rank
        shapes: dict[str, tuple] = {
            "count": (3,),
            "mean": latent,
            "log_variance": latent,
            "profile": (3, 3),
            "weight": (),
        }
        shapes |= {"evidence": (TRAITS + 1,), "centre": (rank,), "logits": (*[None] * rank, 1)}
        found = {name: keras.KerasTensor((None, *shape)) for name, shape in shapes.items()}
        indices = {"frame": (None,), "blocks": (None, 1 + rank)}
        return found | {name: keras.KerasTensor(shape, "int32") for name, shape in indices.items()}

    def clues(self, frames: Tensor, context: Tensor = None) -> dict[str, Tensor]:
        """What doesn't depend on the population."""
        encoder = self.encoder
        frames = padded_to(frames, encoder.multiple, encoder.padding, encoder.rank)
        if self.readout.sees_context:
            halved = ops.zeros_like(frames[:, ::2, ::2]) if context is None else context
            context = padded_to(halved, encoder.multiple // 2, encoder.padding)
        features, logits = encoder(frames, context)
        blocks, strength = self.selection(logits)
        clues = self.readout.clues(frames, context, features, strength, blocks)
        return clues | {"frame": blocks[:, 0], "blocks": blocks, "logits": logits}

    def read(self, clues: dict[str, Tensor], population: Tensor) -> dict[str, Tensor]:
        """The hypotheses, and each one's `evidence` on the population: its traits and 1, times a weight."""
        found = self.readout(clues, population)
        sure = ops.stop_gradient(ops.square(ops.square(1 - ops.softmax(found["count"])[:, :1])))
        found["evidence"] = ops.concatenate([sure * found.pop("traits"), sure], axis=1)
        return found | {
            "frame": clues["frame"],
            "centre": clues["centre"],
            "weight": ops.ones_like(sure[:, 0]),
        }
