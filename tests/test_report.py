import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from colonies import SHAPE, colony, lives

from deeptrack_e2e.analysis.corrections import parse_corrections
from deeptrack_e2e.analysis.editing import edit
from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.report import html
from deeptrack_e2e.tracks import Tracks

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("the report is tested in Chromium, which is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


class Report:
    """A report that is open in the browser."""

    def __init__(self, page):
        self.page = page

    def ask(self, expression):
        """The value of some JavaScript, once the page has been drawn."""
        return self.page.evaluate(f"ready.then(async app => (await app.viewer.draw(), {expression}))")

    def text(self, selector):
        return self.page.inner_text(selector)

    def seek(self, time):
        self.page.fill("#scrubber", str(time))

    def place(self, y, x):
        """Where a pixel of the video is on the canvas."""
        (centre_x, centre_y), scale = self.ask("[app.viewer.centre, app.viewer.scale]")
        box = self.page.locator("#marks").bounding_box()
        return {
            "x": box["width"] / 2 + (x - centre_x) * scale,
            "y": box["height"] / 2 + (y - centre_y) * scale,
        }

    def click(self, y, x):
        self.page.click("#marks", position=self.place(y, x))

    def pixel(self, canvas, y, x):
        at = self.place(y, x)
        return self.ask(
            f"[...byId('{canvas}').getContext('2d').getImageData({at['x']}, {at['y']}, 1, 1).data]"
        )


@pytest.fixture
def show(browser, tmp_path):
    """Opens tracks or a saved page offline. Any error or request for another file fails the test."""
    context, faults = browser.new_context(offline=True, viewport={"width": 1280, "height": 800}), []

    def show(source, video=None, **keywords):
        path = tmp_path / "page.html" if isinstance(source, Tracks) else tmp_path / source
        if isinstance(source, Tracks):
            source.save_report(path, video, **keywords)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on(
            "request", lambda r: r.url.startswith(("data:", "blob:", path.as_uri())) or faults.append(r.url)
        )
        page.goto(path.as_uri())
        report = Report(page)
        report.ask("0")
        return report

    yield show
    context.close()
    assert not faults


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
    report.page.keyboard.press("Shift+ArrowLeft")
    before = report.place(50, 90)
    report.page.hover("#marks", position=before)
    report.page.mouse.wheel(0, -200)
    report.page.wait_for_function("() => ready.then(app => app.viewer.zoom > 1)")
    assert report.place(50, 90)["x"] == pytest.approx(before["x"], abs=2)
    assert [report.pixel("picture", 50, x)[0] > 128 for x in (87, 88, 92, 93)] == [False, True, True, False]


def test_a_click_follows_a_track(show):
    tracks = swarm(40, 12)
    tracks.columns["x"] += np.where(tracks.columns["particle"] == 3, 5 * tracks.columns["frame"], 0)
    report, path = show(tracks), tracks.to_dataframe().query("particle == 3")
    report.click(path.y.iloc[0], path.x.iloc[0])
    assert report.text("#chosen-name") == "Track 3"
    assert f"{tracks.summary().speed[2]:.3g} px/frame" in report.text("#facts")
    report.ask("app.viewer.zoomBy(10)")
    report.seek(30)
    assert report.ask("app.viewer.centre") == pytest.approx([path.x.iloc[30], path.y.iloc[30]], abs=10)
    assert str(tracks.diffusion()).splitlines()[0] in report.text("#results")
    assert report.page.locator("#msd .dots").count() == len(tracks.diffusion().msd)
    assert all(report.page.is_visible(f"#{plot} svg") for plot in ("counts", "lengths", "step-lengths"))
    report.page.keyboard.press("Space")
    report.page.wait_for_selector("#clock:text('Frame 39')")


def test_doubts_come_worst_first_and_a_click_goes_there(show):
    report = show(colony())
    listed = report.page.locator("#doubts .what")
    expected = [
        "Link in track 3",
        "4 born of 2",
        "5 has no mother",
        "6 born of 1",
        "3 born of 1",
        "7 born of 3",
    ]
    assert listed.all_inner_texts() == expected
    listed.first.click()
    assert (report.text("#chosen-name"), report.text("#clock")) == ("Cell 3", "Frame 9")
    report.page.keyboard.press("n")
    assert (report.text("#chosen-name"), report.text("#clock")) == ("Cell 4", "Frame 5")
    assert report.page.locator("#growth .curve").count() == 7
    report.page.click("#pedigree [data-track='6']")
    assert report.text("#chosen-name") == "Cell 6"


def test_corrections_made_by_clicking_are_what_edit_applies(show, run, tmp_path):
    colony().save("cells.tracks.csv")
    colony().save_masks("cells.tif")
    assert run("report", "cells.tracks.csv", "--masks", "cells.tif").exit_code == 0
    report = show("cells.report.html")
    for time, cell, button, later, other in [
        (6, (45, 38), "#join", 10, (45, 61)),
        (9, (15, 61), "#set-mother", 9, (45, 15)),
        (1, (15, 15), "#swap", 1, (45, 15)),
        (11, (15, 84), "#join", 11, (15, 38)),
    ]:
        report.seek(time)
        report.click(*cell)
        report.page.click(button)
        report.seek(later)
        report.click(*other)
    assert "both in frame 10" in report.text("#message")
    for button in ("#delete-track", "#undo"):
        report.page.click(button)
    assert report.page.locator("#doubts .corrected").count() > 0
    with report.page.expect_download() as download:
        report.page.click("#save")
    download.value.save_as(tmp_path / download.value.suggested_filename)
    assert run(*report.text("#command").split()[1:]).exit_code == 0
    result = Tracks.load("cells.edited.tracks.csv")
    assert {cell: life[1] for cell, life in lives(result).items()} == {1: -1, 2: -1, 3: 2, 4: 1, 6: 1, 7: 3}
    assert result.to_dataframe().query("particle == 1").y.tolist() == [15] + [45] * 11


def test_the_page_and_edit_agree_on_random_corrections(show):
    report, rng = show(colony()), np.random.default_rng(0)
    script = """(plans) => ready.then(({ data }) => plans.map((plan) => {
        const editor = new Editor(data), refused = [];
        for (const [verb, one, other, frame] of plan) {
            const ids = [...editor.rows.keys()], [a, b] = [one, other].map((i) => ids[i % ids.length]);
            const step = [["join", a, b], ["cut", a, frame, editor.unused], ["set-parent", a, b],
                          ["delete", a, editor.start(a), editor.start(a) + (frame % 3)]][verb];
            try { editor.act(step); } catch (error) {
                if (!(error instanceof Refusal)) throw error;
                refused.push(Object.assign(new Editor(data), { actions: [...editor.actions, [step]] }).steps);
            }
        }
        const life = ([id, rows]) => [id, rows.map((row) => editor.frame(row)), editor.mothers.get(id) ?? -1];
        return [editor.steps, [...editor.rows].map(life), refused.slice(-1)];
    }))"""
    for steps, cells, refused in report.page.evaluate(
        script, rng.integers([4, 99, 99, 12], size=(60, 30, 4)).tolist()
    ):
        expected = {cell: (frames, mother) for cell, frames, mother in cells}
        assert lives(edit(colony(), parse_corrections("\n".join(steps)))) == expected
        with pytest.raises(InputError, match=f"line {len(refused[0])}:"):
            edit(colony(), parse_corrections("\n".join(refused[0])))


def test_names_stay_text(show):
    name = "</script><img src=x onerror=alert(1)> $style ü\ndelete 1 #.csv"
    tracks = colony()
    tracks.settings[name] = name
    report = show(tracks, name=name)
    assert report.page.text_content("h1") == name
    assert report.page.text_content("#settings").count(name) == 2
    assert report.page.locator("img").count() == 0
    text = report.ask("app.correct(['delete', 7]), correctionsText(app)")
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


def test_a_thousand_frames_of_two_hundred_cells(show, tmp_path, monkeypatch):
    monkeypatch.setattr(html, "PICTURE_BYTES", 2**21)
    tracks = swarm(1000, 200)
    disc = np.hypot(*np.indices((15, 15)) - 7) < 7
    corners = np.column_stack([tracks.columns["y"], tracks.columns["x"]]).astype(int) - 7
    tracks = replace(tracks, masks=Masks((500, 500), (Mask(*corner, disc) for corner in corners.tolist())))
    noise = np.random.default_rng(0).integers(255, size=(500, 500), dtype=np.uint8)
    report = show(tracks, np.broadcast_to(noise, (1000, 500, 500)))
    assert (tmp_path / "page.html").stat().st_size < 1.4 * html.PICTURE_BYTES + 4e6
    report.page.click("#next-doubt")
    report.page.click("#cut")
    assert report.text("#size") == "201 tracks, 200,000 points, 1,000 frames"
    assert report.page.locator("*").count() < 3000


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
