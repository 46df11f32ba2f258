import re
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
import trackpy
from colonies import colony
from matplotlib.figure import Figure
from motions import discs, dividing, stage, stamped, swimmers, tracks_at, trapped, walks

from deeptrack_e2e.analysis.growth import doubling_time
from deeptrack_e2e.analysis.units import Units
from deeptrack_e2e.data.masks import Masks
from deeptrack_e2e.data.regions import masks_in
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.tracks import Tracks


@pytest.fixture
def rng():
    return np.random.default_rng(0)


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
    result = tracks_at(walks(rng, 400, 1) + np.arange(400)[:, None, None]).diffusion(drift=True)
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
        plain.diffusion(pixel_size=0.2, interval="100ms"),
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


@pytest.mark.parametrize("kind", [tracks_at, discs])
def test_objects_that_migrate_together_keep_their_speed(rng, kind):
    tracks = kind(walks(rng, 20, 16, 0.005) + np.arange(20)[:, None, None] * [0, 2])
    assert tracks.summary().speed.median() == pytest.approx(2, rel=0.02)
    assert tracks.summary(drift=True).speed.median() < 0.15
    assert "A drift of 2 px/frame was removed" in tracks.describe(drift=True)
    assert "No drift was removed" in tracks.describe(drift=False)


@pytest.mark.parametrize("spread", [0.8, np.pi])
def test_swimmers_keep_their_speed_and_get_no_diffusion_constant(rng, spread):
    tracks = tracks_at(swimmers(rng, 40, 9, spread=spread))
    summary = tracks.summary()
    np.testing.assert_allclose(summary.speed, 2)
    assert (summary.flag == "directed").all()
    assert summary.D.isna().all()
    assert "median speed is 2 px/frame" in tracks.describe()
    assert "D =" not in tracks.describe()
    assert "directed motion" in str(tracks_at(swimmers(rng, 5, 50, spread=spread)).diffusion())


def test_slow_steady_motion_under_noise_is_directed_and_diffusion_is_not(rng):
    creeping = swimmers(rng, 100, 50, 0.2, 0) + rng.normal(0, 0.4, (100, 50, 2))
    assert (tracks_at(creeping).summary().flag == "directed").mean() > 0.8
    blurred = walks(rng, 400, 1000, 0.05).reshape(40, 10, 1000, 2).mean(axis=1)
    assert (tracks_at(blurred).summary().flag == "directed").mean() < 0.005
    assert "directed" not in tracks_at(blurred).describe()


def test_jumps_of_the_stage_are_removed_from_the_speed_and_said(rng):
    jumps = np.cumsum((np.arange(30) % 10 == 5)[:, None, None] * [12, 9], axis=0)
    tracks = discs(walks(rng, 30, 20, 0.005) + np.arange(30)[:, None, None] * [0, 2] + jumps)
    assert tracks.summary().speed.median() == pytest.approx(2, rel=0.03)
    assert "Jumps of the stage, of up to 15 px, were removed" in tracks.describe()


def test_the_command_line_removes_drift_on_request(rng, run):
    tracks_at(walks(rng, 20, 16, 0.005) + np.arange(20)[:, None, None] * [0, 2]).save("sheet.csv")
    for flags, speed in (((), 2), (("--drift",), 0.125), (("--no-drift",), 2)):
        assert "drift" in run("report", "sheet.csv", "--summary", *flags).stdout
        assert pd.read_csv("sheet.summary.csv").speed.median() == pytest.approx(speed, rel=0.1)


@pytest.mark.parametrize("kind", ["slower", "dropped", "random"])
def test_each_frame_has_its_own_time(rng, kind):
    waits = {
        "slower": np.repeat([0.1, 0.8], [36, 24]),
        "dropped": rng.choice([0.1, 0.1, 0.1, 0.3], 60),
        "random": rng.exponential(0.2, 60),
    }[kind]
    seconds = np.cumsum(waits)
    steps = rng.normal(size=(60, 200, 2)) * np.sqrt(2 * waits)[:, None, None]
    positions = np.cumsum(steps, axis=0) + rng.normal(0, 0.2, steps.shape) + 3 * seconds[:, None, None]
    tracks = stamped(tracks_at(positions, pixel_size=1, frame_interval=0.1), seconds)
    assert float(tracks.diffusion()) == pytest.approx(1, rel=0.05)
    assert tracks.diffusion().drift == pytest.approx((3, 3), rel=0.05)
    assert tracks.summary().D_um2_s.mean() == pytest.approx(1, rel=0.06)
    assert tracks.summary().exponent.median() == pytest.approx(1, abs=0.12)
    growing = discs(seconds[:, None, None] * [3, 4], 100 * 2 ** (seconds[:, None] / 12), pixel_size=1)
    row = (growing := stamped(growing, seconds)).summary().iloc[0]
    assert (row.speed_um_s, row.duration_s) == pytest.approx((5, np.ptp(seconds)))
    assert row.growth_rate_per_h == pytest.approx(3600 * np.log(2) / 12)
    assert "doubles every 12 s" in growing.describe()


