import numpy as np
import pytest
from scipy import ndimage

from deeptrack_e2e.simulate import ParticleScenes, SpotVideo, mie_clips, scene
from deeptrack_e2e.simulate.named import with_truth


@pytest.mark.parametrize(("radii", "alike"), [("fixed", True), ("random", False)])
def test_mie_clips_show_their_spheres_where_they_say(radii, alike):
    np.random.seed(0)
    pipeline, widths = mie_clips(radii, with_positions=True), []
    for _ in range(6):
        frames, positions = pipeline.update()()
        assert np.shape(frames) == (3, 64, 64, 1)
        assert 2 <= len(positions[0]) <= 5
        assert 0 < np.abs(np.diff(positions, axis=0)).max() < 15
        bright = np.argwhere(frames[0][..., 0] > 2.5)
        widths.append(np.linalg.norm(bright[:, None] - positions[0], axis=-1).min(axis=1).max())
    assert (max(widths) < 3.2) == alike
    assert max(widths) < 7


def test_particle_scenes_label_the_sign_and_place_of_their_objects():
    np.random.seed(0)
    scenes, agreements = ParticleScenes(), []
    for _ in range(25):
        frames, objects = scenes.update()()
        for y, x, size, contrast in objects[0]:
            if size < 2 and abs(contrast) > 10 and 0 <= min(y, x) <= max(y, x) <= 63:
                agreements.append((frames[0, round(y), round(x), 0] - np.median(frames[0])) / contrast)
    assert len(agreements) > 30
    assert np.median(agreements) == pytest.approx(1, abs=0.2)


def test_spot_videos_move_and_blink_as_asked():
    video, truth = SpotVideo(frames=40, count=50, step=0.7, blinking=0.2, seed=0).resolve()
    table = truth.to_dataframe()
    steps = table.groupby("particle").diff().query("frame == 1")
    assert steps.x.std() == pytest.approx(0.7, rel=0.1)
    assert len(table) == pytest.approx(0.8 * 40 * 50, rel=0.05)
    peaks = video[table.frame, table.y.round().astype(int), table.x.round().astype(int)]
    assert np.median(peaks) == pytest.approx(180, rel=0.05)


@pytest.mark.parametrize(
    ("name", "count", "diameter", "early", "late"),
    [
        ("arrows", 9, 31, 23, 23),
        ("amoeboids", 8, 45, 34, 34),
        ("amoeboids-pc", 10, 46, 34, 34),
        ("amoeboids-pcc", 20, 47, 31, 4),
        ("amoeboids-pcca", 20, 47, 31, 4),
    ],
)
def test_the_synthetic_sets_have_the_published_crowding_and_speed(name, count, diameter, early, late):
    video, truth = with_truth(name, seed=0)
    table = truth.to_dataframe()
    step = np.hypot(*table.groupby("particle")[["y", "x"]].diff().to_numpy().T)
    assert video.shape == (100, 512, 512)
    assert len(table) / 100 == pytest.approx(count, rel=0.1)
    assert 2 * np.sqrt(table.area.median() / np.pi) == pytest.approx(diameter, rel=0.1)
    assert np.nanmedian(step[table.frame < 3]) == pytest.approx(early, rel=0.25)
    assert np.nanmedian(step[table.frame > 70]) == pytest.approx(late, rel=0.25)
    assert truth.count > count


def test_turns_and_jumps_are_as_frequent_and_long_as_their_names_say():
    def changes(name):
        table = with_truth(name, frames=50, seed=0)[1].to_dataframe()
        table[["y", "x"]] = table.groupby("particle")[["y", "x"]].diff()
        return np.hypot(*table.groupby("particle")[["y", "x"]].diff().dropna().to_numpy().T)

    straight, rare, frequent = (np.mean(changes(f"arrows{turns}") > 23) for turns in ("", "-tr-1", "-tr-2"))
    assert straight < 0.02 < rare < 0.2 < frequent
    assert np.median(changes("amoeboids-rp-1-5")) > 3 * np.median(changes("amoeboids-rp-1-20")) > 50


def test_a_colony_grows_by_buds_that_touch_their_mothers():
    video, labels, parents = scene("yeast-brightfield", frames=30, side=160, count=4, seed=0).resolve()
    born = {bud: mother for bud, mother in parents.items() if bud not in labels[0] and bud in labels}
    assert len(born) >= 3
    for bud, mother in born.items():
        first = next(frame for frame in labels if bud in frame)
        assert mother in first[ndimage.binary_dilation(first == bud, iterations=2)]
        assert (first == bud).sum() < (first == mother).sum() / 4
    np.testing.assert_array_equal(
        scene("yeast-brightfield", frames=30, side=160, count=4, seed=0)()[0], video
    )
