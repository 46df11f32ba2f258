"""Other segmenters as detectors. The real packages run small models whose weights are set by hand."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

from deeptrack_e2e import InputError, track

RADIUS = 10
CENTRES = np.array([[20, 20], [22, 70], [60, 44]]) + np.arange(4)[:, None, None] * [1, 2]


@pytest.fixture(scope="module")
def video():
    """Three moving cones, whose slopes point to their centres."""
    apart = np.indices((80, 96)) - CENTRES[..., None, None]
    return (100 + 50 * np.maximum(RADIUS - np.linalg.norm(apart, axis=2), 0).sum(axis=1)).astype("uint16")


def assert_follows_the_cones(table):
    table = table.sort_values(["frame", "y"])
    assert table[["y", "x"]].to_numpy() == pytest.approx(CENTRES.reshape(-1, 2), abs=1)
    assert table.particle.tolist() == table.particle.tolist()[:3] * 4
    assert table.area.to_numpy() == pytest.approx(np.pi * RADIUS**2, rel=0.3)


def test_a_function_finds_the_cells_and_may_change_its_image(video):
    def above(image):
        image -= 100
        return image > 0

    tracks = track(video, segmenter=above)
    assert_follows_the_cones(tracks.to_dataframe())
    assert tracks.columns["intensity"] == pytest.approx(video[video > 100].mean())
    assert (tracks.settings["segmenter"], tracks.settings["model"]) == ("above", "cells")
    with pytest.raises(InputError, match="give --segmenter too"):
        track(video, settings_from=tracks)


def test_predict_takes_a_function_from_a_file(video, run):
    tifffile.imwrite("v.tif", video, photometric="minisblack")
    Path("mine.py").write_text("from scipy.ndimage import label\ndef cells(v): return 7 * label(v > 100)[0]")
    assert run("predict", "v.tif", "--segmenter", "mine.py:cells", "--masks", "m.tif").exit_code == 0
    assert_follows_the_cones(pd.read_csv("v.tracks.csv"))
    np.testing.assert_array_equal(tifffile.imread("m.tif") > 0, video > 100)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--segmenter", "celpose"], "is cellpose, stardist or FILE.py:NAME"),
        (["--segmenter", "mine.py:absent"], "no function named absent"),
        (["--segmenter", "mine.py:fails"], "ZeroDivisionError"),
        (["--segmenter", "mine.py:pair"], "labels of shape (80, 96); got tuple"),
        (["--segmenter", "mine.py:shades"], "the result of mine.py:shades"),
        (["--segmenter", "mine.py:pair", "--segmenter-model", "x"], "goes with --segmenter cellpose"),
        (["--segmenter", "mine.py:pair", "--model", "particles"], "doesn't apply to a model of particles"),
        (["--segmenter-model", "x"], "without --segmenter"),
    ],
)
def test_a_bad_segmenter_gets_one_line(arguments, cause, video, run):
    tifffile.imwrite("v.tif", video, photometric="minisblack")
    Path("mine.py").write_text("fails = lambda v: 1 / 0\npair = lambda v: (v, 1)\nshades = lambda v: v / 7")
    result = run("predict", "v.tif", *arguments)
    (line,) = result.stderr.splitlines()
    assert (result.exit_code, cause in line) == (1, True)
    assert not Path("v.tracks.csv").exists()


def small_encoder(checkpoint):
    """In the place of SAM's, which has 300 million weights: one convolution of the image."""
    from torch import nn, zeros

    sam, encoder = nn.Module(), nn.Module()
    sam.image_encoder, encoder.patch_embed, encoder.blocks = encoder, nn.Module(), nn.ModuleList()
    encoder.patch_embed.proj, encoder.pos_embed = nn.Conv2d(3, 64, 16), nn.Parameter(zeros(1, 64, 64, 64))
    encoder.neck = nn.Sequential(
        nn.PixelShuffle(8),
        nn.Conv2d(1, 3, 3, padding=1),
        nn.PixelUnshuffle(8),
        nn.Conv2d(192, 192, 1),
        nn.Identity(),
    )
    return sam


def test_cellpose(video, tmp_path, monkeypatch):
    # It is for GPUs, and its LLVM crashes a process that has loaded Mesa's, as napari's tests do.
    monkeypatch.setitem(sys.modules, "triton", None)
    vit, torch = pytest.importorskip("cellpose.vit"), pytest.importorskip("torch")
    monkeypatch.setitem(vit.sam_model_registry, "vit_l", small_encoder)
    network = vit.CPSAM().requires_grad_(False)
    embed, slopes = network.encoder.patch_embed.proj, network.encoder.neck[1]
    for layer in (embed, slopes, network.encoder.neck[3], network.out):
        layer.bias.zero_()
        torch.nn.init.dirac_(layer.weight)
    embed.weight.zero_()[:, 0] = torch.eye(64).reshape(64, 8, 8)
    # The flows are the image's gradient, and the cells are where it is bright.
    slopes.weight.zero_()
    slopes.weight[0, 0, :, 1] = slopes.weight[1, 0, 1] = torch.tensor([-18.0, 0, 18])
    slopes.weight[2, 0, 1, 1], slopes.bias[2] = 20, -1
    network.save_model(tmp_path / "cones")
    for frames in (video, np.stack([video, video // 2, video // 3], axis=-1)):
        found = track(frames, segmenter="cellpose", segmenter_model=tmp_path / "cones")
        assert_follows_the_cones(found.to_dataframe())
    with pytest.raises(InputError, match="cpsam"):
        track(video, segmenter="cellpose", segmenter_model="cpsan")


def test_stardist(video, tmp_path):
    models = pytest.importorskip("stardist.models")
    config = models.Config2D(n_rays=16, unet_n_depth=1, unet_n_filter_base=1, net_conv_after_unet=1)
    network = models.StarDist2D(config, "cones", tmp_path).keras_model
    # Each layer hands the image on. Where it is brightest, there is a disc.
    for layer in (layer for layer in network.layers if layer.weights):
        kernel, bias = map(np.zeros_like, layer.get_weights())
        gain, offset = {"prob": (8, -5), "dist": (0, RADIUS)}.get(layer.name, (1, 0))
        kernel[len(kernel) // 2, len(kernel) // 2, -1] = gain
        layer.set_weights([kernel, bias + offset])
    network.save_weights(tmp_path / "cones" / "weights_best.h5")
    found = track(video, segmenter="stardist", segmenter_model=tmp_path / "cones")
    assert_follows_the_cones(found.to_dataframe())
    with pytest.raises(InputError, match="2D_versatile_fluo"):
        track(video, segmenter="stardist", segmenter_model="fluo")
