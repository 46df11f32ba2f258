"""Objects that move with their neighbours, and crowds whose steps approach their spacing."""

import numpy as np
import pandas as pd
import pytest

from deeptrack_e2e import Detections, Tracks, link
from deeptrack_e2e.data.detections import positions
from deeptrack_e2e.data.protocols import FieldOfView
from deeptrack_e2e.errors import RangeWarning
from deeptrack_e2e.linking.motion.flow import with_flow
from deeptrack_e2e.linking.motion.points import Points
from deeptrack_e2e.linking.strays import without_doubles, without_strays
from deeptrack_e2e.linking.tissue import SharedMotion

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def tissue(axes=2, frames=30, noise=0.2):
    """A jittered lattice that sways. `true_` columns are without noise."""
    rng, names = np.random.default_rng(0), list("zyx"[-axes:])
    home = 12.0 * np.indices((16, 16) if axes == 2 else (7, 7, 7)).reshape(axes, -1).T
    home += rng.uniform(-3, 3, home.shape)
    frame, identity = np.divmod(np.arange(frames * len(home)), len(home))
    true = home[identity] + 8 * np.sin(frame / 3)[:, None] * np.sin(np.roll(home, 1, 1) / 45)[identity]
    table = pd.DataFrame(true + rng.normal(0, noise, true.shape), columns=names)
    return table.assign(
        frame=frame, id=identity, **dict(zip([f"true_{n}" for n in names], true.T, strict=True))
    )


def errors_of_filled_rows(found, truth):
    found["id"] = found.groupby("particle")["id"].transform("first").astype(int)
    both = found[found.interpolated][["frame", "id", "y", "x"]].merge(truth.drop(columns=["y", "x"]))
    return np.hypot(both.y - both.true_y, both.x - both.true_x)


@pytest.mark.parametrize("axes", [2, 3])
def test_neighbours_carry_an_object_through_a_long_gap(axes):
    truth = tissue(axes)
    hidden = (truth.id % 9 == 4) & truth.frame.between(6, 20)
    found = link(truth[~hidden], fill_gaps=True).to_dataframe()
    assert (
        found.particle.nunique()
        == truth.id.nunique()
        == len(found.dropna(subset="id").value_counts(["particle", "id"]))
    )
    errors = errors_of_filled_rows(found, truth)
    assert len(errors) == hidden.sum()
    assert np.quantile(errors, 0.95) < 1


def test_a_given_memory_and_search_range_hold_in_tissue():
    truth = tissue()
    seen = truth[~((truth.id == 120) & truth.frame.between(6, 13))]
    assert [link(seen, memory=memory).count for memory in (0, 7, 8)] == [257, 257, 256]
    assert link(seen, search_range=6).count == 257


def test_an_object_that_is_missed_at_first_is_filled_in_unless_newcomers_are_common():
    truth = tissue()
    blinks = (truth.id % 5 == 0) & truth.frame.between(10, 14)
    late = (truth.id == 121) & (truth.frame < 3)
    found = link(truth[~blinks & ~late], fill_gaps=True).to_dataframe()
    assert len(found) == len(truth)
    assert errors_of_filled_rows(found, truth).max() < 1.5
    newcomers = (truth.id % 5 == 2) & (truth.frame < 20)
    assert len(link(truth[~blinks & ~late & ~newcomers], fill_gaps=True)) == (~late & ~newcomers).sum()


def test_only_an_uncertain_point_that_leaves_a_steady_track_is_a_stray():
    table = tissue(noise=0.5).assign(particle=lambda rows: rows.id + 1, uncertainty=0.5)
    table.loc[table.id == 50, "uncertainty"] = 0.05
    table.loc[table.id.isin([40, 50]) & (table.frame == 12), "x"] += 4
    table.loc[table.id == 60, ["y", "x"]] += np.random.default_rng(0).normal(0, 2, (30, 2)).cumsum(axis=0)
    columns = {name: values.to_numpy() for name, values in table.items()}
    motion = SharedMotion.of(columns["frame"], columns["particle"], positions(columns))
    kept = pd.DataFrame(without_strays(columns, motion, diameter=10))
    lost = table.merge(kept, how="left", indicator=True).query("_merge == 'left_only'")
    assert lost[["id", "frame"]].to_numpy().tolist() == [[40, 12]]


