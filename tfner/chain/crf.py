"""A linear-chain CRF with the arguments and results of tensorflow-addons' `tfa.text`, and an optional mask."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfner.chain import forward_backward_scaled as scaled
from tfner.chain.compiling import as_batch, at, compiled, scan
from tfner.chain.forward_backward import constrain, constrain_transitions, crf_pass, run_pass
from tfner.chain.tags import IMPOSSIBLE, TagSet


def crf_log_likelihood(
    inputs: Any, tag_indices: Any, sequence_lengths: Any, transition_params: Any = None, *, tags: TagSet | None = None
) -> tuple[tf.Tensor, Any]:
    """Returns the log-likelihood of each tag sequence as float32[batch], and `transition_params`.

    It is never positive, is 0 for an empty row, and has first derivatives in `inputs` and `transition_params`.

    Args:
        inputs: The logits, float[batch, time, tags].
        tag_indices: The gold tag ids, int[batch, time].
        sequence_lengths: int[batch].
        transition_params: float[previous tag, next tag]. If None, a new Glorot-uniform variable is made.
        tags: If given, only the paths that its scheme allows count.

    >>> log_likelihood, _ = crf_log_likelihood(np.zeros((1, 2, 2)), [[0, 1]], [2], np.zeros((2, 2)))
    >>> np.exp(log_likelihood).round(2)  # The four paths are equally likely.
    array([0.25], dtype=float32)
    """
    logits, lengths = as_batch(inputs, sequence_lengths, tags)
    if transition_params is None:
        transition_params = tf.Variable(keras.initializers.GlorotUniform()((logits.shape[2],) * 2), name="transitions")
    path = tf.cast(tag_indices, tf.int32)

    @tf.custom_gradient
    def log_likelihood(logits: tf.Tensor, transitions: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        value, *saved = _forward(tags, logits, lengths, transitions, path)
        return value, lambda upstream: _backward(tags, *saved, lengths, transitions, path, upstream)

    return log_likelihood(logits, as_transitions(transition_params, logits)), transition_params


def crf_decode(
    potentials: Any, transition_params: Any, sequence_length: Any, *, tags: TagSet | None = None
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the best path, int32[batch, time] with 0 in the padding, and its score, float32[batch].

    If `tags` is given, the path is the best that its scheme allows.

    >>> path, score = crf_decode([[[2, 0], [0, 1]]], [[0, -5], [0, 0]], [2])  # Tag 1 after tag 0 costs 5.
    >>> path.numpy().tolist(), score.numpy().tolist()
    ([[0, 0]], [2.0])
    """
    logits, lengths = as_batch(potentials, sequence_length, tags)
    transitions = as_transitions(transition_params, logits)
    path = _viterbi(tags, logits, lengths, transitions)
    return path, tf.reduce_sum(_path_scores(logits, lengths, transitions, path), axis=1)


def as_transitions(value: Any, logits: tf.Tensor) -> tf.Tensor:
    """Checks a caller's transition scores, and returns them as float32[tags, tags]."""
    transitions = tf.cast(value, tf.float32)
    size = logits.shape[2]
    if not transitions.shape.is_compatible_with([size, size]):
        raise ValueError(f"The logits have {size} tags, but the transitions have the shape {transitions.shape}.")
    return transitions


def _path_scores(logits: tf.Tensor, lengths: tf.Tensor, transitions: tf.Tensor, path: tf.Tensor) -> tf.Tensor:
    """Returns float32[batch, time]: what each word's tag, and the transition into it, add to the path's score."""
    transition_scores = tf.gather_nd(transitions, tf.stack([tf.roll(path, 1, axis=1), path], axis=2))
    positions = tf.range(tf.shape(path)[1])
    scores = tf.gather(logits, path, batch_dims=2) + tf.where(positions > 0, transition_scores, 0.0)
    return tf.where(positions < lengths[:, None], scores, 0.0)


