import json

import numpy as np
import pytest

from deeptrack_e2e import InputError
from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.video import Timeline
from deeptrack_e2e.io.placing import with_calibration


def stamped(times, frames=None):
    return Calibration().with_times(np.arange(len(times)) if frames is None else frames, times, "stamps")


@pytest.mark.parametrize("rounding", [np.round, np.floor])
@pytest.mark.parametrize("count", [12, 60, 5000])
@pytest.mark.parametrize("milliseconds", [0.4, 1.4, 2.4, 2.5, 100 / 3, 10])
def test_rounded_stamps_come_out_even(milliseconds, count, rounding):
    calibration = stamped(rounding(7.3 + np.arange(count) * milliseconds) / 1000)
    assert calibration.even
    assert calibration.frame_interval * 1000 == pytest.approx(milliseconds, abs=1.3 / count)


def test_rounded_stamps_with_a_pause():
    true = np.arange(200) * 0.0024 + 0.1 * (np.arange(200) > 80)
    calibration = stamped(true.round(3))
    assert calibration.frame_interval == pytest.approx(0.0024, rel=0.005)
    assert np.diff(calibration.seconds(range(80))) == pytest.approx(0.0024, rel=0.01)
    assert calibration.seconds(range(200)) == pytest.approx(true, abs=0.0005)


@pytest.mark.parametrize("interval", [0.001, 0.1, 1, 2, 600])
@pytest.mark.parametrize("late", [1, 7])
def test_a_dropped_frame_is_not_rounding(interval, late):
    times = (np.arange(40) + late * (np.arange(40) > 20)) * interval
    calibration = stamped(times)
    assert calibration.frame_interval == pytest.approx(interval)
    assert calibration.seconds(range(40)) == pytest.approx(times)


def test_any_uneven_stamps_are_kept_through_the_record():
    times = 5 + np.cumsum(np.random.default_rng(0).uniform(0.2, 3, 100))
    restored = Calibration.from_record(json.loads(json.dumps(stamped(times).record())))
    assert restored.seconds(range(100)) == pytest.approx(times, abs=0.01)


def test_a_tables_pairs_give_every_frame_a_time():
    calibration = stamped([14, 10, 10, 12, np.nan, 30], [6, 2, 2, 4, 7, 8])
    assert calibration.frame_interval == 1
    assert calibration.seconds([0, 2, 3, 7, 8, 9]).tolist() == [8, 10, 11, 22, 30, 31]
    assert stamped([100, 101], [10, 12]).seconds([0, 11]).tolist() == [95, 100.5]


@pytest.mark.parametrize("times", [[], [3], [0, 0, 0], [np.nan, np.nan]])
def test_useless_stamps_leave_the_time_unknown(times):
    assert stamped(times).seconds([0]) is None


def test_the_clock_counts_intervals_between_selected_frames():
    timeline = Timeline(range(2, 11, 2))
    assert timeline.clock is None
    timeline.calibration = stamped([0, 1, 2, 3, 4, 5, 6, 11, 12, 13, 14])
    assert timeline.clock.tolist() == [0, 1, 2, 5, 6]
    timeline.numbers = range(6)
    assert timeline.clock is None


@pytest.mark.parametrize(
    ("given", "seconds"), [("10min", 600), ("50 ms", 0.05), ("1.5h", 5400), (2, 2), ("1e-3", 0.001)]
)
def test_an_interval_scales_missing_frames(given, seconds):
    calibration = Calibration().with_ticks(range(4), [0, 1, 3, 4]).overridden(interval=given)
    assert calibration.seconds(range(5)) == pytest.approx(np.array([0, 1, 3, 4, 5]) * seconds)


@pytest.mark.parametrize("given", ["", "min", "-1s", "0", "10 parsecs", "nan", "inf"])
def test_a_bad_interval_is_refused(given):
    with pytest.raises(InputError, match="--interval"):
        Calibration().overridden(interval=given)


def test_the_users_rate_replaces_stamps_only_if_it_contradicts_them():
    calibration = stamped([0, 1, 2, 5, 6])
    assert calibration.overridden(fps=10).seconds([4]) == 0.4
    assert calibration.overridden(fps=1).seconds([4]) == 6


def test_each_axis_has_its_own_spacing():
    columns = {name: np.array([2]) for name in ("frame", "particle", "z", "y", "x", "area")}
    calibration = Calibration.stated("the file", 0.2, 0.1, None, 5).with_times([0, 1, 2], [0, 1, 4], "stamps")
    tracks = with_calibration(TrackGraph(columns, {}, None), calibration)
    found = [tracks.columns[name][0] for name in ("z_um", "y_um", "x_um", "area_um2", "time_s")]
    assert found == [10, 0.4, 0.2, 0.04, 4]
    assert Calibration.from_record(tracks.settings).spacing == {"z": 5, "y": 0.2, "x": 0.1}
