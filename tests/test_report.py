import json
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import browsers
import numpy as np
import pandas as pd
import pytest
import tifffile
from colonies import SHAPE, colony, lives
from PIL import Image

from deeptrack_e2e.analysis.corrections import parse_corrections
from deeptrack_e2e.analysis.editing import edit
from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.report import content, html
from deeptrack_e2e.tracks import Tracks


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    with getattr(browsers, request.param)(tmp_path_factory.mktemp("downloads")) as new_tab:
        yield new_tab


@pytest.fixture
def show(browser, tmp_path):
    """Opens tracks or a saved page, in place of the last. Any error fails the test."""
    tab = browser()

    def show(source, video=None, **keywords):
        path = tmp_path / "page.html" if isinstance(source, Tracks) else tmp_path / source
        if isinstance(source, Tracks):
            source.save_report(path, video, **keywords)
        tab.open(path)
        tab.ask("0")
        return tab

    yield show
    tab.close()
    assert not tab.faults


chromium_only = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


def ramp(frames=12):
    """A video in which each frame is brighter than the last, with a spot at y = 50, x = 90."""
    video = np.ones((frames, *SHAPE)) * np.arange(frames)[:, None, None]
    video[:, 48:53, 88:93] = frames
    return video


def swarm(frames, count):
    rng = np.random.default_rng(0)
    frame, particle = np.indices((frames, count)).reshape(2, -1)
    y, x = (
        (rng.uniform(100, 400, (count, 2)) + rng.normal(size=(frames, count, 2)).cumsum(0) / 2)
        .reshape(-1, 2)
        .T
    )
    doubt = rng.beta(30, 0.3, len(frame))
    return Tracks({"frame": frame, "particle": particle + 1, "y": y, "x": x, "link_score": doubt})


def test_picture_and_outlines_follow_the_scrubber_and_the_zoom(show):
    report = show(colony(), ramp())
    for time in (0, 6, 11):
        report.seek(time)
        assert report.text("#clock") == f"Frame {time}"
        assert report.pixel("picture", 30, 50)[0] == pytest.approx(255 * time / 12, abs=3)
        assert (report.pixel("marks", 45, 35)[3] > 0) == (time == 6)
    report.press("Shift+ArrowLeft")
    before = report.place(50, 90)
    report.scroll_at(*before, -200)
    report.wait("app.viewer.zoom > 1")
    assert report.place(50, 90)[0] == pytest.approx(before[0], abs=2)
    assert [report.pixel("picture", 50, x)[0] > 128 for x in (87, 88, 92, 93)] == [False, True, True, False]


def test_a_click_follows_a_track(show):
    tracks = swarm(40, 12)
    tracks.columns["x"] += np.where(tracks.columns["particle"] == 3, 5 * tracks.columns["frame"], 0)
    report, path = show(tracks), tracks.to_dataframe().query("particle == 3")
    report.choose(path.y.iloc[0], path.x.iloc[0])
    assert report.text("#chosen-name") == "Track 3"
    assert f"{tracks.summary().speed[2]:.3g} px/frame" in report.text("#facts")
    report.ask("app.viewer.zoomBy(10)")
    report.seek(30)
    assert report.ask("app.viewer.centre") == pytest.approx([path.x.iloc[30], path.y.iloc[30]], abs=10)
    assert str(tracks.diffusion()).splitlines()[0] in report.text("#results")
    assert len(report.each("#msd .dots")) == len(tracks.diffusion().msd)
    assert report.each("#counts svg, #lengths svg, #step-lengths svg", "checkVisibility()") == [True] * 3
    report.press("Space")
    report.wait("byId('clock').value === 'Frame 39'")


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


def test_keys_work_after_any_control_was_used(show):
    report = show(colony(), ramp())
    for control in ("#brightness", "#scrubber", "#show-ids", "#find-id", "#zoom-in", "summary"):
        report.click(control)
        report.seek(3)
        report.press("ArrowRight")
        assert report.text("#clock") == "Frame 4", control
        report.press("Space")
        report.wait("app.time > 4")
        report.ask("app.pause()")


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


