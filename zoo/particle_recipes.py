"""How the zoo's models of particles are trained: from scratch, with known positions, in a few courses."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.models.loading import load
from deeptrack_e2e.models.mvae.model import MVAETracker
from deeptrack_e2e.zoo.particle_samples import batch_of
from deeptrack_e2e.zoo.particle_training import Course, Trainer, taught, weights_of

_SHARED: dict[str, Any] = {
    "encoder": "pyramid",
    "latent_dim": 12,
    "beta": 1e-4,
    "readout_width": 192,
    "readout_depth": 4,
    "use_attention": True,
    "attention_heads": 1,
    "softmax_temperature": 10.0,
    "time_window": 2,
    "decoder_width": 32,
    "decoder_coordinates": "elliptic",
    "padding": "zero",
    "reduction": None,
}
KEYWORDS: dict[str, dict[str, Any]] = {
    "particles": _SHARED
    | {"input_shape": (None, None, None, 1), "conv_layers_dimensions": (32, 32, 48), "decoder_radius": 11},
    "particles-3d": _SHARED
    | {
        "input_shape": (None, None, None, None, 1),
        "conv_layers_dimensions": (32, 48),
        "decoder_radius": 6,
    },
}
_HARD = {"any": 0.54, "crowd": 0.29, "stray": 0.12, "rods": 0.05}
_WITH_OVALS = {"any": 0.43, "crowd": 0.26, "ovals": 0.18, "stray": 0.09, "rods": 0.04}
_WITH_FOCI = {
    "any": 0.3,
    "crowd": 0.13,
    "ovals": 0.13,
    "foci": 0.14,
    "varied": 0.11,
    "edges": 0.06,
    "stray": 0.07,
    "rods": 0.06,
}
_EVERY_THEME = {
    "any": 0.22,
    "varied": 0.16,
    "crowd": 0.11,
    "rings": 0.11,
    "ovals": 0.1,
    "mottled": 0.07,
    "foci": 0.06,
    "stray": 0.05,
    "spheres": 0.04,
    "edges": 0.04,
    "rods": 0.04,
}
_WITH_RIMS = {
    "any": 0.2,
    "rough": 0.14,
    "dividing": 0.09,
    "rods": 0.03,
    "stray": 0.11,
    "rough and mottled": 0.09,
    "ovals": 0.09,
    "crowd": 0.08,
    "varied": 0.07,
    "rings": 0.05,
    "edges": 0.03,
    "spheres": 0.02,
}
_WITH_SPHERES = {
    "any": 0.24,
    "crowd": 0.22,
    "spheres": 0.2,
    "ovals": 0.15,
    "foci": 0.06,
    "edges": 0.05,
    "stray": 0.04,
    "varied": 0.04,
}
_CUT = {"any, cut": 0.45, "clear, cut": 0.3, "rings, cut": 0.1, "ovals, cut": 0.08, "mottled, cut": 0.07}
_CLEAR_CROWDS = {"clear": 0.35, "crowd": 0.35, "varied": 0.1, "any": 0.12, "edges": 0.08}
_IMAGES = partial(Course, shape=(128, 128), batch_size=20, uses=10, kept=200)
_VOLUMES = partial(Course, shape=(24, 48, 48), batch_size=12, uses=8, kept=200)
COURSES = {
    "particles": (
        _IMAGES(epochs=85, learning_rate=3e-3, fall=0, seed=0),
        _IMAGES(epochs=142, learning_rate=2.6e-3, fall=142 / 185, seed=1, themes=_HARD),
        _IMAGES(epochs=48, learning_rate=8e-4, fall=1, seed=2, themes=_WITH_OVALS),
        _IMAGES(epochs=21, learning_rate=6e-4, fall=1, seed=3, themes=_WITH_FOCI, uses=6),
        _IMAGES(epochs=70, learning_rate=9e-4, fall=1, seed=5, themes=_EVERY_THEME, change=0.5),
        _IMAGES(epochs=22, learning_rate=4e-4, fall=1, seed=6, themes=_WITH_RIMS, uses=6),
        _IMAGES(
            shape=(80, 80), epochs=18, learning_rate=4e-3, fall=1, seed=8, themes=_CUT, edges=True, change=0.5
        ),
        _IMAGES(epochs=75, learning_rate=5e-3, fall=1, seed=7, themes=_CLEAR_CROWDS, slim=True, uses=15),
    ),
    "particles-3d": (
        _VOLUMES(epochs=35, learning_rate=3e-3, fall=0, seed=0),
        _VOLUMES(epochs=130, learning_rate=2.8e-3, fall=1, seed=1, themes=_HARD),
        _VOLUMES(epochs=40, learning_rate=1e-3, fall=1, seed=2, themes=_WITH_OVALS),
        _VOLUMES(epochs=36, learning_rate=7e-4, fall=1, seed=3, themes=_WITH_SPHERES),
    ),
}
_DIAMETERS = {"particles": (2.0, 22.0), "particles-3d": (2.0, 13.0)}


def particles(output: Path, resume: bool, stills: Path) -> None:
    """The model of images. The real beads are in the folder spots beside the stills."""
    _recipe("particles", output, resume, stills.parent)


def volumes(output: Path, resume: bool) -> None:
    """The model of volumes, from simulations alone."""
    _recipe("particles-3d", output, resume, None)


def _recipe(name: str, output: Path, resume: bool, data: Path | None) -> None:
    """Each course leaves a model, from which the next one starts."""
    earlier: list[Any] = []
    for number, course in enumerate(courses := COURSES[name], 1):
        result = output if number == len(courses) else output.with_suffix(f".{number}.keras")
        checkpoint = result.with_suffix(".weights.h5")
        if resume and result.exists():
            earlier = weights_of(load(result))
            continue
        if checkpoint.exists() and not resume:
            raise InputError(f"{checkpoint} holds an unfinished training; add --resume, or delete it")
        keywords: dict[str, Any] = KEYWORDS[name] | {"slim": course.slim}
        keras.utils.set_random_seed(0)
        model, trainer = MVAETracker(**keywords, diameter_range=_DIAMETERS[name]), Trainer(keywords)
        # Layers that the last course lacked start afresh.
        _assign(trainer, earlier + weights_of(model)[len(earlier) :])
        batches = partial(
            batch_of,
            seed=course.seed,
            shape=course.shape,
            size=course.batch_size,
            themes=course.themes,
            data=data,
        )
        before = [weight.numpy() for weight in weights_of(trainer)]
        pairs = zip(before, taught(trainer, course, batches, checkpoint), strict=True)
        _assign(model, [(1 - course.change) * old + course.change * new for old, new in pairs])
        model.steps_trained.assign(sum(each.steps for each in courses[:number]))
        model.save(result)
        checkpoint.unlink()
        earlier = weights_of(model)


def _assign(model: Any, values: Sequence[Any]) -> None:
    for weight, value in zip(weights_of(model), values, strict=True):
        weight.assign(value)
