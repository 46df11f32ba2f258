"""Any detector goes with any linker, on the one path that tables and masks take too."""

import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.spatial import cKDTree
from skimage.feature import peak_local_max

from deeptrack_e2e import (
    Decisions,
    Detections,
    DetectorSettings,
    InputError,
    LinkerSettings,
    Tracks,
    link,
    track,
)
from deeptrack_e2e.data.edges import EdgeTable
from deeptrack_e2e.data.spec import ModelSpec
from deeptrack_e2e.linking.gaps import with_gaps_filled
from deeptrack_e2e.runtime.network import zoo_network


@dataclass(frozen=True, kw_only=True)
class PeakSettings(DetectorSettings):
    floor: float


class Peaks:
    def fit(self, video):
        return PeakSettings(floor=float(np.median(video[0]) + video[0].max()) / 2, diameter=12)

    def detect(self, frames, settings):
        peaks = ((index, peak_local_max(image, 3, settings.floor)) for index, image in frames)
        return Detections.concatenate([Detections.in_frame(index, found) for index, found in peaks])


class Nearest:
    def fit(self, sample, view):
        return LinkerSettings(margin=1)

    def link(self, window, settings):
        rows = window.likelier()
        places = np.c_[100 * window.frame[rows], window.position[rows]]
        distance, before = cKDTree(places).query(places - [100, 0, 0])
        kept = np.isin(np.arange(len(window)), rows)
        return Decisions.of(kept, window.score, rows[before[distance < 5]], rows[distance < 5])


def assert_follows(tracks, paths, error):
    table = tracks.to_dataframe()
    found = sorted(rows[["y", "x"]].to_numpy().tolist() for _, rows in table.groupby("particle"))
    np.testing.assert_allclose(found, sorted(paths.swapaxes(0, 1).tolist()), atol=error)


@pytest.mark.parametrize("model", ["particles", "gnn-mie", "cells"])
def test_a_detector_of_ones_own_goes_with_each_models_linker(model, clip, paths):
    tracks = track(clip, model, detector=Peaks(), lineage="none")
    assert_follows(tracks, paths, 1)
    assert 50 < tracks.settings["floor"] < 120


@pytest.mark.parametrize("detector", [None, Peaks()], ids=["particles", "own"])
def test_a_linker_of_ones_own_goes_with_any_detector(detector, clip, paths):
    assert_follows(track(clip, detector=detector, linker=Nearest()), paths, 1)


def test_a_table_takes_a_linker_of_ones_own():
    points = pd.DataFrame({"frame": range(6), "y": 0, "x": [0, 6, 12, 18, 24, 30]})
    assert (link(points, search_range=7).count, link(points, linker=Nearest()).count) == (1, 6)


def test_selection_and_calibration_come_with_the_path(clip, paths):
    region = np.ones(clip.shape[1:], bool)
    region[5:, 40:] = False
    tracks = track(clip, detector=Peaks(), frames="2:8", roi=region, pixel_size=0.5)
    assert_follows(tracks, paths[2:8, :2], 1)
    assert (tracks.columns["frame"].min(), tracks.columns["x_um"][0]) == (2, tracks.columns["x"][0] / 2)


def test_a_detector_may_give_depths(clip):
    class Deep(Peaks):
        def detect(self, frames, settings):
            places = ([[z + 0.1 * (i % 2), 5, 5] for z in (0, 20)] for i in frames.indices)
            return Detections.concatenate(
                [Detections.in_frame(*each) for each in enumerate(places, frames.indices.start)]
            )

    table = track(clip, detector=Deep()).to_dataframe()
    assert table.groupby("particle").z.max().tolist() == [0.1, 20.1]


@pytest.mark.parametrize(
    ("found", "message"),
    [
        (Detections.in_frame(0, [[1, np.nan]]), "finite positions"),
        (Detections.in_frame(99, [[1, 2]]), "in order"),
    ],
)
def test_a_detectors_mistake_is_named(found, message, clip):
    class Wrong(Peaks):
        def detect(self, frames, settings):
            return found

    with pytest.raises(InputError, match=message):
        track(clip, detector=Wrong())


def test_an_option_that_a_part_of_ones_own_would_ignore_is_refused(clip):
    with pytest.raises(InputError, match="--memory doesn't apply to a linker of your own"):
        track(clip, linker=Nearest(), memory=2)


