"""The probability of a tag or a span, summed over all legal paths."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfner.chain import few_rows
from tfner.chain import forward_backward_scaled as scaled
from tfner.chain.compiling import as_batch, compiled
from tfner.chain.crf import as_transitions
from tfner.chain.forward_backward import constrain, constrain_transitions, crf_pass, mask_pass
from tfner.chain.tags import TagSet
from tfner.chain.viterbi import block_of
from tfner.core.vectors import ranges, row_ids

# The log marginals, and the forward scores before and after each word's logits are added. Each is [batch, time, tags].
Posterior = tuple[tf.Tensor, ...]


def marginals(logits: Any, lengths: Any, tags: TagSet | None, transitions: Any = None) -> tf.Tensor:
    """Returns float32[batch, time, tags]: the probability of each tag at each word, and 0 in the padding.

    Give `tags` to count only legal paths, a CRF's `transitions` to score them, or both.

    >>> marginals([[[0, 0, 0]]], [1], TagSet(["PER"], "bio")).numpy().round(2).tolist()  # I-PER cannot come first.
    [[[0.5, 0.5, 0.0]]]
    """
    if tags is None and transitions is None:
        raise ValueError("Give tags, transitions or both. With neither, the marginals are a softmax.")
    logits, lengths = as_batch(logits, lengths, tags)
    log_marginals = _posterior(tags, logits, lengths, transitions)[0]
    return tf.where(tf.sequence_mask(lengths, tf.shape(logits)[1])[:, :, None], tf.exp(log_marginals), 0.0)


def span_probability(logits: Any, lengths: Any, tags: TagSet, spans: Any, transitions: Any = None) -> tf.Tensor:
    """Returns float32[spans]: the probability that exactly a span's words are one entity of its type.

    `spans` is int[spans, 4], as `decode_spans` returns it. `transitions` is a CRF's float[previous tag, next tag].

    >>> span_probability([[[0, 0, 0]]], [1], TagSet(["PER"], "bio"), [[0, 0, 1, 0]]).numpy().round(2).tolist()
    [0.5]
    """
    logits, lengths = as_batch(logits, lengths, tags)
    rows, starts, ends, type_ids = tf.unstack(tf.reshape(tf.cast(spans, tf.int32), [-1, 4]), axis=1)
    log_marginals, before, scores = _posterior(tags, logits, lengths, transitions)

    def tagged_as(starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        """Returns the probability that these words have the tags of one entity, whatever their neighbours have."""
        fits = (starts >= 0) & (starts < ends) & (ends <= tf.gather(lengths, rows))
        words = ranges(starts, tf.where(fits, ends, starts))
        span = row_ids(words)
        position = words.values
        row = tf.gather(rows, span)
        is_first = position == tf.gather(starts, span)
        is_last = position + 1 == tf.gather(ends, span)
        tag = block_of(tags, is_first, is_last) + tf.gather(type_ids, span)
        next_tag = tf.concat([tag[1:], tag[:1]], axis=0)
        this_word = tf.stack([row, position, tag], axis=1)
        next_word = tf.stack([row, tf.where(is_last, position, position + 1), next_tag], axis=1)
        # The last tag's marginal, times the probability of each earlier tag given the one that follows it.
        given_next = tf.gather_nd(scores, this_word) - tf.gather_nd(before, next_word)
        if transitions is not None:
            given_next += tf.gather_nd(as_transitions(transitions, logits), tf.stack([tag, next_tag], axis=1))
        terms = tf.where(is_last, tf.gather_nd(log_marginals, this_word), tf.minimum(given_next, 0.0))
        return tf.where(fits, tf.exp(tf.math.unsorted_segment_sum(terms, span, tf.size(rows))), 0.0)

    # BIO marks no entity's end, and IO no start either, so subtract the paths on which the entity is longer.
    probability = tagged_as(starts, ends)
    if tags.scheme != "iobes":
        probability -= tagged_as(starts, ends + 1)
    if tags.scheme == "io":
        probability -= tagged_as(starts - 1, ends) - tagged_as(starts - 1, ends + 1)
    return tf.clip_by_value(probability, 0.0, 1.0)


def _posterior(tags: TagSet | None, logits: tf.Tensor, lengths: tf.Tensor, transitions: Any) -> Posterior:
    if transitions is None:
        return _mask_posterior(tags, logits, lengths)
    return _crf_posterior(tags, logits, lengths, as_transitions(transitions, logits))


@compiled(("bt", "b"), ("bt", "bt", "bt"))
def _mask_posterior(tags: TagSet, logits: tf.Tensor, lengths: tf.Tensor) -> Posterior:
    logits = constrain(tags, logits, lengths)
    in_log_space = functools.partial(_in_log_space, mask_pass, logits, lengths, tags)
    if not few_rows.may_suit(tags):
        return in_log_space()
    results, is_exact = tf.cond(
        few_rows.suits(logits), lambda: few_rows.posterior(tags, logits, lengths), lambda: ((logits,) * 3, False)
    )
    return tf.cond(is_exact, lambda: results, in_log_space)


@compiled(("bt", "b", ""), ("bt", "bt", "bt"))
def _crf_posterior(tags: TagSet | None, logits: tf.Tensor, lengths: tf.Tensor, transitions: tf.Tensor) -> Posterior:
    logits = constrain(tags, logits, lengths)
    transitions = constrain_transitions(tags, transitions)
    filtered, _, is_exact = scaled.forward(logits, lengths, transitions)

    def from_probabilities() -> Posterior:
        expected, _ = scaled.backward(filtered, lengths, transitions, tf.ones_like(lengths, tf.float32))
        return tf.math.log(expected), scaled.log_incoming(filtered, transitions), tf.math.log(filtered)

    return tf.cond(is_exact, from_probabilities, lambda: _in_log_space(crf_pass, logits, lengths, transitions))


def _in_log_space(run_pass: Callable, logits: tf.Tensor, lengths: tf.Tensor, rules: Any) -> Posterior:
    before = run_pass(logits, lengths, rules)
    after = run_pass(logits, lengths, rules, reverse=True)
    scores = before + logits
    return tf.nn.log_softmax(scores + after), before, scores - tf.reduce_max(scores, axis=2, keepdims=True)
