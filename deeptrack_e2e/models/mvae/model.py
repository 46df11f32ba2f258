"""The multi-entity variational autoencoder."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

from deeptrack_e2e._tensorflow import keras, tf
from deeptrack_e2e.data.spec import SLIM_GRAPH
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.layers.blocks import Tensor, count, gather_cells, ops, register, where_true
from deeptrack_e2e.layers.toroidal import PADDINGS
from deeptrack_e2e.models.base import Graphs, check_keywords
from deeptrack_e2e.models.mvae import synthesis
from deeptrack_e2e.models.mvae.decoders import (
    AGGREGATIONS,
    COORDINATES,
    Aggregation,
    redrawing_layers,
)
from deeptrack_e2e.models.mvae.encoder import GridEncoder, Screen
from deeptrack_e2e.models.mvae.finder import PyramidFinder
from deeptrack_e2e.models.mvae.folding import FoldTime, UnfoldTime
from deeptrack_e2e.models.mvae.losses import grid_loss, object_losses, peak_loss, screen_loss, vae_loss
from deeptrack_e2e.models.mvae.readout import CellReadout, GlimpseReadout
from deeptrack_e2e.models.mvae.sampling import Sampling
from deeptrack_e2e.models.mvae.selection import TopKL
from deeptrack_e2e.models.mvae.warmup import contrast_peaks
from deeptrack_e2e.models.points import PointTracker

ENCODERS = ("grid", "pyramid")
_BETA_RAMP_STEPS = 2000
# With labels the decoders are only kept ready for later training without them, on this share of a batch.
_RECONSTRUCTED_SHARE = 12


@register
class MVAETracker(PointTracker):
    """Finds and links objects by learning to redraw them, without labels.

    Jägenstedt (2023), section 3.2. As a Keras model it maps normalised clips (B, T, H, W, 1) to their
    reconstruction. `docs/mvae.md` describes it, and gives the keywords of the published configuration.

    Args:
        input_shape: (T, H, W, 1), or (T, D, H, W, 1) for a pyramid. Tracking takes any size.
        latent_dim: The latent dimensions of an object: its position, and then its appearance.
        beta: The weight of the KL term, which rises from 0 to this.
        combine_radius: Of cells that point within this many pixels, the strongest is kept.
        number_of_entities: The most cells of a frame that are reconstructed. It doesn't limit tracking.
        attention_heads: The heads of the attention through time.
        softmax_temperature: The factor on the attention's cosines.
        use_attention: Without it, links rest on motion and the measured size and contrast.
        time_window: How many frames the attention reaches forward and back.
        conv_layers_dimensions: A grid encoder's channels at strides 2 and 4, then of each layer at stride 8.
            A pyramid's at strides 4, 8 and any beyond.
        readout_width: The width of the network that looks again at each object. 0 leaves it out.
        readout_depth: Its residual blocks.
        decoder_width: The width of the per-object decoder.
        decoder_radius: How far a decoded object reaches, in pixels.
        decoder_coordinates: "radial", "elliptic" or "cartesian".
        aggregation: "sum" or "max".
        dream: Whether training without labels has a dream phase.
        warmup_steps: The first steps, in which peaks of contrast stand in for dreams.
        padding: "zero", or "toroidal", with which convolutions see across the edges and frames are not tiled.
        screen: Whether a `Screen` is trained too, which makes tracking a quarter faster with zero padding.
        encoder: "grid" as published, or "pyramid" as in `particles`, which needs labels to start from.
        slim: Whether a pyramid of frames also has a slim `PyramidFinder`. Only the zoo's recipe trains it.
        learning_rate: The peak rate of the optimiser.
        **kwargs: `reduction` and `diameter_range` as for `PointTracker`, and Keras's `name`.
    """

    def __init__(
        self,
        input_shape: Sequence[int | None] = (None, None, None, 1),
        latent_dim: int = 12,
        beta: float = 1e-4,
        combine_radius: float = 2.0,
        number_of_entities: int = 64,
        attention_heads: int = 1,
        softmax_temperature: float = 10.0,
        use_attention: bool = True,
        time_window: int = 2,
        conv_layers_dimensions: Sequence[int] = (16, 32, 32, 32),
        readout_width: int = 128,
        readout_depth: int = 3,
        decoder_width: int = 32,
        decoder_radius: int = 11,
        decoder_coordinates: str = "radial",
        aggregation: str = "sum",
        dream: bool = True,
        warmup_steps: int = 250,
        learning_rate: float = 4e-3,
        padding: str = "zero",
        screen: bool = False,
        encoder: str = "grid",
        slim: bool = False,
        **kwargs: Any,
    ):
        keywords = {
            name: value for name, value in locals().items() if name not in ("self", "kwargs", "__class__")
        }
        _check(keywords)
        channels = conv_layers_dimensions[1]
        self.number_of_entities = number_of_entities
        self.fold, self.unfold = FoldTime(), UnfoldTime()
        self.finder = PyramidFinder(keywords) if encoder == "pyramid" else None
        if self.finder is None:
            self.encoder = GridEncoder(latent_dim, tuple(conv_layers_dimensions), padding)
            # Without dreams nothing calibrates the KL, and the top N are taken whatever it is.
            self.selection = TopKL(combine_radius) if dream else TopKL(combine_radius, min_kl=0.0)
            self.readout = (
                GlimpseReadout(latent_dim, channels, width=readout_width, depth=readout_depth)
                if readout_width
                else CellReadout(channels)
            )
        self.sampling = Sampling(keep_all=not dream, rank=len(input_shape) - 2)
        self.attention, self.object_decoder, self.scene_decoder = redrawing_layers(keywords)
        self.aggregation = Aggregation(aggregation)
        clips = keras.Input(tuple(input_shape), name="clips")
        super().__init__(clips, self.unfold(self.explain(clips)["painted"], clips), keywords, **kwargs)
        self.screen = Screen(channels) if screen else None
        self.slim_finder = PyramidFinder(keywords, slim=True) if slim else None
        self.beta, self.dream, self.warmup_steps = beta, dream, warmup_steps
        self.dream_seeds = keras.random.SeedGenerator()
        self.residual_mean = keras.metrics.Mean("residual")

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        # Some saved files have a slim encoder without a readout. Their full layers find the same.
        return super().from_config({name: value for name, value in config.items() if name != "slim_encoder"})

    def explain(self, clips: Tensor, training: bool = False) -> dict[str, Tensor]:
        """The whole graph: `frames`, their objects as `Sampling` lists them, `patches` and `painted`."""
        frames, clip, time = self.fold(clips)
        if self.finder is None:
            features, posterior = self.encoder(frames)
            cells, votes = self.selection(posterior, limit=self.number_of_entities)
            hypotheses = self.readout(frames, features, posterior, votes, cells)
        else:
            found = self.finder(frames, clip)
            hypotheses, cells = (
                {name: found[name] for name in ("count", "mean", "log_variance")},
                found["blocks"],
            )
        objects = dict(self.sampling(hypotheses, cells, training=training))
        frame = objects["frame"]
        if self.attention is not None:
            objects["appearance"] = self.attention(
                objects["appearance"], ops.take(clip, frame), ops.take(time, frame)
            )
        patches, pixels = self.object_decoder(objects["position"], objects["appearance"])
        painted = self.scene_decoder(self.aggregation(patches, pixels, frame, frames))
        return objects | {"frames": frames, "patches": patches, "painted": painted}

    def _selected(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        hidden = self.encoder.begin(frames)
        if self.screen is None or self.encoder.padding != "zero":
            features, posterior = self.encoder.finish(hidden)
            cells, votes = self.selection(posterior)
            return features, posterior, votes, cells
        cells = where_true(self.screen(hidden) > 0)
        features, posterior = self.encoder.finish_at(hidden, cells)
        rows, votes = self.selection.among(posterior, cells, ops.shape(hidden)[:3])
        features, posterior, cells = (ops.take(part, rows, axis=0) for part in (features, posterior, cells))
        return features, posterior, votes, cells

    def graphs(self) -> Graphs:
        graphs = super().graphs()
        if self.slim_finder is not None:
            graphs[SLIM_GRAPH] = partial(self.detect, finder=self.slim_finder), graphs["detect"][1][:2]
        return graphs

    def detect(
        self, frames: Tensor, *given: Tensor, finder: PyramidFinder | None = None
    ) -> dict[str, Tensor]:
        if self.finder is None:
            features, posterior, votes, cells = self._selected(frames)
            hypotheses = self.readout(frames, features, posterior, votes, cells)
            found = {"frame": cells[:, 0]}
        else:
            finder = finder or self.finder
            hypotheses = finder.read(finder.clues(frames, *given[1:]), given[0])
            found = {name: hypotheses[name] for name in ("frame", "evidence")}
        mean, profile, rank = hypotheses["mean"], hypotheses["profile"], self.rank
        found |= {
            "count": ops.softmax(hypotheses["count"]),
            "position": mean[:, :, :rank],
            "uncertainty": ops.exp(ops.mean(hypotheses["log_variance"][:, :, rank - 2 : rank], axis=-1) / 2),
            "size": ops.exp(profile[:, :, 0]),
            "contrast": ops.exp(profile[:, :, 1]),
            "polarity": ops.tanh(profile[:, :, 2]),
        }
        if self.attention is not None:
            keys = self.attention.keys(ops.reshape(mean[:, :, rank:], (-1, self.attention.dimensions)))
            found["key"] = ops.reshape(keys, (-1, mean.shape[1], keys.shape[-1]))
        return found

    def _detection_losses(self, frames: Tensor, objects: Tensor, length: Tensor) -> dict[str, Tensor]:
        """Those on frames, in clips of this length, whose objects (F, K, rank + 2) are known."""
        if self.finder is not None:
            found = self.finder(
                frames, ops.arange(ops.shape(frames)[0], dtype="int32") // length, unaided_every=7
            )
            losses = {"grid": peak_loss(found["logits"], objects)}
            return losses | object_losses(found, objects, length, self.attention)
        hidden = self.encoder.begin(frames)
        features, posterior = self.encoder.finish(hidden)
        cells, votes = self.selection(posterior)
        vote = gather_cells(votes, cells)
        found = self.readout(frames, features, posterior, votes, cells)
        found |= {"frame": cells[:, 0], "centre": vote[:, :2], "weight": ops.sign(vote[:, 2])}
        losses = {"grid": grid_loss(posterior, objects, ops.shape(frames)[1:3])}
        if self.screen is not None:
            losses["screen"] = (
                0.02
                * screen_loss(self.screen(hidden), posterior, votes)
                / count(ops.isfinite(objects[..., 0]))
            )
        return losses | object_losses(found, objects, length, self.attention)

    def losses_of(self, batch: Any) -> dict[str, Tensor]:
        clips, objects, _ = keras.utils.unpack_x_y_sample_weight(batch)
        supervised = objects is not None
        redrawn = clips[: 1 + ops.shape(clips)[0] // _RECONSTRUCTED_SHARE] if supervised else clips
        real = self.explain(redrawn, training=True)
        beta = self.beta * ops.minimum(1.0, self.steps_trained / _BETA_RAMP_STEPS)
        reconstruction, residual = vae_loss(real["frames"], real["painted"], real["kl"], beta)
        self.residual_mean.update_state(residual)
        losses = {"vae": reconstruction}
        if supervised:
            frames = self.fold(clips)[0]
            labels = ops.reshape(objects, (ops.shape(frames)[0], -1, objects.shape[-1]))
            taught = self._detection_losses(frames, labels, ops.shape(clips)[1])
            if self.dream:
                # Labels that are positions alone leave size and contrast to the dream.
                unknown = ~ops.any(ops.isfinite(objects[..., -2]))
                taught["profile"] += tf.cond(
                    unknown, lambda: self._dream_losses(real)["profile"], lambda: 0.0
                )
            losses |= taught
        elif self.dream:
            losses |= self._dream_losses(real)
        return losses

    def _dream_losses(self, real: dict[str, Tensor]) -> dict[str, Tensor]:
        real = keras.tree.map_structure(ops.stop_gradient, real)

        def dreamt() -> tuple[Tensor, Tensor, int]:
            return *synthesis.SyntheticClips(self, self.dream_seeds)(real), synthesis.LENGTH

        def guessed() -> tuple[Tensor, Tensor, int]:
            return real["frames"], contrast_peaks(real["frames"]), 1

        labelled = (
            tf.cond(self.steps_trained < self.warmup_steps, guessed, dreamt) if self.rank == 2 else dreamt()
        )
        return self._detection_losses(*map(ops.stop_gradient, labelled))


def _check(keywords: dict[str, Any]) -> None:
    check_keywords(
        keywords,
        choices={
            "decoder_coordinates": COORDINATES,
            "aggregation": AGGREGATIONS,
            "padding": PADDINGS,
            "encoder": ENCODERS,
        },
        least={"latent_dim": 5, "number_of_entities": 1, "attention_heads": 1, "time_window": 1},
    )
    shape, is_pyramid = tuple(keywords["input_shape"]), keywords["encoder"] == "pyramid"
    if not 4 <= len(shape) <= 4 + is_pyramid or shape[-1] != 1:
        raise InputError(f"input_shape must be (T, H, W, 1), or (T, D, H, W, 1) for a pyramid; got {shape}")
    if keywords["slim"] and not (is_pyramid and len(shape) == 4):
        raise InputError("slim is for a pyramid of frames")
    if len(keywords["conv_layers_dimensions"]) < 3 - is_pyramid:
        raise InputError(f"conv_layers_dimensions needs at least {'two' if is_pyramid else 'three'} widths")
