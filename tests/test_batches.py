"""Many videos, frozen settings, and a Dask cluster."""

import os
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from distributed import Client, LocalCluster

from deeptrack_e2e import InputError, Tracks, track, track_many
from deeptrack_e2e.runtime import batches
from deeptrack_e2e.simulate import SpotVideo, scene


@pytest.fixture
def videos(run):
    for seed, width in enumerate((1.5, 1.5, 1.6, 3.5)):
        tifffile.imwrite(f"v{seed}.tif", SpotVideo(8, (96, 96), 8, width=width, seed=seed).resolve()[0])
    return [f"v{seed}.tif" for seed in range(4)]


def written():
    return {path.name: path.stat().st_mtime_ns for path in Path("out").glob("*.tracks.csv")}


def test_a_rerun_does_only_what_is_missing_or_changed(run, videos):
    Path("v1.tif").write_bytes(Path("v1.tif").read_bytes()[:9000])
    first = run("predict", *videos, "-o", "out")
    assert first.exit_code == 1
    assert "FAILED" in first.stdout.splitlines()[2]
    before = written()
    assert len(before) == 3

    def redone(*options):
        before = written()
        assert run("predict", *videos, "-o", "out", *options).exit_code == 0
        return sorted(name[:2] for name, time in written().items() if before.get(name) != time)

    tifffile.imwrite("v1.tif", tifffile.imread("v0.tif"))
    assert redone() == ["v1"]
    assert redone() == []
    tifffile.imwrite("v2.tif", tifffile.imread("v0.tif"))
    assert "before that was changed" in run("predict", *videos, "-o", "out").stderr
    assert redone("--overwrite") == ["v2"]
    os.truncate("out/v3.tracks.csv", Path("out/v3.tracks.csv").read_bytes().index(b".", 500))
    assert redone() == ["v3"]
    assert len(redone("--redo")) == len(redone("--memory", 1)) == len(redone("--memory", 1, "--summary")) == 4


def test_the_closing_table_names_what_stands_out(run, videos):
    for _ in ("tracked", "skipped"):
        header, *lines = run("predict", *videos, "-o", "out").stdout.splitlines()
        assert header.split()[:5] == ["video", "frames", "tracks", "objects", "diameter"]
        assert ["stands out: diameter" in line for line in lines] == [False, False, False, True]


def test_frozen_settings_measure_another_video_alike_and_the_same_one_as_before(run, videos):
    run("predict", "v0.tif", "--threshold", 0.6)
    assert run("predict", "v0.tif", "v3.tif", "--settings-from", "v0.tracks.csv", "-o", "out").exit_code == 0
    control, again, treated = map(Tracks.load, ("v0.tracks.csv", "out/v0.tracks.csv", "out/v3.tracks.csv"))
    for name in ("model", "diameter", "reduction", "polarity", "search_range", "memory", "threshold"):
        assert treated.settings[name] == control.settings[name]
    places = ["frame", "particle", "y", "x"]
    pd.testing.assert_frame_equal(again.to_dataframe()[places], control.to_dataframe()[places])
    assert track("v3.tif", settings_from=control, memory=1).settings["memory"] == 1


def test_a_table_without_settings_cannot_lend_any(run, videos):
    Path("plain.csv").write_text("frame,particle,y,x\n0,1,2,3\n")
    result = run("predict", "v0.tif", "--settings-from", "plain.csv")
    assert (result.exit_code, "no settings" in result.stderr) == (1, True)


def test_frames_that_the_shell_listed_are_not_taken_for_videos(run, clip):
    for number in range(3):
        tifffile.imwrite(f"f{number}.tif", clip[number])
    result = run("predict", "f0.tif", "f1.tif", "f2.tif")
    assert (result.exit_code, "in quotes" in result.stderr) == (1, True)
    assert run("predict", "f*.tif").exit_code == 0
    assert pd.read_csv("f.tracks.csv").frame.nunique() == 3


def test_a_preview_draws_and_tracks_nothing(run, videos):
    assert run("predict", "v0.tif", "--preview").exit_code == 0
    assert [path.name for path in Path().glob("v0.*.*")] == ["v0.preview.png"]


@pytest.fixture(scope="module")
def client():
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}
    with LocalCluster(n_workers=2, threads_per_worker=1, **where) as cluster, Client(cluster) as client:
        yield client


def assert_equal(ours, local):
    pd.testing.assert_frame_equal(ours.to_dataframe(), local.to_dataframe(), check_exact=True)
    assert len(local) > 0


def test_a_cluster_tracks_files_as_this_machine_does(run, videos, client):
    address = client.scheduler.address
    result = run("predict", *videos, "missing.tif", "-o", "out", "--scheduler", address, "--frames", "1:7")
    assert result.exit_code == 1
    run("predict", *videos, "-o", "here", "--frames", "1:7")
    assert len(written()) == 4
    assert all(Path("out", name).read_bytes() == Path("here", name).read_bytes() for name in written())


def test_a_cluster_brings_back_masks_and_errors(client, tmp_path):
    video = scene("yeast-phase", frames=4, side=96, count=4, seed=0).resolve()[0]
    np.save(tmp_path / "colony.npy", video)
    found, failed = track_many([tmp_path / "colony.npy", tmp_path / "none.npy"], "yeast", client=client)
    assert isinstance(failed, InputError)
    local = track(video, "yeast")
    for remote in (found, track(video, "yeast", client=client)):
        assert_equal(remote, local)
        np.testing.assert_array_equal(list(remote.label_frames()), list(local.label_frames()))


def test_a_long_video_outlives_a_killed_worker(client, tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "long.tif", SpotVideo(300, (128, 128), 15, seed=0).resolve()[0])
    monkeypatch.setattr("deeptrack_e2e.data.video.PIXELS_A_BATCH", 3 * 128**2)
    monkeypatch.setattr(batches, "BATCHES_A_TASK", 1)
    local, (worker, process) = track(tmp_path / "long.tif"), client.run(os.getpid).popitem()
    killed = []

    def kill_when_busy():
        while not client.processing().get(worker):
            time.sleep(0.002)
        os.kill(process, 9)
        killed.append(process)

    threading.Thread(target=kill_when_busy, daemon=True).start()
    assert_equal(track(tmp_path / "long.tif", client=client), local)
    assert killed
