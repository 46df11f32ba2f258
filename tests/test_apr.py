"""The adaptive particle representation, against its definition and against pyapr."""

import os
import subprocess
from dataclasses import astuple
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from deeptrack_e2e.preprocessing.apr import APR, spline_coefficients

KINDS = ("bright", "dark", "noiseless", "noise", "flat", "edge", "offset")
# No sides of 5 or 6: where all are that short, pyapr now and then merges pixels across steep gradients.
PLANES = [(64, 64), (100, 37), (21, 130), (65, 129), (255, 256), (17, 4), (9, 7), (4, 4), (2, 3), (1, 40)]
VOLUMES = [(16, 16, 16), (9, 38, 26), (33, 17, 20), (7, 8, 9), (2, 31, 40), (1, 20, 30), (3, 4, 3)]
ERRORS, SMOOTHINGS = (0.3, 1.1, 4, 16), (0, 0.1, 2, 50)

quick = settings(max_examples=40, deadline=None, derandomize=True)
shapes = st.tuples(*[st.integers(1, 50)] * 2) | st.tuples(*[st.integers(1, 18)] * 3)


def picture(shape, kind, seed=0):
    rng, grid = np.random.default_rng(seed), np.moveaxis(np.indices(shape), 0, -1)
    noise = rng.normal(size=shape)
    spots = sum(
        rng.uniform(8, 80) * np.exp(-np.square(grid - rng.uniform(0, shape)).sum(-1) / rng.uniform(2, 20))
        for _ in range(3)
    )
    return {
        "bright": noise + spots,
        "dark": noise - spots,
        "noiseless": spots,
        "noise": 5 * noise,
        "flat": np.full(shape, 7),
        "edge": noise + 30 * (grid.sum(-1) > sum(shape) / 3),
        "offset": noise + spots + 100,
    }[kind].astype("float32")


images = st.builds(picture, shapes, st.sampled_from(KINDS), st.integers(0, 99))


@pytest.mark.skipif(not os.environ.get("PYAPR_PYTHON"), reason="PYAPR_PYTHON names no Python with pyapr")
@pytest.mark.parametrize("shape", PLANES + VOLUMES, ids=str)
def test_particles_and_levels_are_those_of_pyapr(shape, tmp_path):
    kinds, parameters = zip(*product(KINDS, product(ERRORS, SMOOTHINGS)), strict=True)
    cases = {f"image{number}": picture(shape, kind, number) for number, kind in enumerate(kinds)}
    files = tmp_path / "cases.npz", tmp_path / "results.npz"
    np.savez(files[0], settings=parameters, **cases)
    script = Path(__file__).with_name("pyapr_reference.py")
    subprocess.run([os.environ["PYAPR_PYTHON"], "-I", script, *files], check=True)
    with np.load(files[1]) as reference:
        for number, image in enumerate(cases.values()):
            ours, case = APR.from_image(image, *parameters[number]), f"{kinds[number]} {parameters[number]}"
            np.testing.assert_array_equal(ours.index, reference[f"index{number}"], case)
            np.testing.assert_array_equal(ours.level, reference[f"level{number}"], case)
            np.testing.assert_allclose(ours.intensity, reference[f"intensity{number}"], 0, 1e-4, err_msg=case)
    for file in files:
        file.unlink()


@quick
@given(images, st.sampled_from(ERRORS), st.sampled_from(SMOOTHINGS))
def test_cells_tile_the_image_in_order_and_hold_its_means(image, error, smoothing):
    before = image.copy()
    index, intensity, level = astuple(APR.from_image(image, error, smoothing))
    assert np.array_equal(image, before)
    assert np.array_equal(np.unique(index), np.arange(len(level)))
    order = []
    for number, box in enumerate(ndimage.find_objects(index + 1)):
        side, pixels = 2 ** level[number], image[box]
        corner = [along.start // side * side for along in box]
        assert box == tuple(map(slice, corner, np.minimum(np.add(corner, side), image.shape), strict=True))
        assert (index[box] == number).all()
        assert pixels.min() - 1e-4 <= intensity[number] <= pixels.max() + 1e-4
        if pixels.size == side**image.ndim:
            assert intensity[number] == pytest.approx(pixels.mean(), abs=1e-3)
        order.append((-side, *corner))
    assert order == sorted(order)


@quick
@given(images, st.sampled_from(ERRORS), st.sampled_from(SMOOTHINGS))
def test_cells_are_the_largest_that_the_gradient_allows(image, error, smoothing):
    padded = np.pad(spline_coefficients(image, smoothing), 1, "edge")
    gradient = np.linalg.norm(np.gradient(padded), axis=0)[(slice(1, -1),) * image.ndim]

    def allowed(pixel, side):
        """A cell is within the local resolution estimate, and its neighbours within twice that."""
        own, near = (
            gradient[tuple(slice(max(at - rim, 0) * side, (at + 1 + rim) * side) for at in pixel // side)]
            for rim in (0, 1)
        )
        fits = side * own.max() < error and (side == 2 or side * near.max() < 2 * error)
        return side == 1 or (fits and 2 * side < max(image.shape))

    index, _, level = astuple(APR.from_image(image, error, smoothing))
    for pixel, side in zip(np.unique(index, return_index=True)[1], 2**level, strict=True):
        pixel = np.array(np.unravel_index(pixel, image.shape))
        assert allowed(pixel, side)
        assert not allowed(pixel, 2 * side)


@quick
@given(images, st.sampled_from(ERRORS))
def test_a_larger_error_never_gives_a_pixel_a_smaller_cell(image, error):
    fine, coarse = (APR.from_image(image, allowed, 2) for allowed in (error, 1.7 * error))
    assert (fine.level[fine.index] <= coarse.level[coarse.index]).all()


@quick
@given(images)
def test_dark_objects_get_the_cells_of_bright_ones(image):
    assert np.array_equal(APR.from_image(image, 4, 2).index, APR.from_image(-image, 4, 2).index)


@pytest.mark.parametrize("shape", [(128, 150), (40, 64, 50)])
@pytest.mark.parametrize("error", [1, 4])
def test_few_particles_rebuild_a_smooth_image_within_the_error(shape, error):
    image = 50 * np.exp(-np.square(np.indices(shape) - 20.3).sum(axis=0) / 30)
    index, intensity, _ = astuple(APR.from_image(image, error, 0))
    assert np.abs(intensity[index] - image).max() < error
    assert len(intensity) < image.size / 8


@pytest.mark.parametrize("shape", [(70, 101), (40, 45, 67)])
@pytest.mark.parametrize("smoothing", [0.001, 0.02, 2, 20])
def test_the_spline_solves_its_equation(shape, smoothing):
    image = picture(shape, "bright")
    weights = np.array([0, 1, 4, 1, 0]) / 6 + smoothing * np.array([1, -4, 6, -4, 1])
    exact = image.astype(float)
    for axis, length in enumerate(shape):
        equations = ndimage.correlate1d(np.eye(length), weights, 0, mode="mirror")
        exact = np.moveaxis(np.tensordot(np.linalg.inv(equations), exact, (1, axis)), 0, axis)
    # Each axis drops a ten-thousandth of the impulse response at its borders.
    tolerance = 1e-4 * image.ndim * np.abs(exact).max()
    np.testing.assert_allclose(spline_coefficients(image, smoothing), exact, atol=tolerance)
