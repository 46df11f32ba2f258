"""The faster layers of long, clear videos."""

import numpy as np
import pytest

from deeptrack_e2e import load, track
from deeptrack_e2e.detection.particles import estimation
from deeptrack_e2e.layers.blocks import Convolution
from deeptrack_e2e.metrics import gated_metrics
from deeptrack_e2e.runtime import tiles
from deeptrack_e2e.simulate import SpotVideo


@pytest.fixture
def as_if_long(monkeypatch):
    monkeypatch.setattr(estimation, "_WORTH_A_TRIAL", 0)


@pytest.fixture(scope="module")
def spots():
    return SpotVideo(12, (192, 192), 25, contrast=15, seed=3).resolve()


def test_it_finds_what_the_full_encoder_does(spots, request):
    full = track(spots[0])
    request.getfixturevalue("as_if_long")
    slim = track(spots[0])
    assert (full.settings["slim_encoder"], slim.settings["slim_encoder"]) == (False, True)
    scores = gated_metrics(slim, full)
    assert scores["link_f1"] > 0.98
    assert scores["error"] < 0.05


@pytest.mark.usefixtures("as_if_long")
def test_it_is_not_used_if_it_disagrees(spots):
    model = load("particles")
    stem = model.slim_finder.encoder.stem
    stem.kernel.assign(np.zeros(stem.kernel.shape))
    tracks = model.track(spots[0])
    assert not tracks.settings["slim_encoder"]
    assert gated_metrics(tracks, spots[1])["link_f1"] > 0.95


@pytest.mark.usefixtures("as_if_long")
def test_it_is_not_used_for_dim_objects_or_none(draw):
    dim = SpotVideo(12, (192, 192), 25, contrast=2.5, seed=3).resolve()[0]
    assert not track(dim).settings["slim_encoder"]
    assert not track(draw(np.tile([20.0, 30.0], (8, 1, 1)))).settings["slim_encoder"]


@pytest.mark.usefixtures("as_if_long")
def test_it_is_not_used_if_it_finds_the_objects_and_misplaces_them(spots):
    model = load("particles")
    head = model.slim_finder.readout.head
    head.bias.assign(head.bias + 0.2 * (np.arange(81) == 0))
    assert not model.track(spots[0]).settings["slim_encoder"]


@pytest.mark.usefixtures("as_if_long")
def test_its_narrower_halo_gives_the_results_of_the_whole(spots, monkeypatch):
    whole = track(spots[0])
    monkeypatch.setattr(tiles, "TILE", 64)
    tiled = track(spots[0])
    assert tiled.settings["slim_encoder"]
    for name in ("particle", "y", "x", "score"):
        np.testing.assert_allclose(tiled.columns[name], whole.columns[name], atol=1e-3)


def test_a_saved_model_with_a_slim_encoder_alone_opens_and_tracks_as_it_did(spots, tmp_path):
    model = load("particles")
    model.slim_encoder = Convolution(1, 16, 8, 4)
    model.keywords = model.keywords | {"slim_encoder": True}
    model.save(tmp_path / "earlier.keras")
    opened = load(tmp_path / "earlier.keras")
    assert "slim_encoder" not in opened.get_config()
    assert gated_metrics(opened.track(spots[0]), track(spots[0]))["link_f1"] == 1
