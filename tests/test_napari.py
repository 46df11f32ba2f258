"""The plug-in in a real viewer. Without a screen: xvfb-run -a pytest tests/test_napari.py."""

import os
import sys
import threading
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from colonies import colony, lives
from volumes import balls, save_volumes

from deeptrack_e2e import Tracks, link, track
from deeptrack_e2e.analysis.corrections import parse_corrections
from deeptrack_e2e.analysis.editing import edit
from deeptrack_e2e.metrics import mask_metrics
from deeptrack_e2e.simulate.nuclei import NucleusVideo

if not find_spec("napari") or (sys.platform == "linux" and not os.environ.get("DISPLAY")):
    pytest.skip("these take napari and a screen, such as that of xvfb-run", allow_module_level=True)

import napari
import psutil
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog, QMessageBox

from deeptrack_e2e.napari import learning
from deeptrack_e2e.napari.arrays import lazy_frames


class Window:
    """napari with both widgets, as a user works it."""

    def __init__(self):
        self.viewer = napari.Viewer()
        self.viewer.window.resize(1280, 900)
        self.track, self.correct = (
            self.viewer.window.add_plugin_dock_widget("deeptrack-e2e", name)[1]
            for name in ("Track", "Correct")
        )

    def open(self, path):
        return self.viewer.open(path, plugin="deeptrack-e2e")

    def click(self, *place, shift=False):
        """On the canvas, at (frame, y, x) or (frame, z, y, x)."""
        self.viewer.dims.set_point(range(len(place) - 2), place[:-2])
        self.viewer.reset_view()
        QApplication.processEvents()
        canvas, camera = self.viewer.window._qt_viewer.canvas.native, self.viewer.scene.camera
        y, x = (np.subtract(place[-2:], camera.center[-2:]) * camera.zoom).round().astype(int).tolist()
        keys = Qt.KeyboardModifier.ShiftModifier if shift else Qt.KeyboardModifier.NoModifier
        QTest.mouseClick(canvas, Qt.MouseButton.LeftButton, keys, canvas.rect().center() + QPoint(x, y))

    def press(self, *names):
        for name in names:
            self.correct.buttons[name].click()
        return self.correct.jobs.message.text()

    def wait(self, widget, until=None):
        """The window goes on working meanwhile."""
        deadline = time.monotonic() + 900
        while widget.jobs.running and not (until and until()):
            assert time.monotonic() < deadline
            QApplication.processEvents()
            time.sleep(0.02)
        return widget.jobs.message.text()

    @property
    def tracks(self):
        return self.correct.curation.tracks

    @property
    def doubts(self):
        return [self.correct.doubts.item(row).text() for row in range(self.correct.doubts.count())]


@pytest.fixture(scope="module")
def shared_window(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NAPARI_CONFIG", str(tmp_path_factory.mktemp("napari") / "settings.yaml"))
        yield (window := Window())
        window.viewer.close()


@pytest.fixture
def window(shared_window, run, monkeypatch):
    """File dialogs take what they offer. An error in a slot fails the test."""
    faults = []
    monkeypatch.setattr(sys, "excepthook", lambda _, error, __: faults.append(error))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda _, title, offered, *kinds: (offered, ""))
    yield shared_window
    shared_window.viewer.layers.clear()
    shared_window.correct.scenes.clear()
    shared_window.correct.chosen.setValue(0)
    shared_window.correct.other.setValue(0)
    shared_window.viewer.dims.ndisplay = 2
    if faults:
        raise faults[0]


@pytest.fixture
def cells(window, tmp_path):
    """Opens a result with its video and masks."""
    tracks = colony()
    labels = np.array(list(tracks.label_frames()))
    tifffile.imwrite("video.tif", np.where(labels, 200, 20).astype("uint8"))
    tracks.columns["intensity"] = np.full(len(tracks), 200.0)
    tracks.settings.update(source=str(tmp_path / "video.tif"), masks=str(tmp_path / "cells.masks.tif"))
    tracks.save_masks("cells.masks.tif")
    tracks.save("cells.tracks.csv")
    return window.open("cells.tracks.csv")


