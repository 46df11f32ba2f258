"""The graph network as a Keras model, and `gnn-mie` from video to tracks."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile

from deeptrack_e2e import InputError, load, track
from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.errors import RangeWarning
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.metrics import gated_metrics
from deeptrack_e2e.models import GNNTracker
from deeptrack_e2e.runtime import tiles
from deeptrack_e2e.simulate import SpotVideo, mie_clips
from deeptrack_e2e.simulate.spots import tracks_of
from deeptrack_e2e.training.known_tracks import read_known
from deeptrack_e2e.zoo.scoring import on_mie


@pytest.fixture(scope="module")
def spheres():
    np.random.seed(3)
    frames, positions = mie_clips("fixed", 6, with_positions=True).update()()
    return np.array(frames), tracks_of(np.array(positions))


def test_gnn_mie_places_and_links_and_its_link_head_links_alone():
    fixed, _ = on_mie("gnn-mie", clips=20).values()
    assert fixed["detection_f1"] > 0.975
    assert fixed["error"] < 0.139
    assert fixed["link_f1"] > 0.95
    assert fixed["attention_link_f1"] > 0.8


def test_the_export_tracks_as_the_keras_model_does_and_fresh_weights_do_not(spheres):
    video, truth = spheres
    model, exported = load("gnn-mie"), track(video, "gnn-mie")
    assert gated_metrics(exported, truth)["detection_f1"] == 1
    pd.testing.assert_frame_equal(model.track(video).to_dataframe(), exported.to_dataframe(), atol=0.011)
    assert list(exported.columns) == list(track(video).columns)
    keras.utils.set_random_seed(0)
    model.set_weights(GNNTracker.from_config(model.get_config()).get_weights())
    points = model.predict_and_detect(video)
    hits = sum(
        (np.linalg.norm(found[:, None] - rows[["y", "x"]].to_numpy(), axis=-1) < 0.2).any(axis=0).sum()
        for found, (_, rows) in zip(points, truth.to_dataframe().groupby("frame"), strict=True)
    )
    assert 2 * hits / (sum(map(len, points)) + len(truth)) < 0.3


def test_tiled_results_equal_whole_ones(spheres, monkeypatch):
    video = np.tile(spheres[0][:3], (1, 4, 5, 1))
    whole = track(video, "gnn-mie").to_dataframe()
    monkeypatch.setattr(tiles, "TILE", 200)
    tiled = track(video, "gnn-mie").to_dataframe()
    assert len(whole) >= 120
    pd.testing.assert_frame_equal(tiled.iloc[:, :4], whole.iloc[:, :4], rtol=0, atol=0.011)


@pytest.mark.parametrize("noise", [0, 1])
def test_empty_frames_have_no_objects(noise):
    with pytest.warns(RangeWarning, match="no objects"):
        assert not len(track(np.random.default_rng(0).normal(9, noise, (3, 40, 50)), "gnn-mie"))


def test_the_apr_can_be_overridden_and_only_for_a_graph_network(spheres):
    usual, coarse = (track(spheres[0], "gnn-mie", apr_error=error) for error in (None, 9))
    assert (usual.settings["apr_error"], coarse.settings["apr_error"]) == (4, 9)
    assert not np.array_equal(usual.columns["y"], coarse.columns["y"])
    with pytest.raises(InputError, match="--apr-error doesn't apply"):
        track(spheres[0], apr_error=9)


def test_it_learns_from_a_video_and_its_table_and_reloads(tmp_path):
    def spots(seed):
        return SpotVideo(12, (96, 96), 10, contrast=-25, seed=seed).resolve()

    keras.utils.set_random_seed(0)
    model, (video, truth), (other, expected) = GNNTracker(blocks=0, learning_rate=1e-2), spots(0), spots(1)
    model.fit(video, truth.to_dataframe(), epochs=25, verbose=False)
    model.save(tmp_path / "mine.keras")
    scores = gated_metrics(load(tmp_path / "mine.keras").track(other), expected)
    assert scores["link_f1"] > 0.9
    assert scores["error"] < 0.3


def test_the_published_configuration_trains_on_a_pipeline_without_labels():
    keras.utils.set_random_seed(0)
    model = GNNTracker(
        blocks=1,
        width=16,
        supernodes=6,
        supernode_placement="random",
        supernode_reach=None,
        coordinates="absolute",
        matching="nearest",
    )
    pool = {"min_data_size": 8, "max_epochs_per_sample": 100}
    history = model.fit(
        mie_clips(image_size=32), epochs=5, batch_size=2, generator_kwargs=pool, verbose=False
    )
    assert history.history["loss"][-1] < 0.8 * history.history["loss"][0]


def test_known_tracks_follow_the_selection_and_skip_frames_without_rows():
    frames = [0, 2, 4, 5, 6, 10, 12, 14, 18]
    table = pd.DataFrame({"frame": frames, "particle": 7, "y": 20.5, "x": 30.0})
    pixels = np.arange(20)[:, None, None] * np.ones((40, 50))
    with open_video(pixels, frames=slice(2, None, 2)) as video:
        runs, tracks = read_known(video, table)
        assert [run[:, 0, 0].tolist() for run in runs] == [[2, 4, 6], [10, 12, 14]]
        assert tracks[1].columns["frame"].tolist() == [0, 1, 2]
        with pytest.raises(InputError, match="outside the frames"):
            read_known(video, table.assign(x=300))
        with pytest.raises(InputError, match="two successive frames"):
            read_known(video, table[:2])


def test_train_gnn_fine_tunes_on_a_table(spheres, run):
    tifffile.imwrite("video.tif", spheres[0][..., 0].astype("float32"))
    spheres[1].to_dataframe().to_csv("known.csv", index=False)
    assert "--labels" in run("train", "gnn", "--data", "video.tif").stderr
    assert run("train", "gnn", "--data", "video.tif", "--labels", "known.csv", "--epochs", 1).exit_code == 0
    assert run("predict", "video.tif", "--model", "model.keras").exit_code == 0
    assert gated_metrics(pd.read_csv("video.tracks.csv"), spheres[1])["detection_f1"] > 0.95


def test_gnn_mie_tracks_without_tensorflow(spheres, tmp_path):
    tifffile.imwrite(tmp_path / "v.tif", spheres[0][..., 0].astype("float32"))
    hidden = "import sys; sys.modules.update(dict.fromkeys(['tensorflow', 'keras', 'spektral']))"
    program = f"{hidden}; from deeptrack_e2e.cli.main import main; main()"
    command = [sys.executable, "-c", program, "predict", "v.tif", "--model", "gnn-mie"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert gated_metrics(pd.read_csv(tmp_path / "v.tracks.csv"), spheres[1])["detection_f1"] == 1


@pytest.mark.parametrize(
    "keywords",
    [
        {"attention_heads": 5},
        {"matching": "greedy"},
        {"loss_weights": (1, 1)},
        {"supernodes": 0},
        {"blok": 1},
    ],
)
def test_wrong_keywords_are_refused(keywords):
    with pytest.raises((InputError, TypeError), match=next(iter(keywords))):
        GNNTracker(**keywords)
