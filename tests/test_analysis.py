from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import trackpy
from colonies import colony

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.tracks import Tracks


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def tracks_at(positions, **settings):
    """Tracks from (T, n, 2) or (T, n, 3), where NaN means unseen."""
    frame, place = np.nonzero(np.isfinite(positions).all(axis=-1))
    axes = dict(zip("xyz", positions[frame, place].T[::-1], strict=False))
    return Tracks({"frame": frame, "particle": place + 1, **axes, "score": np.ones(len(frame))}, settings)


def walks(rng, frames, count, D=0.5, noise=0.0, missing=0.0, dimensions=2):
    shape = (frames, count, dimensions)
    positions = np.cumsum(rng.normal(size=shape) * np.sqrt(2 * np.reshape(D, (-1, 1))), axis=0)
    positions += rng.normal(size=shape) * np.reshape(noise, (-1, 1))
    positions[rng.random(shape[:2]) < missing] = np.nan
    return positions


def stage(rng, frames):
    """A stage that creeps and shakes."""
    return np.cumsum([0.3, -0.4] + 0.5 * rng.normal(size=(frames, 1, 2)), axis=0)


def trapped(rng, frames, count, radius, relaxation, noise):
    kept = np.exp(-1 / relaxation)
    positions = rng.normal(size=(frames, count, 2)) * radius / 2
    for frame in range(1, frames):
        positions[frame] = kept * positions[frame - 1] + np.sqrt(1 - kept**2) * positions[frame]
    return positions + noise * rng.normal(size=positions.shape)


@pytest.mark.parametrize(
    ("frames", "count", "noise", "missing", "drifts"),
    [
        pytest.param(30, 25, 0.5, 0.15, True, id="gaps and drift"),
        pytest.param(5, 100, 0.3, 0, True, id="short tracks"),
        pytest.param(80, 12, 3, 0, True, id="noisy"),
        pytest.param(60, 5, 0.3, 0, False, id="five tracks"),
        pytest.param(300, 1, 0.3, 0, False, id="one track"),
    ],
)
def test_diffusion_is_unbiased_and_its_interval_covers(rng, frames, count, noise, missing, drifts):
    clips = (walks(rng, frames, count, 0.5, noise, missing) + drifts * stage(rng, frames) for _ in range(100))
    results = [tracks_at(clip).diffusion() for clip in clips]
    values, (low, high) = np.array([r.D for r in results]), np.array([r.interval for r in results]).T
    assert values.mean() == pytest.approx(0.5, rel=0.04)
    assert np.mean((low < 0.5) & (high > 0.5)) >= 0.89
    assert np.mean(high - low) / (2 * 1.96 * values.std()) < 1.6  # Student's t alone makes 1.4 for five
    assert not any("mean squared" in str(r) or "faster" in str(r) for r in results)


def test_the_interval_includes_differences_between_particles(rng):
    results = [
        tracks_at(walks(rng, 60, 40, rng.gamma(4, 0.125, 40))).diffusion(drift=False) for _ in range(100)
    ]
    assert np.mean([r.interval[0] < 0.5 < r.interval[1] for r in results]) >= 0.89


def test_drift_is_removed_and_reported(rng):
    positions, shift = walks(rng, 100, 100), stage(rng, 100)
    result = tracks_at(positions + shift).diffusion()
    assert result.D == pytest.approx(tracks_at(positions).diffusion().D)  # noqa: SIM300
    assert result.drift == pytest.approx((shift[-1, 0] - shift[0, 0]) / 99, abs=0.03)
    assert result.uncorrected_interval[0] > result.interval[1]
    kept = tracks_at(positions + shift).diffusion(drift=False, max_lag=round(result.fit_range[1]))
    assert (kept.D, kept.drift) == (result.uncorrected, None)


def test_a_lone_particle_keeps_its_own_motion(rng):
    result = tracks_at(walks(rng, 400, 1) + np.arange(400)[:, None, None]).diffusion()
    assert (result.drift, result.uncorrected) == (None, result.D)
    assert "Drift was not removed" in str(result)
    assert "directed motion" in str(result)


def test_a_particle_that_outlives_the_crowd_keeps_its_own_motion(rng):
    positions = walks(rng, 600, 60)
    positions[60:, 1:] = np.nan
    assert tracks_at(positions).diffusion().drift is not None
    assert tracks_at(positions).summary().D[0] == pytest.approx(0.5, rel=0.2)


def test_fast_particles_lend_no_motion_to_stuck_ones(rng):
    positions = walks(rng, 200, 20, [0] * 5 + [2] * 15, noise=0.05) + stage(rng, 200)
    summary = tracks_at(positions).summary()
    assert summary.D[:5].max() < 0.01  # an unweighted drift would give them 0.075
    assert summary.D[5:].mean() == pytest.approx(2, rel=0.08)