def jittering(**columns):
    """One object, and two points in the corners of its field."""
    y, x = np.random.default_rng(0).normal(50, 1, (2, 21))
    return pd.DataFrame({"frame": [*range(21), 0, 0], "y": [*y, 0, 100], "x": [*x, 0, 100], **columns})


def test_a_tables_doubtful_row_yields_to_a_sure_one_and_is_kept():
    points = jittering(score=1.0)
    points.loc[9:11, ["y", "x"]] = [[50, 50], [50, 51.1], [50, 50]]
    rival = pd.DataFrame({"frame": [10], "y": 50, "x": 49, "score": 0.05})
    table = link(pd.concat([points, rival])).to_dataframe().query("0 < y < 100")
    assert table.groupby("particle").score.agg(["size", "min"]).to_numpy().tolist() == [[21, 1], [1, 0.05]]


def test_a_track_of_doubtful_rows_among_sure_ones_stays_whole():
    points = jittering()[:21]
    tracks = link(pd.concat([points.assign(x=points.x + 30 * n, score=1.0 if n else 0.01) for n in range(4)]))
    assert tracks.count == 4


@pytest.mark.parametrize("name", ["uncertainty", "ep"])
def test_an_uncertain_row_may_lie_further_off(name):
    points = jittering(**{name: 0.1})
    points.loc[10, "x"] += 14
    exact = link(points).count
    points.loc[10, name] = 10
    assert (exact, link(points).count) == (4, 3)


def test_linking_follows_the_files_time_stamps(tmp_path):
    waits = np.r_[0, np.ones(14), 100, np.ones(14)]
    steps = np.random.default_rng(0).normal(0, 1, (30, 3, 2)) * waits[:, None, None] ** 0.5
    places = np.add([[40, 40], [40, 120], [120, 80]], steps.cumsum(axis=0)).round().astype(int)
    masks = np.zeros((30, 160, 160), "uint8")
    masks[np.arange(30)[:, None], places[..., 0], places[..., 1]] = 2, 3, 4
    stamps = {"axes": "TYX", "Plane": {"DeltaT": waits.cumsum().tolist()}}
    tifffile.imwrite(tmp_path / "masks.ome.tif", masks, metadata=stamps)
    assert link(tmp_path / "masks.ome.tif").count == 3 < link(masks).count


def test_settings_from_freezes_the_scales_and_the_use_of_neighbours(clip):
    earlier, frozen = track(clip), {"reduction": 2, "larger_objects": True, "neighbours": 4}
    assert not frozen.items() & {name: earlier.settings[name] for name in frozen}.items()
    earlier.settings.update(frozen)
    again = track(clip, settings_from=earlier).settings
    assert {name: again[name] for name in frozen} == frozen


def test_gaps_divisions_and_merges_are_edges():
    frame = np.array([0, 1, 3, 3, 4, 4, 5, 6])
    pairs = [(0, 1), (1, 2), (1, 3), (2, 4), (3, 5), (4, 6), (5, 6), (6, 7)]
    points = Tracks({"frame": frame, "y": np.arange(8.0), "x": np.zeros(8)})
    tracks = points.with_edges(EdgeTable(8, *np.transpose(pairs)))
    assert tracks.count == 4
    assert sorted(zip(tracks.edges.source, tracks.edges.target, strict=True)) == pairs


@pytest.mark.parametrize("name", ["particles", "gnn-mie", "yeast"])
def test_a_spec_survives_its_export(name):
    spec = zoo_network(name).spec
    assert ModelSpec.loads(spec.dumps()) == spec


def test_the_documented_names_are_there_after_a_plain_import_without_tensorflow():
    names = "errors.RangeWarning io.annotated.open_annotated linking.link_entities metrics.evaluate"
    script = "import sys, deeptrack_e2e as e\n" + "".join(f"e.{name}\n" for name in names.split())
    subprocess.run([sys.executable, "-c", script + "assert 'tensorflow' not in sys.modules"], check=True)


def test_a_gap_is_filled_at_its_frames_own_time():
    columns = {
        "frame": np.array([0, 2]),
        "particle": np.array([1, 1]),
        "y": np.zeros(2),
        "x": np.array([0.0, 10]),
    }
    assert with_gaps_filled(Tracks(columns), np.array([0, 1, 10])).columns["x"].tolist() == [0, 1, 10]
