"""The metrics, on cases small enough to count by hand."""

import numpy as np
import pandas as pd
import pytest

from deeptrack_e2e import InputError, Tracks
from deeptrack_e2e.metrics import gated_metrics, thesis_metrics

TRUTH = pd.DataFrame(
    [(frame, particle, 10.0 * particle, frame) for frame in range(3) for particle in (1, 2)],
    columns=["frame", "particle", "y", "x"],
)


def test_shifted_tracks_are_right_but_for_their_error():
    shifted = TRUTH.assign(particle=7 - TRUTH.particle, y=TRUTH.y + 0.3, x=TRUTH.x + 0.4)[::-1]
    found = Tracks({name: values.to_numpy() for name, values in shifted.items()})
    assert gated_metrics(found, TRUTH) == pytest.approx(
        {"detection_f1": 1, "error": 0.5, "link_f1": 1, "complete_tracks": 1}
    )
    assert thesis_metrics(found, TRUTH) == pytest.approx(
        {"mae": 0.5, "missed_rate": 0, "false_rate": 0, "link_precision": 1, "link_recall": 1, "link_f1": 1}
    )
    assert gated_metrics(found, TRUTH, gate=0.4)["detection_f1"] == 0


def test_a_swap_spoils_half_the_links_and_both_tracks():
    found = TRUTH.assign(particle=[1, 2, 1, 2, 2, 1])
    assert gated_metrics(found, TRUTH) == {
        "detection_f1": 1,
        "error": 0,
        "link_f1": 0.5,
        "complete_tracks": 0,
    }
    assert thesis_metrics(found, TRUTH)["link_f1"] == 0.5


def test_a_missed_point_and_two_false_ones():
    false = pd.DataFrame({"frame": 0, "particle": [8, 9], "y": [11.0, 50.0], "x": 0})
    found = pd.concat([TRUTH[:-1], false])
    assert gated_metrics(found, TRUTH) == pytest.approx(
        {"detection_f1": 10 / 13, "error": 0, "link_f1": 6 / 7, "complete_tracks": 0.5}
    )
    # The thesis has no gate: the missed point is matched with the other particle, 10 pixels away.
    assert thesis_metrics(found, TRUTH) == pytest.approx(
        {
            "mae": 10 / 6,
            "missed_rate": 1 / 6,
            "false_rate": 2 / 7,
            "link_precision": 1,
            "link_recall": 0.75,
            "link_f1": 6 / 7,
        }
    )


def test_filled_in_rows_are_not_scored():
    assert gated_metrics(TRUTH.assign(interpolated=TRUTH.frame == 1), TRUTH)["link_f1"] == 0


def test_finding_nothing_misses_everything():
    thesis, gated = thesis_metrics(TRUTH[:0], TRUTH), gated_metrics(TRUTH[:0], TRUTH)
    assert (thesis["missed_rate"], thesis["link_f1"], gated["link_f1"], gated["complete_tracks"]) == (
        1,
        0,
        0,
        0,
    )
    assert np.isnan([thesis["mae"], gated["error"]]).all()


@pytest.mark.parametrize(
    ("found", "message"),
    [(TRUTH.drop(columns="x"), "no column named x"), (TRUTH.assign(particle=1), "two points in one frame")],
)
def test_invalid_tracks_are_refused(found, message):
    with pytest.raises(InputError, match=message):
        gated_metrics(found, TRUTH)
