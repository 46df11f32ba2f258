import numpy as np
import pytest
from motions import motors, stage, stamped, swimmers, tracks_at, trapped, walks
from scipy import constants

from deeptrack_e2e.analysis.directions import rayleigh, rose
from deeptrack_e2e.errors import InputError


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("speed", [0.4, 2])
def test_runs_and_pauses(rng, speed):
    table = tracks_at(motors(rng, speed=speed)).runs(pixel_size=0.1, fps=5)
    running, pausing = (table[table.whole & (table.kind == kind)] for kind in ("run", "pause"))
    assert running.velocity.mean() == pytest.approx(speed / 2, rel=0.04)
    assert (running.distance.mean(), pausing.duration.mean()) == pytest.approx((3 * speed, 4), rel=0.08)
    assert len(running) == pytest.approx(20 * 170 / 50, rel=0.1)


def test_a_reversal_ends_a_run_on_an_uneven_clock(rng):
    seconds = np.cumsum(rng.choice([1.0, 1, 2], 80))
    positions = np.abs(seconds - seconds[40])[:, None, None] * [0, 1] + rng.normal(0, 0.2, (80, 1, 2))
    table = stamped(tracks_at(positions), seconds).runs()
    assert table.velocity.tolist() == pytest.approx([1, 1], rel=0.02)
    assert np.cos(np.radians(table.direction)).tolist() == pytest.approx([-1, 1], abs=0.01)


@pytest.mark.parametrize(("frames", "noise", "blur"), [(12, 0, 1), (60, 0.5, 1), (400, 0, 1), (60, 0, 5)])
def test_brownian_motion_has_no_runs_direction_or_persistence(rng, frames, noise, blur):
    positions = walks(rng, frames * blur, 200, rng.uniform(0.1, 3, 200), noise)
    tracks = tracks_at(positions.reshape(frames, blur, 200, 2).mean(axis=1))
    assert tracks.runs().particle.nunique() <= 1
    assert rayleigh(tracks.directions().direction.to_numpy())[1] > 0.01
    assert tracks.persistence().persistence_time.isna().all()


def test_persistence_and_directedness(rng):
    positions = swimmers(rng, 120, 150, turning=0.3) + rng.normal(0, 0.3, (120, 150, 2))
    assert tracks_at(positions).persistence(fps=10).persistence_time[0] == pytest.approx(0.2 / 0.09, rel=0.12)
    upwards = tracks_at(np.arange(20.0)[:, None, None] * [-2, 0] + rng.normal(0, 0.01, (20, 12, 2)))
    table = upwards.directions(toward=90)
    expected = {"speed": 2, "velocity": 2, "straightness": 1, "direction": 90, "directedness": 1}
    assert table[list(expected)].mean().to_dict() == pytest.approx(expected, rel=0.01)
    assert rose(table.direction.to_numpy()).set_index("direction").share[90] == 1
    assert upwards.persistence().persistence_time[0] == np.inf


@pytest.mark.parametrize("dimensions", [2, 3])
def test_water_is_viscous(rng, dimensions):
    D = constants.k * 298.15 / (6 * np.pi * 1e-3 * 0.5e-6) * 1e12
    positions = (
        walks(rng, 400, 40, D / 20, 0.05, dimensions=dimensions) + 0.05 * np.arange(400)[:, None, None]
    )
    tracks = tracks_at(positions, position_unit="µm", frame_interval=0.05)
    table = tracks.moduli(0.5, position_noise=0.05)
    assert table.viscosity.median() == pytest.approx(1e-3, rel=0.04)
    assert (table.storage < 0.25 * table.loss).all()
    curve = tracks.msd()
    assert (curve.lag.max(), curve.exponent.median()) == pytest.approx((10, 1), rel=0.05)


def test_a_gel_is_elastic(rng):
    tracks = tracks_at(
        trapped(rng, 600, 30, radius=0.1, relaxation=2, noise=0), pixel_size=1, frame_interval=0.1
    )
    slowest = tracks.moduli(0.5).iloc[0]
    stiffness = constants.k * 298.15 / 0.05e-6**2
    assert slowest.storage == pytest.approx(stiffness / (6 * np.pi * 0.5e-6), rel=0.05)
    assert slowest.loss < 0.1 * slowest.storage
    with pytest.raises(InputError, match="need --pixel-size"):
        tracks_at(walks(rng, 50, 5)).moduli(0.5)


@pytest.mark.parametrize("fiducials", ["auto", [1, 2, 3], "1,2,3"])
def test_fiducials_give_the_drift_of_a_few_objects(rng, fiducials):
    truth, shift = walks(rng, 100, 6, [0] * 3 + [1] * 3, 0.05, 0.03), stage(rng, 100)
    tracks = tracks_at(truth + shift)
    path = tracks.drift(fiducials, pixel_size=0.5)[["y", "x"]]
    np.testing.assert_allclose(path, (shift - shift[0])[:, 0] / 2, atol=0.1)
    still = tracks.without_drift(fiducials)
    assert still.settings["drift_removed"] == {"fiducials": [1, 2, 3]}
    expected = tracks_at(truth + shift[0]).take(tracks.columns["particle"] > 3)
    np.testing.assert_allclose(still.columns["x"], expected.columns["x"], atol=0.2)


def test_drift_needs_a_crowd_or_real_fiducials(rng):
    shift = stage(rng, 50)
    still = tracks_at(walks(rng, 50, 20, 0, 0.05) + shift).without_drift()
    assert still.to_dataframe().groupby("particle").x.std().max() < 0.08
    few = tracks_at(walks(rng, 50, 4) + shift)
    for fiducials, message in (
        (None, "takes 8 objects"),
        ("auto", "no two"),
        ([9], "no track 9"),
        ("a", "ids"),
    ):
        with pytest.raises(InputError, match=message):
            few.without_drift(fiducials)
