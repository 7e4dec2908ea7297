"""Constrained Viterbi and marginals in one op each, for a batch with few rows and tags.

A loop over the words costs about a hundred ops a word, however few the rows. These cost O(tags²) a word instead.
"""

import numpy as np
import tensorflow as tf

from tfner.chain.compiling import runs_plain_ops
from tfner.chain.tags import IMPOSSIBLE, TagSet
from tfner.core.private_apis import viterbi

_MAX_STEP_CELLS = 1 << 13  # Rows times tags squared, for one word.
_MAX_CELLS = 1 << 22  # The same for all words.
_MIN_SAFE_TOTAL = 1e-200  # A total above this has lost nothing that matters to underflow, which starts at 1e-308.


def may_suit(tags: TagSet) -> bool:
    """Whether to trace this module at all. XLA needs no such help, and the constants for many tags are huge."""
    return runs_plain_ops() and len(tags) ** 2 <= _MAX_STEP_CELLS


def suits(logits: tf.Tensor) -> tf.Tensor:
    """Returns bool[]: whether this module is the faster way for float32[batch, time, tags]."""
    rows, time = tf.unstack(tf.shape(logits, tf.int64)[:2], 2)
    cells = rows * logits.shape[2] ** 2
    return (cells <= _MAX_STEP_CELLS) & (cells * time <= _MAX_CELLS) & (cells * time > 0)


def best_path(tags: TagSet, logits: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Returns int32[batch, time], as `constrained_decode` does."""
    # In a tie the op takes the last tag. Reversing the tags makes that O, as it is in the loop.
    first = tags.allowed_first[::-1]
    last = tags.allowed_last[::-1, None]
    allowed = np.block([[tags.allowed_transitions[::-1, ::-1], last], [first, np.True_]])
    logits = tf.maximum(logits[:, :, ::-1], IMPOSSIBLE)
    logits -= tf.reduce_max(logits, axis=2, keepdims=True)  # So the sums stay near zero, and exact.
    paths = viterbi(logits, lengths, allowed).to_tensor(-1, shape=tf.shape(logits)[:2])  # NaN logits give -1 too.
    return tf.where(paths < 0, 0, len(tags) - 1 - paths)


def posterior(tags: TagSet, logits: tf.Tensor, lengths: tf.Tensor) -> tuple[tuple[tf.Tensor, ...], tf.Tensor]:
    """Returns a `probabilities.Posterior` for constrained logits, and bool[] for whether that is exact.

    The forward sums are linear in those of the word before. So together they solve one banded triangular system, with
    an unknown for each word and tag, and the backward sums solve its transpose.
    """
    size = len(tags)
    shape = tf.shape(logits)
    allowed = tags.allowed_transitions.astype(np.float64)
    emissions = tf.nn.softmax(tf.cast(logits, tf.float64))
    positions = tf.range(shape[1])[:, None]
    is_first = tf.equal(positions, 0)
    is_last = tf.equal(positions + 1, lengths[:, None, None])
    # Band d joins each tag to the unknown d places earlier, which is this tag of the word before.
    sources = np.arange(size) + size - np.arange(2 * size)[:, None]  # [bands, tags]
    links = np.where((sources >= 0) & (sources < size), allowed[sources % size, np.arange(size)], 0.0)
    diagonal = np.eye(2 * size, 1)[:, :, None]
    entering = tf.reshape(tf.where(is_first, tf.constant(0.0, tf.float64), emissions), [-1, size])
    bands = tf.reshape(diagonal - links[:, None] * entering, [2 * size, -1])

    def solve(given: tf.Tensor, *, adjoint: bool) -> tf.Tensor:
        return tf.reshape(tf.linalg.banded_triangular_solve(bands, tf.reshape(given, [-1, 1]), adjoint=adjoint), shape)

    forward = solve(tf.cast(is_first, tf.float64) * emissions, adjoint=False)
    joint = forward * solve(tf.broadcast_to(tf.cast(is_last, tf.float64), shape), adjoint=True)
    totals = tf.reduce_sum(joint, axis=2, keepdims=True)
    filtered = tf.math.divide_no_nan(forward, tf.reduce_sum(forward, axis=2, keepdims=True))
    before = tf.reshape(tf.reshape(filtered, [-1, size]) @ allowed, shape)
    parts = tf.stack([tf.math.divide_no_nan(joint, totals), tf.pad(before, [[0, 0], [1, 0], [0, 0]])[:, :-1], filtered])
    logs = tf.unstack(tf.maximum(tf.cast(tf.math.log(parts), tf.float32), IMPOSSIBLE), 3)
    return tuple(logs), tf.reduce_all((totals[:, 0, 0] > _MIN_SAFE_TOTAL) | (lengths < 1))
