import numpy as np
import pytest
import xarray
from motions import alternating, fluorophores, molecules, stamped, tracks_at, walks

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.tracks import Tracks


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_jump_lengths_follow_rayleigh_s_law(rng):
    table = tracks_at(walks(rng, 50, 200)).jumps(pixel_size=0.1, fps=50)
    np.testing.assert_allclose(table.lag.unique(), [0.02, 0.04, 0.06, 0.08])
    for lag, rows in table.groupby("frames"):
        upper, variance = rows.length + rows.length.iloc[0], 0.01 * lag
        np.testing.assert_allclose(rows.cumulative, 1 - np.exp(-(upper**2) / (2 * variance)), atol=0.025)
        assert rows.density.sum() * 2 * rows.length.iloc[0] == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize(("D", "blur", "frames"), [(0, 1, 40), (0.05, 1, 40), (3, 1, 6), (3, 5, 12)])
def test_one_state_gives_one_state(rng, D, blur, frames):
    table = molecules(rng, [D], [1], 2000, frames, blur=blur, lifetime=50).states()
    assert table[["fraction", "bound"]].to_numpy().tolist() == [[1, D == 0]]
    assert table.D[0] == pytest.approx(D, rel=0.05, abs=0.003)


@pytest.mark.parametrize(("D", "fractions"), [([0.01, 5], [0.3, 0.7]), ([0, 0.7, 8], [0.3, 0.3, 0.4])])
def test_states_are_corrected_for_noise_and_for_leaving_the_focus(rng, D, fractions):
    tracks = molecules(rng, D, fractions, 20000, depth=0.7)
    table = tracks.states(depth_of_field=0.7)
    assert table.D.tolist() == pytest.approx(D, rel=0.06, abs=0.005)
    assert table.fraction.tolist() == pytest.approx(fractions, abs=0.025)
    assert table.noise[0] == pytest.approx(0.03, rel=0.05)
    assert tracks.states().fraction[0] > fractions[0] + 0.04


def test_fractions_hold_after_short_tracks_are_dropped_and_under_blur(rng):
    tracks = molecules(rng, [0.01, 5], [0.3, 0.7], 20000, depth=0.7).filter(min_length=4)
    assert tracks.states(0.7).fraction[0] == pytest.approx(0.3, abs=0.03)
    blurred = molecules(rng, [0.01, 5], [0.3, 0.7], blur=5).states()
    assert blurred.D.tolist() == pytest.approx([0.01, 5], rel=0.06, abs=0.005)


def switching(rng, frames=60, count=400, off=0.05, lifetime=30):
    bound = alternating(rng, frames, count, off, 0.05)
    positions = np.cumsum(rng.normal(size=(frames, count, 2)) * ~bound[..., None] * 2, axis=0)
    positions[np.arange(frames)[:, None] > rng.exponential(lifetime, count)] = np.nan
    return tracks_at(positions + rng.normal(0, 0.2, positions.shape)), bound


def test_molecules_that_switch_have_each_step_s_state_and_a_residence_time(rng):
    tracks, bound = switching(rng)
    assert tracks.states().D.tolist() == pytest.approx([0, 2], abs=0.08)
    steps = tracks.step_states()
    assert np.mean((steps.state == 1) == bound[steps.end_frame, steps.particle - 1]) > 0.97
    found = tracks.residence(fps=10)
    assert (found.time, found.unit) == (pytest.approx(1.95, rel=0.12), "s")
    assert found.apparent < 1.4
    assert np.interp(2, found.survival.duration, found.survival.corrected) == pytest.approx(0.36, abs=0.07)


def landings(rng, residence, bleaching, declines, count=3000, frames=400):
    """Only bound molecules are seen. If it `declines`, the pool bleaches as they do."""
    start = (rng.exponential(bleaching, count) if declines else rng.uniform(0, frames, count)) - 20
    stop = start + np.minimum(rng.exponential(residence, count), rng.exponential(bleaching, count))
    positions, time = walks(rng, frames, count, 0, 0.2), np.arange(frames)[:, None]
    positions[(time < start) | (time > stop)] = np.nan
    return tracks_at(positions, frames=[0, frames, 1])


def test_residence_times_are_corrected_for_bleaching(rng):
    found = landings(rng, 30, 60, declines=True, count=1500).residence()
    assert (found.time, found.apparent, found.bleach_time) == pytest.approx((30, 20, 60), rel=0.12)
    assert found.interval[0] < 30 < found.interval[1]
    assert not found.mixed
    steady = landings(rng, 30, 60, declines=False, count=1500).filter(min_length=5)
    assert "give --bleach-time" in str(steady.residence())
    assert steady.residence(bleach_time=60).time == pytest.approx(30, rel=0.12)


