"""What the report's page shows."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from colonies import colony
from pages import chromium_only, ramp, swarm
from PIL import Image

from deeptrack_e2e.analysis.corrections import parse_corrections
from deeptrack_e2e.data.masks import Mask, Masks
from deeptrack_e2e.report import html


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
