"""A CRF's forward and backward algorithms on scaled probabilities, where a word costs one matrix product.

Probabilities can underflow. `forward` therefore says whether its result is exact, and if it is not, the caller works
in log space. That choice is made once for a batch: inside the loop, XLA would compute both branches at every word.
"""

from typing import NamedTuple

import tensorflow as tf

from tfner.chain.compiling import at, scan

_MIN_SAFE_SUM = 1e-26  # A sum above this has lost nothing that matters to underflow, which starts at 1e-38.


class Forward(NamedTuple):
    """The result of the forward algorithm. Its values in the padding are undefined."""

    filtered: tf.Tensor  # [batch, time, tags]: each tag's probability, given the words so far
    log_totals: tf.Tensor  # [batch, time]: what each word adds to the log partition
    is_exact: tf.Tensor  # bool: whether the whole batch stayed clear of underflow


def forward(logits: tf.Tensor, lengths: tf.Tensor, transitions: tf.Tensor) -> Forward:
    """Runs the forward algorithm on logits and transitions that `forward_backward` has constrained."""
    factors, column_max = _transition_factors(transitions)
    logits += tf.where(tf.range(tf.shape(logits)[1])[:, None] > 0, column_max, 0.0)
    shifts = tf.reduce_max(logits, axis=2, keepdims=True)
    emissions = tf.exp(logits - shifts)

    def step(state: tuple[tf.Tensor, tf.Tensor], position: tf.Tensor) -> tuple[tuple[tf.Tensor, tf.Tensor], tf.Tensor]:
        incoming, min_sums = state
        joint = incoming * at(emissions, position)
        sums = joint @ factors
        continues = (position + 1 < lengths)[:, None]
        incoming = tf.where(continues, sums / tf.reduce_sum(joint, axis=1, keepdims=True), 1.0)
        return (incoming, tf.where(continues & (sums < min_sums), sums, min_sums)), joint

    ones = tf.ones_like(logits[:, 0])
    # `min_sums` tracks the smallest sums before rescaling, to detect underflow.
    (_, min_sums), joint = scan(step, (ones, ones), logits, lengths)
    totals = tf.reduce_sum(joint, axis=2, keepdims=True)
    totals = tf.where(totals > 0, totals, 1.0)
    return Forward(joint / totals, (tf.math.log(totals) + shifts)[:, :, 0], tf.reduce_min(min_sums) > _MIN_SAFE_SUM)


def backward(
    filtered: tf.Tensor, lengths: tf.Tensor, transitions: tf.Tensor, row_weights: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the expected counts of tags [batch, time, tags] and transitions [from, to], weighted by `row_weights`."""
    factors, _ = _transition_factors(transitions)
    sums = _matmul(filtered, factors)
    transposed = tf.transpose(factors)

    def step(next_expected: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        ratio = tf.where((position + 1 < lengths)[:, None], next_expected / at(sums, position), 0.0)
        multiplier = tf.where(tf.equal(position + 1, lengths)[:, None], row_weights[:, None], ratio @ transposed)
        expected = at(filtered, position) * multiplier
        return expected, expected

    expected = scan(step, tf.zeros_like(filtered[:, 0]), filtered, lengths, reverse=True)[1]
    inside = tf.sequence_mask(lengths - 1, tf.shape(filtered)[1])[:, :, None]
    ratios = tf.where(inside, tf.pad(expected[:, 1:], [[0, 0], [0, 1], [0, 0]]) / sums, 0.0)
    return expected, factors * tf.einsum("btf,btn->fn", filtered, ratios)


def log_incoming(filtered: tf.Tensor, transitions: tf.Tensor) -> tf.Tensor:
    """Returns float32[batch, time, tags]: the log of the probability that flows into each tag from the word before."""
    factors, column_max = _transition_factors(transitions)
    return tf.roll(tf.math.log(_matmul(filtered, factors)) + column_max, 1, axis=1)


def _matmul(filtered: tf.Tensor, factors: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tf.reshape(filtered, [-1, factors.shape[0]]) @ factors, tf.shape(filtered))


def _transition_factors(transitions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns `exp(transitions - column_max)`, which is at most 1, and `column_max`, the best score into each tag."""
    column_max = tf.reduce_max(transitions, axis=0)
    return tf.exp(transitions - column_max), column_max
