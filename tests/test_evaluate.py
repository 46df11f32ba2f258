"""Mask measures, HOTA and `evaluate`, by hand and against the benchmarks' own libraries."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from click.testing import CliRunner

from deeptrack_e2e import InputError
from deeptrack_e2e.cli.evaluate import evaluate as command
from deeptrack_e2e.io.formats import save_masks, save_tracks, suffix_of
from deeptrack_e2e.io.formats.labels import tracks_in
from deeptrack_e2e.io.suffixes import FORMATS
from deeptrack_e2e.metrics import evaluate, mask_metrics

HOTA = ("det_a", "ass_a", "hota")


def squares(*objects, frames=4):
    """Squares of 6 pixels from (frame, label, top, left)."""
    stack = np.zeros((frames, 40, 60), np.int32)
    for frame, label, top, left in objects:
        stack[frame, top : top + 6, left : left + 6] = label
    return stack


TWO = [(t, label, 10 * label, 10 + t) for t in range(4) for label in (1, 2)]


def jostled(seed):
    """A crowd, and a result with shifts, misses, false objects and a swap."""
    rng = np.random.default_rng(seed)
    paths = (rng.uniform(0, [34, 54], (12, 2)) + rng.normal(0, 1, (10, 12, 2)).cumsum(0)).clip(0, [34, 54])
    truth = [(t, i + 1, *paths[t, i].astype(int)) for t in range(10) for i in range(12)]
    found = [
        (
            t,
            label if t < 5 or label > 4 else 5 - label,
            abs(y + rng.integers(-2, 2)),
            abs(x + rng.integers(-1, 2)),
        )
        for t, label, y, x in truth
        if rng.random() < 0.9
    ]
    return squares(*found, (3, 50, 2, 2), (4, 50, 2, 3), frames=10), squares(*truth, frames=10)


def as_tracks(stack, parents=None):
    tracks = tracks_in(enumerate(stack), stack.shape[1:], "test")
    parent = np.array([(parents or {}).get(i, -1) for i in tracks.columns["particle"]], int)
    columns = tracks.columns | {"score": np.ones(len(tracks)), "parent": parent}
    return replace(tracks, columns=columns, settings=tracks.settings | {"frames": [0, len(stack), 1]})


def test_the_same_masks_under_other_ids_are_perfect():
    truth = squares(*TWO)
    scores = mask_metrics(iter(truth.astype(np.int64) * 2**40), truth.astype(np.float32))
    assert scores == {"segmentation_f": 1, "tracking_f": 1} | dict.fromkeys(
        ("ap50", "ar50", "af50", *HOTA), 100
    )


def test_a_miss_costs_links_but_not_association_and_a_swap_costs_both():
    missed = mask_metrics(squares(*TWO[:2], *TWO[3:]), squares(*TWO))
    assert (missed["segmentation_f"], missed["tracking_f"], missed["af50"]) == (14 / 15, 8 / 10, 100)
    swapped = mask_metrics(squares(*TWO[:4], *((t, 3 - i, y, x) for t, i, y, x in TWO[4:])), squares(*TWO))
    assert (swapped["segmentation_f"], swapped["tracking_f"]) == (1, 4 / 6)
    assert [swapped[name] for name in ("af50", *HOTA)] == pytest.approx([200 / 3, 100, 100 / 3, 100 / 3**0.5])
    broken = mask_metrics(squares(*TWO[:7], (3, 9, 20, 13)), squares(*TWO))
    assert (broken["ap50"], broken["ar50"]) == (100, 500 / 6)


@pytest.mark.parametrize(("shift", "paired"), [(1, 1), (2, 0)])
def test_masks_pair_above_an_iou_of_one_half(shift, paired):
    assert mask_metrics(np.roll(squares(*TWO), shift, 2), squares(*TWO))["segmentation_f"] == paired


def test_tracks_at_the_border_can_be_left_out():
    touching, leaving = [(t, 3, 3 - t, 30) for t in range(4)], [(t, 4, 30, 34 + 15 * t) for t in range(2)]
    truth, found = squares(*TWO, *touching, *leaving), squares(*TWO, *touching[:2], (1, 8, 34, 2))
    assert mask_metrics(found, truth)["tracking_f"] == 14 / 17
    assert mask_metrics(found, truth, border=False) == mask_metrics(squares(*TWO), squares(*TWO))


def test_objects_in_a_region_that_was_not_annotated_do_not_count():
    truth = squares(*TWO)
    truth[..., 40:] = -1
    assert mask_metrics(squares(*TWO, (0, 5, 3, 38)), truth)["segmentation_f"] == 1
    assert mask_metrics(squares(*TWO, (0, 5, 3, 36)), truth)["segmentation_f"] == 16 / 17


def test_nothing_found_scores_zero_and_nothing_to_find_has_no_score():
    scores = mask_metrics(squares(), squares(*TWO))
    assert (scores["segmentation_f"], scores["tracking_f"], scores["hota"]) == (0, 0, 0)
    assert np.isnan(list(mask_metrics(squares(), squares(), border=False).values())).all()


@pytest.mark.parametrize(
    ("found", "cause"),
    [
        (squares()[:3], "has 3 frames"),
        (squares()[:, 1:], "of one size"),
        (squares() + 0.5, "not a label mask"),
    ],
)
def test_stacks_that_do_not_fit_are_refused(found, cause):
    with pytest.raises(InputError, match=cause):
        mask_metrics(found, squares(*TWO))


def test_hota_is_what_trackeval_1_3_gave():
    scores = mask_metrics(*jostled(0))
    assert [scores[name] for name in HOTA] == pytest.approx([47.261668, 41.499917, 43.879644])


def trackevals_hota(found, truth, by):
    trackeval = pytest.importorskip("trackeval")
    base, sides = trackeval.datasets._base_dataset._BaseDataset, []
    for stack in (truth, found):
        ids = [np.setdiff1d(frame, 0) for frame in stack]
        sides.append(
            (ids, [frame == labels[:, None, None] for frame, labels in zip(stack, ids, strict=True)])
        )
    pixels = [[[np.argwhere(mask) for mask in frame] for frame in masks] for _, masks in sides]
    if by == "mask":
        similarity = [
            base._calculate_mask_ious(a.astype("u1"), b.astype("u1"))
            for a, b in zip(sides[0][1], sides[1][1], strict=True)
        ]
    else:
        describe, compare = {
            "box": (lambda at: [*at.min(0), *np.ptp(at, 0) + 1], base._calculate_box_ious),
            "distance": (lambda at: at.mean(0), lambda a, b: base._calculate_euclidean_similarity(a, b, 6)),
        }[by]
        similarity = [
            compare(*(np.array([*map(describe, side)], float) for side in both))
            for both in zip(*pixels, strict=True)
        ]
    data = {"similarity_scores": similarity}
    for name, (ids, _) in zip(("gt", "tracker"), sides, strict=True):
        data |= {f"{name}_ids": ids, f"num_{name}_ids": 51, f"num_{name}_dets": sum(map(len, ids))}
    scores = trackeval.metrics.HOTA().eval_sequence(data)
    return [100 * scores[name].mean() for name in ("DetA", "AssA", "HOTA")]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("by", ["mask", "box", "distance"])
def test_hota_is_trackevals(by, seed):
    found, truth = jostled(seed)
    if by == "distance":
        scores = evaluate(as_tracks(found).to_dataframe(), as_tracks(truth).to_dataframe(), gate=3)["hota"]
    else:
        scores = mask_metrics(found, truth, boxes=by == "box")
    assert [scores[name] for name in HOTA] == pytest.approx(trackevals_hota(found, truth, by))


def dividing(late=0):
    mother = [(t, 1, 16, 10) for t in range(3 + late)]
    daughters = [(t, label, top, 10) for t in range(3 + late, 8) for label, top in ((2, 14), (3, 21))]
    return squares(*mother, *daughters, *((t, 4, 4, 30 + t) for t in range(8)), frames=8)


def write_truth(folder, stack, spans):
    """Markers in every frame, and gold outlines in two."""
    for kind in ("TRA", "SEG"):
        (folder / kind).mkdir(parents=True)
    (folder / "TRA/man_track.txt").write_text(spans)
    markers = np.where(
        (stack == np.roll(stack, (2, 2), (1, 2))) & (stack == np.roll(stack, (-2, -2), (1, 2))), stack, 0
    )
    for t, frame in enumerate(markers):
        tifffile.imwrite(folder / f"TRA/man_track{t:03}.tif", frame.astype("uint16"))
    for t in (1, 6):
        tifffile.imwrite(folder / f"SEG/man_seg{t:03}.tif", stack[t].astype("uint16"))


def test_the_challenges_measures_are_those_of_its_own_script(tmp_path):
    script = pytest.importorskip("ctc_metrics.scripts.evaluate")
    write_truth(tmp_path / "01_GT", dividing(), "1 0 2 0\n2 3 7 1\n3 3 7 1\n4 0 7 0\n")
    found = np.roll(dividing(late=1), 1, 2)
    found[5, :10], found[2, 30:36, 50:55] = 0, 9
    save_tracks(as_tracks(found, {2: 1, 3: 1}), tmp_path / "01_RES")
    scores = evaluate(tmp_path / "01_RES", tmp_path / "01_GT")
    asked = ["DET", "SEG", "TRA", "LNK", "CT", "TF", "BC", "CCA"]
    theirs = script.evaluate_sequence(str(tmp_path / "01_RES"), str(tmp_path / "01_GT"), asked, threads=1)
    assert scores["ctc"] == pytest.approx(
        {k: np.nan if theirs[k] is None else theirs[k] for k in scores["ctc"]}, nan_ok=True
    )
    assert all(0.3 < scores["ctc"][name] < 1 for name in ("DET", "SEG", "TRA", "LNK"))
    assert "masks" not in scores, "markers are no outlines"


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_scores_perfectly_against_its_source(format, tmp_path):
    tracks, path = as_tracks(dividing(), {2: 1, 3: 1}), tmp_path / f"a{suffix_of(format)}"
    save_tracks(tracks, path)
    for scores in (evaluate(path, tracks), evaluate(tracks, path)):
        assert scores["points"]["link_f1"] == scores["thesis"]["link_f1"] == 1
        assert scores["hota"]["hota"] == pytest.approx(100)
        assert scores["ctc"]["TRA"] == scores["ctc"]["BC(0)"] == 1
        assert ("masks" in scores) == (format in ("ctc", "mots"))


def test_a_run_on_some_frames_is_scored_on_those():
    truth = as_tracks(dividing())
    found = truth.take(np.isin(truth.columns["frame"], [1, 3, 5]))
    scores = evaluate(replace(found, settings={"frames": [1, 6, 2], "selection": {"frames": "1:6:2"}}), truth)
    assert (scores["compared"]["frames"], scores["masks"]["tracking_f"], scores["thesis"]["link_f1"]) == (
        3,
        1,
        1,
    )
    assert evaluate(found, truth)["points"]["detection_f1"] == 16 / 29


def test_mots_regions_that_were_not_annotated_cost_nothing(tmp_path):
    save_tracks(as_tracks(squares(*TWO, (0, 10_000, 30, 40))), tmp_path / "gt.mots.txt")
    (tmp_path / "gt.txt").write_text(
        (tmp_path / "gt.mots.txt").read_text().replace(" 10000 2 ", " 10000 10 ")
    )
    found = as_tracks(squares(*TWO, (0, 5, 31, 41)))
    assert evaluate(found, tmp_path / "gt.txt")["masks"]["segmentation_f"] == 1
    assert evaluate(found.to_dataframe(), tmp_path / "gt.txt")["points"]["detection_f1"] == 1


@pytest.mark.parametrize("empty", ["found", "truth", "both"])
def test_an_empty_side_is_scored(empty):
    found, truth = (
        as_tracks(squares() if empty in (side, "both") else squares(*TWO)) for side in ("found", "truth")
    )
    scores = evaluate(found, truth)
    np.testing.assert_equal(scores["hota"]["hota"], np.nan if empty == "both" else 0)
    np.testing.assert_equal(scores["ctc"]["TRA"], 0 if empty == "found" else np.nan)


def test_a_truth_without_links_has_no_linking_score():
    points = pd.DataFrame({"frame": [0, 1], "particle": [1, 2], "y": 1.0, "x": 2.0})
    scores = evaluate(points, points)["ctc"]
    assert (scores["DET"], np.isnan(scores["LNK"])) == (1, True)


def test_the_command_prints_a_table_or_strict_json(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = as_tracks(squares(*TWO[1:]))
    save_tracks(found, "a.csv")
    save_masks(found, "a.tif")
    tifffile.imwrite("truth.tif", squares(*TWO).astype("uint8"), photometric="minisblack")
    printed = CliRunner().invoke(command, ["a.csv", "truth.tif", "--masks", "a.tif", "-o", "s.json"]).stdout
    assert ["segmentation_f", "0.9333"] in [line.split() for line in printed.splitlines()]
    scores = json.loads(
        CliRunner().invoke(command, ["a.tif", "truth.tif", "--json"]).stdout, parse_constant=pytest.fail
    )
    assert scores == json.loads((tmp_path / "s.json").read_text())
    assert (list(scores), scores["ctc"]["CCA"]) == (
        ["compared", "points", "thesis", "masks", "hota", "ctc"],
        None,
    )
