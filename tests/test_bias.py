"""Position bias: its two cures, and its measurement."""

from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
import tifffile

from deeptrack_e2e import InputError, load, track
from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.api.networks import load_network
from deeptrack_e2e.bias import measure_bias
from deeptrack_e2e.layers import to_toroidal
from deeptrack_e2e.runtime import tiles
from deeptrack_e2e.runtime.network import Network
from deeptrack_e2e.simulate import RandomShift, SpotVideo, mie_clips, scene

L = keras.layers


def cnn():
    images = keras.Input((None, None, 2))
    inner = keras.Sequential([L.SeparableConv2D(3, 3, padding="same"), L.MaxPool2D(3, 1, padding="same")])
    hidden = L.Conv2D(3, 3)(L.ZeroPadding2D(1)(images))
    hidden = L.BatchNormalization()(L.Conv2D(3, 4, strides=2, padding="same", activation="relu")(hidden))
    hidden = L.Conv2DTranspose(2, 3, strides=2, padding="same")(inner(hidden))
    return keras.Model(images, L.Conv2D(1, 3, dilation_rate=2, padding="same")(hidden + images))


def test_a_converted_cnn_keeps_its_weights_and_has_no_edges(tmp_path):
    keras.utils.set_random_seed(0)
    model, images = cnn(), np.random.default_rng(0).normal(size=(2, 32, 40, 2)).astype("float32")
    to_toroidal(model).save(tmp_path / "torus.keras")
    torus = keras.saving.load_model(tmp_path / "torus.keras")
    # Zero padding gives the same in the middle one of many copies.
    middle = model(np.tile(images, (1, 3, 3, 1)))[:, 32:64, 40:80]
    np.testing.assert_allclose(torus(images), middle, atol=1e-4)
    assert not np.allclose(model(images), middle, atol=1e-2)
    np.testing.assert_allclose(to_toroidal(torus)(images), middle, atol=1e-4)


def test_a_convolution_that_cannot_be_reached_is_named():
    class Block(L.Layer):
        def __init__(self):
            super().__init__()
            self.convolution = L.Conv2D(1, 3, padding="same", name="hidden")

        def call(self, images):
            return self.convolution(images)

    with pytest.raises(InputError, match="calls hidden"):
        to_toroidal(keras.Sequential([keras.Input((8, 8, 1)), Block()]))
    images = keras.Input((8, 8, 1))
    with pytest.raises(InputError, match="pads outside a layer"):
        to_toroidal(keras.Model(images, keras.ops.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)])))


@pytest.mark.parametrize(
    ("name", "part", "output"),
    [("mvae-mie", "encoder", 1), ("particles", "finder.encoder", 1), ("yeast", "segmenter", "features")],
)
def test_our_models_take_toroidal_padding(name, part, output):
    frames = np.random.default_rng(0).normal(size=(2, 32, 48, 1)).astype("float32")
    dense = attrgetter(part)(to_toroidal(load(name)))
    if name == "particles":
        dense = partial(lambda encoder, images: encoder(images, images[:, ::2, ::2]), dense)
    plain, moved = dense(frames)[output], dense(np.roll(frames, 16, axis=2))[output]
    np.testing.assert_allclose(np.roll(plain, plain.shape[2] // 3, axis=2), moved, atol=1e-3)


def test_a_toroidal_model_exports_and_runs_untiled(clip, tmp_path, monkeypatch):
    load("particles").changed(padding="toroidal").save(tmp_path / "torus.keras")
    video = np.tile(clip[:3, :, :61], (1, 4, 3))
    whole = track(video, tmp_path / "torus.keras")
    monkeypatch.setattr(tiles, "TILE", 40)
    monkeypatch.setattr(tiles, "HALO", 0)
    assert whole.count == 36
    assert track(video, tmp_path / "torus.keras", diameter=5).count == 36


@pytest.mark.parametrize("wrap", [False, True])
def test_random_shifts_move_masks_and_positions_with_the_frames(wrap):
    np.random.seed(1)
    cells = scene("amoeboids", frames=2, side=96, count=4, diameter=20, seed=1)
    (frames, masks, parents), (moved, moved_masks, kept) = (
        cells.resolve(),
        (cells >> RandomShift(wrap=wrap))(),
    )
    assert kept == parents
    assert not np.array_equal(masks, moved_masks)
    pairs, moved_pairs = (
        set(zip(m[m > 0], f[m > 0], strict=True)) for f, m in [(frames, masks), (moved, moved_masks)]
    )
    assert moved_pairs == pairs if wrap else moved_pairs < pairs
    spheres = mie_clips("fixed", with_positions=True) >> RandomShift(0.4, wrap)
    for _ in range(2):
        clip, positions = spheres.update()()
        time, row = np.nonzero(np.isfinite(positions[..., 0]))
        assert np.mean(clip[(time, *np.rint(positions[time, row]).astype(int).T)] > 3) > 0.8
        assert len(time) > 0


def test_bias_finds_a_blind_margin_and_none_in_the_default_model(run):
    video, _ = SpotVideo(3, (160, 160), 30, contrast=15, seed=0).resolve()
    healthy = load_network("particles")

    def blind_at_the_edges(frames, *given):
        blanked = np.pad(frames[:, 6:-6, 6:-6], [(0, 0), (6, 6), (6, 6), (0, 0)])
        return healthy.graphs["detect"](blanked, *given)

    blind = measure_bias(Network({"detect": blind_at_the_edges}, healthy.spec, bytes), video)
    assert blind.bands().recall[0.9] < 0.1 < 0.97 < blind.bands().recall[0.3]
    assert np.nanmean(blind.saliency[0]) > 2 * np.nanmean(blind.saliency[2:5, 2:5])
    tifffile.imwrite("video.tif", video, photometric="minisblack")
    lines = run("bias", "particles", "--video", "video.tif").stdout.splitlines()[1:]
    assert [float(line.split()[4]) for line in lines] == pytest.approx([1] * 10, abs=0.03)
    assert Path("particles.bias.png").stat().st_size > 10_000
