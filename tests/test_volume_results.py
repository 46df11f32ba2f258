"""What is written and measured of tracks in 3D, against known answers."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import tifffile
from volumes import Centroids, draw_spots, save_volumes

from deeptrack_e2e import InputError, Tracks, link, track
from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.io.placing import with_calibration
from deeptrack_e2e.metrics import evaluate, gated_metrics
from deeptrack_e2e.simulate.spots import tracks_of

SIDES = np.array([0.6, 0.2, 0.2])
STILL = np.tile([[8.3, 14, 16], [20.6, 14, 16], [14, 33.5, 44.2], [1, 34, 14]], (10, 1, 1))


def calibrated(paths, **settings):
    tracks = with_calibration(tracks_of(paths), Calibration(0.2, 2.0, voxel_depth=0.6))
    return replace(tracks, settings=tracks.settings | settings)


def brownian(drift=(0, 0, 0), count=60):
    """D is 0.01 µm²/s."""
    steps = np.random.default_rng(0).normal(np.multiply(drift, 2), np.sqrt(2 * 0.01 * 2), (100, count, 3))
    return 50 + steps.cumsum(axis=0) / SIDES


def test_diffusion_and_drift_have_three_axes():
    tracks = calibrated(brownian((0.03, 0, -0.01)))
    result = tracks.diffusion()
    assert (result.dimensions, result.D) == (3, pytest.approx(0.01, rel=0.05))
    np.testing.assert_allclose(result.drift, (0.03, 0, -0.01), atol=0.004)
    assert tracks.msd().msd[0] == pytest.approx(6 * 0.01 * 2, rel=0.05)
    assert tracks.states(drift=True).D.tolist() == [pytest.approx(0.01, rel=0.05)]
    assert tracks.summary().D_um2_s.mean() == pytest.approx(0.01, rel=0.07)
    assert tracks.drift().z.iloc[-1] == pytest.approx(0.03 * 198, rel=0.1)
    still = tracks.without_drift().to_dataframe()
    np.testing.assert_allclose(still.z_um, 0.6 * still.z, atol=1e-6)
    assert np.ptp(still.groupby("frame").z_um.mean()) < 0.2


@pytest.mark.parametrize(("slices", "axes"), [(5, 2), (60, 3)])
def test_a_thin_stack_does_not_slow_diffusion(slices, axes):
    paths = brownian(count=150)
    paths[..., 0] = abs((paths[..., 0] + np.linspace(0, 60, 150)) % (2 * slices - 2) - (slices - 1))
    tracks = calibrated(paths, shape=[slices, 100, 100])
    result = tracks.diffusion()
    assert (result.dimensions, "too thin" in repr(result)) == (axes, axes == 2)
    constants = [result.D, tracks.summary().D_um2_s.mean(), *tracks.states().D]
    assert constants == pytest.approx([0.01] * 3, rel=0.05)
    stokes = 1.380649e-23 * 298.15 / (6 * np.pi * 0.5e-6 * 0.01e-12)
    assert tracks.moduli(0.5).viscosity.median() == pytest.approx(stokes, rel=0.07)


def test_an_unknown_voxel_depth_is_said_and_can_be_given():
    tracks = tracks_of(brownian())
    assert "taken to be one pixel" in repr(tracks.diffusion())
    assert "Only y and x" in repr(flat := tracks.diffusion(pixel_size=0.2, interval=2))
    deep = tracks.diffusion(pixel_size=0.2, voxel_depth=0.6, interval=2)
    assert pytest.approx([0.01, 0.01], rel=0.07) == [flat.D, deep.D]
    assert (flat.dimensions, deep.dimensions, deep.notes) == (2, 3, ())


def test_speeds_and_directions_count_z():
    tracks = calibrated(np.arange(30)[:, None, None] * np.array([[0.4, 0, 0.3], [0.5, 0, 0]]) / SIDES)
    np.testing.assert_allclose(tracks.summary().speed_um_s, 0.25)
    np.testing.assert_allclose(tracks.directions()[["speed", "directedness"]], [[0.25, 0.6], [0.25, 0]])


def test_colours_are_registered_along_z():
    beads = np.random.default_rng(0).uniform(0, 100, (1, 12, 3)).repeat(6, axis=0)
    first, second = calibrated(beads), calibrated(beads + np.array([1.5, 1, -1]))
    assert first.together(second).fraction == 0
    assert first.together(first.register(second).apply(second)).fraction == 1


def test_photometry_sums_the_slices_of_a_spot(tmp_path):
    path = save_volumes(tmp_path / "a.tif", draw_spots(STILL, (28, 48, 64)))
    light = track(path, detector=Centroids()).photometry().groupby("particle").mean().sort_values("z")
    assert np.isnan(light.intensity.iloc[0])
    np.testing.assert_allclose(light.intensity[1:], 400 * (2 * np.pi) ** 1.5 * 0.9 * 1.5**2, rtol=0.03)
    np.testing.assert_allclose(light.background, 100, atol=0.3)
    assert not light.crowded.any()


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xml", "a.isbi.xml", "a.geff", "a_RES"])
def test_formats_keep_z_and_the_voxel(name, tmp_path):
    pytest.importorskip({"a.geff": "geff", "a.parquet": "pyarrow"}.get(name, "numpy"))
    tracks = calibrated(STILL, shape=[28, 48, 64])
    tracks.save(tmp_path / name)
    loaded, names = Tracks.load(tmp_path / name), ["frame", "particle", "z", "y", "x", "z_um"]
    pd.testing.assert_frame_equal(loaded.to_dataframe()[names], tracks.to_dataframe()[names])
    if name == "a.xml":
        root = ElementTree.parse(tmp_path / name)
        assert float(root.find(".//Spot").get("POSITION_Z")) == pytest.approx(8.3 * 0.6)
        image = root.find(".//ImageData").attrib
        assert [image[key] for key in ("nslices", "height", "width", "voxeldepth")] == [
            "28",
            "48",
            "64",
            "0.6",
        ]
    if name == "a_RES":
        labels = tifffile.imread(tmp_path / name / "mask000.tif")
        assert labels.shape == (28, 48, 64)
        assert labels[*np.rint(STILL[0]).astype(int).T].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("name", ["a.txt", "a.mots.txt"])
def test_formats_of_images_are_refused(name, tmp_path):
    with pytest.raises(InputError, match="has no z"):
        calibrated(STILL, shape=[28, 48, 64]).save(tmp_path / name)


def test_scores_measure_along_z_in_pixel_widths(tmp_path, notices):
    found = calibrated(STILL + np.array([0.5, 0, 0]))
    in_slices = tracks_of(STILL).to_dataframe()
    in_microns = tracks_of(STILL * SIDES).to_dataframe().rename(columns={a: f"{a} (µm)" for a in "zyx"})
    for truth in (in_slices, in_microns, calibrated(STILL)):
        points = evaluate(found, truth)["points"]
        assert (points["error"], points["link_f1"]) == (pytest.approx(1.5), 1)
    assert evaluate(found, in_slices, voxel_depth=1.4)["points"]["detection_f1"] == 0
    assert gated_metrics(found.to_dataframe(), in_slices)["error"] == pytest.approx(0.5)
    swapped = STILL.copy()
    swapped[5:, :2] = STILL[5:, 1::-1]
    assert evaluate(calibrated(swapped), in_slices)["points"]["link_f1"] == pytest.approx(34 / 36)
    assert evaluate(found, in_slices.drop(columns="z"))["points"]["error"] == 0
    assert "Only the result has z" in notices.text
    with pytest.raises(InputError, match="--voxel-depth"):
        evaluate(in_slices, in_microns, pixel_size=0.2)


def test_from_a_simulation_to_the_analysis(run):
    assert (
        run("simulate", "spots", "--slices", 16, "--side", 64, "--frames", 30, "--count", 12).exit_code == 0
    )
    assert tifffile.imread("spots.tif").shape == (30, 16, 64, 64)
    truth = Tracks.load("spots.truth.csv")
    tracks = link(truth.to_dataframe().drop(columns="particle"))
    assert evaluate(tracks, truth)["points"]["link_f1"] > 0.95
    assert pytest.approx((1.2 * 0.25) ** 2 / 2, rel=0.2) == truth.diffusion(drift=False).D
    assert run("report", "spots.tif", "spots.truth.csv", "--overlay", "-o", "a.html").exit_code == 0
    assert run("analyze", "spots.truth.csv", "--video", "spots.tif", "--voxel-depth", 0.5).exit_code == 0
    assert "z" in pd.read_csv("analysis/photometry.csv")
    truth.to_dataframe().drop(columns=["z", "z_um"]).to_csv("flat.csv", index=False)
    assert "is in 3D but" in run("analyze", "spots.truth.csv", "flat.csv", "-o", "both").output
    assert run("simulate", "nuclei", "--slices", 8, "--side", 48, "--frames", 2, "--count", 3).exit_code == 0
    assert Tracks.load(Path("nuclei.truth.tif")).masks.shape == (8, 48, 48)