def test_the_curve_is_trackpy_s(rng):
    tracks = tracks_at(walks(rng, 60, 4, noise=0.3))
    ours = tracks.diffusion(pixel_size=0.2, fps=10).msd.set_index("lag").msd[:1.0]
    theirs = trackpy.emsd(tracks.to_dataframe(), 0.2, 10, max_lagtime=10)
    np.testing.assert_allclose(ours.index, theirs.index.astype(float))
    np.testing.assert_allclose(ours, theirs.astype(float))


def test_units_come_from_arguments_the_record_or_the_columns(rng):
    positions = walks(rng, 50, 3)
    plain = tracks_at(positions)
    columns = plain.columns | {"x_um": plain.columns["x"] * 0.2, "time_s": plain.columns["frame"] / 10}
    recorded = tracks_at(positions, pixel_size=0.2, frame_interval=0.1)
    for result in (
        plain.diffusion(pixel_size=0.2, fps=10),
        recorded.diffusion(),
        Tracks(columns).diffusion(),
    ):
        assert (result.D, result.unit) == (pytest.approx(0.4 * plain.diffusion().D), "µm²/s")
    assert (plain.diffusion().unit, plain.diffusion(fps=10).unit) == ("px²/frame", "px²/s")
    summary = recorded.summary()
    pd.testing.assert_frame_equal(summary[plain.summary().columns], plain.summary())
    np.testing.assert_allclose(summary[["D_um2_s", "speed_um_s"]], summary[["D", "speed"]] * [0.4, 2])
    with pytest.raises(InputError, match="frame rate must be above 0"):
        plain.diffusion(fps=0)


def test_every_fifth_frame_and_three_dimensions(rng):
    tracks = tracks_at(walks(rng, 200, 20, dimensions=3))
    sparse = replace(tracks, columns=tracks.columns | {"frame": 7 + 5 * tracks.columns["frame"]})
    result = sparse.diffusion(max_lag=75)
    assert (float(result), result.fit_range) == (pytest.approx(0.1, rel=0.1), (5, 75))
    assert sparse.summary().D.mean() == pytest.approx(0.1, rel=0.06)
    assert not sparse.summary().gaps.any()


def test_spots_seen_in_every_other_frame(rng):
    positions = walks(rng, 200, 40)
    positions[::2, ::2] = positions[1::2, 1::2] = np.nan
    result = tracks_at(positions).diffusion()
    assert (float(result), result.fit_range[0]) == (pytest.approx(0.5, rel=0.1), 2)


def test_row_order_and_filled_in_rows_change_nothing(rng):
    tracks = tracks_at(walks(rng, 40, 12))
    filled = (rng.random(len(tracks)) < 0.2) & (tracks.columns["frame"] % 39 > 0)
    spoiled = tracks.columns | {"interpolated": filled, "x": np.where(filled, 99, tracks.columns["x"])}
    spoiled = Tracks(spoiled).take(rng.permutation(len(tracks)))
    assert spoiled.diffusion() == tracks.take(~filled).diffusion()
    pd.testing.assert_frame_equal(spoiled.summary(), tracks.take(~filled).summary())


def test_motion_that_one_constant_does_not_describe_gets_a_note(rng):
    assert "confined motion" in tracks_at(trapped(rng, 300, 20, 4, 5, 0.1)).describe()
    assert "can't be told from position noise" in tracks_at(walks(rng, 100, 20, 0, noise=1)).describe()
    mixed = walks(rng, 100, 850, [0.1] * 50 + [2] * 800)
    mixed[5:, 50:] = np.nan
    assert "Short tracks move faster" in tracks_at(mixed).describe()


def test_too_little_to_measure(rng):
    for positions in (np.empty((0, 0, 2)), walks(rng, 1, 20), walks(rng, 2, 20)):
        assert len(tracks_at(positions).summary()) == positions.shape[1]
        with pytest.raises(InputError, match="no track is long enough"):
            tracks_at(positions).diffusion()
    assert "too few points for an interval" in tracks_at(walks(rng, 8, 1)).describe()
    assert float(tracks_at(np.zeros((30, 10, 2))).diffusion()) == 0
    with pytest.raises(InputError, match="track 1 has more than one row in frame 0"):
        tracks_at(walks(rng, 5, 1)).take(np.array([0, 0, 1])).summary()


def test_span_gaps_and_speed():
    positions = np.arange(10.0)[:, None, None] * [3, 4]
    positions[[0, 3, 6, 7]] = np.nan
    row = tracks_at(positions).summary().iloc[0]
    expected = {"first_frame": 1, "last_frame": 9, "points": 6, "gaps": 2, "missed_frames": 3, "speed": 5}
    assert row[list(expected)].to_dict() == expected
    assert (row.y, row.x) == pytest.approx(np.nanmean(positions[:, 0], axis=0))


