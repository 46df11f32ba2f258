"""Doubts and corrections in the report's page, and how they are saved."""

import json
import shutil

import numpy as np
import pytest
from colonies import colony, lives
from pages import chromium_only, swarm

from deeptrack_e2e.analysis.corrections import parse_corrections
from deeptrack_e2e.analysis.editing import edit
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.report import content
from deeptrack_e2e.tracks import Tracks

DOUBTS = ["Link in track 3", "4 born of 2", "5 has no mother", "6 born of 1", "3 born of 1", "7 born of 3"]


def test_doubts_come_worst_first_and_a_click_goes_there(show):
    report = show(colony())
    assert report.each("#doubts .what") == DOUBTS
    report.click("#doubts button")
    assert (report.text("#chosen-name"), report.text("#clock")) == ("Cell 3", "Frame 9")
    report.press("n")
    assert (report.text("#chosen-name"), report.text("#clock")) == ("Cell 4", "Frame 5")
    assert len(report.each("#growth .curve")) == 7
    report.click("#pedigree [data-track='6'] text")
    assert report.text("#chosen-name") == "Cell 6"


def test_only_settled_doubts_are_marked_and_their_text_follows_the_ids(show):
    report = show(colony())
    report.ask("app.correct(['swap', 1, 2, 5]), app.correct(['cut', 3, 4, 8])")
    now = ["Link in track 8", "4 born of 1", "5 has no mother", "6 born of 2", "3 born of 1", "7 born of 8"]
    assert (report.each("#doubts .what"), report.each("#doubts .settled")) == (now, [])
    report.ask("app.correct(['cut', 8, 9, 9]), app.correct(['set-parent', 5, 4])")
    assert report.each("#doubts .settled .what") == ["9 starts here", "5 born of 4"]
    report.ask("app.correct(['join', 9, 8]), app.correct(['cut', 5, 10, 10]), app.correct(['join', 10, 5])")
    assert report.each("#doubts .settled .what") == ["Link in track 9", "10 born of 4"]
    assert report.text("#left") == "4 of 6 left"


def test_doubts_that_are_fine_stay_settled_after_edit(show, monkeypatch):
    monkeypatch.setattr(content, "MOST_DOUBTS", 3)
    report = show(colony())
    assert report.text("#left") == "4 of 4 left; 2 likelier not listed"
    report.press("f", "n", "f", "n", "f")
    assert report.each("#steps li") == ["confirm 3 at 9", "confirm 5 at 9"]
    assert (report.text("#left")[:6], report.text("#chosen-name")) == ("2 of 4", "Cell 6")
    report = show(colony().edit(report.download("#save")))
    assert report.each("#doubts .what") == ["4 born of 2", "6 born of 1", "3 born of 1"]
    assert report.each("#steps li") == []


def test_corrections_made_by_clicking_are_what_edit_applies(show, run, tmp_path):
    colony().save("cells.tracks.csv")
    colony().save_masks("cells.tif")
    assert run("report", "cells.tracks.csv", "--masks", "cells.tif").exit_code == 0
    report = show("cells.report.html")
    for time, cell, button, later, other in [
        (6, (45, 38), "#join", 10, (45, 61)),
        (9, (15, 61), "#set-mother", 9, (45, 15)),
        (2, (15, 15), "#swap", 2, (45, 15)),
        (11, (15, 84), "#join", 11, (15, 38)),
    ]:
        report.seek(time)
        report.choose(*cell)
        report.click(button)
        report.seek(later)
        report.choose(*other)
    assert "both in frame 10" in report.text("#message")
    for button in ("#delete-track", "#undo"):
        report.click(button)
    shutil.copy(report.download("#save"), tmp_path)
    assert run(*report.text("#command").split()[1:]).exit_code == 0
    result = Tracks.load("cells.edited.tracks.csv")
    assert {cell: life[1] for cell, life in lives(result).items()} == {1: -1, 2: -1, 3: 2, 4: 1, 6: 1, 7: 3}
    assert result.to_dataframe().query("particle == 1").y.tolist()[:3] == [15, 15, 45]


def test_the_next_day_starts_where_the_last_one_ended(show):
    report = show(colony())
    report.press("n", "f", "n")
    report.click("#delete-track")
    report.press("n")
    report = show("page.html")
    assert report.each("#steps li") == ["confirm 3 at 9", "delete 5"]
    assert (report.text("#left"), len(report.each("#doubts .seen"))) == ("4 of 6 left", 4)
    report.press("n")
    assert report.text("#chosen-name") == "Cell 6"
    report.click("#no-mother")
    steps = parse_corrections(report.download("#save").read_text()).steps
    assert [step.text for step in steps] == ["confirm 3 at 9", "delete 5", "set-parent 6 to none"]
    moved = colony()
    moved.columns["x"] += 1
    assert show(moved).each("#steps li") == []


def test_a_saved_file_opens_in_another_browser(show, tmp_path):
    report, path = show(colony()), tmp_path / "old.txt"
    steps = ["cut 1 at 4 as 8", "cut 2 at 7", "join 1 9", "delete 6 from 10", "set-parent 5 to none"]
    for text, message in [
        ("tracks 0badf00d\ndelete 1", "made for other tracks"),
        ("delete 1\nconstructor 2", "Line 2 is not a step"),
        ("delete 1\ndelete 1", "There is no track 1"),
        ("\r\n".join(["\ufeff# Apply with: …", "version 1", "tracks 7eeb265d", *steps]), "5 steps"),
    ]:
        path.write_bytes(text.encode())
        report.upload(path)
        report.wait(f"byId('message').textContent.includes('{message}')")
        assert report.each("#steps li") == (steps if message == "5 steps" else [])
    assert (report.text("#saved"), report.warns_on_leaving()) == ("Saved in old.txt", False)
    report.press("Control+z")
    assert (report.text("#saved"), report.warns_on_leaving()) == ("An undo not saved", True)


