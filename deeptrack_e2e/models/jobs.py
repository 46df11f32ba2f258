"""From a model and its data to a saved file, with checkpoints on the way."""

import logging
import runpy
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.models.base import STEPS_PER_EPOCH, Tracker
from deeptrack_e2e.models.loading import load
from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.training.callbacks import Checkpoint

log = logging.getLogger("deeptrack_e2e")


def train(
    model: Tracker,
    source: Any,
    output: Path,
    resume: bool,
    epochs: int,
    finish: Callable[[Any], None] | None = None,
    callbacks: Sequence[Any] = (),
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
    listeners = [*callbacks, Checkpoint(checkpoint)]
    with _stopping_on_interrupt(model):
        model.fit(source, epochs=epochs, initial_epoch=done, callbacks=listeners, **fitting)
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