def test_a_result_opens_with_its_video_masks_and_lineage(window, cells):
    video, lines, masks = cells
    np.testing.assert_array_equal(video.data, tifffile.imread("video.tif"))
    np.testing.assert_array_equal(masks.data, list(colony().label_frames()))
    assert lines.graph == colony().to_napari()[1]["graph"]
    window.viewer.dims.set_point(0, 9)
    shown = window.viewer.export_figure(scale_factor=4, flash=False)[..., :3].astype(int)
    assert np.ptp(shown[4 * 45 + 8, 4 * 61 + 8]) > 10 > np.ptp(shown[4 * 30, 4 * 50])


def test_other_tables_are_left_to_other_readers(window):
    from deeptrack_e2e.napari.reader import reader_for

    Path("plain.csv").write_text("index,axis-0,axis-1\n0,1,2\n")
    assert [reader_for(name) for name in ("plain.csv", ".", "gone.tracks.csv")] == [None] * 3


def test_tracks_in_three_dimensions(window, tmp_path):
    volume = np.random.default_rng(0).integers(99, size=(6, 5, 40, 40), dtype="uint8")
    tifffile.imwrite("deep.tif", volume, imagej=True, metadata={"axes": "TZYX"})
    columns = {"frame": [1, 1, 3, 3, 5, 5], "particle": [1, 2] * 3, "z": [0.0, 4] * 3, "y": [20.0] * 6}
    settings = {
        "source": str(tmp_path / "deep.tif"),
        "frames": [1, 6, 2],
        "pixel_size": 0.5,
        "voxel_depth": 1.5,
    }
    columns |= {"x": [10.0, 10, 12, 12, 14, 14], "diameter": [4.0] * 6}
    Tracks({name: np.array(values) for name, values in columns.items()}, settings).save("deep.tracks.csv")
    video, points, lines = window.open("deep.tracks.csv")
    np.testing.assert_array_equal(video.data, volume[1::2])
    np.testing.assert_allclose(lines.data_to_world(lines.data[-1, 1:]), [5, 12, 20, 14])
    window.click(3, 12, 20, 12)
    assert window.press("Cut") == "Done: cut 2 at 3 as 3."
    window.viewer.dims.ndisplay = 3
    window.click(3, 0, 20, 12, shift=True)
    assert window.correct.other.value() in (1, 3)
    window.press("Delete track")
    assert (len(points.data), len(lines.data)) == (4, 4)


def test_masks_in_three_dimensions_are_picked_and_split(window):
    labels = np.stack([balls([(7, 20, 20, 8), (13, 20, 20, 8), (10, 44, 44, 8)])] * 3)
    labels[1][labels[1] == 2] = 1
    save_volumes("deep.tif", (10 + 90 * (labels > 0)).astype("uint8"), 0.5, 1)
    tracks = link(labels, images="deep.tif", keep_ids=True)
    tracks.settings["masks"] = os.path.abspath("deep.masks.tif")
    tracks.save_masks("deep.masks.tif")
    tracks.save("deep.tracks.csv")
    video, _, masks = window.open("deep.tracks.csv")
    np.testing.assert_array_equal(masks.data, labels)
    np.testing.assert_array_equal(video.data, 10 + 90 * (labels > 0))
    window.click(0, 26, 20, 20)
    assert window.correct.chosen.value() == 2
    window.click(1, 26, 20, 20)
    window.press("Split mask")
    rows = window.tracks.to_dataframe().query("frame == 1 and y < 30")
    np.testing.assert_allclose(rows[["z", "intensity"]], [[7, 100], [13, 100]], atol=0.4)


def test_a_layer_is_tracked_in_three_dimensions_while_they_are_shown(window):
    images, labels, _ = zip(*NucleusVideo(2, (14, 80, 80), count=5, cycle=1000, seed=1), strict=True)
    window.viewer.add_image(np.stack(images), scale=(1, 0.6, 0.2, 0.2), units=("s", "um", "um", "um"))
    window.viewer.dims.ndisplay = 3
    window.track.model.setCurrentText("cells")
    window.track.run.click()
    assert window.wait(window.track).startswith("5 tracks")
    window.track.model.setCurrentText("particles")
    assert window.tracks.settings["voxel_depth"] == pytest.approx(0.6)
    assert mask_metrics(np.asarray(window.viewer.layers[-1].data), labels)["tracking_f"] == 1


