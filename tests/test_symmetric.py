"""The time-symmetric tracker as a Keras model: training, saving, export, and what its networks do."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

from deeptrack_e2e import InputError, link, load, track
from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.api.networks import load_network
from deeptrack_e2e.linking.symmetric.similarity import LocalTracks
from deeptrack_e2e.metrics import mask_metrics
from deeptrack_e2e.models import SymmetricTracker
from deeptrack_e2e.models.symmetric.annotated import read_annotated
from deeptrack_e2e.models.symmetric.calibration import fitted_weights
from deeptrack_e2e.models.symmetric.samples import prepare
from deeptrack_e2e.simulate import scene


@pytest.fixture(scope="module")
def colony():
    return scene("yeast-phase", frames=6, side=112, count=8, drift=0.15, seed=100).resolve()[:2]


def test_it_learns_colour_from_a_pipeline_and_reloads(tmp_path):
    def blobs(**changes):
        return scene("amoeboids", side=96, count=4, diameter=20, step=6, **changes)

    def tinted(video):
        # The same brightness everywhere, so only colour shows the objects.
        return np.stack([video, 255 - video, np.full_like(video, 90)], axis=-1)

    keras.utils.set_random_seed(0)
    model = SymmetricTracker((None, None, None, 3), 2, (12, 16, 24), 24, learning_rate=1e-2)
    pool = {"batch_function": lambda resolved: tinted(resolved[0])}
    model.fit(blobs(frames=4), epochs=30, batch_size=2, generator_kwargs=pool, verbose=False)
    video, labels, _ = blobs(frames=12, seed=1).resolve()
    found = model.track(tinted(video))
    assert mask_metrics(found.label_frames(), labels)["tracking_f"] > 0.6
    model.save(tmp_path / "mine.keras")
    assert load(tmp_path / "mine.keras").get_config()["tracking_range"] == 2
    again = track(tinted(video), tmp_path / "mine.keras")
    pd.testing.assert_frame_equal(again.to_dataframe(), found.to_dataframe(), atol=0.1)


def test_a_zoo_model_is_fine_tuned_on_a_few_annotated_frames(colony, run):
    video, labels = colony
    tifffile.imwrite("video.tif", video)
    tifffile.imwrite("labels.tif", labels * (np.arange(6) % 4 < 2)[:, None, None].astype("uint16"))
    options = "--data", "video.tif", "--labels", "labels.tif", "--model", "yeast", "--epochs", 2
    assert run("train", "symmetric", *options, "--tracking-range", 2).exit_code == 0
    tuned = load("model.keras")
    assert (tuned.spec().lineage, tuned.spec().tracking_range) == ("budding", 2)
    assert not np.array_equal(tuned.trainable_weights[0], load("yeast").trainable_weights[0])
    assert mask_metrics(tuned.track(video).label_frames(), labels)["segmentation_f"] > 0.9


def test_blank_label_frames_are_not_taken_for_empty_ones(colony):
    video, labels = colony
    samples = read_annotated(video, labels * np.array([1, 1, 0, 0, 1, 0], "uint16")[:, None, None], 22, 1)
    assert [len(sample.frames) for sample in samples] == [2, 2, 1]


def test_labels_that_are_not_track_ids_teach_outlines_and_no_steps(colony):
    video, labels = colony
    renumbered = np.where(labels > 0, labels + 50 * np.arange(6)[:, None, None], 0)
    assert [len(sample.frames) for sample in read_annotated(video, renumbered, 22, 1)] == [1] * 6
    with pytest.raises(InputError, match="learns from labels"):
        SymmetricTracker().fit(video)


def test_cells_that_were_painted_in_one_colour_are_told_apart():
    labels = np.zeros((2, 64, 64), "uint8")
    labels[0, 5:25, 5:25] = labels[0, 35:55, 35:55] = 255
    (sample,) = read_annotated(labels + np.random.default_rng(0).random(labels.shape), labels, 22, 1)
    assert np.unique(sample.labels).tolist() == [0, 1, 2]


def test_it_is_fine_tuned_on_stills_of_any_size_and_keeps_its_lineage(colony, run):
    Path("stills").mkdir()
    for name, zoom in (("small", 1), ("large", 3)):
        for ending, stack in zip(("", "-masks"), colony, strict=True):
            tifffile.imwrite(f"stills/{name}{ending}.tif", stack[0].repeat(zoom, 0).repeat(zoom, 1))
    first, second = read_annotated("stills", None, 24, 1)
    assert first.frames.shape == pytest.approx(second.frames.shape, abs=1)
    assert run("train", "symmetric", "--data", "stills", "--epochs", 1).exit_code == 0
    tuned, start = load("model.keras"), load("cells")
    assert tuned.spec() == start.spec()
    assert tuned.spec().lineage == "division"
    assert not np.array_equal(tuned.trainable_weights[0], start.trainable_weights[0])


def test_the_calibration_learns_what_to_join_and_what_to_keep(colony):
    weights = fitted_weights(network := load_network("yeast"), [prepare(*colony, 24, 1)])
    refitted = replace(network, spec=replace(network.spec, **weights))
    assert mask_metrics(track(colony[0], refitted).label_frames(), colony[1])["segmentation_f"] > 0.9


@pytest.mark.parametrize("name", ["yeast", "cells"])
def test_the_export_computes_what_the_keras_model_does(name):
    exported, defined, rng = load_network(name), load(name).network(), np.random.default_rng(0)

    def both(graph, *inputs):
        ours, theirs = (n.graphs[graph](*(x.astype("float32") for x in inputs)) for n in (exported, defined))
        assert ours.keys() == theirs.keys()
        for key in ours:
            np.testing.assert_allclose(ours[key], theirs[key], rtol=2e-3, atol=2e-3)
        return ours

    features = both("segment", rng.normal(size=(1, 45, 61, 1)))["features"]
    embedding = both("draw", features, np.c_[np.zeros(12), rng.uniform(0, 44, (12, 2))])["embedding"]
    both("step", embedding[:3], embedding[3:6], np.array([embedding] * 3), rng.uniform(1, 2, (3, 5)))
    assert exported.spec == defined.spec


def test_the_networks_do_the_work(colony):
    video, labels = colony
    keras.utils.set_random_seed(0)
    model, fresh = load("yeast"), SymmetricTracker()
    by_network = {"images": video, "model": model, "similarity": "ts"}
    assert mask_metrics(link(labels, **by_network).label_frames(), labels)["af50"] > 98
    # Random weights may happen to favour the nearest place, so its verdicts are turned upside down.
    model.follow.score.set_weights([-weights for weights in model.follow.score.get_weights()])
    assert mask_metrics(link(labels, **by_network).label_frames(), labels)["af50"] < 70
    assert not sum(len(points) for points in fresh.predict_and_detect(video)) or (
        mask_metrics(fresh.track(video).label_frames(), labels)["segmentation_f"] < 0.1
    )


def test_the_similarities_are_the_published_ones():
    square, bar = np.zeros((2, 21), int)
    square[8:12], bar[8:10] = 0b1111 << 8, 0b1111 << 8
    # Two objects a frame apart share two frames: there they predict one place, then places two pixels apart.
    place = np.array([[-1, 0, 0], [0, 1, -1], [2, 2, -1]])
    tracks = LocalTracks(place, np.array([square, square, bar]), np.array([[5.0, 5], [5, 7], [5, 5]]), 8)
    first, others = np.zeros(2, int), np.array([1, 2])
    assert tracks.similarity(first, others, 1, "ts") == pytest.approx([(1 + 8 / 24) / 2, 0.5])
    assert tracks.similarity(first, others, 1, "ts-shape") == pytest.approx([1, 0.5])
    assert tracks.similarity(first, others, 1, "ts-l2") == pytest.approx([(1 + 0.75) / 2, 1])


def test_simulate_writes_what_train_and_evaluate_read(run):
    assert run("simulate", "nuclei", "--frames", 5, "--side", 96, "--count", 5).exit_code == 0
    masks, table = tifffile.imread("nuclei.truth.tif"), pd.read_csv("nuclei.truth.csv")
    assert masks.shape == tifffile.imread("nuclei.tif").shape == (5, 96, 96)
    assert set(table.particle) == set(np.unique(masks[masks > 0]))
    assert run("simulate", "spots", "--frames", 5, "--side", 64).exit_code == 0
    assert not Path("spots.truth.tif").exists()
