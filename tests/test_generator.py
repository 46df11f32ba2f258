import numpy as np
import pytest

from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.training import ContinuousGenerator
from deeptrack_e2e.training.samples import augment, prepare


def batches(seed, count=12):
    feature = dt.Value(lambda: np.random.rand(np.random.randint(1, 4)))
    settings = {"min_data_size": 8, "max_data_size": 16, "batch_size": 4, "max_epochs_per_sample": 1}
    with ContinuousGenerator(feature, lambda v: v, lambda v: v[0], seed=seed, **settings) as generator:
        drawn = [next(generator) for _ in range(count)]
        assert len(generator.data) == 16
    return drawn


def test_a_seed_fixes_the_batches_of_a_pool_that_is_renewed():
    first, again, other = batches(1), batches(1), batches(2)
    np.testing.assert_equal(first, again)
    assert not np.array_equal(first[0][0], other[0][0])
    assert not set(first[0][0]) & set(first[-1][0])
    for inputs, labels in first:
        np.testing.assert_allclose(labels[:, 0], inputs, rtol=1e-6)
    assert any(np.isnan(labels).any() for _, labels in first)


def test_an_error_in_the_pipeline_is_raised_in_the_caller():
    with ContinuousGenerator(dt.Value(lambda: 1 / 0)) as generator, pytest.raises(ZeroDivisionError):
        next(generator)


def test_augmentation_moves_the_labels_with_the_pixels(draw):
    rng = np.random.default_rng(0)
    clip, objects = prepare(draw([[[12, 40]]], contrast=200), [[[12, 40]]])
    for _ in range(20):
        clips, labels = augment((clip[None].copy(), objects[None].copy()), rng)
        assert np.unravel_index(clips.argmax(), clips.shape)[2:4] == tuple(labels[0, 0, 0, :2])