@compiled(("bt", "b", ""), "bt")
def _viterbi(tags: TagSet | None, logits: tf.Tensor, lengths: tf.Tensor, transitions: tf.Tensor) -> tf.Tensor:
    logits = constrain(tags, logits, lengths)
    transitions = constrain_transitions(tags, transitions)
    # scores: [batch, from, 1] against transitions: [from, to].
    best = logits + run_pass(logits, lengths, lambda scores: tf.reduce_max(scores[:, :, None] + transitions, axis=1))
    transposed = tf.transpose(transitions)

    def step(next_tag: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        to_next = tf.where((position + 1 < lengths)[:, None], tf.gather(transposed, next_tag), 0.0)
        tag = tf.where(position < lengths, tf.argmax(at(best, position) + to_next, axis=1, output_type=tf.int32), 0)
        return tag, tag

    return scan(step, tf.zeros_like(lengths), tf.zeros_like(logits[:, :, 0], tf.int32), lengths, reverse=True)[1]


@compiled(("bt", "b", "", "bt"), ("b", "bt", ""))
def _forward(
    tags: TagSet | None, logits: tf.Tensor, lengths: tf.Tensor, transitions: tf.Tensor, path: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the log-likelihood, the forward pass for the gradient, and whether that pass is in log space."""
    logits = constrain(tags, logits, lengths)
    transitions = constrain_transitions(tags, transitions)
    forward = scaled.forward(logits, lengths, transitions)

    def in_log_space() -> tuple[tf.Tensor, tf.Tensor]:
        scores = crf_pass(logits, lengths, transitions) + logits
        # The log partition is the sum of the maxima that the pass subtracted, plus the log-sum at the last word.
        is_last = tf.equal(tf.range(tf.shape(logits)[1]), lengths[:, None] - 1)
        return scores, tf.where(is_last, tf.reduce_logsumexp(scores, axis=2), tf.reduce_max(scores, axis=2))

    filtered, log_totals = tf.cond(forward.is_exact, lambda: (forward.filtered, forward.log_totals), in_log_space)
    # Subtracting word by word avoids the difference of two large sums.
    inside = tf.sequence_mask(lengths, tf.shape(logits)[1])
    per_word = _path_scores(logits, lengths, transitions, path) - tf.where(inside, log_totals, 0.0)
    # XLA would clamp an id that is out of range, and hide the mistake.
    per_word = tf.where(inside & ((path < 0) | (path >= logits.shape[2])), np.nan, per_word)
    total = tf.reduce_sum(per_word, axis=1)
    return tf.where(total > 0, 0.0, total), filtered, ~forward.is_exact


@compiled(("bt", "", "b", "", "bt", "b"), ("bt", ""))
def _backward(
    tags: TagSet | None,
    filtered: tf.Tensor,
    in_log_space: tf.Tensor,
    lengths: tf.Tensor,
    transitions: tf.Tensor,
    path: tf.Tensor,
    upstream: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the gradients of the logits and the transitions: the gold path's counts minus the expected counts."""
    size = filtered.shape[2]
    transitions = constrain_transitions(tags, transitions)
    expected, expected_pairs = tf.cond(
        in_log_space,
        lambda: _backward_in_log_space(filtered, lengths, transitions, upstream),
        lambda: scaled.backward(filtered, lengths, transitions, upstream),
    )
    weights = tf.where(tf.sequence_mask(lengths, tf.shape(path)[1]), upstream[:, None], 0.0)  # [batch, time]
    clipped = tf.clip_by_value(path, 0, size - 1)
    pairs = tf.math.unsorted_segment_sum(weights[:, 1:], clipped[:, :-1] * size + clipped[:, 1:], size * size)
    transitions_grad = tf.where(transitions > IMPOSSIBLE, tf.reshape(pairs, [size, size]) - expected_pairs, 0.0)
    return tf.one_hot(path, size) * weights[:, :, None] - expected, transitions_grad


def _backward_in_log_space(
    scores: tf.Tensor, lengths: tf.Tensor, transitions: tf.Tensor, row_weights: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns what `scaled.backward` does, by spreading each word's expected counts over the previous word's tags."""

    def step(state: tuple[tf.Tensor, tf.Tensor], position: tf.Tensor) -> tuple[tuple[tf.Tensor, tf.Tensor], tf.Tensor]:
        next_expected, total = state
        current = at(scores, position)
        pairs = tf.nn.softmax(current[:, :, None] + transitions, axis=1) * next_expected[:, None]  # [batch, from, to]
        is_last = tf.equal(position + 1, lengths)[:, None]
        expected = tf.where(is_last, tf.nn.softmax(current) * row_weights[:, None], tf.reduce_sum(pairs, axis=2))
        return (expected, total + tf.reduce_sum(pairs, axis=0)), expected

    state = (tf.zeros_like(scores[:, 0]), tf.zeros_like(transitions))
    (_, total), expected = scan(step, state, scores, lengths, reverse=True)
    return expected, total
