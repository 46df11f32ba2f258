"""A whole training of the graph network."""

from pathlib import Path
from typing import Any

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.io.video import flat, open_video
from deeptrack_e2e.models.gnn.model import GNNTracker
from deeptrack_e2e.models.jobs import load_pipeline, train
from deeptrack_e2e.models.loading import load
from deeptrack_e2e.simulate import mie_clips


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
        train(GNNTracker(), source, output, resume, epochs or 300, seed=seed)
        return
    with flat(open_video(video, **selection)) as frames:
        train(load("gnn-mie"), frames, output, resume, epochs or 100, y=tracks, seed=seed)
