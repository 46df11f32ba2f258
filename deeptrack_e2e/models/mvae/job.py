"""A whole training of the MVAE."""

from functools import partial
from pathlib import Path
from typing import Any

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.io.atomic import check_output
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.models.jobs import load_pipeline, train
from deeptrack_e2e.models.loading import load
from deeptrack_e2e.models.mvae.model import MVAETracker
from deeptrack_e2e.models.mvae.review import review
from deeptrack_e2e.runtime import registry
from deeptrack_e2e.simulate import mie_clips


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
    with open_video(video, **selection) as frames:
        model = load(registry.default_for(len(frames.shape)))
        finish = partial(review, source=frames, picture=picture)
        train(model, frames, output, resume, epochs or 40, finish, seed=seed)
