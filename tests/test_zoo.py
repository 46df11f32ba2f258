import hashlib

import numpy as np
import pytest

from deeptrack_e2e import load
from deeptrack_e2e.api.networks import load_network
from deeptrack_e2e.models import MVAETracker
from deeptrack_e2e.runtime import registry
from deeptrack_e2e.training.samples import prepare
from deeptrack_e2e.zoo.recipes import CELL_RECIPES, RECIPES
from deeptrack_e2e.zoo.scoring import on_mie

PARTICLE_MODELS = ("particles", "mvae-mie")


@pytest.mark.parametrize("name", registry.manifest())
def test_the_files_are_those_in_the_manifest(name):
    assert name in RECIPES | CELL_RECIPES
    assert set(registry.manifest()[name]["sha256"]) == {f"{name}.keras", f"{name}.onnx.zip"}
    for file, digest in registry.manifest()[name]["sha256"].items():
        content = (registry.FOLDER / file).read_bytes()
        assert hashlib.sha256(content).hexdigest() == digest
        assert len(content) < 20e6


@pytest.mark.parametrize("name", PARTICLE_MODELS)
def test_the_export_computes_what_the_keras_model_does(name, clip):
    frames, _ = prepare(clip[:3, :45, :61])
    exported, defined = load_network(name), load(name).network()
    ours, theirs = exported.graphs["detect"](frames), defined.graphs["detect"](frames)
    assert len(ours["frame"]) >= 9
    assert ours.keys() == theirs.keys()
    for key in ours:
        np.testing.assert_allclose(ours[key], theirs[key], rtol=1e-3, atol=1e-3)
    assert exported.spec == defined.spec


def test_mvae_mie_beats_the_thesis_and_its_attention_links_alone():
    fixed, random = on_mie("mvae-mie", clips=20).values()
    assert fixed["detection_f1"] > 0.98
    assert fixed["error"] < 0.139 / 2
    assert random["attention_link_f1"] > 0.812


@pytest.mark.parametrize("name", PARTICLE_MODELS)
def test_without_its_weights_a_model_finds_nothing(name, clip, paths):
    def found_by(model):
        points = model.predict_and_detect(clip)
        near = [np.linalg.norm(p[:, None] - true, axis=-1) < 1 for p, true in zip(points, paths, strict=True)]
        return 2 * sum(hits.any(axis=0).sum() for hits in near) / (sum(map(len, points)) + 36)

    trained = load(name)
    assert found_by(trained) == 1
    assert found_by(MVAETracker.from_config(trained.get_config())) < 0.1
