"""Masks give the same cells whatever their numbers mean, and keep their frames."""

import numpy as np
import pytest
import tifffile

from deeptrack_e2e import InputError, Tracks, link

Y, X = np.indices((64, 80))
CENTRES = np.array([[16, 18], [18, 50], [44, 24], [46, 54]])
REGION = np.hypot(Y - 31, X - 39) < 36
INNER = (Y > 4) & (Y < 58) & (X > 6) & (X < 72)


def discs(length=6, radius=5):
    frames = np.zeros((length, *Y.shape), np.uint8)
    for t, n in np.ndindex(length, 4):
        frames[t][np.hypot(Y - CENTRES[n, 0], X - CENTRES[n, 1] - t) < radius] = n + 1
    return frames


CELLS = discs()
LIT = CELLS > 0
FORMS = {
    "labels": CELLS,
    "binary": LIT * 255,
    "binary of another value": LIT * 128,
    "the background is class 1": LIT + 1,
    "the background is class 2": 2 - LIT,
    "inverted": ~LIT * 255,
    "inverted booleans": ~LIT,
    "inverted floats": 1.0 - LIT,
    "inverted, with a blank margin": ~LIT * (X > 3) * 255,
    "a watershed": CELLS + 1,
    "labels from 0 on white": CELLS - np.uint8(1),
    "colours on white": np.array([[255] * 3, [9, 0, 0], [0, 9, 0], [0, 0, 9], [9, 9, 0]], np.uint8)[CELLS],
    "classes in a round region": (LIT + 1) * REGION,
    "classes in a box": (LIT + 1) * INNER,
    "a watershed in a box": (CELLS + 1) * INNER,
    "two kinds of cell": np.where(LIT, 2 + CELLS % 2, 1),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_background_is_never_a_cell(form):
    found = link(FORMS[form]).to_dataframe()
    assert found.groupby("particle").size().tolist() == [6] * 4
    assert sorted(found[found.frame == 0][["y", "x"]].values.tolist()) == CENTRES.tolist()
    assert set(found.area) == {np.count_nonzero(CELLS[0] == 1)}


@pytest.mark.parametrize(
    ("frame", "cells"),
    [
        (np.hypot(Y - 32, X - 40) < 31, 1),
        (
            (np.hypot(Y - 32, X - 30) < 28) * (np.hypot(Y - 32, X - 30) > 5)
            + 2 * (np.hypot(Y - 32, X - 62) < 4),
            2,
        ),
        (1 + Y // 16 * 5 + X // 16, 20),
        (255 * ((Y % 16 != 8) & (X % 16 != 8)), 30),
        (np.where(Y < 20, 1, np.where(Y > 44, 2, 0)), 2),
    ],
    ids=["one large cell", "a mother with a hole", "a tissue", "a binary tissue", "two at the edges"],
)
def test_large_and_crowded_cells_are_never_the_background(frame, cells):
    found = link(np.stack([frame] * 2)).to_dataframe()
    assert (found.particle.nunique(), found.area.sum()) == (cells, 2 * np.count_nonzero(frame))


def test_a_cell_that_fills_the_region_is_still_a_cell():
    assert link(discs(2, radius=12), roi="10:22,12:24").to_dataframe().area.tolist() == [144, 144]


def test_classes_within_each_other_are_refused():
    with pytest.raises(InputError, match="3 lies within 2"):
        link(1 + LIT + (discs(radius=3) > 0))


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("projection", ["max", "mean"])
def test_a_projection_keeps_objects_that_lie_over_each_other(projection, binary):
    volumes = np.zeros((3, 5, 32, 32), np.uint8)
    volumes[:, 0, 8:12, 8:12], volumes[:, 2, 4:20, 4:20], volumes[:, 4, 10:24, 10:24] = 1, 2, 3
    found = link((volumes > 0) if binary else volumes, z=projection).to_dataframe()
    assert found.particle.nunique() == 3
    assert found[found.frame == 1].set_index("area").y.to_dict() == {16: 9.5, 256: 11.5, 196: 16.5}


@pytest.mark.parametrize("images", [None, "whole", "cut"])
@pytest.mark.parametrize(("frames", "numbers"), [(None, [3, 5, 7, 9]), ("4:9", [5, 7])])
def test_saved_masks_keep_their_frames_and_times(frames, numbers, images, tmp_path):
    cells, times = discs(12), np.r_[0:6, 10:16] * 2.0
    metadata = {
        "axes": "TYX",
        "PhysicalSizeX": 0.5,
        "PhysicalSizeY": 0.25,
        "Plane": {"DeltaT": times.tolist()},
    }
    tifffile.imwrite(tmp_path / "a.ome.tif", cells, metadata=metadata)
    link(tmp_path / "a.ome.tif", frames="3:11:2").save_masks(tmp_path / "masks.tif")
    video = (cells > 0) * np.arange(12)[:, None, None]
    video = {None: None, "whole": video, "cut": video[3:11:2]}[images]
    found = link(tmp_path / "masks.tif", images=video, keep_ids=True, frames=frames).to_dataframe()
    first = found[found.y == 16]
    assert first.frame.tolist() == (first.x - 18).tolist() == numbers
    assert first.time_s.tolist() == pytest.approx(times[numbers])
    assert (first.y_um == 4).all()
    assert (first.x_um == first.x / 2).all()
    assert images is None or first.intensity.tolist() == numbers


@pytest.mark.parametrize("images", [[], ["--images", "video.tif", "--keep-ids"]])
def test_the_command_links_saved_masks_again_and_reports_on_them(images, run):
    tifffile.imwrite("inverted.tif", FORMS["inverted"].astype(np.uint8))
    tifffile.imwrite("video.tif", CELLS)
    first = run("link", "inverted.tif", "--frames", "1::2", "--interval", "10min", "--masks", "saved.tif")
    assert "255 for its background" in first.stderr
    assert run("link", "saved.tif", *images, "-o", "again.csv").exit_code == 0
    found = Tracks.load("again.csv").to_dataframe()
    assert dict(zip(found.frame, found.time_s, strict=True)) == {1: 600, 3: 1800, 5: 3000}
    assert run("report", "again.csv").exit_code == 0


@pytest.mark.parametrize("background", [0, 1, 255])
def test_blank_masks_have_no_cells(background):
    assert len(link(np.full((3, 16, 16), background, np.uint8))) == 0
