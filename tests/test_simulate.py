import numpy as np
import pytest

from deeptrack_e2e.simulate import ParticleScenes, SpotVideo, mie_clips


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
    scenes, agreements = ParticleScenes(texture=0), []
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
