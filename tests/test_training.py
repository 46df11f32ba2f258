import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

from deeptrack_e2e import InputError, load, track
from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.models import MVAETracker
from deeptrack_e2e.models.mvae.review import review
from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.training.callbacks import Progress
from deeptrack_e2e.training.samples import prepare

PIPELINE = """
import deeptrack as dt
import numpy as np

spot = dt.PointParticle(position=lambda: np.random.uniform(4, 20, 2), intensity=100)
clips = dt.Fluorescence(output_region=(0, 0, 24, 24))(spot) >> dt.Gaussian(sigma=0.1)
"""


def test_fit_raises_a_pipelines_mistake_as_itself():
    with pytest.raises(InputError, match=r"a clip must be .* shape \(3,\)"):
        MVAETracker().fit(dt.Value([1, 2, 3]), verbose=False)


def test_ctrl_c_keeps_the_work_and_resume_finishes_it(run, monkeypatch):
    Path("mine.py").write_text(PIPELINE)
    command = ("train", "mvae", "--pipeline", "mine.py:clips", "--epochs", 3)
    with monkeypatch.context() as patched:
        patched.setattr(
            Progress,
            "on_train_batch_end",
            lambda self, step, logs: (
                int(self.model.steps_trained) == 15 and signal.raise_signal(signal.SIGINT)
            ),
        )
        assert run(*command).exit_code == 1
    assert not Path("model.keras").exists()
    assert int(load("model.checkpoint.keras").steps_trained) == 15
    assert "add --resume" in run(*command).stderr
    assert run(*command, "--resume").exit_code == 0
    assert int(load("model.keras").steps_trained) == 35
    assert not Path("model.checkpoint.keras").exists()


def test_training_on_a_video_gives_a_model_that_redraws_it_better_and_tracks_it(run, clip):
    tifffile.imwrite("clip.tif", clip)
    assert run("train", "mvae", "--data", "clip.tif", "--epochs", 3, "-o", "mine.keras").exit_code == 0
    model, frames = load("mine.keras"), prepare(clip)[0][None]
    before, after = (np.square(tracker(frames) - frames).mean() for tracker in (load("particles"), model))
    assert after < 0.99 * before
    assert model.diameter_range[0] < 4.8 < model.diameter_range[1]
    assert model.track(clip).summary().points.tolist() == [12, 12, 12]


def test_a_training_that_went_wrong_is_undone(clip, tmp_path):
    np.save(tmp_path / "clip.npy", clip)
    model, rng = load("particles"), np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign_add(rng.normal(0, 0.3, weight.shape))
    review(model, tmp_path / "clip.npy", tmp_path / "seen.png")
    ours, default = (track(clip, tracker).to_dataframe() for tracker in (model, "particles"))
    pd.testing.assert_frame_equal(ours, default, atol=0.011)
    assert (tmp_path / "seen.png").read_bytes().startswith(b"\x89PNG")


def test_with_positions_as_labels_it_learns_sizes_too(draw):
    keras.utils.set_random_seed(0)
    positions = np.random.default_rng(0).uniform(2, 22, (200, 2, 1, 2))
    clips = np.array([draw(places, (24, 24), seed=seed) for seed, places in enumerate(positions)])
    model = MVAETracker(readout_width=32, readout_depth=1, warmup_steps=50)
    model.fit(clips[..., None], positions, epochs=20, verbose=False)
    found = model.track(draw([[[9.3, 14.6]]] * 5, (24, 24), seed=1000)).to_dataframe().median()
    assert (found.y, found.x) == pytest.approx((9.3, 14.6), abs=0.3)
    assert found.diameter == pytest.approx(4.8, rel=0.25)
