"""Whole trainings, from a choice of data to a saved model, with checkpoints on the way."""

import logging
import runpy
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from deeptrack_e2e import zoo
from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.atomic import check_output
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.models import GNNTracker, MVAETracker
from deeptrack_e2e.models.base import STEPS_PER_EPOCH, Tracker
from deeptrack_e2e.models.loading import load
from deeptrack_e2e.simulate import mie_clips
from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.training.callbacks import Checkpoint
from deeptrack_e2e.training.review import review

log = logging.getLogger("deeptrack_e2e")
_ADAPTING_RATE = 1e-3


def train_mvae(
    output: Path,
    video: Path | None = None,
    pipeline: str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    resume: bool = False,
    **selection: Any,
) -> None:
    """Adapt the default model to a video, or train a new one on `FILE.py:NAME` or on the Mie spheres."""
    keras.utils.set_random_seed(seed)
    if not video:
        source = load_pipeline(pipeline) if pipeline else mie_clips()
        train(MVAETracker(), source, output, resume, epochs or 500, seed=seed)
        return
    picture = output.with_suffix(".learned.png")
    check_output(picture, [video])
    model = load(zoo.DEFAULT)
    model.optimizer.learning_rate = _ADAPTING_RATE
    with open_video(video, **selection) as frames:
        finish = partial(review, source=frames, picture=picture)
        train(model, frames, output, resume, epochs or 50, finish, seed=seed, batch_size=6)


def train_gnn(
    output: Path,
    video: Path | None = None,
    tracks: Path | None = None,
    pipeline: str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    resume: bool = False,
    **selection: Any,
) -> None:
    """Teach `gnn-mie` a video's tracks, or train a new model on `FILE.py:NAME` or on the Mie spheres."""
    keras.utils.set_random_seed(seed)
    if not video:
        source = load_pipeline(pipeline) if pipeline else mie_clips()
        train(GNNTracker(), source, output, resume, epochs or 500, seed=seed)
        return
    with open_video(video, **selection) as frames:
        train(load("gnn-mie"), frames, output, resume, epochs or 150, y=tracks, seed=seed)


def train(
    model: Tracker,
    source: Any,
    output: Path,
    resume: bool,
    epochs: int,
    finish: Callable[[Any], None] | None = None,
    **fitting: Any,
) -> None:
    """Fit a model, or the checkpoint that takes its place, `finish` it, and save it without its optimiser."""
    checkpoint = checkpoint_of(output)
    if resume and not checkpoint.exists():
        raise InputError(f"there is no {checkpoint} to resume from")
    if not resume and checkpoint.exists():
        raise InputError(
            f"{checkpoint} holds an unfinished training; add --resume, or delete it to start again"
        )
    if resume:
        model = load(checkpoint)
    done = int(model.optimizer.iterations) // STEPS_PER_EPOCH
    with _stopping_on_interrupt(model):
        model.fit(source, epochs=epochs, initial_epoch=done, callbacks=[Checkpoint(checkpoint)], **fitting)
    if model.stop_training:
        log.info("Stopped. %s holds the work so far; add --resume to go on.", checkpoint)
        raise KeyboardInterrupt
    if finish:
        finish(model)
    model.compile()
    model.save(output)
    checkpoint.unlink(missing_ok=True)
    log.info("Wrote %s", output)


def checkpoint_of(output: Path) -> Path:
    """Where the unfinished training of a model is kept."""
    return output.with_suffix(".checkpoint.keras")


def load_pipeline(address: str) -> Any:
    """Run the user's file, and take from it a DeepTrack feature, or a function that returns one."""
    file, _, name = address.rpartition(":")
    if not Path(file).is_file():
        raise InputError(f"a pipeline is given as FILE.py:NAME, and there is no file {file or name}")
    sys.path.insert(0, str(Path(file).resolve().parent))
    try:
        pipeline = runpy.run_path(file).get(name)
        if callable(pipeline) and not isinstance(pipeline, dt.Feature):
            pipeline = pipeline()
        if isinstance(pipeline, dt.Feature):
            # Most mistakes show in the first sample.
            pipeline.update()()
    except Exception as error:
        raise InputError(f"{file} failed: {error!r}") from error
    if not isinstance(pipeline, dt.Feature):
        raise InputError(f"{file} has no DeepTrack feature named {name}")
    return pipeline


@contextmanager
def _stopping_on_interrupt(model: Tracker) -> Iterator[None]:
    """The first Ctrl-C ends training after the current step, so that it is saved. A second is obeyed."""

    def stop(*_: object) -> None:
        model.stop_training = True
        signal.signal(signal.SIGINT, usual)

    usual = signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