def test_cycles_and_plots_follow_the_clock_and_rounded_stamps_are_even(rng):
    tracks = stamped(colony(), np.r_[0:6, 10:40:5] * 1.0)
    assert tracks.summary().budding_interval_h[0] == pytest.approx(18 / 3600)
    for kind in ("growth", "lineage"):
        assert tracks.plot(kind, ax=Figure().subplots()).dataLim.x1 == pytest.approx(35)
    plain = tracks_at(walks(rng, 200, 3))
    rounded = stamped(plain, (np.arange(200) * 0.0024).round(3))
    assert float(rounded.diffusion()) == pytest.approx(plain.diffusion().D / 0.0024, rel=1e-3)


def test_each_axis_has_its_own_spacing_and_micrometres_are_not_scaled_again(rng):
    microns = tracks_at(walks(rng, 100, 5, dimensions=3), position_unit="µm")
    expected = microns.diffusion()
    assert (microns.diffusion(pixel_size=0.1), expected.unit) == (expected, "µm²/frame")
    sides = {"z": 2.0, "y": 0.3, "x": 0.2}
    columns = microns.columns | {axis: microns.columns[axis] / side for axis, side in sides.items()}
    voxels = Tracks(columns | {f"{axis}_um": microns.columns[axis] for axis in sides})
    assert float(voxels.diffusion()) == pytest.approx(expected.D)
    flat = Tracks(columns | {"y": microns.columns["y"] / 0.2}).diffusion(pixel_size=0.2)
    assert (flat.D, flat.dimensions) == (pytest.approx(0.5, rel=0.15), 2)


@pytest.mark.parametrize("known", ["masks", "shape", "nothing"])
def test_a_cell_that_leaves_the_frame_keeps_her_growth_rate_and_speed(known):
    y, x = np.indices((60, 100))
    rows, masks = [], []
    for frame, (cell, start, pace) in product(range(24), [(1, (15, 60), 2), (2, (42, 30), 0)]):
        radius = 8 * np.exp(0.01 * frame)
        inside = np.hypot(y - start[0], x - start[1] - pace * frame) < radius
        if inside.sum() > 40:
            rows.append((frame, cell, y[inside].mean(), x[inside].mean(), inside.sum(), 2 * radius))
            masks += masks_in(inside.astype(int))
    table = pd.DataFrame(rows, columns=["frame", "particle", "y", "x", "area", "major_axis"])
    columns = {name: values.to_numpy() for name, values in table.items()}
    settings = {"shape": [60, 100]} if known == "shape" else {}
    tracks = Tracks(columns, settings, Masks((60, 100), masks) if known == "masks" else None)
    summary = tracks.summary()
    assert summary.growth_rate.tolist() == pytest.approx([0.02, 0.02], rel=0.12)
    assert (summary.speed[0], summary.at_border.tolist()) == (pytest.approx(2, rel=0.02), [True, False])
    assert doubling_time(tracks, Units()) == pytest.approx(np.log(2) / 0.02, rel=0.1)


def test_the_doubling_time_survives_filled_in_rows_in_every_frame(rng):
    tracks = discs(np.zeros((40, 100, 2)), 100 * 2 ** (np.arange(40)[:, None] / 25))
    tracks.columns["interpolated"] = rng.random(len(tracks)) < 0.05
    tracks.columns["area"][tracks.columns["interpolated"]] = np.nan
    assert "doubles every 25 frames" in tracks.describe()


def test_unfinished_cycles_count(rng):
    tracks = dividing(rng, 55, 300)
    assert tracks.summary().cycle.median() < 28
    median = re.search(r"median cell cycle is ([\d.]+) frames", tracks.describe())[1]
    assert float(median) == pytest.approx(30, abs=1)
    assert "cell cycle is longer than" in dividing(rng, 22, 100).describe()


def test_sub_diffusion_is_not_confinement(rng):
    time = np.arange(1.0, 201)
    covariance = (time[:, None] ** 0.5 + time**0.5 - abs(time[:, None] - time) ** 0.5) / 2
    positions = (np.linalg.cholesky(covariance) @ rng.normal(size=(200, 600))).reshape(200, 300, 2)
    assert tracks_at(positions).summary().confinement_radius.notna().mean() < 0.02