def test_controls_keep_their_places_in_a_small_window(show):
    tracks = colony()
    tracks.settings["frame_interval"] = 123.4
    report = show(tracks, ramp())
    controls = "#player .bar button, #scrubber, #stage, #review .bar > button:not(#arrived)"
    before = report.boxes(controls)
    assert report.boxes("#pedigree")[0]["bottom"] < 720
    assert len({box["y"] for box in report.boxes("#actions button")}) == 1
    for action in ("#next-doubt", "#cut", "#swap", "#next-doubt", "#save"):
        report.click(action)
        assert report.boxes(controls) == before, action
    assert report.ask("[document.body.scrollWidth, document.body.scrollHeight]") == [1280, 720]


def test_a_click_near_a_growth_curve_chooses_its_cell(show):
    report = show(colony())
    report.each("#growth", "scrollIntoView()")
    [box] = report.boxes("#growth [data-track='4']")
    report.click_at(box["x"] + box["width"] / 2, box["bottom"] + 8)
    assert report.text("#chosen-name") == "Cell 4"


def test_a_plot_gives_its_figure_and_its_numbers(show):
    tracks = colony()
    times = np.r_[0:6, 8:14] * 2.0
    tracks.columns["time_s"] = times[tracks.columns["frame"]]
    tracks.settings.update(pixel_size=0.5, frame_interval=2)
    report = show(tracks, name="cells.tracks.csv")
    rows = tracks.to_dataframe().query("not interpolated").sort_values(["particle", "frame"])
    numbers = pd.read_csv(path := report.download("#growth .csv"))
    assert (path.name, *numbers) == ("cells.growth.csv", "Cell", "Frame", "Time (s)", "Area (µm²)")
    np.testing.assert_allclose(numbers, np.c_[rows[["particle", "frame", "time_s"]], rows.area / 4])
    assert pd.read_csv(report.download("#pedigree .csv")).Mother.fillna(0).tolist() == [0, 0, 1, 2, 0, 1, 3]
    curves = ElementTree.parse(report.download("#growth .svg")).findall(".//*[@data-track]")
    assert [curve.get("fill") for curve in curves] == ["none"] * 7
    picture = np.array(Image.open(report.download("#counts .png")).convert("RGB"))
    assert (picture[0, 0] == 255).all()
    assert (picture == (31, 98, 208)).all(axis=2).sum() > 500
    assert all(len(rows) > 1 for rows in report.ask("app.charts.map((chart) => chart.table())"))


@chromium_only
def test_nothing_overlaps_in_print(show):
    report = show(colony(), ramp())
    report.page.emulate_media(media="print")
    report.ask("document.body.style.width = '180mm'")
    boxes = report.boxes("#stage, #results, figure svg")
    for place, one in enumerate(boxes):
        assert 0 < one["right"] <= 681
        for other in boxes[place + 1 :]:
            assert one["bottom"] <= other["top"] or one["right"] <= other["left"]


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


def test_names_stay_text(show):
    name = "</script><img src=x onerror=alert(1)> $style ü\ndelete 1 #.csv"
    tracks = colony()
    tracks.settings[name] = name
    report = show(tracks, name=name)
    assert report.each("h1", "textContent") == [name]
    assert report.each("#settings", "textContent")[0].count(name) == 2
    assert report.each("img") == []
    text = report.ask("correctionsText(app.data.corrections, [['delete', 7, null, null]])")
    assert [step.text for step in parse_corrections(text).steps] == ["delete 7"]


@pytest.mark.parametrize("rows", [0, 1])
def test_a_page_of_next_to_nothing(show, rows):
    report = show(replace(swarm(1, 1).take(np.arange(rows)), settings={}))
    assert report.text("#size") == ["0 tracks, 0 points, 1 frame", "1 track, 1 point, 1 frame"][rows]