def test_doubts_and_steps_are_those_of_edit(window, cells):
    assert window.doubts[:3] == [
        "20%  Link in track 3, frame 9",
        "40%  4 born of 2, frame 5",
        "?  5 has no mother, frame 9",
    ]
    window.press("Next")
    assert (window.correct.chosen.value(), window.viewer.dims.point[0]) == (3, 9)
    window.viewer.dims.set_point(0, 7)
    window.press("Fine")
    assert (window.correct.chosen.value(), window.correct.left.text()) == (4, "Doubts left: 5")
    window.click(10, 45, 61, shift=True)
    window.press("Join")
    window.click(8, 15, 15)
    window.click(8, 45, 15, shift=True)
    assert "both are in frame 0" in window.press("Join")
    window.press("Swap")
    assert cells[2].data[8, 15, 15] == 2
    window.click(8, 15, 38)
    assert "left without a mother: 7" in window.press("Delete track")
    window.press("Undo", "Undo", "Redo")
    assert window.correct.heading.text() == "cells: not saved"
    window.press("Save…")
    expected = edit(colony(), parse_corrections("confirm 3 at 9\njoin 4 5\nswap 1 2 at 8"))
    saved = Tracks.load("cells.edited.tracks.csv")
    assert (lives(saved), saved.settings["corrections"]) == (
        lives(expected),
        expected.settings["corrections"],
    )
    np.testing.assert_array_equal(tifffile.imread("cells.edited.masks.tif"), list(expected.label_frames()))
    assert window.correct.heading.text() == "cells: saved"


def test_masks_are_painted_added_merged_split_and_measured(window, cells):
    masks = cells[2]
    masks.brush_size = 5
    window.click(2, 15, 15)
    window.press("Paint")
    window.click(2, 15, 20)
    window.press("Paint", "New cell")
    window.click(2, 45, 80)
    window.press("Paint")
    assert window.correct.heading.text() == "cells: not saved"
    masks.data[11, 14:17, 15:61] = 3
    masks.fill((11, 10, 15), 3)
    window.click(10, 15, 61)
    window.click(10, 15, 84, shift=True)
    window.press("Merge masks")
    window.click(11, 15, 15)
    window.press("Split mask", "Save…")
    saved = Tracks.load("cells.edited.tracks.csv")
    labels, rows = (
        tifffile.imread("cells.edited.masks.tif"),
        saved.to_dataframe().set_index(["frame", "particle"]),
    )
    assert rows.area.tolist() == [(labels[frame] == cell).sum() for frame, cell in rows.index]
    assert (rows.area[2, 1] > 49, rows.intensity[2, 1] < 200, rows.intensity[2, 8]) == (True, True, 20)
    assert (rows.area[10, 6], labels[11, 15, 15], labels[11, 15, 38]) == (98, 9, 3)
    mothers = {cell: life[1] for cell, life in lives(saved).items()}
    assert mothers == {cell: life[1] for cell, life in lives(colony()).items()} | {8: -1, 9: -1}
    masks.undo()
    assert not window.correct.curation.unsaved


def test_nothing_is_lost_by_saving_or_closing(window, cells, monkeypatch):
    window.click(3, 15, 15)
    window.press("Cut")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for name in ("cells.tracks.csv", "cells.parquet", "video.tif"):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, name=name: (name, ""))
        assert "Saved" not in window.press("Save…")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    asked = []
    monkeypatch.setattr(QMessageBox, "question", lambda *arguments: asked.append(arguments[2]))
    assert not window.correct.window().close()
    assert asked == ["The corrections of cells aren't saved. Close anyway?"]


