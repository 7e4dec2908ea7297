"""A linear-chain CRF with the arguments and results of tensorflow-addons' `tfa.text`, and an optional mask."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfner.chain.compiling import as_batch, as_tensor, at, compiled, scan
from tfner.chain.sweeps import SAFE_SUM, constrain, learned_move, sweep
from tfner.chain.tags import TagSet


def crf_log_likelihood(
    inputs: Any, tag_indices: Any, sequence_lengths: Any, transition_params: Any = None, *, tags: TagSet | None = None
) -> tuple[tf.Tensor, Any]:
    """The log-likelihood of tag sequences, differentiable once in `inputs` and `transition_params`.

    Args:
        inputs: float[batch, time, tags].
        tag_indices: int[batch, time].
        sequence_lengths: int[batch].
        transition_params: float[previous tag, next tag]. If None, a new Glorot-uniform variable.
        tags: If given, only the paths that its scheme allows count.

    Returns:
        float32[batch], never positive and 0 for an empty row, and `transition_params`.
    """
    logits, lengths = as_batch(inputs, sequence_lengths, tags)
    if transition_params is None:
        transition_params = tf.Variable(keras.initializers.GlorotUniform()((logits.shape[2],) * 2), name="transitions")
    path = as_tensor(tag_indices, tf.int32)

    @tf.custom_gradient
    def log_likelihood(logits: tf.Tensor, transitions: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        value, before = _forward(tags, logits, lengths, transitions, path)
        return value, lambda upstream: _backward(tags, logits, lengths, transitions, path, before, upstream)

    return log_likelihood(logits, as_transitions(transition_params, logits)), transition_params


def crf_decode(
    potentials: Any, transition_params: Any, sequence_length: Any, *, tags: TagSet | None = None
) -> tuple[tf.Tensor, tf.Tensor]:
    """The best path as int32[batch, time], with 0 in the padding, and its score as float32[batch].

    If `tags` is given, the path is the best that its scheme allows.
    """
    logits, lengths = as_batch(potentials, sequence_length, tags)
    transitions = as_transitions(transition_params, logits)
    (path,) = _viterbi(tags, logits, lengths, transitions)
    return path, tf.reduce_sum(_path_scores(logits, lengths, transitions, path), axis=1)


def as_transitions(value: Any, logits: tf.Tensor) -> tf.Tensor:
    """A caller's transition scores as float32[tags, tags]."""
    transitions, size = as_tensor(value, tf.float32), logits.shape[2]
    if not transitions.shape.is_compatible_with([size, size]):
        raise ValueError(f"The logits have {size} tags, but the transitions have the shape {transitions.shape}.")
    return transitions


def _path_scores(logits: tf.Tensor, lengths: tf.Tensor, transitions: tf.Tensor, path: tf.Tensor) -> tf.Tensor:
    """float32[batch, time]: what each word's tag, and the move into it, add to the path's score."""
    moves = tf.gather_nd(transitions, tf.stack([tf.roll(path, 1, axis=1), path], axis=2))
    positions = tf.range(tf.shape(path)[1])
    scores = tf.gather(logits, path, batch_dims=2) + tf.where(positions > 0, moves, 0.0)
    return tf.where(positions < lengths[:, None], scores, 0.0)


