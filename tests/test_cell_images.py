"""The simulated stills, the zoo's training samples, and `cells` on kinds of image that it must handle."""

import cv2
import numpy as np
import pytest
import tifffile

from deeptrack_e2e import InputError, track
from deeptrack_e2e.errors import RangeWarning
from deeptrack_e2e.metrics import mask_metrics
from deeptrack_e2e.preprocessing.rescaling import cell_diameter, contrast_above_noise, flat_planes
from deeptrack_e2e.simulate import cultures
from deeptrack_e2e.zoo.cell_samples import samples


def f1(image, labels):
    return mask_metrics(track(image[None], "cells").label_frames(), [labels])["segmentation_f"]


def nuclei(radii, levels, noise=1.0):
    """Discs on a grid, with these radii and intensities in turn."""
    pitch, rng = 3 * max(radii), np.random.default_rng(0)
    labels = np.zeros((4 * pitch, 4 * pitch), "int32")
    for name, place in enumerate((np.indices((4, 4)).reshape(2, -1).T + 0.5) * pitch):
        cv2.circle(labels, place.astype(int).tolist(), radii[name % len(radii)], name + 1, -1)
    image = np.append(0, np.resize(levels, 16))[labels].astype("float32")
    return cv2.GaussianBlur(image, (0, 0), min(radii) / 8) + rng.normal(100, noise, image.shape), labels


@pytest.mark.parametrize("kind", cultures.KINDS)
def test_a_culture_is_seeded_and_has_cells_of_about_its_size(kind):
    (image, labels), (again, _) = (cultures.culture(np.random.default_rng(3), kind) for _ in range(2))
    np.testing.assert_array_equal(image, again)
    assert image.shape == labels.shape
    assert np.isfinite(image).all()
    assert cell_diameter([labels]) == pytest.approx(cultures.DIAMETER, rel=0.5)


def test_the_recipes_samples_come_from_the_training_folder_alone(tmp_path):
    for part in ("ours/train", "theirs/test"):
        (tmp_path / part).mkdir(parents=True)
        for name, image in zip(("0.tif", "0-masks.tif"), nuclei([10], [50]), strict=True):
            tifffile.imwrite(tmp_path / part / name, image)
    first, second = (samples(tmp_path, {"ours": 3, "empty": 1, "budding": 1}) for _ in range(2))
    assert [(len(s.frames), s.labels.any()) for s in first] == [(1, True)] * 3 + [(1, False), (3, True)]
    assert all(np.array_equal(a.frames, b.frames) for a, b in zip(first, second, strict=True))
    with pytest.raises(InputError, match="has no masks"):
        samples(tmp_path, {"theirs": 1})


@pytest.mark.parametrize("radii", [[5], [50], [7, 12, 21]])
def test_sizes_need_no_option(radii):
    assert f1(*nuclei(radii, [60])) == 1


def test_dim_cells_are_found_beside_bright_ones():
    assert f1(*nuclei([11], [400, 20, 400])) == 1


@pytest.mark.parametrize("model", ["cells", "yeast"])
@pytest.mark.parametrize("grain", [0.1, 1, 3])
def test_noise_has_no_cells(model, grain):
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(100, 9, (160, 160)), (0, 0), grain)
    with pytest.warns(RangeWarning, match="no objects"):
        track(noise[None], model)


def test_colours_that_cancel_in_grey_keep_their_contrast():
    image = nuclei([12], [50])[0]
    grey, opposed = (
        contrast_above_noise([flat_planes(np.array(planes, "float32"), 1)], 1)
        for planes in ([image], [image, 255 - image, np.full_like(image, 90)])
    )
    assert opposed == pytest.approx(2 / 3 * grey, rel=0.05)
