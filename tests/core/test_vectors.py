import numpy as np
import pytest
import tensorflow as tf

from tfner.core.vectors import repeated_ids, row_ids, select


@pytest.mark.parametrize("lengths", [[], [0], [0, 0, 3], [2, 0, 0, 1, 0], [1, 1]])
def test_row_ids_equal_numpys(lengths):
    given, expected = tf.constant(lengths, tf.int32), np.repeat(np.arange(len(lengths)), lengths).tolist()
    assert repeated_ids(given).numpy().tolist() == row_ids(tf.ragged.range(given)).numpy().tolist() == expected


@pytest.mark.parametrize(("shape", "mask_axes"), [((0,), 1), ((0, 4), 1), ((5,), 1), ((5, 3), 1), ((4, 3, 2), 2)])
def test_select_equals_numpys_mask(shape, mask_axes):
    random = np.random.default_rng(0)
    values, mask = random.random(shape), random.random(shape[:mask_axes]) < 0.5
    np.testing.assert_array_equal(select(tf.constant(values), tf.constant(mask)), values[mask])
