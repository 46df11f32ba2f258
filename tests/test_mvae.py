import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from deeptrack_e2e import InputError, layers, load, track
from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.models import MVAETracker
from deeptrack_e2e.models.mvae import finder
from deeptrack_e2e.training.samples import prepare

PUBLISHED = {
    "beta": 0,
    "combine_radius": 3,
    "number_of_entities": 10,
    "softmax_temperature": 1,
    "readout_width": 0,
    "decoder_coordinates": "cartesian",
    "aggregation": "max",
    "dream": False,
}


@pytest.fixture(scope="module")
def trained():
    return load("mvae-mie")


def test_it_is_a_compiled_functional_graph_of_our_layers():
    model = MVAETracker()
    kinds = {type(layer).__name__ for layer in model.layers}
    assert {"GridEncoder", "TopKL", "TimeAttention", "ObjectDecoder", "SceneDecoder"} <= kinds
    assert all(type(layer).__module__.startswith("deeptrack_e2e.") for layer in model.layers[1:])
    assert isinstance(model.encoder, layers.GridEncoder)
    assert model.compiled
    assert model.output_shape == model.input_shape == (None, None, None, None, 1)


def test_it_redraws_clips_of_any_size(trained, draw, paths):
    clip, _ = prepare(draw(paths[:5], (45, 61), width=1.2, contrast=80))
    painted = trained.predict(clip[None], verbose=0)[0]
    assert painted.shape == clip.shape
    assert np.square(painted - clip).sum() < 0.2 * np.square(clip).sum()


@pytest.mark.parametrize(
    "keywords", [PUBLISHED, {"use_attention": False}, {"attention_heads": 2, "latent_dim": 8}]
)
def test_every_configuration_trains_and_reloads(keywords, clip, tmp_path):
    keras.utils.set_random_seed(0)
    model = MVAETracker(**keywords)
    clips = clip.reshape(4, 3, *clip.shape[1:], 1)
    losses = model.fit(clips, epochs=6, batch_size=2, verbose=False).history["loss"]
    assert losses[-1] < losses[0]
    model.save(tmp_path / "a.keras")
    again = load(tmp_path / "a.keras")
    assert keywords.items() <= again.get_config().items()
    normalised = prepare(clip[:3])[0][None]
    np.testing.assert_array_equal(again(normalised), model(normalised))


def test_moving_an_object_in_other_frames_leaves_its_position_here(draw, monkeypatch):
    model = load("particles")
    # A video has one population, whereas each clip of a training has its own.
    monkeypatch.setattr(finder, "UNSURE_POPULATION", 1e12)

    def explained(shift):
        video = draw([[[20 + shift, 30]], [[20.3, 30.6]], [[21, 31 - shift]]], width=1.2, contrast=80) - 100
        objects = model.explain(video[None, ..., None].astype("float32"))
        return [objects[name].numpy()[objects["frame"] == 1] for name in ("position", "appearance")]

    (position, appearance), (moved_position, moved_appearance) = explained(0), explained(2.4)
    np.testing.assert_allclose(position, [[20.3, 30.6]], atol=0.2)
    np.testing.assert_allclose(moved_position, position, atol=1e-5)
    assert np.abs(moved_appearance - appearance).max() > 1e-4


def test_the_number_of_entities_limits_reconstruction_and_not_tracking(trained, draw):
    model = MVAETracker.from_config(trained.get_config() | {"number_of_entities": 2})
    model.set_weights(trained.get_weights())
    video = draw(np.tile(np.indices((4, 5)).reshape(2, -1).T * 14.1 + 9, (3, 1, 1)), (64, 80), 1.2, 80)
    assert np.bincount(model.explain(prepare(video)[0][None])["frame"]).tolist() == [2, 2, 2]
    assert model.track(video).count == 20


def test_a_saved_model_tracks_alike_in_a_new_process_and_is_exported_once(trained, clip, tmp_path):
    trained.save(tmp_path / "mine.keras")
    np.save(tmp_path / "clip.npy", clip)
    script = (
        "import sys, deeptrack_e2e as e; e.track('clip.npy', 'mine.keras').save('a.csv');"
        "print('tensorflow' in sys.modules)"
    )
    runs = [
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True) for _ in range(2)
    ]
    assert [(done.stdout.strip(), done.stderr) for done in runs] == [(b"True", b""), (b"False", b"")]
    expected = trained.track(clip).to_dataframe()
    assert len(expected) == 36
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "a.csv"), expected, check_dtype=False, atol=0.011)


def test_a_foreign_keras_model_is_refused(clip, tmp_path):
    keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)]).save(tmp_path / "a.keras")
    with pytest.raises(InputError, match="not one of this package's trackers"):
        track(clip, tmp_path / "a.keras")


def test_mistaken_keywords_are_refused():
    with pytest.raises(InputError, match="aggregation must be one of"):
        MVAETracker(aggregation="mean")
    with pytest.raises(TypeError, match="latent_dims"):
        MVAETracker(latent_dims=8)
