import hashlib
from pathlib import Path

import numpy as np
import pytest

from deeptrack_e2e import load
from deeptrack_e2e.api.networks import load_network
from deeptrack_e2e.data.spec import TRAITS
from deeptrack_e2e.detection.particles.candidates import detect_graph, graph_inputs
from deeptrack_e2e.models import MVAETracker
from deeptrack_e2e.runtime import registry
from deeptrack_e2e.training.samples import prepare
from deeptrack_e2e.zoo import particle_recipes, particle_training
from deeptrack_e2e.zoo.recipes import REAL_IMAGE_RECIPES, RECIPES
from deeptrack_e2e.zoo.scoring import on_mie

PARTICLE_MODELS = ("particles", "mvae-mie")


@pytest.mark.parametrize("name", registry.manifest())
def test_the_files_are_those_in_the_manifest(name):
    assert name in RECIPES | REAL_IMAGE_RECIPES
    assert set(registry.manifest()[name]["sha256"]) == {f"{name}.keras", f"{name}.onnx.zip"}
    for file, digest in registry.manifest()[name]["sha256"].items():
        content = (registry.FOLDER / file).read_bytes()
        assert hashlib.sha256(content).hexdigest() == digest
        assert len(content) < 20e6


@pytest.mark.parametrize(
    ("name", "slim"), [*((name, False) for name in PARTICLE_MODELS), ("particles", True)]
)
def test_the_export_computes_what_the_keras_model_does(name, slim, clip):
    frames, _ = prepare(clip[:3, :45, :61])
    exported, defined = load_network(name), load(name).network()
    given = graph_inputs(frames, defined.spec, (0.2,) * (TRAITS + 1), frames[:, ::2, ::2] / 2)
    ours, theirs = (detect_graph(network, slim)(*given) for network in (exported, defined))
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


def test_a_recipe_of_particles_trains_each_course_once(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    courses = [particle_training.Course((24, 24, 24), 2, 1, 12, 4, 0.01, fall, 0) for fall in (0, 1)]
    monkeypatch.setattr(particle_training, "_STEPS_AN_EPOCH", 3)
    monkeypatch.setitem(particle_recipes.COURSES, "particles-3d", courses[:1])
    particle_recipes.volumes(Path("a.keras"), False)
    first = Path("a.keras").rename("a.1.keras").read_bytes()
    monkeypatch.setitem(particle_recipes.COURSES, "particles-3d", courses)
    particle_recipes.volumes(Path("a.keras"), True)
    assert Path("a.1.keras").read_bytes() == first
    before, after = (load(name).finder.encoder.brightness.kernel.numpy() for name in ("a.1.keras", "a.keras"))
    assert 0 < np.abs(after - before).max() < 0.5 * np.abs(before).max()
