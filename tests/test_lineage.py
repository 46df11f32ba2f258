"""Linking masks by their outlines: divisions, a stage that jumps, and buds."""

import numpy as np
import pytest
from scipy import ndimage
from test_cells import discs

from deeptrack_e2e import Tracks, link
from deeptrack_e2e.linking.overlap.hypotheses import Hypotheses
from deeptrack_e2e.metrics import mask_metrics
from deeptrack_e2e.simulate import scene
from deeptrack_e2e.simulate.sheets import Tissue, sheet_masks


def rods(*frames, shape=(60, 260)):
    """Label frames from dicts of label: (top, left, length)."""
    stack = np.zeros((len(frames), *shape), "uint16")
    for labels, frame in zip(stack, frames, strict=True):
        for label, (top, left, length) in frame.items():
            labels[top : top + 8, left : left + length] = label
    return stack


def pedigree(tracks):
    """{label: its mother's label}, for masks whose labels are the true ids."""
    cells = tracks.to_dataframe().query("label > 0").groupby("particle").first()
    born = cells[cells.parent > 0]
    return dict(zip(born.label, cells.label[born.parent], strict=True))


def follows_labels(tracks):
    table = tracks.to_dataframe().query("label > 0")
    return len(table.groupby(["particle", "label"])) == table.particle.nunique() == table.label.nunique()


def as_images(masks):
    return np.random.default_rng(0).poisson(
        100 + 200 * ndimage.gaussian_filter(masks > 0, (0, 1, 1), output=float)
    )


def packed_rods(jump=0):
    """Three rods side by side divide at once. Each daughter is nearer to a cousin than to her sister."""
    mothers = [{n + 1: (15 + 9 * n, 20 - t, 48 + 2 * t) for n in range(3)} for t in range(3)]
    daughters = [
        {4 + 2 * n + k: (15 + 9 * n, jump + (17 - t, 45)[k], 26 + t) for n in range(3) for k in (0, 1)}
        for t in range(3)
    ]
    return rods(*mothers, *daughters)


@pytest.mark.parametrize(
    "options", [{}, {"keep_ids": True}, {"images": True}, {"jump": 100}, {"jump": 100, "images": True}]
)
def test_packed_rods_divide_along_their_axes(options):
    masks = packed_rods(options.get("jump", 0))
    images = as_images(masks) if "images" in options else None
    tracks = link(masks, images=images, keep_ids="keep_ids" in options, lineage="division")
    assert pedigree(tracks) == {4: 1, 5: 1, 6: 2, 7: 2, 8: 3, 9: 3}
    assert follows_labels(tracks)
    assert not {"stage_x", "neck_x"} & set(tracks.columns)


@pytest.mark.parametrize("nucleus", [0, 0.3])
def test_divisions_in_a_sheet_and_among_its_nuclei(nucleus):
    masks, parents = sheet_masks(Tissue(diameter=20, motility=0.05, nucleus=nucleus), 10, 200, seed=0)
    tracks = link(masks, lineage="division")
    found, seen = pedigree(tracks), set(np.unique(masks))
    true = {(child, mother) for child, mother in parents.items() if {child, mother} <= seen}
    assert len(true) > 30
    assert 2 * len(true & set(found.items())) / (len(true) + len(found)) > 0.76
    assert mask_metrics(tracks.label_frames(), masks)["tracking_f"] > 0.98
    cells = (
        tracks.to_dataframe()
        .groupby("particle")
        .agg(first=("frame", "min"), last=("frame", "max"), parent=("parent", "max"))
    )
    born = cells[cells.parent > 0]
    assert set(born.parent.value_counts()) == {2}
    assert (cells["last"][born.parent].to_numpy() < born["first"]).all()


@pytest.mark.parametrize("mistake", ["cut", "merged"])
def test_a_segmenters_mistake_is_no_division(mistake):
    masks = rods(*[{1: (10, 20, 30), 2: (10, 51, 28), 3: (30, 30, 32), 4: (40, 70, 30)}] * 8)
    if mistake == "cut":
        masks[3, 30:38, 48:62] = 9
    else:
        masks[3][masks[3] == 2] = 1
    table = link(masks, lineage="division").to_dataframe()
    assert (table.parent == -1).all()
    assert follows_labels(Tracks({name: c.to_numpy() for name, c in table[table.frame != 3].items()}))


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("with_images", [False, True])
def test_few_cells_are_followed_across_a_jump_of_the_stage(count, with_images):
    places = [(20, 20, 9), (45, 38, 10), (18, 55, 8), (48, 75, 9), (22, 88, 10)][:count]
    frames = [{n: (y, x + 100 * (t > 2), r) for n, (y, x, r) in enumerate(places, 2)} for t in range(6)]
    masks = discs(*frames, shape=(64, 210))
    tracks = link(masks, images=as_images(masks) if with_images else None, lineage="division")
    assert (tracks.count, pedigree(tracks), follows_labels(tracks)) == (count, {}, True)
    assert tracks.columns["x"].max() == pytest.approx(100 + places[-1][1])
    assert link(masks, search_range=10).count == 2 * count


