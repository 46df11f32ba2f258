import numpy as np
import pandas as pd
import pytest
import tifffile
from colonies import colony, lives
from family import saved as saved_as

from deeptrack_e2e.analysis.corrections import fingerprint, parse_corrections
from deeptrack_e2e.analysis.editing import edit
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.report.doubts import doubts
from deeptrack_e2e.tracks import Tracks


def edited(text, tracks=None):
    return edit(colony() if tracks is None else tracks, parse_corrections(text))


def frames(first, last):
    return list(range(first, last + 1))


def test_a_join_keeps_the_first_id_and_the_earlier_mother():
    tracks = edited("join 5 4")
    assert lives(tracks)[5] == ([5, 6, 7, 9, 10, 11], 2)
    assert 4 not in lives(tracks)
    rows = tracks.to_dataframe().query("particle == 5")
    np.testing.assert_array_equal(rows.link_score, [np.nan, 0.995, 0.995, 1, 0.995, 0.995])
    assert set(rows.parent_score) == {0.4}


def test_a_cut_hands_later_daughters_to_the_new_track():
    after = lives(edited("cut 1 at 4"))
    assert (after[1], after[8]) == ((frames(0, 3), -1), (frames(4, 11), -1))
    assert (after[3][1], after[6][1]) == (1, 8)
    assert lives(edited("cut 1 at 4 as 20\njoin 1 20")) == lives(colony())


def test_two_cuts_and_two_joins_swap_identities_in_the_masks_too():
    tracks = edited("cut 1 at 2 as 8\ncut 2 at 2 as 9\njoin 1 9\njoin 2 8")
    for number, (before, after) in enumerate(
        zip(colony().label_frames(), tracks.label_frames(), strict=True)
    ):
        np.testing.assert_array_equal(
            after, np.array([0, 2, 1, 3, 4, 5, 6, 7])[before] if number >= 2 else before
        )
    assert (lives(tracks)[4][1], lives(tracks)[6][1]) == (1, 2)


@pytest.mark.parametrize("text", ["swap 1 2 at 8", "cut 1 at 8 as 8\ncut 2 at 8 as 9\njoin 1 9\njoin 2 8"])
def test_a_bud_stays_with_the_cell_beside_her_in_a_swap_at_her_birth(text):
    tracks = edited(text)
    assert {cell: life[1] for cell, life in lives(tracks).items() if life[1] > 0} == {3: 1, 4: 2, 6: 2, 7: 3}
    assert tracks.to_dataframe().query("particle == 2").y.tolist() == [45] * 8 + [15] * 4


def test_a_mother_can_be_swapped_with_her_newborn_bud():
    tracks = edited("swap 1 6 at 8")
    assert lives(tracks) == lives(colony())
    assert set(tracks.to_dataframe().query("particle == 6").x) == {15}


@pytest.mark.parametrize("format", ["csv", "trackmate", "ctc"])
def test_a_cut_at_a_birth_gives_a_bud_to_the_new_track(format, tmp_path):
    assert lives(edited("cut 1 at 8", colony(lineage="division")))[6][1] == 1
    tracks = edited("cut 1 at 8")
    assert lives(tracks)[6][1] == 8
    assert lives(Tracks.load(saved_as(tracks, tmp_path, format))) == lives(tracks)


def test_what_is_confirmed_is_no_longer_in_doubt():
    tracks = edited("confirm 3 at 9\nconfirm 4 at 5\nconfirm 5 at 9")
    assert lives(tracks) == lives(colony())
    assert tracks.columns["particle"][doubts(tracks).row].tolist() == [6, 3, 7]


@pytest.mark.parametrize(
    ("text", "merges"),
    [
        ("cut 2 at 7", {4: 8}),
        ("cut 2 at 9", {4: 2}),
        ("cut 4 at 6", {8: 2}),
        ("cut 2 at 1\ncut 4 at 6\njoin 4 9\njoin 2 8", {4: 2}),
        ("swap 1 2 at 8", {4: 1}),
        ("delete 2 from 8 to 8\ndelete 4 from 7", {4: 2}),
        ("delete 2 from 8", {}),
        ("join 4 5", {}),
    ],
)
def test_a_merge_follows_its_two_ends(text, merges):
    tracks = colony()
    tracks.columns["merged_into"] = np.where(tracks.columns["particle"] == 4, 2, -1)
    rows = edited(text, tracks).to_dataframe().query("merged_into >= 0")
    assert dict(zip(rows.particle, rows.merged_into, strict=True)) == merges


