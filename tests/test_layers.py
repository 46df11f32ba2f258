import numpy as np
import pytest

from deeptrack_e2e.layers.attention import TimeAttention
from deeptrack_e2e.layers.blocks import kl_divergence
from deeptrack_e2e.models.mvae.decoders import Aggregation
from deeptrack_e2e.models.mvae.selection import TopKL


def posterior(*cells):
    """A grid at the prior, but for cells given as (row, column, y, x, strength)."""
    grid = np.zeros((1, 6, 6, 8), "float32")
    for row, column, y, x, strength in cells:
        grid[0, row, column, :3] = (y - 1.5) / 4 - row, (x - 1.5) / 4 - column, strength
    return grid


def test_kl_divergence_is_zero_at_the_prior_and_known_elsewhere():
    values = kl_divergence(np.float32([[0, 0], [2, 0], [0, 0]]), np.float32([[0, 0], [0, 0], [1, 0]]))
    np.testing.assert_allclose(values, [0, 2, (np.e - 2) / 2], atol=1e-6)


@pytest.mark.parametrize(("radius", "columns"), [(2, [2, 3]), (0.5, [1, 2, 3]), (5, [2])])
def test_the_combine_radius_keeps_the_strongest(radius, columns):
    grid = posterior((2, 1, 9, 7, 5), (2, 2, 9, 8, 7), (2, 3, 9, 12, 6))
    cells, votes = TopKL(radius)(grid)
    assert cells.numpy()[:, 2].tolist() == columns
    np.testing.assert_allclose(votes[0, 2, 2, :2], [9, 8])


def test_exactly_one_of_two_equal_cells_stays():
    cells, _ = TopKL()(posterior((2, 1, 9.5, 7.5, 5), (2, 2, 9.5, 7.5, 5)))
    assert len(cells) == 1


def test_a_limit_takes_the_top_by_kl():
    cells, _ = TopKL()(posterior((0, 0, 1, 1, 5), (2, 2, 9, 9, 7), (5, 5, 21, 21, 6)), limit=2)
    assert cells.numpy().tolist() == [[0, 2, 2], [0, 5, 5]]


def test_attention_reaches_only_other_frames_of_the_clip_within_its_window():
    attention = TimeAttention(4, heads=2, window=1)
    clip, time = np.array([0, 0, 0, 0, 1]), np.array([0, 0, 1, 2, 1])
    appearance = np.ones((5, 4), "float32")

    def moves_the_first(row):
        changed = appearance.copy()
        changed[row] *= 2
        return not np.allclose(attention(changed, clip, time)[0], attention(appearance, clip, time)[0])

    assert [moves_the_first(row) for row in range(1, 5)] == [False, True, False, False]


@pytest.mark.parametrize(("mode", "expected"), [("sum", 5), ("max", 3)])
def test_aggregation_combines_overlaps_and_drops_what_is_outside(mode, expected):
    patches = np.float32([2, 3, 9]).reshape(3, 1, 1) * np.ones(3, "float32")
    pixels = np.int32([[[1, 2]], [[1, 2]], [[1, 4]]])
    canvas = Aggregation(mode)(patches, pixels, np.int32([1, 1, 0]), np.zeros((2, 3, 4, 1))).numpy()
    assert canvas[1, 1, 2, 0] == canvas[..., 0].sum() == expected