def test_molecules_that_never_let_go_have_no_end_to_their_residence(rng):
    assert landings(rng, 1e9, 30, declines=True, count=600).residence().interval[1] > 150
    with pytest.raises(InputError, match="takes 20 bound stretches"):
        molecules(rng, [3], [1], 500).residence()


def test_states_follow_the_clock_and_say_what_they_lack(rng):
    waits = rng.choice([0.1, 0.1, 0.1, 0.5], 40)
    positions = np.cumsum(rng.normal(size=(40, 200, 2)) * np.sqrt(2 * waits)[:, None, None], axis=0)
    assert stamped(tracks_at(positions), np.cumsum(waits)).states().D.tolist() == pytest.approx([1], rel=0.08)
    assert len(tracks_at(positions).states(count=3)) == 3
    with pytest.raises(InputError, match="needs the pixel size"):
        tracks_at(positions).states(depth_of_field=0.7)
    with pytest.raises(InputError, match="pairs of successive steps"):
        tracks_at(positions[:2]).states()


@pytest.mark.parametrize("width", [1.0, 1.5, 2.2])
def test_intensity_is_the_spot_s_photons_in_every_channel(rng, width):
    tracks, video, _ = fluorophores(rng, [2] * 9, 10, width, 2000, lifetime=1e9, side=72)
    channels = xarray.DataArray(np.stack([video, video * 3], axis=1), dims=("t", "c", "y", "x"))
    tracks = Tracks(tracks.columns, tracks.settings | {"diameter": 3, "selection": {"channel": 0}})
    table = tracks.photometry(channels)
    assert table.groupby("channel").intensity.mean().tolist() == pytest.approx([4000, 12000], rel=0.03)
    assert table.groupby("channel").background.mean().tolist() == pytest.approx([10, 30], rel=0.04)
    assert not table.crowded.any()


def test_traces_go_on_after_bleaching_and_steps_are_counted(rng):
    counts = [1, 2, 3, 4] * 4
    tracks, video, alive = fluorophores(rng, counts, frames=200)
    after = tracks.photometry(video).query("not seen")
    assert after.particle.nunique() == 16
    assert after.intensity.mean() == pytest.approx(0, abs=6)
    steps = tracks.bleaching_steps(video)
    assert not alive[-1].any()
    assert steps.bleached.all()
    assert (steps.steps == counts).sum() >= 15
    assert steps.fluorophores.tolist() == pytest.approx(counts, abs=0.25)


def test_steady_spots_have_no_steps_and_neighbours_and_borders_are_marked(rng):
    tracks, video, _ = fluorophores(rng, [3] * 16, lifetime=1e9)
    assert not tracks.bleaching_steps(video)[["steps", "bleached"]].any(axis=None)
    table = tracks_at(np.array([[[1, 30], [40, 40], [40, 44.0]]])).photometry(video, aperture=4)
    assert (table.intensity.isna().tolist(), table.crowded.tolist()) == (
        [True, False, False],
        [False, True, True],
    )
    with pytest.raises(InputError, match="don't fit the frames"):
        tracks.photometry(video[:50])
    with pytest.raises(InputError, match="give --video"):
        tracks.photometry()


def two_colours(rng, share, count=150):
    first = walks(rng, 30, count) + rng.uniform(0, 120, (count, 2))
    second = walks(rng, 30, count) + rng.uniform(0, 120, (count, 2))
    second[:, : round(share * count)] = first[:, : round(share * count)]
    return (each + rng.normal(0, 0.2, each.shape) for each in (first, second))


def distorted(positions):
    return positions @ np.array([[1.01, 0.015], [-0.015, 1.005]]) + [9, -14]


def test_registration_and_tracks_that_move_together(rng):
    beads = rng.uniform(0, 400, (1, 70, 2))
    seen = (
        tracks_at(each + rng.normal(0, 0.05, each.shape))
        for each in (beads[:, :60], distorted(beads[:, 10:]))
    )
    registration = Tracks.register(*seen)
    assert (len(registration.beads), registration.error) == pytest.approx((50, 0.1), rel=0.25)
    first, second = two_colours(rng, 0.4)
    found = tracks_at(first).together(registration.apply(tracks_at(distorted(second))))
    true = found.pairs[found.pairs.particle == found.pairs.partner]
    assert (len(true), found.p) == (60, 0.025)
    assert found.excess == pytest.approx(0.4, abs=0.06)
    assert true.correlation.median() > 0.8
    with pytest.raises(InputError, match="don't match"):
        tracks_at(beads).register(tracks_at(rng.uniform(0, 400, (1, 70, 2))))


def test_independent_tracks_meet_as_often_as_chance_says(rng):
    found = Tracks.together(*map(tracks_at, two_colours(rng, 0, 400)))
    assert found.chance > 0.1
    assert (found.fraction, found.p > 0.05) == (pytest.approx(found.chance, abs=0.05), True)
