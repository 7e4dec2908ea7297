import numpy as np
import pytest
import tensorflow as tf

from tfner.models.arithmetic.elementwise import dropout


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_values_are_dropped_independently_at_the_rate_and_keep_their_mean(rate):
    values = dropout(tf.ones([301, 333]), rate, tf.constant([1, 2], tf.int64)).numpy().ravel()
    is_dropped = values == 0
    np.testing.assert_allclose(values[~is_dropped], 1 / (1 - rate), rtol=1e-6)
    assert is_dropped.mean() == pytest.approx(rate, abs=0.01)
    assert (is_dropped[1::2] & is_dropped[:-1:2]).mean() == pytest.approx(rate**2, abs=0.01)  # These share a draw.