def test_filled_in_rows_go_with_the_link_that_they_bridged():
    after = lives(edited("cut 2 at 4"))
    assert (after[2][0], after[8][0]) == (frames(0, 2), frames(5, 11))
    fragment = colony({1: (0, 11, -1, np.nan, 15, 15), 2: (6, 6, -1, np.nan, 15, 16)}, filled=[(1, 6)])
    joined = edited("join 1 2", fragment).to_dataframe()
    assert (joined.frame.tolist(), joined.interpolated.any(), joined.x[6]) == (frames(0, 11), False, 16)


def test_deleting_takes_the_masks_and_orphans_the_daughters(caplog):
    tracks = edited("delete 3\ndelete 6 from 10\ndelete 5 to 9\ndelete 1 from 2 to 3")
    after = lives(tracks)
    assert (3 in after, after[7][1]) == (False, -1)
    assert caplog.messages == ["Warning: left without a mother: 7"]
    assert (after[6], after[5][0], after[1][0]) == (([8, 9], 1), [10, 11], [0, 1, *frames(4, 11)])
    assert np.unique(list(tracks.label_frames())[11]).tolist() == [0, 1, 2, 5, 7]
    assert len(edited("\n".join(f"delete {cell}" for cell in range(1, 8))).summary()) == 0


def test_setting_a_parent_changes_the_pedigree_and_nothing_else():
    before = colony()
    tracks = edited("set-parent 5 to 4\nset-parent 3 to none", before)
    assert tracks.summary().generation.tolist() == [0, 0, 0, 1, 2, 1, 1]
    assert set(tracks.to_dataframe().query("particle == 5").parent_score) == {1}
    same = [name for name in before.columns if not name.startswith("parent")]
    pd.testing.assert_frame_equal(tracks.to_dataframe()[same], before.to_dataframe()[same])
    assert lives(before) == lives(colony())
    plain = Tracks({name: before.columns[name] for name in same})
    assert "parent" not in edited("delete 7", plain).columns
    assert lives(edited("set-parent 5 to 4", plain))[5][1] == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("join 1 2", "line 1: can't join 1 2: both are in frame 0"),
        ("join 1 1", "two different tracks"),
        ("\njoin 4 5\ndelete 5", "line 3: can't delete 5: there is no track 5 any more"),
        ("delete 70", "there is no track 70$"),
        ("delete 4 from 9", "runs from frame 5 to 7 and has no point there"),
        ("cut 4 at 5", "nothing would be left on one side"),
        ("cut 4 at 6 as 2", "2 is not a free id; 8 is"),
        ("set-parent 1 to 3", "a mother must appear before her daughter"),
        ("set-parent 3 to 3", "a mother must appear before her daughter"),
        ("merge 1 2", "'merge' is not a step"),
        ("cut 4 6", "write this step as 'cut ID at FRAME"),
        ("# nothing", "has no steps"),
        ("swap 1 4 at 9", "both must go on from there"),
        ("swap 1 2 at 0", "neither is there before frame 0"),
        ("confirm 4 at 9", "has no point there"),
        ("version 3\ndelete 1", "reads up to version 2"),
        ("tracks 0badf00d\ndelete 1", "made for other tracks"),
        ("tracks 1\ndelete 1\ntracks 2", "line 3: the steps from here on are for other tracks"),
    ],
)
def test_a_bad_step_is_named(text, message):
    with pytest.raises(InputError, match=message):
        edited(text)