def test_a_jump_brings_no_births_into_a_sheet_and_carries_a_missed_cell():
    whole = sheet_masks(Tissue(cycle=1e6, motility=0.02, flow=0), 8, 300, seed=1)[0][:, :120]
    masks = np.concatenate([whole[:4, :, :200], whole[4:, :, 100:]])
    cell = masks[4, 60, 50]
    holed = np.where((masks == cell) & (np.arange(8) == 4)[:, None, None], 0, masks)
    tracks = link(holed, lineage="division", fill_gaps=True)
    table = tracks.to_dataframe()
    assert pedigree(tracks) == {}
    assert mask_metrics(tracks.label_frames(), masks)["tracking_f"] > 0.98
    filled = table[table.interpolated & table.particle.isin(table.particle[table.label == cell])]
    assert filled[["y", "x"]].to_numpy()[0] == pytest.approx(ndimage.center_of_mass(masks[4] == cell), abs=2)


def test_cells_that_move_on_their_own_are_no_stage():
    frames = [{2: (32, 30 + 22 * t, 16), 3: (8, 150, 6), 4: (56, 10, 6)} for t in range(5)]
    assert follows_labels(link(discs(*frames, shape=(64, 160))))


@pytest.mark.parametrize("count", [3, 8])
def test_shapes_that_enter_leave_and_cross_are_no_divisions(count):
    masks = scene("amoeboids", frames=14, side=300, count=count, seed=3).resolve()[1]
    assert mask_metrics(link(masks, lineage="division").label_frames(), masks)["tracking_f"] > 0.98


def budding(time):
    return {1: (32, 30, 12), 2: (32, 70, 12), 3: (32, 45 + time / 2, 4 + time / 2)}


def test_a_bud_of_the_first_frame_gets_its_mother(tmp_path):
    tracks = link(discs(*map(budding, range(6))), lineage="budding")
    assert pedigree(tracks) == {3: 1}
    tracks.save(tmp_path / "tracks.csv")
    assert pedigree(Tracks.load(tmp_path / "tracks.csv")) == {3: 1}


def test_a_gap_between_cells_is_no_bud():
    masks = discs(*[{1: (18, 30, 15), 2: (18, 61, 15), 3: (45, 45.5, 15)}] * 10)
    holes = ndimage.binary_fill_holes(ndimage.binary_closing(masks[0] > 0, iterations=2)) & (masks[0] == 0)
    masks[2:7, holes & (np.hypot(*(np.indices(holes.shape).T - (27, 45.5)).T) < 8)] = 4
    tracks = link(masks, lineage="budding")
    assert (tracks.count, pedigree(tracks)) == (4, {})


def test_parents_that_the_user_set_are_kept():
    frames = [budding(time) | {4: (17 - time / 2, 70, 4 + time / 2)} for time in range(6)]
    table = link(discs(*frames), keep_ids=True).to_dataframe()
    table["parent"] = np.where(table.particle == 3, 2, -1)
    for lineage, found in (("budding", 2), ("division", -1)):
        cells = link(table, keep_ids=True, lineage=lineage).to_dataframe().groupby("particle").first()
        assert cells.parent.to_dict() == {1: -1, 2: -1, 3: 2, 4: found}
        assert cells.parent_score[3] == 1
    denied = link(table.assign(parent_score=1.0), keep_ids=True, lineage="budding")
    assert pedigree(denied) == {3: 2}


def test_beliefs_are_exact_without_loops():
    # One cell stays or divides, and another wants the second daughter.
    hypotheses = Hypotheses(np.array([0, 0, 1]), np.array([0, 0, 1]), np.array([0, 1, 1]))
    stay, divide, other = odds = np.array([2.0, 5.0, 3.0])
    expected = np.array([stay * (1 + other), divide, other * (1 + stay)]) / (
        (1 + stay) * (1 + other) + divide
    )
    assert hypotheses.probabilities(np.log(odds)) == pytest.approx(expected)


def late_buds():
    """A colony in which each bud is drawn as part of its mother until it has 70 pixels."""
    _, masks, parents = scene("yeast-phase", frames=24, side=160, count=8, walls=0, seed=2).resolve()
    for frame in masks:
        for bud, mother in parents.items():
            if np.sum(frame == bud) < 70 and mother in frame:
                frame[frame == bud] = mother
    return masks


def test_a_bud_that_is_found_late_does_not_take_its_mothers_id():
    assert follows_labels(link(late_buds(), lineage="budding"))