def test_selected_frames_and_regions_keep_their_places(show):
    tracks = colony()
    tracks = tracks.take(tracks.columns["frame"] % 3 == 2)
    tracks.settings.update(frames=[2, 12, 3], selection={"frames": "2:12:3", "roi": "30:60,50:100"})
    report = show(tracks, ramp())
    report.seek(1)
    assert report.text("#clock") == "Frame 5"
    assert [report.pixel("picture", 50, x)[0] for x in (70, 90)] == pytest.approx([255 * 3 / 10, 255], abs=6)


def test_a_long_video_gives_up_pictures_and_says_so(show, monkeypatch):
    monkeypatch.setattr(html, "MOST_PICTURES", 4)
    report = show(colony(), ramp())
    report.seek(7)
    report.ask("0")
    assert report.text("#picture-note") == "The picture is that of frame 6"


@chromium_only
def test_a_thousand_frames_of_two_hundred_cells(show, tmp_path, monkeypatch):
    monkeypatch.setattr(html, "PICTURE_BYTES", 2**21)
    tracks = swarm(1000, 200)
    disc = np.hypot(*np.indices((15, 15)) - 7) < 7
    corners = np.column_stack([tracks.columns["y"], tracks.columns["x"]]).astype(int) - 7
    tracks = replace(tracks, masks=Masks((500, 500), (Mask(*corner, disc) for corner in corners.tolist())))
    noise = np.random.default_rng(0).integers(255, size=(500, 500), dtype=np.uint8)
    report = show(tracks, np.broadcast_to(noise, (1000, 500, 500)))
    assert (tmp_path / "page.html").stat().st_size < 1.4 * html.PICTURE_BYTES + 4e6
    report.click("#next-doubt")
    report.click("#cut")
    assert report.text("#size") == "201 tracks, 200,000 points, 1,000 frames"
    assert len(report.each("*", "tagName")) < 3000


def test_the_command_finds_the_video_and_refuses_another(run, tmp_path):
    tifffile.imwrite("video.tif", ramp().astype("uint8"))
    tifffile.imwrite("short.tif", ramp(8).astype("uint8"))
    tifffile.imwrite("narrow.tif", ramp()[..., :50].astype("uint8"))
    tracks = colony()
    tracks.settings.update(model="yeast", source=str(tmp_path / "video.tif"))
    tracks.save("cells.tracks.csv")
    for video, message in [
        ("short.tif", "has frames 0 to 7"),
        ("narrow.tif", "has 60 x 50"),
        ("no.tif", "exist"),
    ]:
        result = run("report", video, "cells.tracks.csv")
        assert (result.exit_code, len(result.output.splitlines())) == (1, 1)
        assert message in result.output
    assert not list(tmp_path.glob("*.html"))
    result = run("report", "cells.tracks.csv", "--fps", 0.01, "--summary", "--overlay")
    assert "7 cells in 18.33 min" in result.stdout
    assert (tmp_path / "cells.report.html").read_text("utf-8").count('"/9j/') == 12  # how a JPEG starts
    assert pd.read_csv("cells.summary.csv").duration_s.max() == 1100
    assert (tmp_path / "cells.overlay.mp4").exists()


@chromium_only
def test_positions_in_microns_are_drawn_in_the_videos_pixels(show, run):
    tifffile.imwrite("video.tif", ramp().astype("uint8"))
    pd.DataFrame({"frame": range(12), "particle": 1, "y_um": 25, "x_um": 45}).to_csv("spot.csv", index=False)
    assert "give --pixel-size" in run("report", "video.tif", "spot.csv").output
    assert run("report", "video.tif", "spot.csv", "--pixel-size", 0.5).exit_code == 0
    report = show("spot.report.html")
    report.choose(50, 90)
    assert report.text("#chosen-name") == "Track 1"
