"""The zoo's cell models on the whole road, and on other segmenters' masks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage

from deeptrack_e2e import InputError, link, track
from deeptrack_e2e.errors import RangeWarning
from deeptrack_e2e.metrics import mask_metrics
from deeptrack_e2e.simulate import Habit
from deeptrack_e2e.simulate.named import with_truth
from deeptrack_e2e.zoo.scoring import right_parents


@pytest.fixture(scope="module")
def colony():
    video, truth = with_truth("yeast-phase", frames=24, side=150, count=6, habit=Habit(cycle=20), seed=100)
    return video, np.array(list(truth.label_frames())), truth


def scores(tracks, labels):
    return mask_metrics(tracks.label_frames(), labels)


def discs(*frames, shape=(64, 96)):
    """Label frames from dicts of label: (y, x, radius). Later discs lie on top."""
    y, x = np.indices(shape)
    stack = np.zeros((len(frames), *shape), "uint16")
    for labels, frame in zip(stack, frames, strict=True):
        for label, (row, column, radius) in frame.items():
            labels[np.hypot(y - row, x - column) <= radius] = label
    return stack


def test_predict_gives_masks_tracks_and_mothers_that_agree(colony, run):
    video, labels, truth = colony
    tifffile.imwrite("colony.tif", video)
    assert run("predict", "colony.tif", "--model", "yeast", "--masks", "masks.tif").exit_code == 0
    table, masks = pd.read_csv("colony.tracks.csv"), tifffile.imread("masks.tif")
    # The truth has each bud from its first few pixels, a frame or two before it can be seen.
    assert mask_metrics(masks, labels)["tracking_f"] > 0.9
    assert mask_metrics(masks, labels)["af50"] > 99
    assert set(zip(table.frame, table.particle, strict=True)) == {
        (time, label) for time, frame in enumerate(masks) for label in np.unique(frame[frame > 0])
    }
    for row in table.iloc[::9].itertuples():
        pixels = masks[row.frame] == row.particle
        assert (row.y, row.x) == pytest.approx(ndimage.center_of_mass(pixels), abs=1e-3)
        assert row.area == pixels.sum()
        assert row.interpolated or row.intensity == pytest.approx(video[row.frame][pixels].mean(), rel=1e-5)
    assert (table.parent_score.notna() == (table.parent > 0)).all()
    assert (table[(table.frame == 0) & (table.area > table.area.median())].parent == -1).all()
    verdicts = right_parents(track(video, "yeast"), truth)
    # One colony has too few buds to tell a share by.
    for seed in (101, 102, 103):
        video, truth = with_truth(
            "yeast-phase", frames=24, side=150, count=6, habit=Habit(cycle=20), seed=seed
        )
        verdicts += right_parents(track(video, "yeast"), truth)
    assert len(verdicts) >= 20
    assert np.mean(verdicts) >= 0.8


@pytest.mark.parametrize("zoom", [0.6, 3])
def test_the_cells_size_is_found_from_the_video(zoom, colony):
    video, labels = (
        ndimage.zoom(stack[-3:], (1, zoom, zoom), order=order)
        for stack, order in zip(colony, (1, 0), strict=False)
    )
    found = track(video, "yeast")
    assert found.settings["diameter"] == pytest.approx(25 * zoom, rel=0.2)
    assert scores(found, labels)["segmentation_f"] > 0.85


def test_it_tracks_on_one_channel_and_measures_them_all(colony, tmp_path):
    video, labels, _ = colony
    glow = (7 + 50 * (labels > 0)).astype("uint16")
    tifffile.imwrite(
        tmp_path / "two.tif", np.stack([glow, video], 1)[:4], imagej=True, metadata={"axes": "TCYX"}
    )
    found = track(tmp_path / "two.tif", "yeast", channel=1, fill_gaps=False)
    table, masks = found.to_dataframe(), list(found.label_frames())
    under_masks = [glow[row.frame][masks[row.frame] == row.particle].mean() for row in table.itertuples()]
    assert table.intensity_0.tolist() == pytest.approx(under_masks, rel=1e-5)
    assert table.intensity_0.median() > 50
    assert (table.background_0 == 7).all()
    assert table.intensity.equals(table.intensity_1)


@pytest.mark.parametrize(("name", "count"), [("nuclei", 14), ("rods", 8)])
def test_cells_parts_touching_cells_and_finds_divisions(name, count):
    video, truth = with_truth(name, frames=20, side=160, count=count, seed=5)
    found = track(video, "cells")
    assert scores(found, truth.label_frames())["tracking_f"] > 0.9
    assert np.mean(right_parents(found, truth)) > 0.7


def test_an_empty_field_has_no_cells():
    with pytest.warns(RangeWarning, match="no objects"):
        found = track(np.random.default_rng(0).normal(100, 3, (4, 128, 128)), "yeast")
    assert {"area", "parent", "interpolated"} <= set(found.columns)
    assert not np.any(list(found.label_frames()))


@pytest.mark.parametrize("similarity", ["ts+motion", "ts", "ts-l2", "ts-shape", "kalman"])
def test_every_similarity_links_a_calm_colony(similarity, colony):
    video, labels, _ = colony
    found = link(labels[:8] * 7 % 251, images=video[:8], model="yeast", similarity=similarity)
    assert scores(found, labels[:8])["af50"] > 95
    assert found.settings["similarity"] == similarity


@pytest.mark.parametrize(("tracking_range", "bridged"), [(1, False), (2, True)])
def test_missed_masks_come_back_flagged_if_the_local_tracks_reach(tracking_range, bridged, colony):
    video, labels, _ = colony
    cell, holed = labels[0, labels[0] > 0][0], labels[:10].copy()
    holed[4:7][holed[4:7] == cell] = 0
    found = link(holed, images=video[:10], model="yeast", tracking_range=tracking_range)
    table = found.to_dataframe()
    assert (table[table.label == cell].particle.nunique() == 1) == bridged
    assert table[table.interpolated].frame.tolist() == [4, 5, 6] * bridged
    assert table[table.interpolated].intensity.isna().all()
    assert (scores(found, labels[:10])["segmentation_f"] == 1) == bridged
    np.testing.assert_array_equal((np.array(list(found.label_frames())) > 0)[holed > 0], True)


def test_curated_masks_keep_their_ids_and_are_measured(run):
    masks = discs({900: (20, 20, 8), 4: (40, 70, 8)}, {4: (20, 20, 8), 900: (40, 70, 8)}, {})
    tifffile.imwrite("masks.tif", masks, photometric="minisblack")
    tifffile.imwrite("video.tif", masks * 2 + 5, photometric="minisblack")
    assert (
        run("link", "masks.tif", "--keep-ids", "--images", "video.tif", "--masks", "out.tif").exit_code == 0
    )
    table = pd.read_csv("masks.tracks.csv")
    assert table[["particle", "x", "intensity", "background"]].to_numpy().tolist() == [
        [4, 70, 13, 5],
        [900, 20, 1805, 5],
        [4, 20, 13, 5],
        [900, 70, 1805, 5],
    ]
    assert table.major_axis.to_numpy() == pytest.approx(16, abs=0.3)
    np.testing.assert_array_equal(tifffile.imread("out.tif"), masks)


def test_a_bud_between_two_cells_gets_its_mother_and_a_washed_in_cell_none():
    frames = [{1: (32, 30, 12), 2: (32, 60 + time, 12)} for time in range(0, 16, 2)]
    for age, frame in enumerate(frames[1:]):
        frame[3] = (32, 41.5 + 3 + 0.7 * age, 3.5 + 0.7 * age)
    for frame in frames[4:]:
        frame[4] = (12, 16, 11)
    table = link(discs(*frames), keep_ids=True, lineage="budding").to_dataframe().groupby("particle").first()
    assert table.parent.to_dict() == {1: -1, 2: -1, 3: 1, 4: -1}
    assert table.parent_score[3] > 0.8


def test_a_mother_has_one_bud_at_a_time():
    frames = [{1: (32, 30, 12), 2: (32, 61, 12)} for _ in range(6)]
    for time, frame in enumerate(frames):
        frame |= {3: (17.5 - 0.5 * time, 30, 3 + 0.5 * time)} if time else {}
        frame |= {4: (32, 45.5, 3 + 0.3 * time)} if time > 1 else {}
    table = link(discs(*frames), keep_ids=True, lineage="budding").to_dataframe().groupby("particle").first()
    assert table.parent.to_dict() == {1: -1, 2: -1, 3: 1, 4: 2}


def test_points_get_filled_in_rows_only_on_request():
    seen = np.array([0, 1, 2, 3, 6, 7, 8])
    points = pd.DataFrame({"frame": seen, "particle": 5, "y": 1.0, "x": seen * 1.0, "note": list("abcdefg")})
    assert len(link(points, keep_ids=True)) == 7
    filled = link(points, keep_ids=True, fill_gaps=True).to_dataframe()
    assert filled.x.tolist() == filled.frame.tolist() == list(range(9))
    assert filled.interpolated.equals(filled.note.isna())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["predict", "v.tif", "--masks", "m2.tif"], "finds points and no masks"),
        (["predict", "v.tif", "--model", "yeast", "--masks", "v.tif"], "is an input"),
        (["predict", "v.tif", "--model", "yeast", "--masks", "m.png"], "must end in .tif"),
        (["predict", "v.tif", "--model", "yeast", "--polarity", "dark"], "doesn't apply"),
        (["predict", "v.tif", "--model", "yeast", "--tracking-range", "0"], "tracking range must be"),
        (["predict", "v.tif", "--lineage", "budding"], "needs a model of cells"),
        (["link", "m.tif", "--images", "short.tif"], "has 5 frames"),
        (["link", "m.tif", "--images", "v.tif", "--model", "particles"], "has no local tracker"),
        (["link", "m.tif", "--similarity", "ts"], "need --images"),
        (["train", "symmetric"], "give --data"),
        (["train", "symmetric", "--scene", "spots"], "no scene of cells"),
        (["simulate", "yeest"], "no scene named"),
        (["simulate", "spots", "-o", "v.tif"], "not an earlier simulation"),
    ],
)
def test_bad_input_gets_one_line_and_harms_nothing(arguments, cause, colony, run):
    for name, stack in (("v", colony[0][:5]), ("m", colony[1][:5]), ("short", colony[0][:2])):
        tifffile.imwrite(f"{name}.tif", stack)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(*arguments)
    (line,) = result.stderr.splitlines()
    assert (result.exit_code, cause in line) == (1, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_budding_needs_sizes():
    with pytest.raises(InputError, match="column named area"):
        link(pd.DataFrame({"frame": [0, 1], "y": 1, "x": 1}), lineage="budding")