def test_a_file_as_people_type_it(tmp_path):
    path = tmp_path / "fixes.txt"
    path.write_bytes("\ufeff# mine\r\n\r\n  JOIN\t4  5  # one cell\r\nSet-Parent 6 to None\r\n".encode())
    assert lives(colony().edit(path)) == lives(edited("join 4 5\nset-parent 6 to none"))
    path.write_text("join 4 5", "utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        colony().edit(path)


def test_the_fingerprint_is_stable_and_ignores_row_order():
    tracks = colony()
    assert fingerprint(tracks) == fingerprint(tracks.take(np.arange(len(tracks))[::-1])) == "7eeb265d"


@pytest.fixture
def saved(run, tmp_path):
    tracks = colony()
    tracks.save_masks("cells.tif")
    tracks.settings["masks"] = str(tmp_path / "cells.tif")
    tracks.save("cells.tracks.csv")
    (tmp_path / "fix.txt").write_text(
        f"version 1\ntracks {fingerprint(tracks)}\njoin 4 5\nset-parent 6 to 2\n"
    )
    return {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_the_command_writes_table_masks_and_lineage_and_keeps_the_originals(run, saved, tmp_path):
    result = run("edit", "cells.tracks.csv", "fix.txt", "--summary", "--report")
    assert result.exit_code == 0, result.output
    expected = edited("join 4 5\nset-parent 6 to 2")
    written = Tracks.load("cells.edited.tracks.csv")
    assert lives(written) == lives(expected)
    assert written.settings["corrections"] == ["join 4 5", "set-parent 6 to 2"]
    np.testing.assert_array_equal(tifffile.imread(written.settings["masks"]), list(expected.label_frames()))
    assert pd.read_csv("cells.edited.summary.csv").set_index("particle").mother[6] == 2
    assert (tmp_path / "cells.edited.report.html").exists()
    assert all(path.read_bytes() == content for path, content in saved.items())
    assert "made for other tracks" in run("edit", "cells.edited.tracks.csv", "fix.txt").output


@pytest.mark.parametrize("output", ["cells.tracks.csv", "cells.tif", "fix.txt", "missing/new.csv"])
def test_the_command_never_writes_over_an_input(run, saved, tmp_path, output):
    result = run("edit", "cells.tracks.csv", "fix.txt", "-o", output)
    assert (result.exit_code, len(result.output.splitlines())) == (1, 1)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == saved


def test_corrected_masks_replace_only_those_of_an_earlier_edit(run, saved):
    assert [run("edit", "cells.tracks.csv", "fix.txt").exit_code for _ in range(2)] == [0, 0]
    tifffile.imwrite("mine.masks.tif", np.ones((9, 9), "uint8"))
    assert "mine.masks.tif exists" in run("edit", "cells.tracks.csv", "fix.txt", "-o", "mine.csv").output
    assert tifffile.imread("mine.masks.tif").shape == (9, 9)


def test_masks_are_found_after_a_move_and_missed_aloud(run, saved, tmp_path):
    (tmp_path / "moved").mkdir()
    for path in saved:
        path.rename(tmp_path / "moved" / path.name)
    assert "Wrote the masks" in run("edit", "moved/cells.tracks.csv", "moved/fix.txt").output
    (tmp_path / "moved/cells.tif").unlink()
    assert "going on without the masks" in run("edit", "moved/cells.tracks.csv", "moved/fix.txt").output


@pytest.mark.parametrize("binary", [False, True])
def test_linked_masks_are_found_in_their_own_stack(run, tmp_path, binary):
    labels = np.array(list(colony().label_frames()))
    stack = np.where(labels > 0, 255 if binary else labels + 10 + np.arange(12)[:, None, None], 0)
    tifffile.imwrite("segmented.tif", stack.astype(np.uint8))
    assert run("link", "segmented.tif").exit_code == 0
    table = pd.read_csv("segmented.tracks.csv")
    (tmp_path / "fix.txt").write_text(f"delete {table.query('x == 84').particle.iloc[0]}")
    assert run("edit", "segmented.tracks.csv", "fix.txt").exit_code == 0
    masks, kept = tifffile.imread("segmented.edited.masks.tif"), table.query("x != 84")
    np.testing.assert_array_equal(masks > 0, (labels > 0) & (labels != 7))
    np.testing.assert_array_equal(masks[kept.frame, kept.y.astype(int), kept.x.astype(int)], kept.particle)


def test_linked_masks_are_filled_in_again_and_refused_once_changed(run, tmp_path):
    labels = np.array(list(colony().label_frames()))
    labels[6][labels[6] == 1] = 0
    tifffile.imwrite("curated.tif", labels)
    options = ["--keep-ids", "--fill-gaps", "--frames", "2:", "--roi", "4:60,5:100"]
    assert run("link", "curated.tif", *options, "--masks", "filled.tif", "-o", "other.csv").exit_code == 0
    assert run("link", "curated.tif", *options).exit_code == 0
    (tmp_path / "fix.txt").write_text("set-parent 6 to 1")
    assert run("edit", "curated.tracks.csv", "fix.txt").exit_code == 0
    masks = tifffile.imread("curated.edited.masks.tif")
    np.testing.assert_array_equal(masks, tifffile.imread("filled.tif"))
    assert (masks[4] == 1).any()
    labels[8][labels[8] == 2] = 0
    tifffile.imwrite("curated.tif", labels)
    assert "changed since it was linked, first in frame 8" in run("report", "curated.tracks.csv").output


def test_a_bud_of_the_first_frame_can_be_given_a_mother_and_is_no_birth():
    tracks = edited("set-parent 2 to 1")
    before, after = (each.summary().set_index("particle") for each in (colony(), tracks))
    assert (after.mother[2], after.generation[2], after.daughters[1]) == (1, 1, before.daughters[1] + 1)
    assert after.birth_frame.isna()[2]
    assert after.budding_interval.equals(before.budding_interval)
    with pytest.raises(InputError, match="a mother must appear before"):
        edited("set-parent 2 to 1\nset-parent 1 to 2")
