"""`e2e-track report`: its inputs, and the calibration that it is given."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from colonies import colony
from pages import chromium_only, ramp

from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.io.placing import with_calibration
from deeptrack_e2e.report import content, html
from deeptrack_e2e.tracks import Tracks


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


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize(("fps", "end"), [(0.5, 26), (0.25, 44)])
def test_a_frame_rate_replaces_only_the_stamps_that_contradict_it(recorded, fps, end, run, monkeypatch):
    clock = Calibration().with_times(range(12), np.r_[0:6, 8:14] * 2.0, "")
    tracks = Tracks.of(with_calibration(colony(), clock))
    (tracks if recorded else replace(tracks, settings={})).save("cells.tracks.csv")
    pages = []
    monkeypatch.setattr(html, "content", lambda *given: pages.append(content.content(*given)) or pages[0])
    assert run("report", "cells.tracks.csv", "--fps", fps, "--summary").exit_code == 0
    assert pages[0]["clock"][-1] == pd.read_csv("cells.summary.csv").duration_s.max() == end
