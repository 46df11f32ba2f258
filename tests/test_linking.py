"""The shared linker, on simulated points."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from deeptrack_e2e import InputError
from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.edges import components
from deeptrack_e2e.data.neighbours import nearest, within
from deeptrack_e2e.data.protocols import FieldOfView
from deeptrack_e2e.linking import link_entities
from deeptrack_e2e.linking.assignment import match
from deeptrack_e2e.linking.edges import Edges
from deeptrack_e2e.linking.motion.linker import MotionLinker
from deeptrack_e2e.linking.motion.points import Points
from deeptrack_e2e.linking.motion.selection import select
from deeptrack_e2e.metrics import gated_metrics
from deeptrack_e2e.runtime import windows

pytestmark = pytest.mark.filterwarnings("error")


def detections(rows):
    """From rows of frame, y, x and perhaps score and part_of."""
    table = np.array([(*row, 1.0, -1)[:5] if len(row) == 3 else (*row, -1)[:5] for row in rows]).reshape(
        -1, 5
    )
    return Detections(table[:, 0].astype(int), table[:, 1:3], table[:, 3], table[:, 4].astype(int))


def tracks_of(rows, **options):
    """The sorted row numbers of each track."""
    links = link_entities(detections(rows), **options)
    return sorted(sorted(links.rows[links.particle == i].tolist()) for i in np.unique(links.particle))


def walk(steps, side=200, seed=0):
    """The tracks that start at random places and take steps of shape (frames, objects, 2)."""
    frames, count, _ = steps.shape
    position = np.random.default_rng(seed).uniform(0, side, (count, 2)) + steps.cumsum(axis=0)
    frame, particle = np.divmod(np.arange(frames * count), count)
    return pd.DataFrame(
        {"frame": frame, "particle": particle, "y": position[..., 0].ravel(), "x": position[..., 1].ravel()}
    )


def relink(truth, **options):
    count = len(truth)
    found = Detections(
        truth.frame.to_numpy(), truth[["y", "x"]].to_numpy(), np.ones(count), np.full(count, -1)
    )
    links = link_entities(found, **options)
    return truth.iloc[links.rows].assign(particle=links.particle), links.settings


def link_f1(truth, **options):
    return gated_metrics(relink(truth, **options)[0], truth, gate=1e-6)["link_f1"]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize("step", [0.05, 2, 30])
def test_brownian_steps_of_any_size_are_measured(rng, step):
    truth = walk(rng.normal(0, step, (30, 40, 2)), side=max(200, 100 * step))
    found, estimated = relink(truth)
    assert gated_metrics(found, truth)["link_f1"] > 0.98
    assert estimated["step"] == pytest.approx(step * np.sqrt(2), rel=0.04)


def test_fast_runners_keep_their_direction_through_crossings(rng):
    heading = rng.uniform(0, 7, 80) + rng.normal(0, 0.15, (15, 80)).cumsum(axis=0)
    steps = 8 * np.stack([np.sin(heading), np.cos(heading)], axis=-1) + rng.normal(0, 0.5, (15, 80, 2))
    assert link_f1(walk(steps)) > 0.99


def test_a_few_free_objects_are_followed_among_stuck_ones(rng):
    truth = walk(rng.normal(0, np.r_[4, 4, [0.05] * 58][:, None], (30, 60, 2)), side=300)
    assert gated_metrics(relink(truth)[0], truth)["complete_tracks"] == 1


@pytest.mark.parametrize(("frames", "jump"), [(12, (0, 25)), (60, (-70, 40))])
def test_a_stage_jump_longer_than_the_spacing_breaks_no_track(rng, frames, jump):
    steps = rng.normal(0, 0.5, (frames, 100, 2))
    steps[7] += jump
    assert link_f1(walk(steps)) > 0.99


def test_unseen_objects_are_carried_by_a_shaking_stage(rng):
    truth = walk(rng.normal(0, 0.5, (45, 80, 2)) + rng.normal(0, 10, (45, 1, 2)))
    assert link_f1(truth[rng.random(len(truth)) > 0.1]) > 0.98


def test_shear_flow_is_followed_from_the_first_pair_of_frames(rng):
    truth = walk(rng.normal(0, 0.3, (2, 300, 2)))
    truth["x"] += truth.frame * 12 * np.sin(truth.y / 40)
    assert link_f1(truth) > 0.98


def test_turnover_does_not_inflate_the_diffusion(rng):
    truth = walk(rng.normal(0, 1, (40, 300, 2)), side=300)
    born = rng.integers(-10, 40, 300)[truth.particle]
    truth = truth[(truth.frame >= born) & (truth.frame < born + 10)]
    assert relink(truth)[1]["step"] ** 2 == pytest.approx(2, rel=0.04)


def test_three_frame_clips_are_linked_on_their_own(rng):
    clips = [walk(rng.normal(0, rng.uniform(1, 3), (3, 3, 2)), side=64, seed=seed) for seed in range(30)]
    assert np.mean([link_f1(clip, frame_shape=(64, 64)) for clip in clips]) > 0.97


def test_a_packed_crowd_gets_an_answer(rng):
    assert link_f1(walk(rng.normal(0, 0.6, (3, 5000, 2)), side=400)) > 0.9


def test_windows_give_the_tracks_of_the_whole(rng, monkeypatch):
    truth = walk(rng.normal(0, 1, (100, 20, 2)), side=300)
    truth = truth[rng.random(len(truth)) > 0.1]
    whole = relink(truth)[0]
    monkeypatch.setattr(windows, "WINDOW_POINTS", 10)
    monkeypatch.setattr("deeptrack_e2e.linking.entities.POINTS_A_BATCH", 5)
    pd.testing.assert_frame_equal(relink(truth)[0], whole)


def test_a_spot_seen_in_every_other_frame_is_one_track():
    assert tracks_of([(t, 20 + 0.3 * t, 30 - 0.2 * t) for t in range(0, 20, 2)]) == [list(range(10))]


@pytest.mark.parametrize(("memory", "count"), [(1, 2), (2, 1), (None, 1)])
def test_blank_frames_count_towards_the_memory(memory, count):
    rows = [(t, 20 + 0.5 * (t % 2), 30) for t in (3, 4, 5, 8, 9, 10)]
    assert len(tracks_of(rows, memory=memory, frame_shape=(64, 64))) == count


def test_one_object_leaves_as_another_enters_far_away():
    rows = [(t, 10 + t % 2, 10 + t) for t in range(5)] + [(t, 90 + t % 2, 80 + t) for t in range(5, 10)]
    assert tracks_of(rows, frame_shape=(100, 100)) == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]


def test_no_link_is_longer_than_a_given_search_range():
    rows = [(t, 10, 10 + 3 * t) for t in range(6)]
    assert len(tracks_of(rows, search_range=2.9, frame_shape=(64, 64))) == 6
    assert len(tracks_of(rows, search_range=3.1, frame_shape=(64, 64))) == 1


def test_a_given_search_range_overrules_the_fitted_motion():
    rows = [(t, 10 + t % 2, 10 + 20 * (t > 9)) for t in range(20)]
    assert len(tracks_of(rows, frame_shape=(64, 64))) == 2
    assert len(tracks_of(rows, search_range=25, frame_shape=(64, 64))) == 1


def test_a_faint_spot_is_kept_only_where_it_continues_a_track():
    track = [(t, 20 + t % 2, 20 + t, 0.1 if t == 3 else 0.99) for t in range(7)]
    lone = [(3, 70, 70, 0.6), (4, 40, 80, 0.99)]
    assert tracks_of(track + lone, frame_shape=(100, 100)) == [list(range(7)), [8]]


@pytest.mark.parametrize("count", [20, 300, 3000])
def test_noise_alone_gives_no_tracks(rng, count):
    score = np.minimum(0.05 + rng.exponential(0.05, count), 0.45)
    rows = np.column_stack([rng.integers(0, 50, count), rng.uniform(0, 256, (count, 2)), score])
    assert tracks_of(rows, frame_shape=(256, 256)) == []


def test_persistence_alone_makes_neither_dirt_real_nor_a_spot_double(rng):
    rows = []
    for t, (y, x) in enumerate(30 + rng.normal(0, 1, (30, 2)).cumsum(axis=0)):
        whole = len(rows)
        rows += [(t, y, x), (t, y - 1, x, 0.1, whole), (t, y + 1, x, 0.1, whole), (t, 80, 80 + t % 2, 0.35)]
    assert tracks_of(rows, frame_shape=(100, 100)) == [list(range(0, 120, 4))]


def test_two_that_meet_are_still_two():
    rows = [(t, 30 + side * (2 + abs(t - 3)), 30 + t) for t in (0, 1, 2, 4, 5, 6) for side in (-1, 1)]
    rows += [(3, 30, 33), (3, 29, 33, 0.1, 12), (3, 31, 33, 0.1, 12)]
    assert tracks_of(rows, frame_shape=(64, 64)) == [[0, 2, 4, 6, 8, 10, 13], [1, 3, 5, 7, 9, 11, 14]]


def test_one_that_looks_like_two_for_a_frame_is_one():
    rows = [(t, 30 + t % 2, 30 + t) for t in range(7)] + [(3, 30, 33, 0.8, 3), (3, 32, 33, 0.8, 3)]
    assert tracks_of(rows, frame_shape=(64, 64)) == [list(range(7))]


@pytest.mark.parametrize(("two", "expected"), [(0.2, [[0]]), (0.8, [[1], [2]])])
def test_a_single_frame_keeps_the_likelier_reading(two, expected):
    assert tracks_of([(0, 9, 9), (0, 8, 9, two, 0), (0, 10, 9, two, 0), (0, 30, 30, 0.3)]) == expected


def looks_of(truth, rng, noise):
    latent = rng.normal(size=(truth.particle.max() + 1, 8))[truth.particle] + rng.normal(
        0, noise, (len(truth), 8)
    )
    latent /= np.linalg.norm(latent, axis=1, keepdims=True)
    return lambda i, j: 10 * (latent[i] * latent[j]).sum(axis=1)


def test_looks_count_for_what_they_are_worth(rng):
    truth = walk(rng.normal(0, 5, (15, 60, 2)))
    plain = link_f1(truth)
    brightness = rng.normal(size=(60, 1))[truth.particle] + rng.normal(0, 0.03, (len(truth), 1))
    assert plain < 0.95
    assert link_f1(truth, similarity=looks_of(truth, rng, 0.1)) > 0.99
    assert link_f1(truth, features=brightness) > 0.98
    assert link_f1(truth, similarity=looks_of(truth, rng, 100)) > plain - 0.01


@pytest.mark.parametrize("count", [2, 30])
def test_without_motion_the_similarity_alone_decides(rng, count):
    truth = walk(rng.normal(0, 200, (3, count, 2)))
    assert link_f1(truth, similarity=looks_of(truth, rng, 0.1), motion=False) == 1


def test_an_uncertain_position_may_stray_further(rng):
    truth = walk(rng.normal(0, 0.1, (20, 10, 2)))
    truth.loc[105, "x"] += 3
    uncertainty = np.where(truth.index == 105, 2, 0.02)
    assert link_f1(truth, uncertainty=uncertainty) == 1
    assert link_f1(truth) < 1


@pytest.mark.parametrize(
    "options", [{"memory": -1}, {"search_range": 0}, {"threshold": 1}, {"motion": False}]
)
def test_senseless_options_are_refused(options):
    with pytest.raises(InputError):
        link_entities(detections([(0, 1, 1)]), **options)


ROWS = st.tuples(st.integers(0, 4), st.integers(0, 5), st.integers(0, 5), st.sampled_from([0, 0.1, 0.6, 1]))


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(ROWS, max_size=60), st.sampled_from([None, 0, 3]))
def test_any_points_give_valid_and_repeatable_tracks(rows, memory):
    found = detections(rows)
    links, again = (link_entities(found, memory=memory) for _ in range(2))
    order = list(zip(found.frame[links.rows], links.particle, strict=True))
    assert order == sorted(set(order))
    assert set(links.particle) == set(range(1, len(set(links.particle)) + 1))
    assert set(np.flatnonzero(found.score == 1)) <= set(links.rows)
    assert np.array_equal([links.rows, links.particle], [again.rows, again.particle])
    assert np.isfinite(list(links.settings.values())).all()
    assert np.array_equal(found.position, detections(rows).position)


@pytest.mark.parametrize("size", [5, 1500])
def test_the_sparse_assignment_is_optimal(rng, size):
    gain = rng.random((size, size)) * (rng.random((size, size)) < 2 / size)
    source, target = np.nonzero(gain)
    chosen = match(source, target, gain[source, target])
    assert len(set(source[chosen])) == len(set(target[chosen])) == len(chosen)
    best = gain[linear_sum_assignment(gain, maximize=True)].sum()
    assert gain[source[chosen], target[chosen]].sum() == pytest.approx(best, rel=1e-5)


def test_a_longer_interval_allows_longer_steps(rng):
    waits = np.r_[0, np.ones(40), np.full(9, 25)]
    truth = walk(rng.normal(0, 0.4, (50, 40, 2)) * np.sqrt(waits)[:, None, None], side=300)
    found = Detections(truth.frame.to_numpy(), truth[["y", "x"]].to_numpy())
    linker, view = MotionLinker(), FieldOfView(clock=np.cumsum(waits))
    settings = linker.fit(found, view)
    assert settings.model.step == pytest.approx(0.4, rel=0.06)
    previous = linker.link(found, settings).previous
    assert (previous[40:] == np.arange(len(truth) - 40)).mean() > 0.995


def short_lived(rng, counts, side):
    """Molecules that each last three frames on average, `counts` of them new in each frame."""
    tracks = [
        pd.DataFrame(
            rng.uniform(0, side, 2) + rng.normal(0, 1.5, (length, 2)).cumsum(axis=0), columns=["y", "x"]
        ).assign(frame=first + np.arange(length))
        for first, count in enumerate(counts)
        for length in rng.geometric(1 / 3, count)
    ]
    return pd.concat(tracks).sort_values("frame").reset_index(drop=True)


@pytest.mark.parametrize("crowd", ["at first", "in one cell"])
def test_a_crowd_buys_no_links_with_impossible_jumps(rng, crowd):
    if crowd == "at first":
        points, shape = (
            short_lived(rng, np.r_[[20] * 40, rng.random(2000) < 0.2].astype(int), 150),
            (150, 150),
        )
    else:
        points, shape = short_lived(rng, [7] * 120, 90), (600, 600)
    steps = relink(points, frame_shape=shape)[0].groupby("particle").diff().query("frame == 1")
    assert len(steps) > 0.6 * len(points)
    assert (np.hypot(steps.y, steps.x) > 5 * 1.5).mean() < 0.005


def test_neighbours_in_deforming_tissue_keep_their_identities(rng):
    truth = walk(np.zeros((12, 400, 2)), side=300)
    pull = rng.normal(0, 1.2, (12, 2)).cumsum(axis=0)[truth.frame]
    truth[["y", "x"]] += pull * np.sin(truth[["x", "y"]].to_numpy() / 40) + rng.normal(0, 0.05, pull.shape)
    assert link_f1(truth[rng.random(len(truth)) > 0.15]) > 0.998


def test_points_in_one_plane_are_no_crowd():
    rows = np.array([(t, 50 * z, 5, 5 + 4 * ((t + z) % 2)) for t in range(6) for z in (0, 1)])
    assert link_entities(Detections(rows[:, 0], rows[:, 1:])).particle.tolist() == [1, 2] * 6


def test_doubt_whether_a_spot_is_two_breaks_no_track():
    found = detections([(0, 5, 5), (1, 5, 6), (1, 5, 5.5, 0.4, 1), (1, 5, 6.5, 0.4, 1)])
    edges = Edges(np.zeros(3, int), np.arange(1, 4), np.ones(3, int), np.zeros((3, 2)))
    real, probability = np.array([1, 0.55, 0.45, 0.45]), np.array([0.25, 0.22, 0.22])
    kept, _, links, _ = select(Points.of(found, FieldOfView()), real, edges, probability, 0.5, guess=False)
    assert (kept.tolist(), links.target.tolist()) == ([True, True, False, False], [1])


@pytest.mark.parametrize(
    ("size", "axes", "reach"), [(30, 2, 9), (30, 2, np.inf), (3000, 2, 3), (3000, 3, 12), (3000, 2, 40)]
)
def test_every_way_of_searching_finds_the_nearest(rng, size, axes, reach):
    frame, position = np.sort(rng.integers(5, 9, size)), rng.uniform(-50, 50, (size, axes))
    at_frame, at = rng.integers(4, 10, 200), rng.uniform(-60, 60, (200, axes))
    distance = np.where(at_frame[:, None] == frame, cdist(at, position), np.inf)
    expected = np.where(np.sort(distance)[:, :3] < reach, distance.argsort()[:, :3], size)
    assert np.array_equal(nearest(frame, position, at_frame, at, 3, reach), expected)
    pairs = sorted(zip(*within(frame, position, at_frame, at, 3, reach), strict=True))
    assert pairs == sorted((query, point) for query, row in enumerate(expected) for point in row[row < size])


@pytest.mark.parametrize("edges", [0, 300, 900])
def test_components_are_scipys(rng, edges):
    source, target = rng.integers(0, 1000, (2, edges))
    graph = coo_array((np.ones(edges), (source, target)), shape=(1000, 1000))
    assert np.array_equal(components(source, target, 1000), connected_components(graph, directed=False)[1])


def test_a_small_table_is_linked_without_the_libraries_for_images_and_crowds(rng, tmp_path):
    walk(rng.normal(0, 1, (20, 10, 2))).to_csv(tmp_path / "spots.csv", index=False)
    script = (
        "import sys, deeptrack_e2e; deeptrack_e2e.link('spots.csv').save('tracks.csv');"
        "assert not {'scipy', 'cv2', 'onnxruntime', 'tqdm'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


def test_a_crowd_that_is_fitted_in_part_follows_a_stage_jump(rng):
    steps = rng.normal(0, 0.5, (5, 2500, 2))
    steps[2] += (30, -20)
    assert link_f1(walk(steps, side=1000)) > 0.99