def test_a_layer_is_previewed_and_tracked(window, clip, paths):
    tifffile.imwrite("clip.tif", clip)
    window.viewer.open("clip.tif", plugin="napari")
    window.viewer.dims.set_point(0, 7)
    window.track.preview.click()
    assert window.wait(window.track).startswith("3 objects in this frame")
    found = window.viewer.layers["preview"].data
    np.testing.assert_allclose(found[found[:, 2].argsort()], np.c_[[7] * 3, paths[7]][[1, 0, 2]], atol=0.3)
    window.track.run.click()
    assert window.wait(window.track).startswith("3 tracks of 36 points")
    window.press("Save…")
    pd.testing.assert_frame_equal(
        pd.read_csv("clip.tracks.csv"), track(clip).to_dataframe(), check_dtype=False, atol=1e-3
    )
    assert [layer.name for layer in window.open("clip.tracks.csv")] == [
        "clip [1]",
        "clip points [1]",
        "clip tracks [1]",
    ]


def test_the_plane_on_show_is_tracked_in_the_layers_units(window, clip):
    stack = np.stack([clip * 0, clip], axis=1)
    layer = window.viewer.add_image(
        stack, scale=(2, 3, 0.5, 0.5), translate=(0, 0, 7, 0), units=("s", "um", "um", "um")
    )
    window.viewer.dims.set_point(1, 3)
    window.track.run.click()
    window.wait(window.track)
    columns, points = window.tracks.columns, window.viewer.layers["stack points"]
    assert (columns["time_s"][-1], columns["x_um"][-1]) == (22, pytest.approx(columns["x"][-1] / 2))
    expected = layer.data_to_world([11, 1, columns["y"][-1], columns["x"][-1]])
    np.testing.assert_allclose(points.data_to_world(points.data[-1]), expected)


def test_tracking_shows_its_progress_and_can_be_cancelled(window, clip):
    read = set()

    def frame(index):
        read.add((index, threading.current_thread() is threading.main_thread()))
        return np.tile(clip[index % 12], (2, 2))

    window.viewer.add_image(lazy_frames(frame, 20_000))
    window.track.run.click()
    window.wait(window.track, until=lambda: window.track.jobs.bar.value() > 0)
    assert (window.track.jobs.bar.maximum(), window.track.run.isEnabled()) == (20_000, False)
    window.track.jobs.cancel.click()
    assert (window.wait(window.track), len(window.viewer.layers)) == ("Cancelled.", 1)
    assert len(read) < 5000
    assert sum(on_main for _, on_main in read) < 5


def test_learning_gets_only_the_corrected_frames_and_can_be_cancelled(window, cells):
    assert "orrect a few frames first" in window.press("Learn from my corrections")
    cells[2].paint((2, 30, 80), 9)
    window.press("Next", "Fine")
    learning.write_annotated(window.tracks, "video.tif", Path("images.tif"), Path("labels.tif"))
    expected = (
        np.asarray(cells[2].data)[[1, 2, 3, 7, 8, 9, 10]] * np.array([0, 1, 0, 0, 1, 1, 0])[:, None, None]
    )
    np.testing.assert_array_equal(tifffile.imread("labels.tif"), expected)
    before = set(psutil.Process().children())
    window.press("Learn from my corrections")
    window.wait(window.correct, until=lambda: set(psutil.Process().children()) - before)
    window.correct.jobs.cancel.click()
    assert window.wait(window.correct) == "Cancelled."
    assert (set(psutil.Process().children()), list(Path().glob("*.keras"))) == (before, [])


@pytest.mark.skipif(not os.environ.get("E2E_SLOW"), reason="a real training; set E2E_SLOW=1")
def test_learning_writes_a_model_and_tracks_again(window, run):
    from deeptrack_e2e.simulate.named import with_truth

    video, truth = with_truth("yeast-phase", frames=4, side=96, count=4, seed=0)
    tifffile.imwrite("yeast.tif", video, photometric="minisblack")
    assert run("predict", "yeast.tif", "--model", "yeast", "--masks", "yeast.masks.tif").exit_code == 0
    masks = window.open("yeast.tracks.csv")[2]
    masks.data[1:3] = masks.data[1:3] * (np.array(list(truth.label_frames()))[1:3] > 0)
    masks.paint((1, 2, 2), 50)
    window.correct.epochs.setValue(1)
    window.press("Learn from my corrections")
    assert "new model's tracks" in window.wait(window.correct)
    assert window.tracks.settings["model"] == str(Path("yeast-learned.keras").absolute())
    assert window.tracks.count >= 3
    assert (masks.visible, masks.data[1, 2, 2]) == (False, 50)