@pytest.mark.parametrize("noise", [0, 1, 2])
def test_noise_changes_neither_a_track_s_constant_nor_its_exponent(rng, noise):
    summary = tracks_at(walks(rng, 300, 300, noise=noise, missing=0.05)).summary()
    assert summary.D.mean() == pytest.approx(0.5, rel=0.04)
    assert 0.85 < np.mean(abs(summary.D - 0.5) < 1.96 * summary.D_error) < 0.99
    assert summary.noise.median() == pytest.approx(noise, abs=0.1)
    assert summary.exponent.median() == pytest.approx(1, abs=0.06)
    assert summary.confinement_radius.notna().mean() < 0.02


def test_motion_blur_changes_neither(rng):
    exposures = walks(rng, 2000, 200, 0.05).reshape(200, 10, 200, 2).mean(axis=1)
    summary = tracks_at(exposures).summary()
    assert (summary.D.mean(), summary.exponent.median()) == pytest.approx((0.5, 1), rel=0.08)


@pytest.mark.parametrize("exponent", [0.5, 1.5])
def test_anomalous_exponents(rng, exponent):
    time = np.arange(1.0, 301)
    covariance = (time[:, None] ** exponent + time**exponent - abs(time[:, None] - time) ** exponent) / 2
    positions = (np.linalg.cholesky(covariance) @ rng.normal(size=(300, 200))).reshape(300, 100, 2)
    summary = tracks_at(positions + 0.6 * rng.normal(size=positions.shape)).summary()
    assert summary.exponent.median() == pytest.approx(exponent, abs=0.08)


def test_the_confinement_radius_leaves_noise_out(rng):
    summary = tracks_at(trapped(rng, 400, 100, radius=4, relaxation=5, noise=0.8)).summary()
    assert summary.confinement_radius.notna().mean() > 0.9
    assert summary.confinement_radius.median() == pytest.approx(4, rel=0.04)


def test_dim_and_short_tracks_are_flagged_and_not_called_confined(rng):
    positions = walks(rng, 200, 60, 0.005, noise=[1] * 30 + [0.02] * 30)
    positions[10:, -1] = np.nan
    summary = tracks_at(positions).summary()
    assert summary.flag.tolist() == ["noise"] * 30 + ["ok"] * 29 + ["short"]
    assert "noise dominates 30 of the 59 longer tracks" in tracks_at(positions).describe()
    assert summary[summary.flag != "ok"][["exponent", "confinement_radius"]].isna().all(axis=None)


def test_a_budding_pedigree():
    tracks = colony()
    summary = tracks.summary(fps=1 / 300).set_index("particle")
    assert summary.mother.tolist() == [-1, -1, 1, 2, -1, 1, 3]
    assert summary.birth_frame.dropna().to_dict() == {3: 2, 4: 5, 6: 8, 7: 10}
    assert summary.generation.tolist() == [0, 0, 1, 1, 0, 1, 2]
    assert summary.daughters.tolist() == [2, 1, 1, 0, 0, 0, 0]
    assert summary.budding_interval.dropna().to_dict() == {1: 6}
    assert summary.budding_interval_h[1] == pytest.approx(0.5)
    assert "4 have a known mother, down to generation 2" in tracks.describe()
    assert "budding_interval" in replace(tracks, settings={}).summary()


def test_a_dividing_pedigree():
    spans = {1: (0, 2, -1), 2: (3, 7, 1), 3: (3, 11, 1), 4: (8, 11, 2), 5: (8, 11, 2), 6: (8, 11, 99)}
    tracks = colony({cell: (*life, 1, 30, 14 * cell) for cell, life in spans.items()}, (), lineage=None)
    summary = tracks.summary().set_index("particle")
    assert summary.cycle.dropna().to_dict() == {2: 5}
    assert summary.generation.tolist() == [0, 1, 1, 2, 2, 0]
    assert "budding_interval" not in summary


@pytest.mark.parametrize("lasting", [0, 0.5])
def test_growth_rates_and_their_errors_ignore_filled_in_rows(rng, lasting):
    tracks = tracks_at(np.zeros((60, 400, 2)), pixel_size=0.5, frame_interval=180)
    errors = rng.normal(0, 0.05, (60, 400))
    for frame in range(1, 60):
        errors[frame] += lasting * errors[frame - 1]
    frame = tracks.columns["frame"]
    filled = frame % 20 == 19
    area = np.where(filled, 5.0, 100 * np.exp(0.02 * frame + errors.ravel()))
    tracks.columns.update(area=area, interpolated=filled, major_axis=np.sqrt(area))
    summary = tracks.summary()
    assert summary.growth_rate.mean() == pytest.approx(0.02, rel=0.01)
    assert summary.growth_rate_per_h.mean() == pytest.approx(0.4, rel=0.01)
    assert 0.88 < np.mean(abs(summary.growth_rate - 0.02) < 1.96 * summary.growth_rate_error) < 0.99
    assert "The total area doubles every 104 min" in tracks.describe()
