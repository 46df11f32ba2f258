from dataclasses import replace

import av
import imageio.v3 as iio
import numpy as np
import pytest
from colonies import SHAPE, colony
from matplotlib.figure import Figure

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.report.marks import colour
from deeptrack_e2e.report.names import beside
from deeptrack_e2e.report.picture import save_overlay, save_preview


@pytest.fixture
def axes():
    return Figure().subplots()


def tinted(picture):
    return np.ptp(picture[..., :3].astype(int), axis=-1) > 60


def test_tracks_are_plotted_as_the_image_is_shown(axes):
    colony().plot(image=np.zeros(SHAPE), ax=axes)
    lines = axes.collections[0].get_segments()
    assert [line[0].tolist() for line in lines[:3]] == [[15, 15], [15, 45], [38, 15]]
    assert (axes.get_xlim(), axes.get_ylim()) == ((-0.5, 99.5), (59.5, -0.5))


def test_growth_curves_are_calibrated_and_skip_filled_in_rows(axes):
    tracks = colony()
    tracks.settings.update(pixel_size=0.5, frame_interval=120)
    first = tracks.plot("growth", ax=axes).collections[0].get_segments()[0]
    assert (len(first), first[-1].tolist()) == (11, [22, 169 / 4])
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Time (min)", "Area (µm²)")


def test_the_youngest_daughter_lies_next_to_her_mother(axes):
    colony().plot("lineage", ax=axes)
    assert [label.get_text() for label in axes.get_yticklabels()] == list("1637245")


def test_the_plotted_line_is_the_fit(axes):
    tracks = colony()
    tracks.columns["x"] += tracks.columns["frame"]
    points, line = tracks.plot("msd", ax=axes).lines
    np.testing.assert_allclose(points.get_ydata(), points.get_xdata() ** 2)
    assert np.diff(line.get_ydata()) / np.diff(line.get_xdata()) == pytest.approx(4 * tracks.diffusion().D)


def test_a_plot_that_cannot_be_made_says_why(axes):
    tracks = colony()
    del tracks.columns["area"], tracks.columns["parent"]
    for kind, message in [("growth", "no area"), ("lineage", "no lineage"), ("pie", "one of tracks, msd")]:
        with pytest.raises(InputError, match=message):
            tracks.plot(kind, ax=axes)


@pytest.mark.parametrize("segmented", [True, False])
def test_the_preview_marks_only_the_copy_of_a_frame_with_objects(tmp_path, segmented):
    tracks = colony() if segmented else replace(colony(), masks=None)
    found = [tracks.take(tracks.columns["frame"] == number) for number in (11, 99)]
    save_preview([np.zeros(SHAPE)] * 2, found, tmp_path / "preview.png")
    marks = tinted(iio.imread(tmp_path / "preview.png"))
    halves = [[part.any() for part in np.array_split(half, 2, axis=1)] for half in np.array_split(marks, 2)]
    assert halves == [[False, True], [False, False]]


def test_a_picture_shows_only_what_has_happened(tmp_path):
    save_overlay(np.zeros(SHAPE), 3, colony(), tmp_path / "frame.png")
    marks = tinted(iio.imread(tmp_path / "frame.png"))
    assert np.flatnonzero(marks.any(axis=0)).max() / marks.shape[1] == pytest.approx(0.415, abs=0.01)


def test_the_movie_has_each_frame_with_its_own_outlines(tmp_path):
    tracks = colony()
    tracks.settings["frame_interval"] = 0.04
    tracks.save_overlay(tmp_path / "overlay.mp4", np.ones((12, *SHAPE)) * np.arange(12)[:, None, None])
    with av.open(tmp_path / "overlay.mp4") as movie:
        assert movie.streams.video[0].average_rate == 25
        pictures = np.array([frame.to_ndarray(format="rgb24") for frame in movie.decode(video=0)])
    assert (np.diff(pictures[:9, -5, -5, 0].astype(int)) > 15).all()
    scale = pictures.shape[2] / SHAPE[1]
    left_edge_of_cell_4 = pictures[:, round(45.5 * scale), round(35.5 * scale - 0.5)]
    assert tinted(left_edge_of_cell_4).tolist() == [5 <= frame <= 7 for frame in range(12)]
    np.testing.assert_allclose(left_edge_of_cell_4[6], 255 * np.array(colour(4)), atol=60)


def test_the_notebook_summary_keeps_text_as_text():
    tracks = colony()
    tracks.settings["source"] = "<b>day 1</b>.tif"
    tracks.columns["<i>well</i>"] = np.full(len(tracks), "<u>A1</u>", object)
    shown = tracks._repr_html_()
    assert "7 tracks of 46 points in 12 frames" in shown
    assert "4 have a known mother" in shown
    assert all(f"&lt;{tag}&gt;" in shown and f"<{tag}>" not in shown for tag in "biu")


@pytest.mark.parametrize(
    ("tracks", "name"),
    [
        ("day.1.tracks.csv", "day.1"),
        ("tracks.csv", "tracks"),
        ("a.tracks.v2.csv", "a.tracks.v2"),
        ("a.tracks.mots.txt", "a"),
        ("a.tracks_RES", "a"),
    ],
)
def test_outputs_are_named_after_their_tracks(tmp_path, tracks, name):
    assert beside(tmp_path / tracks, "overlay") == tmp_path / f"{name}.overlay.mp4"