def test_leaving_warns_until_a_save_is_known_to_have_worked(show):
    report = show(colony())
    assert not report.warns_on_leaving()
    report.ask("app.correct(['delete', 7, null, null])")
    assert (report.text("#saved"), report.warns_on_leaving()) == ("1 step not saved", True)
    report.download("#save")
    assert report.warns_on_leaving()
    report.click("#arrived")
    assert (report.text("#saved"), report.warns_on_leaving()) == ("Saved in tracks.corrections.txt", False)
    report.ask(
        "Storage.prototype.setItem = URL.createObjectURL = () => { throw new Error('No room.'); },"
        "app.correct(['delete', 6, null, null])"
    )
    assert report.text("#saved") == "1 step not saved, nor kept by this browser"
    assert report.each("#steps .warning") == ["delete 6"]
    report.click("#save")
    assert (report.text("#message"), report.warns_on_leaving()) == ("Not saved: No room.", True)


@chromium_only
def test_a_chosen_file_is_kept_up_to_date(show):
    report = show(colony())
    report.ask("""window.showSaveFilePicker = async () => ({
        name: "mine.txt",
        createWritable: async () => new WritableStream({ write(bytes) {
            if (window.full) throw new Error("The disk is full.");
            window.written = new TextDecoder().decode(bytes);
        } }),
    }), 0""")
    for cell, button in [(7, "#save-as"), (6, "#save")]:
        report.ask(f"app.correct(['delete', {cell}, null, null])")
        report.click(button)
        report.wait("byId('saved').textContent === 'Saved in mine.txt'")
    assert report.ask("written").endswith("delete 7\ndelete 6\n")
    report.ask("window.full = true, app.correct(['delete', 5, null, null])")
    report.press("Control+s")
    report.wait("byId('saved').textContent === 'Not saved: The disk is full.'")
    assert report.warns_on_leaving()


def test_a_swap_pauses_the_video_and_a_wrong_id_cancels_it(show):
    report = show(swarm(2000, 2))
    report.ask("app.select(1)")
    report.press("Space")
    report.click("#swap")
    assert (report.text("#play"), report.each("[aria-pressed=true]")) == ("Play", ["Swap…"])
    report.click("#find-id")
    report.press("9", "Enter")
    assert (report.text("#message")[:20], report.each("[aria-pressed=true]")) == ("There is no track 9.", [])
    report.click("#find-id")
    report.press("2", "Enter")
    assert (report.text("#chosen-name"), report.each("#steps li")) == ("Track 2", [])


def test_a_cut_chooses_the_new_track_and_lost_mothers_are_named(show):
    report = show(colony())
    report.seek(4)
    report.choose(15, 38)
    report.click("#cut")
    assert report.text("#chosen-name") == "Cell 8"
    assert "From there on it is 8" in report.text("#message")
    report.click("#delete-track")
    assert "leaves 7 without a mother" in report.text("#message")
    report.press("Control+z", "Control+z", "Control+Shift+z")
    assert report.each("#steps li") == ["cut 3 at 4 as 8"]
    report.click("#delete-point")
    assert report.each("#redo", "disabled") == [True]


@pytest.mark.parametrize("lineage", ["budding", "division"])
def test_the_page_and_edit_agree_on_random_corrections(show, lineage):
    tracks = colony(lineage=lineage)
    plans = np.random.default_rng(0).integers([6, 99, 99, 12], size=(30, 30, 4)).tolist()
    script = """.map((plan) => {
        const editor = new Editor(app.data), refused = [];
        for (const [verb, one, other, frame] of plan) {
            const ids = [...editor.rows.keys()], [a, b] = [one, other].map((i) => ids[i % ids.length]);
            const step = [["join", a, b], ["cut", a, frame, editor.unused], ["set-parent", a, b],
                          ["delete", a, editor.start(a), editor.start(a) + (frame % 3)],
                          ["swap", a, b, frame], ["confirm", a, frame]][verb];
            try { editor.act(step); } catch (error) {
                if (!(error instanceof Refusal)) throw error;
                refused.push([...editor.steps, step].map(stepText));
            }
        }
        const life = ([id, rows]) => [id, rows.map((row) => editor.frame(row)), editor.mothers.get(id) ?? -1];
        const sure = ([id, [, ...later]]) => [editor.certainty.get(id) === 1, ...later.map((row) => editor.decided.has(row))];
        const cells = [...editor.rows].sort((a, b) => a[0] - b[0]);
        return [editor.steps.map(stepText), cells.map(life), cells.flatMap(sure), refused.at(-1)];
    })"""  # noqa: E501
    for steps, cells, sure, refused in show(tracks).ask(json.dumps(plans) + script):
        result = edit(tracks, parse_corrections("\n".join(steps)))
        assert lives(result) == {cell: (frames, mother) for cell, frames, mother in cells}
        rows = result.to_dataframe().sort_values(["particle", "frame"])
        assert (rows.link_score.fillna(rows.parent_score) == 1).tolist() == sure
        with pytest.raises(InputError, match=f"line {len(refused)}:"):
            edit(tracks, parse_corrections("\n".join(refused)))