@compiled(("bt", "b", ""), ("bt",))
def _viterbi(tags: TagSet | None, logits: tf.Tensor, lengths: tf.Tensor, transitions: tf.Tensor) -> tuple[tf.Tensor]:
    logits, transitions = constrain(tags, logits, lengths, transitions)
    # scores: [batch, from, 1] against transitions: [from, to].
    best = logits + sweep(logits, lengths, lambda scores: tf.reduce_max(scores[:, :, None] + transitions, axis=1))
    into = tf.transpose(transitions)

    def step(following: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        move = tf.where((position + 1 < lengths)[:, None], tf.gather(into, following), 0.0)
        tag = tf.where(position < lengths, tf.argmax(at(best, position) + move, axis=1, output_type=tf.int32), 0)
        return tag, tag

    return (scan(step, tf.zeros_like(lengths), tf.zeros_like(logits[:, :, 0], tf.int32), lengths, reverse=True)[1],)


@compiled(("bt", "b", "", "bt"), ("b", "bt"))
def _forward(
    tags: TagSet | None, logits: tf.Tensor, lengths: tf.Tensor, transitions: tf.Tensor, path: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    logits, transitions = constrain(tags, logits, lengths, transitions)
    before = sweep(logits, lengths, learned_move(transitions))
    # The log partition is the sum of the maxima that the sweep took out, and of what is left at the last word.
    # Subtracting it word by word avoids the difference of two large sums.
    scores = before + logits
    shifts = tf.reduce_max(scores, axis=2)
    inside = tf.sequence_mask(lengths, tf.shape(logits)[1])
    per_word = _path_scores(logits, lengths, transitions, path) - tf.where(inside, shifts, 0.0)
    final = tf.gather(scores, tf.maximum(lengths - 1, 0), batch_dims=1)
    rest = tf.where(lengths > 0, tf.reduce_logsumexp(final, axis=1) - tf.reduce_max(final, axis=1), 0.0)
    value = tf.minimum(tf.reduce_sum(per_word, axis=1) - rest, 0.0)
    # XLA would clamp an id that is out of range, and hide the mistake.
    unknown = tf.reduce_any(inside & ((path < 0) | (path >= logits.shape[2])), axis=1)
    return tf.where(unknown, np.nan, value), before


@compiled(("bt", "b", "", "bt", "bt", "b"), ("bt", ""))
def _backward(
    tags: TagSet | None,
    logits: tf.Tensor,
    lengths: tf.Tensor,
    transitions: tf.Tensor,
    path: tf.Tensor,
    before: tf.Tensor,
    upstream: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Both gradients are the path's counts less the expected counts."""
    logits, transitions = constrain(tags, logits, lengths, transitions)
    size = logits.shape[2]
    after = sweep(logits, lengths, learned_move(transitions, reverse=True), reverse=True)
    weights = tf.where(tf.sequence_mask(lengths, tf.shape(logits)[1]), upstream[:, None], 0.0)  # [batch, time]
    expected = tf.nn.softmax(before + logits + after) * weights[:, :, None]

    known = tf.clip_by_value(path, 0, size - 1)
    moves = tf.math.unsorted_segment_sum(weights[:, 1:], known[:, :-1] * size + known[:, 1:], size * size)
    moves = tf.reshape(moves, [size, size]) - _expected_moves(logits, lengths, transitions, before, expected)
    if tags is not None:
        moves = tf.where(tags.allowed_transitions, moves, 0.0)
    return tf.one_hot(path, size) * weights[:, :, None] - expected, moves


def _expected_moves(
    logits: tf.Tensor, lengths: tf.Tensor, transitions: tf.Tensor, before: tf.Tensor, expected: tf.Tensor
) -> tf.Tensor:
    """float32[from, to]: each word's `expected` tags, shared out over the tags of the word before."""
    scores = (before + logits)[:, :-1]
    scores -= tf.reduce_max(scores, axis=2, keepdims=True)
    expected = expected[:, 1:]
    ceiling = tf.reduce_max(transitions, axis=0)
    inside = tf.sequence_mask(lengths - 1, tf.shape(scores)[1])[:, :, None]
    sums = tf.where(inside, tf.exp(before[:, 1:] - ceiling), 1.0)

    def in_one_product() -> tf.Tensor:
        return tf.exp(transitions - ceiling) * tf.einsum("btf,btn->fn", tf.exp(scores), expected / sums)

    def word_by_word() -> tf.Tensor:
        def step(total: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            pairs = at(scores, position)[:, :, None] + transitions  # [batch, from, to]
            shares = tf.exp(pairs - tf.reduce_max(pairs, axis=1, keepdims=True))
            shares *= at(expected, position)[:, None, :] / tf.reduce_sum(shares, axis=1, keepdims=True)
            return total + tf.reduce_sum(shares, axis=0), tf.zeros_like(lengths)

        return scan(step, tf.zeros_like(transitions), tf.zeros_like(scores[:, :, 0], tf.int32), lengths - 1)[0]

    return tf.cond(tf.reduce_min(sums) > SAFE_SUM, in_one_product, word_by_word)