def test_a_track_that_is_born_on_another_is_a_double_only_if_one_of_them_soon_ends():
    # The frames and y of each track. The second is a ghost, the fourth takes over, and the sixth stays.
    spans = (0, 30, 0), (5, 8, 3), (0, 15, 40), (12, 30, 43), (0, 30, 80), (10, 30, 83)
    rows = [(t, number, y, 0.0) for number, (a, b, y) in enumerate(spans, 1) for t in range(a, b)]
    table = pd.DataFrame(sorted(rows), columns=["frame", "particle", "y", "x"]).assign(link_score=1.0)
    kept = pd.DataFrame(without_doubles({name: values.to_numpy() for name, values in table.items()}, 5))
    firsts = kept.drop_duplicates("particle").sort_values("particle")
    assert firsts[["particle", "frame", "y"]].to_numpy().tolist() == [
        [1, 0, 0], [2, 0, 40], [3, 15, 43], [4, 0, 80], [5, 10, 83]
    ]  # fmt: skip
    assert firsts.link_score.isna().all()


def crowd(step, frames=12):
    """About 400 objects in view, a spacing of 10 apart, that diffuse in and out of it."""
    rng = np.random.default_rng(0)
    paths = rng.uniform(-50, 250, (900, 2)) + rng.normal(0, step, (frames, 900, 2)).cumsum(axis=0)
    frame, particle = np.nonzero(((paths > 0) & (paths < 200)).all(axis=2))
    return pd.DataFrame(paths[frame, particle], columns=["y", "x"]).assign(frame=frame, particle=particle)


def test_gaps_among_objects_that_move_on_their_own_are_filled_in_a_straight_line():
    found = link(crowd(1).sample(frac=0.9, random_state=0), fill_gaps=True).to_dataframe()
    measured = found[["y", "x"]].mask(found.interpolated)
    straight = measured.groupby(found.particle).transform(pd.Series.interpolate)
    assert found.interpolated.sum() > 200
    assert np.allclose(found[["y", "x"]], straight, atol=1e-4)


@pytest.mark.parametrize("step", [0.5, 3, 4])
def test_swaps_in_a_crowd_do_not_lower_the_diffusion(step, tmp_path):
    truth = crowd(step)
    link(truth.drop(columns="particle")).save(tmp_path / "tracks.csv")
    found = Tracks.load(tmp_path / "tracks.csv")
    assert float(found.diffusion()) == pytest.approx(step**2 / 2, rel=0.08)
    by_track = found.summary().dropna(subset="D")
    assert np.average(by_track.D, weights=by_track.points) == pytest.approx(step**2 / 2, rel=0.1)
    assert ("swapped" in found.describe()) == (step > 1)
    assert found.states().D.tolist() == pytest.approx([step**2 / 2], rel=0.1)


def test_swaps_among_fast_objects_do_not_speed_up_the_slow_ones():
    both = pd.concat([crowd(4, 20).query("particle < 450"), crowd(0.5, 20).query("particle >= 450")])
    found = link(both.drop(columns="particle")).states()
    assert found.D.tolist() == pytest.approx([0.5**2 / 2, 4**2 / 2], rel=0.12)


def test_a_crowd_of_unrelated_points_gets_no_flow_no_gaps_and_a_warning():
    frame, position = np.arange(3000) // 500, np.random.default_rng(0).uniform(0, 200, (3000, 2))
    points = Points.of(Detections(frame, position, np.ones(3000)), FieldOfView())
    assert not with_flow(points).flow.any()
    with pytest.warns(RangeWarning, match="most links are guesses"):
        found = link(pd.DataFrame(position, columns=["y", "x"]).assign(frame=frame))
    assert (len(found), found.settings["memory"]) == (3000, 0)
